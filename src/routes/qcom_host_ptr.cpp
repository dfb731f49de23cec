// Qualcomm's extended host pointers, for ION and dma-buf descriptors and Android hardware buffers.
#include "routes/route.hpp"

namespace zcopy::core {
namespace qcom_host_ptr {

// Not in the Khronos registry. A dma-buf's descriptor has the layout of ION's.
constexpr cl_uint kDmaBufHostPtr = 0x411D;
constexpr cl_uint kHardwareBufferHostPtr = 0x4119;
constexpr const char* kHardwareBufferExtension = "cl_qcom_android_ahardwarebuffer_host_ptr";
constexpr cl_mem_flags kFlags = CL_MEM_USE_HOST_PTR | CL_MEM_EXT_HOST_PTR_QCOM;
constexpr const char* kDmaBufExtension = "cl_qcom_dmabuf_host_ptr";
constexpr const char* kIonExtension = "cl_qcom_ion_host_ptr";

bool is_ion(const Request& request) {
  return request.as<DescriptorMemory>()->kind == ZCOPY_EXTERNAL_ION;
}

unsigned sources(const Device& device) {
  return (device.has_extension(kDmaBufExtension) || device.has_extension(kIonExtension)
              ? kDescriptor
              : 0U) |
         (device.has_extension(kHardwareBufferExtension) ? kHardwareBuffer : 0U);
}

Verdict judge(const Site& site, const Request& request) {
  if (request.is(kHardwareBuffer))
    return {ZCOPY_IN_PLACE, concat(kHardwareBufferExtension, " shares the buffer's pages")};
  const char* extension = is_ion(request) ? kIonExtension : kDmaBufExtension;
  if (!site.device.has_extension(extension)) {
    return {std::nullopt,
            concat("the driver lacks ", extension, "; allocate the other kind of descriptor")};
  }
  const auto padding =
      info<size_t>(clGetDeviceInfo, site.device.id, CL_DEVICE_EXT_MEM_PADDING_IN_BYTES_QCOM);
  if (request.as<DescriptorMemory>()->total_bytes - request.bytes < padding) {
    return {std::nullopt, concat("Qualcomm's driver needs ", padding,
                                 " spare bytes after the data; allocate that many more")};
  }
  const auto page = info<size_t>(clGetDeviceInfo, site.device.id, CL_DEVICE_PAGE_SIZE_QCOM);
  if (page > 0 && address_of(request.host) % page != 0) {
    return {std::nullopt,
            concat("the mapping is not aligned to the device's page of ", page, " bytes")};
  }
  return {ZCOPY_IN_PLACE, concat(extension, " shares the descriptor's pages")};
}

MemoryPtr create(const Site& site, const Request& request, zcopy_placement /*placement*/) {
  const cl_mem_flags flags = mem_flags(request.device_access) | kFlags;
  if (const auto* buffer = request.as<HardwareBuffer>()) {
    struct {
      cl_mem_ext_host_ptr kind;
      void* handle;
    } whole{{kHardwareBufferHostPtr, CL_MEM_HOST_WRITEBACK_QCOM}, buffer->handle};
    return std::make_unique<Memory>(
        at_least(create_buffer(site.context, flags, 0, &whole), request),
        Memory::Traits{.may_stay_mapped = false});
  }
  cl_mem_ion_host_ptr descriptor{};
  descriptor.ext_host_ptr.allocation_type =
      is_ion(request) ? CL_MEM_ION_HOST_PTR_QCOM : kDmaBufHostPtr;
  descriptor.ext_host_ptr.host_cache_policy =
      request.as<DescriptorMemory>()->uncached                       ? CL_MEM_HOST_UNCACHED_QCOM
      : site.device.has_extension("cl_qcom_ext_host_ptr_iocoherent") ? CL_MEM_HOST_IOCOHERENT_QCOM
                                                                     : CL_MEM_HOST_WRITEBACK_QCOM;
  descriptor.ion_filedesc = request.as<DescriptorMemory>()->fd();
  descriptor.ion_hostptr = request.host;

  // With no mapping of the host's, the driver may refuse all host access.
  return std::make_unique<Memory>(create_buffer(site.context, flags, request.bytes, &descriptor),
                                  Memory::Traits{.may_stay_mapped = request.host != nullptr});
}

}  // namespace qcom_host_ptr

extern constexpr Route kQcomHostPtr{"qcom-host-ptr", qcom_host_ptr::sources, qcom_host_ptr::judge,
                                    qcom_host_ptr::create};

}  // namespace zcopy::core
