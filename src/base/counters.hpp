// The totals behind zcopy_counters.
#pragma once

#include <zcopy/base.h>

#include <atomic>

namespace zcopy::core {

class Counter {
 public:
  void operator+=(uint64_t amount) { value_.fetch_add(amount, std::memory_order_relaxed); }
  uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_{0};
};

struct Counters {
  // These count a hand-over by what it costs under that placement.
  void uploaded(zcopy_placement placement, size_t bytes) {
    if (placement != ZCOPY_IN_PLACE) bytes_uploaded += bytes;
    if (placement == ZCOPY_STAGED) bytes_copied += bytes;
  }
  void downloaded(zcopy_placement placement, size_t bytes) {
    if (placement != ZCOPY_IN_PLACE) bytes_downloaded += bytes;
    if (placement == ZCOPY_STAGED) bytes_copied += bytes;
  }

  Counter bytes_copied;
  Counter bytes_uploaded;
  Counter bytes_downloaded;
  Counter maps;
  Counter unmaps;
  Counter waits;
  Counter bytes_pinned;
  Counter pinning_fallbacks;
};

}  // namespace zcopy::core
