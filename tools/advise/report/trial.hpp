// Tries the alternatives to a program's transfers on its device, once the program has ended.
#pragma once

#include <zcopy/zcopy.hpp>

#include "advise/report/run.hpp"

namespace zcopy::advise {

// Each question is put to the device once. All of them throw if the device fails.
class Trial {
 public:
  enum class Step {
    kUpload,  // These two do not block, as those that do are timed in the program.
    kDownload,
    kPinnedCopy,
    kHandOver,    // Of memory that is in place.
    kNewObject,   // What making, first using and releasing one adds to using one again.
    kFreshPages,  // What pages that were never touched add to a download.
    kDrain,       // What waiting for each command adds to enqueuing them in a row.
  };

  // Its error says why the device cannot be opened here.
  explicit Trial(const DeviceFacts& device);

  double seconds(Step step, double bytes = 0);
  // Whether zcopy would use such memory in place, with kernels no slower than on the device's own.
  bool gains_from_sharing(zcopy_memory_kind kind);
  // Whether the driver itself works in place on what CL_MEM_USE_HOST_PTR wraps.
  bool wraps_in_place(size_t bytes, size_t alignment) const;
  // The same for CL_MEM_ALLOC_HOST_PTR.
  bool allocates_in_place() const;

 private:
  double measure(Step step, size_t bytes) const;
  bool slows_kernels(zcopy_memory_kind kind) const;

  Gauge home_;
  Workspace workspace_;
  std::map<std::pair<Step, size_t>, double> seconds_;
  std::map<zcopy_memory_kind, bool> gains_;
};

}  // namespace zcopy::advise
