// One allocation of the driver's, and the commands that hand its bytes over. These classes only
// enqueue. Ownership, ordering, waiting and counting are the caller's.
#pragma once

#include "base/range.hpp"
#include "opencl/copy_command.hpp"

namespace zcopy::core {

Mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host = nullptr);
Mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format& format,
                 size_t width, size_t height, size_t row_pitch = 0, void* host = nullptr);

// As it stands, this serves any cl_mem that the host reaches through the driver's maps.
class Memory {
 public:
  struct Traits {
    // The fixed host address of the first byte, or null if only a map gives one.
    std::byte* host = nullptr;
    // mem() accepts read, write and copy commands for buffers.
    bool takes_commands = true;
    // Host and device see the same bytes at every synchronisation point, so a map is only a wait.
    bool coherent = false;
    // The host may use `host` with no map, given upload() after its writes and download() before
    // its reads. These move bytes in one direction only, which maps cannot promise.
    bool copies_on_request = false;
    // False if a map that stays open would keep the memory from other devices.
    bool may_stay_mapped = true;
  };

  explicit Memory(Mem mem) : mem_(std::move(mem)) {}
  Memory(Mem mem, Traits given) : traits(given), mem_(std::move(mem)) {}
  Memory(const Memory&) = delete;
  virtual ~Memory() = default;

  // Null if kernels take a pointer, which set_pointer_argument() then sets.
  cl_mem mem() const { return mem_.get(); }
  virtual void set_pointer_argument(cl_kernel /*kernel*/, cl_uint /*index*/,
                                    size_t /*offset*/) const {}

  // Returns the address of the range's first byte, usable once the commands have ended.
  virtual void* map(Enqueue to, Range range, zcopy_access host_access);
  virtual void unmap(Enqueue to, void* mapped, Range range, zcopy_access host_access);

  virtual void upload(Enqueue /*to*/, Range /*range*/) {}
  virtual void download(Enqueue /*to*/, Range /*range*/) {}

  // For memory that other devices use too: takes it from them, and gives it back.
  virtual void acquire(Enqueue /*to*/) {}
  virtual void relinquish(Enqueue /*to*/) {}

  Traits traits{};  // Only Storage::retarget changes any.
  // What must live for as long as the driver may use the memory.
  std::shared_ptr<void> keep;

 protected:
  // OpenCL promises that a map of wrapped memory returns the program's own pointer.
  void* expect_own_pointer(const Queue& queue, void* mapped, size_t offset) const;

 private:
  Mem mem_;
};

}  // namespace zcopy::core
