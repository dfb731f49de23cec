// Every range of host memory, and of imported files, that a storage stands for in the whole
// process.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/intervals.hpp"
#include "system/system.hpp"

namespace zcopy::core {

class Storage;

// What a range is counted in: an imported file, or with no value the process's addresses.
using Space = std::optional<FileId>;

struct Claimant {
  Range range;
  std::shared_ptr<Storage> storage;  // May be null while the driver is letting go of the range.
  // OpenCL leaves two buffers over the same addresses undefined, so exclusive claims never overlap.
  // The others belong to storages whose addresses the driver is not given.
  bool exclusive;
  uint64_t number;  // An older claim has a lower one.
};

std::vector<Claimant> claimants_of(Range range, const Space& space = {});

// For a storage that has closed. If its release blocks, this waits for that too. Returns whether
// the claim has gone, which it may not for a long time if the release was left to the driver.
bool await_end_of(const Claimant& claimant);

// Holds a range until it is destroyed.
class Claim {
 public:
  struct Entry {
    Range range;
    std::weak_ptr<Storage> storage;
    bool exclusive;
    uint64_t number = 0;
    bool ends_soon = false;
  };

  Claim() = default;
  Claim(const Claim&) = delete;
  ~Claim() { drop(); }

  // Returns the claims that overlap. It takes nothing if it and one of them are both exclusive.
  std::vector<Claimant> take(Entry entry, const Space& space = {});
  bool is_taken() const { return position_.has_value(); }
  // Says that a thread is waiting for the last work on the range, and will then drop the claim.
  void mark_as_ending();
  void drop();

 private:
  Space space_;
  std::optional<Intervals<Entry>::Position> position_;
};

}  // namespace zcopy::core
