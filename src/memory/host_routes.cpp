// Routes for host memory that every driver has, and Intel's variation on one of them.
#include "memory/cl_memory.hpp"
#include "memory/host_block.hpp"
#include "memory/host_memory.hpp"
#include "memory/image_memory.hpp"
#include "opencl/extensions.hpp"

namespace zcopy::core {
namespace {

constexpr const char* kMeasuredInPlace = "the driver was measured to use such memory directly";
constexpr const char* kNoMapping = "the descriptor cannot be mapped, and no extension imports it";

unsigned any_host_memory(const Device& /*device*/) {
  return kNew | kHostMemory | kImage | kDescriptor;
}

Verdict judge_image(const Site& site, const Request& request) {
  const ImageLayout& image = *request.image;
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
cl_mem_flags flag_for_in_place(const Site& site, const Request& request) {
  for (const cl_mem_flags access :
       {mem_flags(request.device_access), mem_flags(ZCOPY_READ_WRITE)}) {
    if (site.probe.wraps_in_place(access, alignment_of(request.host), request.bytes)) return access;
  }
  return 0;
}

Verdict judge_shared(const Site& site, const Request& request) {
  if (request.source == kDescriptor && request.host == nullptr) return {std::nullopt, kNoMapping};
  if (request.image) return judge_image(site, request);
  const size_t alignment = alignment_of(request.host);
  if (flag_for_in_place(site, request) != 0) {
    return in_place_if_aligned(site, request, kMeasuredInPlace);
  }
  if (!site.probe.wraps_pages_in_place()) {
    return {
        ZCOPY_MIRRORED,
        "this driver keeps a device copy of any wrapped memory; wrap or bind once and reuse it, "
        "or see whether `zcopy probe` lists a route that is in place"};
  }
  return {
      ZCOPY_MIRRORED,
      concat("this driver keeps a device copy of ", request.bytes, " bytes aligned to ", alignment,
             "; it works in place on memory from zcopy_host_allocate whose size is a multiple of ",
             page_size())};
}

template <cl_mem_flags kFlags>
std::unique_ptr<Memory> create_shared(const Site& site, const Request& request,
                                      zcopy_placement placement) {
  const bool measured = kFlags == 0 && !request.image && placement == ZCOPY_IN_PLACE;
  const cl_mem_flags flags =
      (measured ? flag_for_in_place(site, request) : mem_flags(request.device_access)) |
      CL_MEM_USE_HOST_PTR | kFlags;
  if (request.image) return make_image_memory(site.context, flags, request, placement);
  Mem mem = create_buffer(site.context, flags, request.bytes, request.host);
  // Kernels get the driver's copy, so the pointer's alignment does not matter to them.
  if (placement != ZCOPY_IN_PLACE)
    site.device.tell_checker(mem.get(), ZCOPY_CHECK_MISALIGNED_POINTER);
  return make_shared_memory(std::move(mem), request, placement);
}

Verdict judge_staged(const Site& /*site*/, const Request& request) {
  if (request.source == kDescriptor && request.host == nullptr) return {std::nullopt, kNoMapping};
  return {ZCOPY_STAGED, "the staged route was asked for"};
}

std::unique_ptr<Memory> create_staged(const Site& site, const Request& request,
                                      zcopy_placement placement) {
  const cl_mem_flags flags =
      mem_flags(request.device_access) | (request.has_contents ? CL_MEM_COPY_HOST_PTR : 0);
  if (request.image) return make_image_memory(site.context, flags, request, placement);
  PinnedPool* pinned = site.device.is_cpu ? nullptr : &site.pinned;
  if (Scratch* scratch = request.scratch.get()) {
    if (scratch->bytes < request.bytes || scratch->bytes / 4 > request.bytes) {
      *scratch = {};
      *scratch = {create_buffer(site.context, CL_MEM_READ_WRITE, request.bytes), request.bytes};
    }
    return make_staged_memory(scratch->mem, request, pinned);
  }
  return make_staged_memory(create_buffer(site.context, flags, request.bytes,
                                          request.has_contents ? request.host : nullptr),
                            request, nullptr);
}

Verdict judge_forced_host(const Site& site, const Request& request) {
  const size_t line = site.device.cache_line;
  if (alignment_of(request.host) < line || request.bytes % line != 0) {
    return {std::nullopt, concat("Intel's driver keeps memory on the host only if its pointer and "
                                 "size are multiples of ",
                                 line, "; align and pad it")};
  }
  return in_place_if_aligned(site, request, "cl_intel_mem_force_host_memory keeps it on the host");
}

}  // namespace

constinit const Route kUseHostPtrRoute{ZCOPY_ROUTE_USE_HOST_PTR, any_host_memory, judge_shared,
                                       create_shared<0>, true};

constinit const Route kStagedRoute{ZCOPY_ROUTE_STAGED, any_host_memory, judge_staged, create_staged,
                                   true};

constinit const Route kIntelForceHostRoute{
    ZCOPY_ROUTE_INTEL_FORCE_HOST,
    [](const Device& device) {
      return device.has_extension("cl_intel_mem_force_host_memory") ? kNew | kHostMemory : 0U;
    },
    judge_forced_host, create_shared<CL_MEM_FORCE_HOST_MEMORY_INTEL>, true};

}  // namespace zcopy::core
