// cl_nv_create_buffer: host memory that NVIDIA's kernels use across the bus.
#include "routes/route.hpp"

namespace zcopy::core {
namespace nv_host {

unsigned sources(const Device& device) {
  return device.has_extension("cl_nv_create_buffer") ? kNew : 0;
}

MemoryPtr create(const Site& site, const Request& request, zcopy_placement /*placement*/) {
  // The extension is in no Khronos header.
  using Create =
      cl_mem(CL_API_CALL*)(cl_context, cl_mem_flags, cl_bitfield, size_t, void*, cl_int*);
  constexpr cl_bitfield kLocationHost = 1;
  auto memory = std::make_unique<Memory>(Mem(
      checked("clCreateBufferNV", site.device.function<Create>("clCreateBufferNV"), site.context,
              mem_flags(request.device_access), kLocationHost, request.bytes, nullptr)));
  // The driver allocates at the first use, and refuses a launch if that is through a sub-buffer.
  site.probe.touch(*memory);
  return memory;
}

}  // namespace nv_host

extern constexpr Route kNvHost{"nv-host", nv_host::sources, measured<ZCOPY_ROUTE_NV_HOST>,
                               nv_host::create};

}  // namespace zcopy::core
