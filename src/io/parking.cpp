#include "io/parking.hpp"

#include "buffer/registry.hpp"

namespace zcopy::core {

static size_t device_bytes(const Buffer& buffer) {
  return buffer.storage().choice().placement == ZCOPY_IN_PLACE ? 0 : buffer.size();
}

bool Parking::park(const Buffer::Ptr& buffer) {
  const Range addresses = buffer->storage().addresses();
  // In this order, a registration that ends on another thread either finds it or is missed here.
  if (!buffer->set_parked(true) || !is_registered(addresses) || !has_room(device_bytes(*buffer)))
    return false;
  Buffer::Ptr& place = parked_[{addresses.offset, addresses.bytes}];
  if (place) bytes_ -= device_bytes(*place);
  bytes_ += device_bytes(*buffer);
  place = buffer;
  return true;
}

Buffer::Ptr Parking::unpark(const Request& request) {
  auto node = parked_.extract({address_of(request.host), request.bytes});
  if (!node) return nullptr;
  Buffer::Ptr& buffer = node.mapped();
  bytes_ -= device_bytes(*buffer);
  const bool fits = covers(buffer->storage().device_access(), request.device_access) &&
                    buffer->storage().request().has_layout_for(request) &&
                    buffer->storage().request().policy.preferred == request.policy.preferred;
  return fits && buffer->set_parked(false) ? std::move(buffer) : nullptr;
}

bool Parking::has(Range addresses) const {
  const auto found = parked_.find({addresses.offset, addresses.bytes});
  return found != parked_.end() && !found->second->detached();
}

bool Parking::has_room(size_t bytes) {
  const auto fits = [&] { return parked_.size() < kMost && bytes_ + bytes <= most_bytes_; };
  if (fits()) return true;
  std::erase_if(parked_, [&](const auto& entry) {
    const bool is_gone = entry.second->detached();
    if (is_gone) bytes_ -= device_bytes(*entry.second);
    return is_gone;
  });
  return fits();
}

bool Parking::comes_back(uint64_t registration, size_t address) {
  const std::pair miss(registration, address);
  if (std::ranges::count(missed_, miss) > 0) return true;
  missed_[misses_++ % missed_.size()] = miss;
  return false;
}

}  // namespace zcopy::core
