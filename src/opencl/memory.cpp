#include "opencl/memory.hpp"

namespace zcopy::core {

Mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host) {
  return Mem(checked("clCreateBuffer", clCreateBuffer, context, flags, bytes, host));
}

Mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format& format,
                 size_t width, size_t height, size_t row_pitch, void* host) {
  cl_image_desc description{};
  description.image_type = CL_MEM_OBJECT_IMAGE2D;
  description.image_width = width;
  description.image_height = height;
  description.image_row_pitch = host != nullptr ? row_pitch : 0;
  return Mem(checked("clCreateImage", clCreateImage, context, flags, &format, &description, host));
}

void* Memory::map(Enqueue to, Range range, zcopy_access host_access) {
  if (traits.coherent) return traits.host + range.offset;
  void* mapped = checked("clEnqueueMapBuffer", clEnqueueMapBuffer, to.queue.get(), mem(), CL_FALSE,
                         map_flags(host_access), range.offset, range.bytes, 0, nullptr, to.event());
  return traits.host != nullptr ? expect_own_pointer(to.queue, mapped, range.offset) : mapped;
}

void Memory::unmap(Enqueue to, void* mapped, Range /*range*/, zcopy_access /*host_access*/) {
  if (traits.coherent) return;
  const auto enqueue = [&] {
    return clEnqueueUnmapMemObject(to.queue.get(), mem(), mapped, 0, nullptr, to.event());
  };
  cl_int code = enqueue();
  if (code == CL_INVALID_VALUE && to.queue.maps_count_late()) {
    to.queue.wait();
    code = enqueue();
  }
  check(code, "clEnqueueUnmapMemObject");
}

void* Memory::expect_own_pointer(const Queue& queue, void* mapped, size_t offset) const {
  if (mapped == traits.host + offset) return mapped;
  queue.barrier();
  clEnqueueUnmapMemObject(queue.get(), mem(), mapped, 0, nullptr, nullptr);
  fail_promise("a map of wrapped memory did not return that memory");
}

}  // namespace zcopy::core
