#include "io/bound_pointers.hpp"

#include "buffer/open.hpp"
#include "buffer/refusals.hpp"
#include "buffer/requests.hpp"
#include "storage/registry.hpp"

namespace zcopy::core {
namespace {

constexpr const char* kInterleavedReason =
    "its rows lie between another output's, and OpenCL allows one buffer over any byte; bind the "
    "whole array as one output";

// Its next buffer will be staged.
void mark_interleaved(Binding& binding) {
  if (binding.pointer->is_interleaved) return;
  binding.pointer->is_interleaved = true;
  if (binding.has_buffer() && binding.buffer->allocation().origin == Origin::kPointer)
    logging_failure("releasing a pointer's buffer", [&] { binding.buffer->release(); });
}

}  // namespace

bool BoundPointers::is_unchanged(const Binding& binding, const Layout& layout, bool is_rows) {
  if (!binding.pointer || binding.layout != layout || binding.pointer->is_rows != is_rows)
    return false;
  if (!binding.has_buffer()) return false;
  const Allocation& allocation = binding.buffer->allocation();
  if (allocation.origin != Origin::kPointer || allocation.addresses() != layout.span())
    return false;
  // Without a promise, the same address may be other memory by now.
  return allocation.request.unshareable == nullptr && is_registered(layout.span());
}

void BoundPointers::admit(const Layout& layout, bool is_rows, zcopy_access direction) {
  const Request request = request_for(layout, writes(direction), is_rows);
  // Any buffer over a cached pointer's bytes would have evicted it.
  if (cache_.has(request.addresses())) return;
  if (const Buffer::Ptr buffer = buffer_at_pointer(workspace_, request)) {
    require_access(*buffer, reads(direction), writes(direction));
    buffer->bind();
  } else if (request.policy.require_in_place) {
    choose(workspace_->site(), request);
  }
}

void BoundPointers::add(Binding& binding, bool is_rows) {
  // Empty arrays are no part of whatever else starts at their address.
  const void* start = binding.layout.bytes() > 0 ? pointer_to(binding.layout.offset) : nullptr;
  const auto entry =
      by_address_.emplace(static_cast<std::byte*>(const_cast<void*>(start)), &binding);
  binding.pointer = Binding::Pointer{entry, is_rows};
}

void BoundPointers::remove(Binding& binding) {
  const Buffer::Ptr buffer = binding.buffer;
  // The array may be freed next, so no other name may keep a cl_mem over all of it.
  for (const auto& [start, name] : names_at(binding)) {
    if (name->buffer == buffer) name->buffer.reset();
  }
  by_address_.erase(binding.pointer->entry);
  binding.pointer.reset();
  if (!buffer) return;
  bool is_kept = false;
  logging_failure("caching a pointer", [&] { is_kept = cache_.keep(binding.history, buffer); });
  if (!is_kept) logging_failure("releasing a pointer's buffer", [&] { buffer->release(); });
}

void BoundPointers::drop_buffer(Binding& binding) {
  for (const auto& [start, name] : names_at(binding)) {
    name->history.drop_scratch();
    name->buffer.reset();
  }
}

// The outputs come in the order of their addresses, so each is compared only with those that reach
// as far as its start.
void BoundPointers::check_outputs() {
  earlier_outputs_.clear();
  for (const auto& entry : by_address_) {
    Binding& next = *entry.second;
    if (!writes(next.direction) || next.layout.bytes() == 0) continue;
    std::erase_if(earlier_outputs_, [&](const Binding* other) {
      return other->layout.span().end() <= next.layout.offset || other->layout == next.layout;
    });
    for (Binding* other : earlier_outputs_) {
      // Those are one array.
      if (other->layout.offset == next.layout.offset) continue;
      if (other->layout.overlaps(next.layout)) {
        fail(ZCOPY_ERROR_OVERLAP, "the outputs '", other->name, "' and '", next.name,
             "' overlap, so their shared bytes would have two values; give each memory of its own");
      }
      mark_interleaved(*other);
      mark_interleaved(next);
    }
    earlier_outputs_.push_back(&next);
  }
}

void BoundPointers::resolve(Binding& binding, const std::shared_ptr<Queue>& queue) {
  const Names names = names_at(binding);
  Binding& first = *names.begin()->second;
  const auto shares_firsts = [&](const auto& entry) {
    return entry.second->buffer == first.buffer;
  };
  if (first.has_buffer() && std::all_of(names.begin(), names.end(), shares_firsts)) return;

  // A name has joined the array, which may now need another buffer.
  for (const auto& [start, name] : names) {
    if (const Buffer::Ptr old = std::move(name->buffer)) cache_.keep_if_registered(old);
  }
  Request request = request_for(names);
  const bool written = writes(request.device_access);
  Buffer::Ptr buffer = cache_.take(first.history, request);
  if (!buffer) {
    buffer = open_pointer(workspace_, queue, std::move(request));
    new_buffers_.push_back(buffer);
  }
  for (const auto& [start, name] : names) require_access(*buffer, reads(name->direction), written);
  for (const auto& [start, name] : names) name->buffer = buffer;
}

void BoundPointers::resolve_all(const std::shared_ptr<Queue>& queue, const Event& run_in_flight) {
  for (const auto& [start, binding] : by_address_) {
    if (!binding->history.has_outgrown_scratch()) continue;
    // Changing the buffer now would wait for that run.
    if (run_in_flight && !has_completed(run_in_flight.get())) break;
    binding->history.drop_scratch();
    binding->buffer.reset();
  }
  check_outputs();
  for (const auto& [start, binding] : by_address_) {
    if (!binding->has_buffer()) resolve(*binding, queue);
  }
}

void BoundPointers::drop_new_buffers() {
  for (const Buffer::Ptr& buffer : new_buffers_)
    logging_failure("releasing a pointer's buffer", [&] { buffer->release(); });
  new_buffers_.clear();
}

void BoundPointers::count_run() {
  for (const auto& [start, binding] : by_address_) ++binding->history.runs;
}

BoundPointers::Names BoundPointers::names_at(const Binding& binding) {
  const auto [first, last] = by_address_.equal_range(binding.pointer->entry->first);
  return {first, last};
}

Request BoundPointers::request_for(const Layout& layout, bool written, bool is_rows) const {
  Request request = wrap_request(*workspace_, pointer_to(layout.offset), layout.span().bytes,
                                 written ? ZCOPY_READ_WRITE : ZCOPY_READ, {});
  // Each run uploads what it needs.
  request.has_contents = false;
  if (is_rows && request.policy.kernel_alignment == 0) request.policy.kernel_alignment = 1;
  return request;
}

// What all the names of one array need together.
Request BoundPointers::request_for(Names names) const {
  Range array{address_of(names.begin()->first), 0};
  // All empty arrays share one buffer, which must serve any of them.
  bool written = array.offset == 0;
  bool all_are_rows = true;
  bool has_gaps = false;
  for (const auto& [start, name] : names) {
    array.bytes = std::max(array.bytes, name->layout.span().bytes);
    written |= writes(name->direction);
    all_are_rows &= name->pointer->is_rows;
    has_gaps |= name->layout.has_gaps();
  }

  Request request = request_for(Layout::of(array), written, all_are_rows);
  Policy& policy = request.policy;
  for (const auto& [start, name] : names) {
    if (!policy.preferred && !policy.require_in_place) policy.preferred = name->preferred;
    // Others may write between any name's rows, so only the outputs' own bytes may come back.
    if (has_gaps && writes(name->direction)) request.layouts.push_back(name->in_buffer());
    if (name->pointer->is_interleaved) request.unshareable = kInterleavedReason;
  }
  return request;
}

}  // namespace zcopy::core
