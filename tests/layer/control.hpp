// What tests can see of the test layer, and change in it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace zcopy::test {

// Which CL_MEM_USE_HOST_PTR and CL_MEM_ALLOC_HOST_PTR buffers get a private device copy.
enum class Copies {
  kNone,
  kAll,            // Like NVIDIA, although the device still claims unified memory.
  kUnlessAligned,  // Like Intel's integrated GPUs: unless pointer and size are multiples of 64.
  kReadOnlyUnlessAligned,  // Like Intel's CPU runtime: a large read-only one off 128 bytes.
  kAtFirstLaunch,  // Like Mali: a GPU whose wrapped memory looks shared until a kernel uses it.
};

// Ways in which the imitated driver breaks OpenCL's promises.
enum class Lie {
  kNone,
  kMapsElsewhere,    // A map of wrapped memory returns another address.
  kNullBuffers,      // clCreateBuffer gives null and no error.
  kEarlyWaits,       // clWaitForEvents returns at once.
  kEarlyReads,       // Like old rusticl: a blocking read returns before it has run.
  kNoCallbacks,      // Like Wine: destructor and event callbacks are refused.
  kDropsWriteBacks,  // A map of copied memory does not bring the device's results.
  kLosesReads,       // A read command does nothing, and every wait reports a failure.
  kKernelCrashed,    // Like NVIDIA: a query about an event that has ended fails with -9999.
  kCrashesInSvm,     // In clSVMAlloc.
  kHangsInSvm,
};

constexpr size_t kQcomPadding = 256;

struct LayerControl {
  // If not empty, the extensions that the device claims, which the layer then implements.
  std::atomic<const char*> extensions{""};
  // The name of a driver in personalities.cpp, which then decides what is copied.
  std::atomic<const char*> personality{""};
  std::atomic<Copies> copies{Copies::kNone};

  std::atomic<uint64_t> max_allocation{0};       // Zero: the device's own.
  std::atomic<uint64_t> max_pinned{UINT64_MAX};  // Larger host-pointer buffers cannot be made.
  std::atomic<uint64_t> max_in_all{0};           // For buffers that are made while it is not zero.
  std::atomic<Lie> lie{Lie::kNone};
  std::atomic<bool> only_opencl_1_2{false};
  std::atomic<int> delay_us{0};  // Before each command.
  // Counts down with each call. The call that brings it to zero fails with `failure`.
  std::atomic<int64_t> calls_until_failure{0};
  std::atomic<int32_t> failure{0};

  std::atomic<int64_t> live_handles{0};
  std::atomic<uint64_t> bytes_in_all{0};  // Of the buffers that count towards max_in_all.
  // Calls that the imitated driver lacks, or that an extension's text forbids.
  std::atomic<uint64_t> violations{0};
  std::atomic<uint64_t> bytes_up{0};
  std::atomic<uint64_t> bytes_down{0};
  std::atomic<uint64_t> maps{0};
  std::atomic<uint64_t> unmaps{0};
  std::atomic<uint64_t> image_writes{0};
  std::atomic<uint64_t> buffers_created{0};
  std::atomic<uint64_t> semaphores{0};
  std::atomic<uint64_t> event_callbacks{0};
};

// clGetExtensionFunctionAddressForPlatform gives the LayerControl for this name.
inline constexpr const char* kLayerControlName = "zcopyTestLayerControl";

}  // namespace zcopy::test
