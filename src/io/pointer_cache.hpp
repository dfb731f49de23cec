// What an io keeps of pointers that no name has any more, so that binding the next one is cheap:
// - The buffer of a registered pointer, for when that very pointer comes back.
// - For a name that gets a new array in every step, one staged buffer that serves them all.
// routes/policy.hpp has the limits, and says when each pays.
#pragma once

#include <array>
#include <map>

#include "buffer/buffer.hpp"
#include "routes/policy.hpp"

namespace zcopy::core {

// What the cache knows of one name.
struct NameHistory {
  // The name has been set again.
  void rebind() {
    if (runs > 0) is_rebound_often = runs < policy::kRunsToRepayWrapping;
    runs = 0;
  }
  // Whether its present pointer is staged only because it was not expected to stay so long.
  bool has_outgrown_scratch() const { return scratch && runs >= policy::kRunsToRepayWrapping; }
  void drop_scratch() {
    vacated.reset();
    scratch.reset();
  }

  size_t runs = 0;  // Since the name was last set.
  bool is_rebound_often = false;
  size_t pointers_cached = 0;        // At first sight.
  std::shared_ptr<Scratch> scratch;  // Set while its pointers are staged for being used only once.
  Buffer::Ptr vacated;               // The last such pointer's buffer, for the next one.
};

class PointerCache {
 public:
  explicit PointerCache(Workspace& workspace) : workspace_(workspace) {}

  // For a pointer that a name is about to use: a kept buffer that serves the request, or else null.
  // The request may then have been changed to use the name's scratch memory.
  Buffer::Ptr take(NameHistory& name, Request& request);
  // For a pointer that a name has given up. False if the buffer is not kept, and so must be
  // released.
  bool keep(NameHistory& name, const Buffer::Ptr& buffer);
  // The same, only if the pointer is registered.
  bool keep_if_registered(const Buffer::Ptr& buffer);

  bool has(Range addresses) const;

 private:
  using Key = std::pair<size_t, size_t>;  // The address and the size.

  Buffer::Ptr take_registered(const Request& request);
  bool will_be_kept(NameHistory& name, Range addresses);
  // Whether that many more bytes could be kept, if they are copied.
  bool has_room(size_t bytes);

  Workspace& workspace_;
  std::map<Key, Buffer::Ptr> registered_;
  size_t device_bytes_ = 0;  // Of those that are not in place.
  // The last registered pointers that were not kept, each with its registration's number.
  std::array<std::pair<uint64_t, size_t>, 128> missed_{};
  size_t misses_ = 0;
};

}  // namespace zcopy::core
