// The buffers of registered pointers that one io keeps while no name is bound to them.
#pragma once

#include <array>
#include <map>

#include "buffer/buffer.hpp"

namespace zcopy::core {

class Parking {
 public:
  // Copies on the device may take a quarter of its largest allocation.
  explicit Parking(const Device& device) : most_bytes_(device.max_allocation / 4) {}

  // False if the buffer cannot be kept, and so must be released.
  bool park(const Buffer::Ptr& buffer);
  // Null if nothing that is parked can serve the request.
  Buffer::Ptr unpark(const Request& request);
  bool has(Range addresses) const;
  // Whether that many more bytes could be kept, if they are copied.
  bool has_room(size_t bytes);
  // Notes a pointer that was not kept, and says whether it was noted lately.
  bool comes_back(uint64_t registration, size_t address);

 private:
  static constexpr size_t kMost = 1024;
  using Key = std::pair<size_t, size_t>;

  std::map<Key, Buffer::Ptr> parked_;  // By address and size.
  size_t bytes_ = 0;
  size_t most_bytes_;
  std::array<std::pair<uint64_t, size_t>, 128> missed_{};
  size_t misses_ = 0;
};

}  // namespace zcopy::core
