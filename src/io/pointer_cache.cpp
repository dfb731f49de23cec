#include "io/pointer_cache.hpp"

#include "storage/registry.hpp"

namespace zcopy::core {
namespace {

constexpr const char* kUsedOnceReason =
    "the name is rebound so often that sharing each pointer would cost more than a copy; bind "
    "once, or use a few arrays in turn and register them with zcopy_host_register";

size_t device_bytes_of(const Buffer& buffer) {
  return buffer.allocation().placement() == ZCOPY_IN_PLACE ? 0 : buffer.size();
}

bool mark_cached(const Buffer& buffer, bool cached) {
  // A buffer of the user's needs no cache, and one that is staged for an overlap may soon do
  // better.
  if (buffer.kind() != Buffer::Kind::kRoot || buffer.allocation().request.unshareable != nullptr)
    return false;
  return set_cached(buffer.storage(), *buffer.view().root, cached);
}

}  // namespace

Buffer::Ptr PointerCache::take(NameHistory& name, Request& request) {
  if (Buffer::Ptr buffer = take_registered(request)) {
    name.drop_scratch();
    return buffer;
  }
  const bool is_kept_later = will_be_kept(name, request.addresses());
  const bool is_used_once =
      !is_kept_later && name.is_rebound_often && name.runs < policy::kRunsToRepayWrapping;
  const auto would_get = [&] { return choose(workspace_.site(), request); };
  if (!is_used_once || !policy::is_costly_to_share(workspace_.device(), request, would_get)) {
    name.drop_scratch();
    return nullptr;
  }

  if (Buffer::Ptr vacated = std::move(name.vacated)) {
    if (Storage::retarget(vacated->view().storage, request)) return vacated;
  }
  // Memory that others have too goes the usual way, which knows how to share it.
  if (!claimants_of(request.addresses()).empty()) {
    name.drop_scratch();
    return nullptr;
  }
  if (!name.scratch) name.scratch = std::make_shared<Scratch>();
  request.source = HostMemory{name.scratch};
  request.unshareable = kUsedOnceReason;
  return nullptr;
}

bool PointerCache::keep(NameHistory& name, const Buffer::Ptr& buffer) {
  const bool uses_scratch =
      name.scratch && buffer->allocation().request.scratch() == name.scratch.get();
  if (!uses_scratch) return keep_if_registered(buffer);
  if (!Storage::vacate(buffer->view().storage)) return false;
  name.vacated = buffer;
  return true;
}

bool PointerCache::keep_if_registered(const Buffer::Ptr& buffer) {
  // In this order, a registration that ends on another thread either finds the buffer marked or is
  // missed here.
  if (!mark_cached(*buffer, true)) return false;
  const Range addresses = buffer->allocation().addresses();
  if (!is_registered(addresses) || !has_room(device_bytes_of(*buffer))) return false;
  Buffer::Ptr& place = registered_[{addresses.offset, addresses.bytes}];
  if (place) device_bytes_ -= device_bytes_of(*place);
  device_bytes_ += device_bytes_of(*buffer);
  place = buffer;
  return true;
}

bool PointerCache::has(Range addresses) const {
  const auto found = registered_.find({addresses.offset, addresses.bytes});
  return found != registered_.end() && !found->second->is_detached();
}

Buffer::Ptr PointerCache::take_registered(const Request& request) {
  if (request.unshareable != nullptr) return nullptr;
  auto node = registered_.extract({address_of(request.host), request.bytes});
  if (!node) return nullptr;
  Buffer::Ptr buffer = std::move(node.mapped());
  device_bytes_ -= device_bytes_of(*buffer);
  const Request& had = buffer->allocation().request;
  if (!covers(had.device_access, request.device_access) || !had.has_layout_for(request))
    return nullptr;
  if (had.policy.preferred != request.policy.preferred) return nullptr;
  return mark_cached(*buffer, false) ? buffer : nullptr;
}

// Decides that for a pointer which is not in the cache, and notes it.
bool PointerCache::will_be_kept(NameHistory& name, Range addresses) {
  const uint64_t registration = registration_of(addresses);
  if (registration == 0 || !has_room(addresses.bytes)) return false;
  if (name.pointers_cached < policy::kCachedAtFirstSight) {
    ++name.pointers_cached;
    return true;
  }
  const std::pair miss(registration, addresses.offset);
  if (std::ranges::count(missed_, miss) > 0) return true;
  missed_[misses_ % missed_.size()] = miss;
  ++misses_;
  return false;
}

bool PointerCache::has_room(size_t bytes) {
  const auto fits = [&] {
    return registered_.size() < policy::kMostCachedPointers &&
           device_bytes_ + bytes <= policy::most_cached_bytes(workspace_.device());
  };
  if (fits()) return true;
  // Some may have been dropped for being in the way.
  for (auto next = registered_.begin(); next != registered_.end();) {
    if (next->second->is_detached()) {
      device_bytes_ -= device_bytes_of(*next->second);
      next = registered_.erase(next);
    } else {
      ++next;
    }
  }
  return fits();
}

}  // namespace zcopy::core
