// What a run needs of one storage, and the runs that a storage is in.
#pragma once

#include "base/layout.hpp"
#include "opencl/queue.hpp"

namespace zcopy::core {

struct ImageView;

// All offsets are in the storage.
struct RunUse {
  std::shared_ptr<Queue> queue;
  // What is uploaded and downloaded. Each list is in order, with no overlaps.
  std::vector<Range> inputs;
  std::vector<Range> outputs;
  // The bytes that it reads or writes. Other runs may have those between them.
  struct Rows {
    Layout layout;
    bool is_written;
  };
  std::vector<Rows> rows{};
  // The outputs' own bytes, without those between them that only travel along.
  std::vector<Layout> results{};

  struct StagedImage {
    ImageView* view;
    zcopy_access direction;
  };
  std::vector<StagedImage> staged_images{};

  // The same run writes these bytes through another import, so its upload may become stale.
  bool has_rival_output = false;

  size_t position = 0;  // For OpenRuns.
};

// In no order. Adding and removing take constant time, and in a steady loop no memory.
class OpenRuns {
 public:
  auto begin() const { return uses_.begin(); }
  auto end() const { return uses_.end(); }
  bool empty() const { return uses_.empty(); }
  size_t size() const { return uses_.size(); }
  const RunUse& any() const { return *uses_.front(); }

  // After this, the next add() cannot fail.
  void reserve_one() {
    if (uses_.size() == uses_.capacity()) uses_.reserve(2 * uses_.size() + 1);
  }
  void add(RunUse& use) {
    use.position = uses_.size();
    uses_.push_back(&use);
  }
  // False if it was not there.
  bool remove(const RunUse& use) {
    if (use.position >= uses_.size() || uses_[use.position] != &use) return false;
    uses_.back()->position = use.position;
    uses_[use.position] = uses_.back();
    uses_.pop_back();
    return true;
  }
  void clear() { uses_.clear(); }

 private:
  std::vector<RunUse*> uses_;
};

}  // namespace zcopy::core
