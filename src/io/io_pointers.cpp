// Making buffers for an Io's bound pointers.
#include "buffer/registry.hpp"
#include "io/io.hpp"

namespace zcopy::core {

constexpr const char* kUsedOnceReason =
    "the name is rebound so often that sharing each pointer would cost more than a copy; bind "
    "once, or use a few arrays in turn and register them with zcopy_host_register";

Request Io::request_for(std::byte* host, size_t bytes, bool written) const {
  Request request =
      wrap_request(*workspace_, host, bytes, written ? ZCOPY_READ_WRITE : ZCOPY_READ, {});
  request.has_contents = false;
  return request;
}

bool Io::is_costly_to_share(const Storage& storage) const {
  constexpr size_t kSmall = size_t{32} << 10;
  const Choice& choice = storage.choice();
  return choice.placement == ZCOPY_MIRRORED ||
         (choice.route == ZCOPY_ROUTE_CUDA_HOST && !workspace_->policy().require_in_place) ||
         (choice.placement == ZCOPY_IN_PLACE && storage.size() <= kSmall && storage.size() > 0 &&
          workspace_->device().has(Quirk::kSlowWraps) && !workspace_->policy().require_in_place);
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

// Names that start at one address are one array, and share one buffer.
void Io::resolve(std::byte* host) {
  const auto [first, last] = pointers_.equal_range(host);
  std::vector<Binding*> names;
  for (auto next = first; next != last; ++next) names.push_back(next->second);
  Binding& leader = *first->second;
  if (leader.is_usable() &&
      std::ranges::all_of(names, [&](auto* name) { return name->buffer == leader.buffer; }))
    return;

  size_t bytes = 0;
  bool read = false;
  bool written = host == nullptr;
  for (Binding* name : names) {
    bytes = std::max(bytes, name->bytes);
    read |= reads(name->direction);
    written |= writes(name->direction);
    if (const Buffer::Ptr old = std::move(name->buffer)) parking_.park(old);
  }
  Request request = request_for(host, bytes, written);
  Buffer::Ptr buffer = parking_.unpark(request);
  if (buffer || is_worth_keeping(leader, request.addresses())) leader.scratch.reset();
  if (!buffer) {
    if (leader.scratch && claimants_of(request.addresses()).empty()) {
      request.source = HostMemory{leader.scratch};
      request.unshareable = kUsedOnceReason;
    }
    buffer = new_pointers_.emplace_back(Buffer::open_pointer(workspace_, queue_, request));
  }
  buffer->require_access(read, written);
  for (Binding* name : names) name->buffer = buffer;
}

void Io::resolve_all() {
  const Binding* furthest = nullptr;
  Range written;
  for (const auto& [host, binding] : pointers_) {
    // Changing the buffer would wait for a run in flight.
    if (binding->scratch && binding->runs >= kRunsToRepayPinning &&
        (!in_flight_ || has_completed(in_flight_.get()))) {
      binding->scratch.reset();
      binding->buffer.reset();
    }
    const Range addresses{address_of(host), writes(binding->direction) ? binding->bytes : 0};
    if (written.overlaps(addresses) && written.offset != addresses.offset) {
      fail(ZCOPY_ERROR_OVERLAP, "the outputs '", furthest->name, "' and '", binding->name,
           "' overlap, so their shared bytes would have two values; give each memory of its own");
    }
    if (!addresses.empty() && addresses.end() > written.end())
      std::tie(furthest, written) = std::pair(binding, addresses);
  }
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
