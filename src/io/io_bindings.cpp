// Changing and looking up an Io's bindings.
#include "io/io.hpp"

namespace zcopy::core {

static std::string key_of_part(std::string_view name, size_t index) {
  return index == 0 ? std::string(name) : concat(name, std::string_view("\0", 1), index);
}

void Io::set_pointer(std::string_view name, zcopy_access direction, const void* host, size_t bytes,
                     Rows rows) {
  check_settable(name, direction);
  if (const auto old = bindings_.find(name); old != bindings_.end() && old->second.rows == rows &&
                                             can_keep(old->second, {address_of(host), bytes})) {
    return ignoring_failure([&] { wait(); });
  }
  const Request request = request_for(static_cast<std::byte*>(const_cast<void*>(host)), bytes,
                                      writes(direction), rows.count > 0);
  // What can never be bound is refused now, and not at the next run.
  if (parking_.has(request.addresses())) {
    // Any buffer over those bytes would have displaced it.
  } else if (const Buffer::Ptr buffer = Buffer::at_pointer(workspace_, request)) {
    buffer->require_access(reads(direction), writes(direction));
    buffer->bind();
  } else if (request.policy.require_in_place) {
    choose(workspace_->site(), request);
  }
  Binding& binding = replace(name, direction, bytes);
  binding.rows = rows;
  // Empty arrays are no part of whatever else starts at their address.
  binding.pointer = pointers_.emplace(bytes > 0 ? request.host : nullptr, &binding);
}

void Io::check_bindable(std::string_view name, zcopy_access direction, const Buffer& buffer) const {
  buffer.require_lasting();
  if (buffer.workspace().context() != workspace_->context()) {
    fail(ZCOPY_ERROR_WRONG_OWNER, "the buffer for '", name,
         "' belongs to another OpenCL context; make it in this io's workspace");
  }
  buffer.require_access(reads(direction), writes(direction));
}

void Io::set_buffer(std::string_view name, zcopy_access direction, Buffer::Ptr buffer,
                    size_t used_bytes) {
  check_settable(name, direction);
  const Range used = buffer->in_storage({0, used_bytes});
  buffer->require_lasting();
  buffer->storage().require_whole_rows(used);
  if (buffer->image_view() != nullptr && used_bytes != buffer->size()) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "the image for '", name,
         "' binds only as a whole; pass its zcopy_buffer_size");
  }
  check_bindable(name, direction, *buffer);
  buffer->bind();
  Binding& binding = replace(name, direction, used_bytes);
  binding.drop_scratch();
  binding.buffer = std::move(buffer);
}

void Io::set_buffers(std::string_view name, zcopy_access direction,
                     std::span<const Buffer::Ptr> parts) {
  check_settable(name, direction);
  for (const Buffer::Ptr& part : parts) {
    check_bindable(name, direction, *part);
    part->check(ZCOPY_ACTION_BIND);
  }
  for (const Buffer::Ptr& part : parts) part->bind();
  for (size_t i = 0; i < parts.size(); ++i) {
    Binding& binding = replace(key_of_part(name, i), direction, parts[i]->size());
    binding.drop_scratch();
    binding.buffer = parts[i];
    bindings_.find(name)->second.further_parts = i;
  }
}

void Io::drop_further_parts(Binding& binding) {
  for (; binding.further_parts > 0; --binding.further_parts)
    bindings_.erase(key_of_part(binding.name, binding.further_parts));
}

void Io::set_queue(const std::shared_ptr<Queue>& queue) {
  require_no_run("its stream cannot change");
  if (queue && queue->context() != workspace_->context()) {
    fail(ZCOPY_ERROR_WRONG_OWNER,
         "the stream belongs to another OpenCL context; make it in this io's workspace");
  }
  wait();
  queue_ = queue ? queue : workspace_->queue();
}

void Io::unbind(std::string_view name) {
  require_no_run("a name cannot be unbound");
  const auto found = bindings_.find(name);
  let_go(found != bindings_.end() ? found->second : bound(name));
  bindings_.erase(found);
}

const Choice& Io::choice(std::string_view name) {
  Binding& binding = bound(name);
  if (binding.pointer && !in_run_) {
    try {
      resolve((*binding.pointer)->first);
      binding.buffer->storage().rest(*queue_, true);
      new_pointers_.clear();
    } catch (...) {
      drop_new_pointers();
      throw;
    }
  }
  const Choice* found = &binding.buffer->choice();
  for (size_t i = 1; i <= binding.further_parts && found->placement == ZCOPY_IN_PLACE; ++i)
    found = &bindings_.at(key_of_part(name, i)).buffer->choice();
  return *found;
}

void Io::prefer(std::string_view name, std::optional<zcopy_placement> placement) {
  require_no_run("a placement cannot change");
  Binding& binding = bound(name);
  if (binding.preferred == placement) return;
  binding.preferred = placement;
  if (binding.pointer) reopen(binding);
}

