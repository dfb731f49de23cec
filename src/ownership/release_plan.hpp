// When a released storage's driver objects and memory may go. This is a pure function, and
// storage/release.cpp carries out what it says.
#pragma once

namespace zcopy::core {

struct ReleaseFacts {
  // The caller has given a release callback, and so must not be kept waiting.
  bool has_callback = false;
  // Otherwise the caller may free, reuse or read the memory as soon as the release returns.
  bool caller_needs_memory = false;
  // Something must outlive the driver's use: memory that zcopy frees, or a release callback.
  bool has_remains = false;
  // Kernels take the memory as a pointer, so the driver does not count its users.
  bool lacks_cl_mem = false;
  // The driver destroys the cl_mem after its last use, and says so.
  bool driver_reports_destruction = false;
  // The driver crashes, or fails commands, if the cl_mem or a sub-buffer goes before its work ends.
  bool objects_must_outlive_work = false;
  // The quirk blocking-release.
  bool driver_blocks_in_release = false;
};

struct ReleasePlan {
  enum class Way {
    kBlock,         // Wait for all work, and then let everything go.
    kAtOnce,        // Release the cl_mem. The driver keeps it for its commands.
    kRemainsLater,  // The same, and keep the remains until zcopy's own commands have ended.
    kAllLater,      // Keep everything until all work has ended, also the user's kernels.
  };
  Way way;
  // The remains are also kept until the driver has destroyed the cl_mem.
  bool awaits_destruction = false;

  bool operator==(const ReleasePlan&) const = default;
};

ReleasePlan plan_release(const ReleaseFacts& facts);

}  // namespace zcopy::core
