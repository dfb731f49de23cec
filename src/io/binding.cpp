#include "io/binding.hpp"

#include <algorithm>
#include <span>

namespace zcopy::core {
namespace {

constexpr const char* kOverlapReason =
    "it overlaps other memory that is wrapped or bound, and OpenCL allows one buffer over any "
    "byte; "
    "bind arrays that start at the same address or do not overlap";

constexpr const char* kUsedOnceReason =
    "the name is rebound so often that pinning each pointer would cost more than a copy; bind "
    "once, or "
    "wrap each array once and bind the buffers";

Range addresses_of(const Binding& binding) { return {address_of(binding.host), binding.bytes}; }

Request request_for(const Workspace& workspace, std::byte* host, size_t bytes, bool is_output) {
  return {.host = host,
          .bytes = bytes,
          .device_access = is_output ? ZCOPY_READ_WRITE : ZCOPY_READ,
          .policy = workspace.policy(),
          .has_contents = false};
}

bool is_buffer(const Claimant& other) {
  return other.storage && other.storage->origin() != Storage::Origin::kBound;
}

// A pointer to the start of a buffer binds that buffer. Any other overlap with a buffer can be
// staged only if nobody writes, since otherwise there would be two versions of the bytes.
bool binds_buffer(const Workspace& workspace, const Request& request, const Claimant& other) {
  const Storage& storage = *other.storage;
  const Range addresses{address_of(request.host), request.bytes};
  if (other.addresses.offset == addresses.offset && other.addresses.contains(addresses) &&
      storage.host() == request.host && !storage.is_image() && !storage.uses_pointers() &&
      storage.workspace().context() == workspace.context()) {
    return true;
  }
  if (writes(request.device_access) || writes(storage.device_access())) {
    fail(ZCOPY_ERROR_OVERLAP, "the ", request.bytes, " bytes at ", request.host,
         " overlap a buffer of ", storage.size(),
         " bytes; bind that buffer itself, or release it first");
  }
  return false;
}

std::shared_ptr<Storage> storage_for(const std::shared_ptr<Workspace>& workspace, Request request) {
  for (;;) {
    auto [storage, other] = Storage::open(workspace, Storage::Origin::kBound, request);
    if (storage) return storage;
    if (other->storage && !other->storage->ready()) continue;

    if (is_buffer(*other)) {
      if (binds_buffer(*workspace, request, *other)) {
        other->storage->give_to_host(*other->storage->current_queue());
        return other->storage;
      }
    } else if (other->storage && other->addresses.offset == address_of(request.host) &&
               other->addresses.bytes == request.bytes &&
               &other->storage->workspace() == workspace.get()) {
      // Another io has bound the same array, as when one model's output is the next one's input.
      if (covers(other->storage->device_access(), request.device_access)) return other->storage;
      // That io will find the new, writable storage at its next run.
      if (other->storage->close_if_idle()) continue;
    }
    request.unshareable = kOverlapReason;
  }
}

// Names that start at one address are one array.
void resolve_array(const std::shared_ptr<Workspace>& workspace, std::span<Binding*> names) {
  std::shared_ptr<Storage> storage = names.front()->storage;
  const bool whole = storage && !storage->closed() && std::ranges::all_of(names, [&](auto* name) {
                       return name->storage == storage;
                     });
  if (whole) return;

  size_t bytes = 0;
  bool written = false;
  storage.reset();
  for (Binding* name : names) {
    bytes = std::max(bytes, name->bytes);
    written |= name->is_output;
    name->storage.reset();
  }
  Request request = request_for(*workspace, names.front()->host, bytes, written);
  if (names.front()->scratch && !find_claimant({address_of(request.host), bytes})) {
    request.scratch = names.front()->scratch;
    request.unshareable = kUsedOnceReason;
  }
  storage = storage_for(workspace, request);
  for (const Binding* name : names) check_direction(*storage, name->is_output);
  for (Binding* name : names) name->storage = storage;
}

void refuse_overlapping_outputs(std::span<Binding*> by_address) {
  const Binding* furthest = nullptr;
  for (const Binding* next : by_address) {
    if (!next->is_output) continue;
    if (furthest != nullptr && furthest->host != next->host &&
        addresses_of(*furthest).overlaps(addresses_of(*next))) {
      fail(ZCOPY_ERROR_OVERLAP, "the outputs '", furthest->name, "' and '", next->name,
           "' overlap, so their shared bytes would have two values; give each memory of its own");
    }
    if (furthest == nullptr || addresses_of(*next).end() > addresses_of(*furthest).end()) {
      furthest = next;
    }
  }
}

}  // namespace

void check_direction(const Storage& storage, bool is_output) {
  const zcopy_access access = storage.device_access();
  if (is_output ? !writes(access) : !reads(access)) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "a buffer with device access '", zcopy_access_name(access),
         "' cannot be an ", is_output ? "output" : "input", "; make it with ZCOPY_READ_WRITE");
  }
}

void prepare_pointer(Workspace& workspace, const Binding& binding) {
  check_size(workspace.device(), binding.bytes);
  const Range addresses = host_addresses(binding.host, binding.bytes);
  if (addresses.empty()) return;
  const Request request = request_for(workspace, binding.host, binding.bytes, binding.is_output);
  if (const auto other = find_claimant(addresses); other && is_buffer(*other)) {
    if (binds_buffer(workspace, request, *other)) {
      check_direction(*other->storage, binding.is_output);
      return other->storage->give_to_host(*other->storage->current_queue());
    }
  }
  if (request.policy.require_in_place) choose(workspace, request);
}

void resolve_pointers(const std::shared_ptr<Workspace>& workspace, std::vector<Binding>& bindings) {
  for (Binding& binding : bindings) {
    if (binding.scratch && binding.runs >= Binding::kRunsToRepayPinning) {
      binding.scratch.reset();
      binding.storage.reset();
    }
    if (binding.is_pointer() || binding.detached() || binding.storage == binding.buffer->storage())
      continue;
    // The buffer has a new backing.
    checked_range(0, binding.bytes, binding.buffer->size());
    if (binding.buffer->workspace().context() != workspace->context()) {
      fail(ZCOPY_ERROR_WRONG_OWNER, "the buffer for '", binding.name,
           "' has moved to another context; bind the name again");
    }
    binding.storage = binding.buffer->storage();
  }
  const auto unresolved = [](const Binding& binding) {
    return binding.is_pointer() && (!binding.storage || binding.storage->closed());
  };
  if (std::ranges::none_of(bindings, unresolved)) return;

  std::vector<Binding*> pointers;
  for (Binding& binding : bindings) {
    if (!binding.is_pointer()) continue;
    if (binding.bytes > 0) {
      pointers.push_back(&binding);
    } else if (!binding.storage) {
      binding.storage = storage_for(workspace, request_for(*workspace, nullptr, 0, true));
    }
  }
  std::ranges::sort(pointers, std::less(), &Binding::host);
  refuse_overlapping_outputs(pointers);
  for (auto first = pointers.begin(); first != pointers.end();) {
    const auto last = std::find_if(
        first, pointers.end(), [&](const Binding* other) { return other->host != (*first)->host; });
    resolve_array(workspace, {first, last});
    first = last;
  }
}

}  // namespace zcopy::core
