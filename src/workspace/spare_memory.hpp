// The memory that a workspace's pools keep for reuse, which they give back when memory runs out.
#pragma once

#include <memory>
#include <vector>

#include "base/error.hpp"
#include "base/mutex.hpp"

namespace zcopy::core {

class SpareMemory {
 public:
  class Keeper {
   public:
    virtual ~Keeper() = default;
    // Blocks until the memory is free. False if there was none.
    virtual bool free_spare_memory() = 0;
  };

  void add(std::weak_ptr<Keeper> keeper) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(keepers_, [](const auto& known) { return known.expired(); });
    keepers_.push_back(std::move(keeper));
  }

  // Calls `allocate`, and if that finds no memory, frees all that is spare and calls it again. The
  // caller must hold no lock.
  template <class Allocate>
  auto freeing_if_needed(Allocate allocate) {
    try {
      return allocate();
    } catch (...) {
      const Failure failure = current_failure();
      const bool lacks_memory =
          failure.status == ZCOPY_ERROR_OUT_OF_MEMORY || failure.opencl_code == CL_OUT_OF_RESOURCES;
      if (!lacks_memory || !free_all()) throw;
    }
    return allocate();
  }

 private:
  // False if there was none.
  bool free_all() {
    std::unique_lock lock(mutex_);
    const std::vector<std::weak_ptr<Keeper>> keepers = keepers_;
    lock.unlock();
    bool freed = false;
    for (const auto& known : keepers) {
      const std::shared_ptr<Keeper> keeper = known.lock();
      if (keeper && keeper->free_spare_memory()) freed = true;
    }
    return freed;
  }

  Mutex<Rank::kTable> mutex_;
  std::vector<std::weak_ptr<Keeper>> keepers_;
};

}  // namespace zcopy::core
