// The sub-buffers of a Storage, and its use as a kernel's argument.
#include "buffer/storage.hpp"

namespace zcopy::core {

cl_mem Storage::add_view(Range range) {
  const std::scoped_lock lock(mutex_);
  require_open();
  if (range.empty() || mem_ == nullptr) return nullptr;
  if (range.offset % workspace_->sub_buffer_alignment() != 0) return nullptr;

  if (cl_mem known = sub_buffers_.share(range)) return known;

  // Sub-buffers cannot nest, and an adopted cl_mem may be one already.
  cl_mem whole = mem_;
  cl_buffer_region region{range.offset, range.bytes};
  if (choice_.route == ZCOPY_ROUTE_ADOPTED) {
    if (auto* outer = info<cl_mem>(clGetMemObjectInfo, whole, CL_MEM_ASSOCIATED_MEMOBJECT)) {
      region.origin += info<size_t>(clGetMemObjectInfo, whole, CL_MEM_OFFSET);
      whole = outer;
    }
  }
  cl_int code = CL_SUCCESS;
  Mem part(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code));
  // Early versions of Arm's import have no sub-buffers.
  if (code == CL_INVALID_OPERATION && choice_.route == ZCOPY_ROUTE_ARM_IMPORT)
    return range.offset == 0 ? whole : nullptr;
  check(code, "clCreateSubBuffer");
  return sub_buffers_.add(range, std::move(part));
}

void Storage::remove_view(const void* holder, Range range, const Queue& queue) {
  const std::scoped_lock lock(mutex_);
  if (!workspace_->device().keeps_sub_buffers()) sub_buffers_.remove(range);
  if (const auto map = map_of(holder); map != maps_.end() && !closed()) {
    // If the driver refuses the unmap, the map stays for the storage to close.
    map->holder = nullptr;
    close_map(map, queue);
  }
}

void Storage::set_kernel_argument(cl_kernel kernel, cl_uint index, cl_mem mem, size_t offset) {
  if (!uses_pointers())
    return check(clSetKernelArg(kernel, index, sizeof(cl_mem), &mem), "clSetKernelArg");
  const std::scoped_lock lock(mutex_);
  require_open();
  memory_->set_pointer_argument(kernel, index, offset);
}

}  // namespace zcopy::core
