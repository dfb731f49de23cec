// A device buffer that zcopy copies to and from. It serves any memory that the host can reach.
#include "memory/image_memory.hpp"
#include "routes/policy.hpp"

namespace zcopy::core {
namespace staged {

Verdict judge(const Site& /*site*/, const Request& request) {
  if (request.is(kDescriptor) && request.host == nullptr) return {std::nullopt, kNoMapping};
  return {ZCOPY_STAGED, "the staged route was asked for"};
}

// Large memory that kernels only read, such as a file, goes through the pinned blocks. Given all of
// it at once, a driver may keep a copy of its own in host memory until the first launch.
Mem streamed(const Site& site, const Request& request) {
  if (writes(request.device_access) || !request.is(kHostMemory) ||
      !policy::stages_through_pinned(site.device) || request.bytes < PinnedPool::kBlockBytes)
    return {};
  Mem mem = create_buffer(site.context, mem_flags(request.device_access), request.bytes);
  const auto queue = Queue::make_private(site.context, site.device.id);
  if (!site.pinned.upload_once(*queue, mem.get(), request.host, request.bytes,
                               request.host_is_own_file))
    return {};
  return mem;
}

MemoryPtr create(const Site& site, const Request& request, zcopy_placement placement) {
  const cl_mem_flags flags =
      mem_flags(request.device_access) | (request.has_contents ? CL_MEM_COPY_HOST_PTR : 0);
  if (request.is(kImage)) return make_image_memory(site.context, flags, request, placement);
  Scratch* scratch = request.scratch();
  if (scratch == nullptr) {
    Mem mem = streamed(site, request);
    if (!mem)
      mem = create_buffer(site.context, flags, request.bytes,
                          request.has_contents ? request.host : nullptr);
    // The device has the bytes now, and the process would hold them twice.
    if (request.host_is_own_file) unload_file_pages(request.addresses());
    return make_host_memory(site.device, std::move(mem), request, placement);
  }
  PinnedPool* pinned = policy::stages_through_pinned(site.device) ? &site.pinned : nullptr;
  if (scratch->bytes < request.bytes || scratch->bytes / 4 > request.bytes) {
    *scratch = {};
    *scratch = {create_buffer(site.context, CL_MEM_READ_WRITE, request.bytes), request.bytes};
    if (pinned != nullptr) scratch->block = pinned->lease_to_keep(request.bytes);
  }
  return make_host_memory(site.device, scratch->mem, request, placement,
                          {pinned, scratch->block.get()});
}

}  // namespace staged

extern constexpr Route kStaged{"staged", always<kNew | kHostMemory | kImage | kDescriptor>,
                               staged::judge, staged::create, true};

}  // namespace zcopy::core
