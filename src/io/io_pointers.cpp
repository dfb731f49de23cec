// Making buffers for an Io's bound pointers.
#include "buffer/registry.hpp"
#include "io/io.hpp"

namespace zcopy::core {

constexpr const char* kUsedOnceReason =
    "the name is rebound so often that sharing each pointer would cost more than a copy; bind "
    "once, or use a few arrays in turn and register them with zcopy_host_register";
constexpr const char* kInterleavedReason =
    "its rows lie between another output's, and OpenCL allows one buffer over any byte; bind the "
    "whole array as one output";

Request Io::request_for(std::byte* host, size_t bytes, bool written, bool as_rows) const {
  Request request =
      wrap_request(*workspace_, host, bytes, written ? ZCOPY_READ_WRITE : ZCOPY_READ, {});
  request.has_contents = false;
  if (as_rows && request.policy.kernel_alignment == 0) request.policy.kernel_alignment = 1;
  return request;
}

// Whether a cl_mem of the pointer's own costs more, for a single run, than a copy through one that
// is kept.
bool Io::is_costly_to_share(const Request& request) const {
  constexpr size_t kSmall = size_t{128} << 10;
  if (request.policy.require_in_place || request.bytes == 0) return false;
  if (request.bytes <= kSmall && workspace_->device().has(Quirk::kSlowWraps)) return true;
  const Choice choice = choose(workspace_->site(), request);
  return choice.placement != ZCOPY_IN_PLACE || choice.route == ZCOPY_ROUTE_CUDA_HOST;
}

// Whether the name already has these very bytes, in a cl_mem that nothing else can overlap.
bool Io::can_keep(const Binding& binding, Range addresses) {
  if (!binding.pointer || !binding.is_usable() || binding.bytes != addresses.bytes) return false;
  const Storage& storage = binding.buffer->storage();
  return storage.origin() == Storage::Origin::kPointer && storage.addresses() == addresses &&
         storage.request().unshareable == nullptr && is_registered(addresses);
}

bool Io::is_worth_keeping(Binding& binding, Range addresses) {
  const uint64_t registration = registration_of(addresses);
  if (registration == 0 || !parking_.has_room(addresses.bytes)) return false;
  if (binding.credit == 0) return parking_.comes_back(registration, addresses.offset);
  --binding.credit;
  return true;
}

// A buffer that was kept, or else a new one. `leader` is the first name with the request's address.
Buffer::Ptr Io::open_pointer(Binding& leader, Request request) {
  Buffer::Ptr buffer = request.unshareable == nullptr ? parking_.unpark(request) : nullptr;
  if (buffer) {
    leader.drop_scratch();
    return buffer;
  }
  const bool is_used_once = !is_worth_keeping(leader, request.addresses()) &&
                            leader.is_rebound_often && leader.runs < kRunsToRepayPinning;
  const bool is_staged_for_once = is_used_once && is_costly_to_share(request);
  buffer = std::move(leader.vacated);
  if (is_staged_for_once && buffer && Storage::occupy(buffer->shared_storage(), request))
    return buffer;
  buffer.reset();

  if (is_staged_for_once && claimants_of(request.addresses()).empty()) {
    if (!leader.scratch) leader.scratch = std::make_shared<Scratch>();
    request.source = HostMemory{leader.scratch};
    request.unshareable = kUsedOnceReason;
  } else {
    leader.drop_scratch();
  }
  return new_pointers_.emplace_back(Buffer::open_pointer(workspace_, queue_, std::move(request)));
}

// Names that start at one address are one array, and share one buffer.
void Io::resolve(std::byte* host) {
  const auto [first, last] = pointers_.equal_range(host);
  std::vector<Binding*>& names = same_address_;
  names.clear();
  for (auto next = first; next != last; ++next) names.push_back(next->second);
  Binding& leader = *first->second;
  if (leader.is_usable() &&
      std::ranges::all_of(names, [&](auto* name) { return name->buffer == leader.buffer; }))
    return;

  size_t bytes = 0;
  bool read = false;
  bool written = host == nullptr;
  bool as_rows = true;
  bool has_gaps = false;
  bool is_interleaved = false;
  std::optional<zcopy_placement> preferred;
  for (Binding* name : names) {
    bytes = std::max(bytes, name->bytes);
    read |= reads(name->direction);
    written |= writes(name->direction);
    as_rows &= name->rows.count > 0;
    has_gaps |= writes(name->direction) && name->rows.has_gaps();
    is_interleaved |= name->is_interleaved;
    if (!preferred) preferred = name->preferred;
    if (const Buffer::Ptr old = std::move(name->buffer)) parking_.park(old);
  }
  Request request = request_for(host, bytes, written, as_rows);
  if (!request.policy.require_in_place) request.policy.preferred = preferred;
  for (const Binding* name : names) {
    if (has_gaps && writes(name->direction)) request.written_rows.push_back(name->rows_at(0));
  }
  if (is_interleaved) request.unshareable = kInterleavedReason;
  const Buffer::Ptr buffer = open_pointer(leader, std::move(request));
  buffer->require_access(read, written);
  for (Binding* name : names) name->buffer = buffer;
}

// Drops the buffer of a bound pointer, so that its next use makes another.
void Io::reopen(Binding& binding) {
  // The run's failure is reported through its event.
  ignoring_failure([&] { wait(); });
  const auto [first, last] = pointers_.equal_range((*binding.pointer)->first);
  for (auto next = first; next != last; ++next) {
    next->second->drop_scratch();
    next->second->buffer.reset();
  }
}

void Io::check_outputs() {
  const auto rows_of = [](const Binding* binding) {
    return binding->rows_at(address_of((*binding->pointer)->first));
  };
  open_outputs_.clear();
  for (const auto& entry : pointers_) {
    Binding* next = entry.second;
    if (!writes(next->direction) || next->bytes == 0) continue;
    const Rows mine = rows_of(next);
    std::erase_if(open_outputs_, [&](const Binding* other) {
      return rows_of(other).span().end() <= mine.offset || rows_of(other) == mine;
    });
    for (Binding* other : open_outputs_) {
      if (rows_of(other).offset == mine.offset) continue;
      if (rows_of(other).overlaps(mine)) {
        fail(ZCOPY_ERROR_OVERLAP, "the outputs '", other->name, "' and '", next->name,
             "' overlap, so their shared bytes would have two values; give each memory of its own");
      }
      for (Binding* one : {other, next}) {
        if (std::exchange(one->is_interleaved, true) || !one->is_usable() ||
            one->buffer->storage().origin() != Storage::Origin::kPointer)
          continue;
        ignoring_failure([&] { wait(); });
        one->buffer->release();
      }
    }
    open_outputs_.push_back(next);
  }
}

void Io::resolve_all() {
  for (const auto& [host, binding] : pointers_) {
    // Changing the buffer would wait for a run in flight.
    if (binding->scratch && binding->runs >= kRunsToRepayPinning &&
        (!in_flight_ || has_completed(in_flight_.get()))) {
      binding->drop_scratch();
      binding->buffer.reset();
    }
  }
  check_outputs();
  for (const auto& [host, binding] : pointers_) {
    if (!binding->is_usable()) resolve(host);
  }
}

// A new cl_mem has the host's bytes as they are now, so it cannot be kept for a later run.
void Io::drop_new_pointers() {
  for (const Buffer::Ptr& buffer : new_pointers_) ignoring_failure([&] { buffer->release(); });
  new_pointers_.clear();
}

}  // namespace zcopy::core
