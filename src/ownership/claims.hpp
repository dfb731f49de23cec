// Every range of host memory that a buffer or a binding stands for, in the whole process.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/intervals.hpp"

namespace zcopy::core {

class Storage;

struct Claimant {
  Range addresses;
  std::shared_ptr<Storage> storage;  // May be null while the driver is letting go of the range.
  // OpenCL leaves two buffers over the same bytes undefined, so exclusive claims never overlap. The
  // others belong to staged copies, whose memory the driver is not given.
  bool exclusive;
};

std::vector<Claimant> claimants_of(Range addresses);

// Holds a range until it is destroyed.
class Claim {
 public:
  struct Entry {
    Range range;
    std::weak_ptr<Storage> storage;
    bool exclusive;
  };

  Claim() = default;
  Claim(const Claim&) = delete;
  ~Claim();

  // Returns the claims that overlap. It takes nothing if it and one of them are both exclusive.
  std::vector<Claimant> take(const Entry& entry);
  bool taken() const { return position_.has_value(); }

 private:
  std::optional<Intervals<Entry>::Position> position_;
};

}  // namespace zcopy::core
