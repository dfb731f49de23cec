// The library zcopy::loader: defines OpenCL's functions by passing each call to what zcopy has
// loaded, so that a program needs no OpenCL in order to link or start.
#include <zcopy/loader.h>

#include <atomic>

#include "forward/signatures.hpp"
#include "opencl/functions.hpp"
#include "opencl/stand_in.hpp"

namespace {

template <class Function>
Function target(std::atomic<void*>& known, const char* name) {
  void* address = known.load(std::memory_order_acquire);
  if (address == nullptr) known = address = zcopy_opencl_function(name);
  return zcopy::core::or_stand_in<Function>(address);
}

}  // namespace

extern "C" const char zcopy_forwards_opencl = 1;

#define ZCOPY_FORWARD(name, parameters, needed)                                   \
  ZCOPY_SIGNATURE(name, parameters) {                                             \
    static std::atomic<void*> known{nullptr};                                     \
    return target<decltype(&(name))>(known, #name)(ZCOPY_ARGUMENTS_##parameters); \
  }
ZCOPY_OPENCL_FUNCTIONS(ZCOPY_FORWARD)