std::vector<Io::Name> Io::settle() {
  require_no_run("it cannot be tuned");
  // The run's failure is reported through its event.
  ignoring_failure([&] { wait(); });
  check_outputs();
  std::vector<Name> names;
  for (auto& [key, binding] : bindings_) {
    const bool is_further_part = key != binding.name;
    if (!is_further_part) names.push_back({key, binding.direction, binding.preferred, {}, {}});
    if (!binding.pointer) {
      names.back().buffers.push_back(bound(key).buffer);
      continue;
    }
    if (binding.scratch) reopen(binding);
    binding.is_rebound_often = false;
    choice(key);  // This makes the pointer's buffer.
    // The pointer may stand for a buffer that has been made the device's again.
    binding.buffer->bind();
    names.back().host_rows = binding.rows_at(address_of((*binding.pointer)->first));
    // Another io's run in flight may still be writing the bytes.
    for (const Claimant& other : claimants_of(names.back().host_rows.span())) {
      if (other.storage) other.storage->order_before(*queue_, true);
    }
  }
  queue_->wait();
  return names;
}

const Buffer& Io::bound_buffer(std::string_view name, const char* call) {
  const Binding& binding = bound(name);
  require_run(call);
  return *binding.buffer;
}

Buffer::Ptr Io::run_buffer(std::string_view name) {
  const Binding& binding = bound(name);
  require_run("zcopy_io_buffer");
  return Buffer::front(binding.buffer, binding.bytes, queue_);
}

Io::Binding& Io::bound(std::string_view name) {
  const auto found = bindings_.find(name);
  if (found == bindings_.end()) {
    std::string names;
    for (auto next = bindings_.begin(); next != bindings_.end() && names.size() < 200; ++next) {
      if (next->first == next->second.name) names += concat(" '", next->first, "'");
    }
    fail(ZCOPY_ERROR_UNKNOWN_NAME, "nothing is bound as '", name,
         "'; bind it with zcopy_set_input or zcopy_set_output",
         names.empty() ? "" : ", or use a name such as", names);
  }
  if (!found->second.is_usable() && (in_run_ || !found->second.pointer)) {
    fail(ZCOPY_ERROR_RELEASED, "the buffer that was bound as '", name,
         "' has been released; bind the name again");
  }
  return found->second;
}

void Io::check_settable(std::string_view name, zcopy_access direction) const {
  require_no_run("a binding cannot change");
  const auto old = bindings_.find(name);
  if (old != bindings_.end() && old->second.direction != direction) {
    const zcopy_access was = old->second.direction;
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "'", name, "' is an ",
         !writes(was) ? "input"
         : reads(was) ? "inout"
                      : "output",
         " and cannot change direction; unbind it first, and to update an array use "
         "zcopy_set_inout");
  }
}

Io::Binding& Io::replace(std::string_view name, zcopy_access direction, size_t bytes) {
  auto found = bindings_.find(name);
  if (found == bindings_.end()) {
    found = bindings_.emplace(name, Binding()).first;
    found->second.name = found->first.c_str();
  } else {
    let_go(found->second);
  }
  Binding& binding = found->second;
  if (binding.runs > 0) binding.is_rebound_often = binding.runs < kRunsToRepayPinning;
  binding.direction = direction;
  binding.bytes = bytes;
  binding.rows = {};
  binding.is_interleaved = false;
  binding.runs = 0;
  return binding;
}

// The buffer of a pointer that the name no longer has is kept if it can serve again.
void Io::put_away(Binding& binding, const Buffer::Ptr& buffer) {
  bool is_kept = false;
  ignoring_failure([&] {
    if (binding.scratch && buffer->storage().request().scratch() == binding.scratch.get()) {
      is_kept = Storage::vacate(buffer->shared_storage());
      if (is_kept) binding.vacated = buffer;
    } else {
      is_kept = parking_.park(buffer);
    }
  });
  if (!is_kept) ignoring_failure([&] { buffer->release(); });
}

// Afterwards the binding's memory may be freed, so no other name may keep a cl_mem over it.
void Io::let_go(Binding& binding) {
  // The run's failure is reported through its event, and does not stop a new binding.
  ignoring_failure([&] { wait(); });
  drop_further_parts(binding);
  if (binding.pointer) {
    const auto [first, last] = pointers_.equal_range((*binding.pointer)->first);
    const Buffer::Ptr buffer = binding.buffer;
    for (auto next = first; next != last; ++next) {
      if (next->second->buffer == buffer) next->second->buffer.reset();
    }
    pointers_.erase(*std::exchange(binding.pointer, std::nullopt));
    if (buffer) put_away(binding, buffer);
  }
  binding.buffer.reset();
}

}  // namespace zcopy::core
