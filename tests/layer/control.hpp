// What tests can see of the test layer, and change in it.
#pragma once

#include <atomic>
#include <cstdint>

namespace zcopy::test {

// Which CL_MEM_USE_HOST_PTR and CL_MEM_ALLOC_HOST_PTR buffers get a private device copy.
enum class Copies {
  kNone,
  kAll,            // Like NVIDIA, although the device still claims unified memory.
  kUnlessAligned,  // Like Intel's integrated GPUs: unless pointer and size are multiples of 64.
  kAtFirstLaunch,  // Like Mali: a GPU whose wrapped memory looks shared until a kernel uses it.
};

struct LayerControl {
  std::atomic<Copies> copies{Copies::kNone};

  std::atomic<uint64_t> bytes_up{0};
  std::atomic<uint64_t> bytes_down{0};
  std::atomic<uint64_t> maps{0};
  std::atomic<uint64_t> unmaps{0};
  std::atomic<uint64_t> buffers_created{0};
};

// clGetExtensionFunctionAddressForPlatform gives the LayerControl for this name.
inline constexpr const char* kLayerControlName = "zcopyTestLayerControl";

}  // namespace zcopy::test
