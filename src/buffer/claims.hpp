// Every range of host memory that zcopy has wrapped in this process. OpenCL leaves two buffers over
// the same bytes undefined, so a range is claimed before it is wrapped.
#pragma once

#include <memory>
#include <optional>

#include "memory/access.hpp"

namespace zcopy::core {

class Storage;

struct Claimant {
  Range addresses;
  std::shared_ptr<Storage> storage;  // Null while the driver is letting go of the range.
};

// The lowest claim that overlaps the addresses.
std::optional<Claimant> find_claimant(Range addresses);

// Holds a range until it is destroyed.
class Claim {
 public:
  Claim() = default;
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  // Takes the addresses, or else returns who is in the way.
  std::optional<Claimant> take(Range addresses, const std::shared_ptr<Storage>& storage);

  // Keeps the range, but no longer offers the storage for sharing.
  void orphan() const;

 private:
  std::optional<size_t> start_;
};

}  // namespace zcopy::core
