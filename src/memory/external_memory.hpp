// A cl_mem of cl_khr_external_memory. Every use by OpenCL lies between an acquire and a release.
#pragma once

#include <array>

#include "driver/device.hpp"
#include "memory/request.hpp"
#include "opencl/memory.hpp"

namespace zcopy::core {

constexpr cl_uint kOpaqueFdHandle = 0x2060;

inline bool imports_opaque_fds(const Device& device) {
  return device.imports(kOpaqueFdHandle, "cl_khr_external_memory_opaque_fd");
}

inline Mem import_handle(cl_context context, cl_uint type, cl_mem_properties handle, size_t bytes,
                         zcopy_access device_access) {
  const std::array<cl_mem_properties, 3> properties{type, handle, 0};
  return Mem(checked("clCreateBufferWithProperties", clCreateBufferWithProperties, context,
                     properties.data(), mem_flags(device_access), bytes, nullptr));
}

// A successful import takes the descriptor, so it gets a copy.
inline Mem import_descriptor(cl_context context, cl_uint type, int fd, size_t bytes,
                             zcopy_access device_access) {
  Descriptor copy = Descriptor::duplicate(fd);
  Mem mem = import_handle(context, type, copy.get(), bytes, device_access);
  copy.detach();
  return mem;
}

class ExternalMemory : public Memory {
 public:
  ExternalMemory(const Device& device, Mem mem, Traits given)
      : Memory(std::move(mem), given),
        acquire_(device.function<Function>(kAcquire)),
        release_(device.function<Function>(kRelease)) {}

 protected:
  bool is_acquired() const { return acquired_; }

  void set_acquired(Enqueue to, bool wanted) {
    if (wanted != acquired_) {
      cl_mem object = mem();
      to.queue.barrier();
      const Function enqueue = wanted ? acquire_ : release_;
      check(enqueue(to.queue.get(), 1, &object, 0, nullptr, to.event()),
            wanted ? kAcquire : kRelease);
      acquired_ = wanted;
    }
    to.queue.barrier();
  }

 private:
  using Function = clEnqueueAcquireExternalMemObjectsKHR_fn;
  static constexpr const char* kAcquire = "clEnqueueAcquireExternalMemObjectsKHR";
  static constexpr const char* kRelease = "clEnqueueReleaseExternalMemObjectsKHR";

  Function acquire_;
  Function release_;
  bool acquired_ = false;
};

}  // namespace zcopy::core
