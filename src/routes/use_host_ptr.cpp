// CL_MEM_USE_HOST_PTR: the driver wraps host memory, and may or may not keep a copy of it.
#include "memory/image_memory.hpp"
#include "routes/route.hpp"

namespace zcopy::core {

static Verdict judge_image(const Site& site, const Request& request, const HostImage& image) {
  if (!image.is_aligned(request.host) || image.row_pitch % image.pixel_bytes != 0) {
    return {std::nullopt, concat("the pointer or the row pitch is not a multiple of the pixel's ",
                                 image.pixel_bytes, " bytes; align both")};
  }
  if (image.row_pitch > image.row_bytes() && !image.last_row_is_padded) {
    return {std::nullopt,
            "OpenCL may use the padding after the last row; set last_row_is_padded if the memory "
            "has it"};
  }
  if (site.probe.wraps_image_in_place(alignment_of(request.host), image.row_pitch)) {
    return {ZCOPY_IN_PLACE, kMeasuredInPlace};
  }
  // Sharing would save nothing, and some drivers then ignore the row pitch or write the padding.
  return {std::nullopt, "this driver does not use such an image in place; a plain buffer may be"};
}

// The kernels' access flag under which the driver works in place, or zero. Intel's CPU runtime
// copies a read-only buffer that lacks its base alignment, but not a writable one.
static cl_mem_flags flag_for_in_place(const Site& site, const Request& request) {
  for (const cl_mem_flags access :
       {mem_flags(request.device_access), mem_flags(ZCOPY_READ_WRITE)}) {
    if (site.probe.wraps_in_place(access, alignment_of(request.host), request.bytes)) return access;
  }
  return 0;
}

static Verdict judge(const Site& site, const Request& request) {
  if (request.is(kDescriptor) && request.host == nullptr) return {std::nullopt, kNoMapping};
  if (const auto* image = request.as<HostImage>()) return judge_image(site, request, *image);
  if (flag_for_in_place(site, request) != 0)
    return in_place_if_aligned(site, request, kMeasuredInPlace);
  if (!site.probe.wraps_pages_in_place()) {
    return {
        ZCOPY_MIRRORED,
        "this driver keeps a device copy of any wrapped memory; wrap or bind once and reuse it, "
        "or see whether `zcopy probe` lists a route that is in place"};
  }
  return {
      ZCOPY_MIRRORED,
      concat("this driver keeps a device copy of ", request.bytes, " bytes aligned to ",
             alignment_of(request.host),
             "; it works in place on memory from zcopy_host_allocate whose size is a multiple of ",
             page_size())};
}

static MemoryPtr create(const Site& site, const Request& request, zcopy_placement placement) {
  const cl_mem_flags asked = mem_flags(request.device_access);
  if (request.is(kImage))
    return make_image_memory(site.context, asked | CL_MEM_USE_HOST_PTR, request, placement);
  const cl_mem_flags access =
      placement == ZCOPY_IN_PLACE ? flag_for_in_place(site, request) : asked;
  Mem mem = create_buffer(site.context, access | CL_MEM_USE_HOST_PTR, request.bytes, request.host);
  // Kernels get the driver's copy, so the pointer's alignment does not matter to them.
  if (placement != ZCOPY_IN_PLACE)
    site.device.tell_checker(mem.get(), ZCOPY_CHECK_MISALIGNED_POINTER);
  return make_host_memory(site.device, std::move(mem), request, placement);
}

extern constexpr Route kUseHostPtr{
    "use-host-ptr", always<kNew | kHostMemory | kImage | kDescriptor>, judge, create, true};

}  // namespace zcopy::core
