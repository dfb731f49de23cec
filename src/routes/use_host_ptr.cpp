// CL_MEM_USE_HOST_PTR: the driver wraps host memory, and may or may not keep a copy of it.
#include "memory/image_memory.hpp"
#include "opencl/later.hpp"
#include "opencl/pins.hpp"
#include "routes/route.hpp"

namespace zcopy::core {
namespace use_host_ptr {

Verdict judge_image(const Site& site, const Request& request, const Layout& image) {
  if (!is_aligned_to_pixels(request.host, image) || image.pitch % image.pixels->bytes != 0) {
    return {std::nullopt, concat("the pointer or the row pitch is not a multiple of the pixel's ",
                                 image.pixels->bytes, " bytes; align both")};
  }
  if (image.pitch > image.row_bytes && !image.pixels->last_row_is_padded) {
    return {std::nullopt,
            "OpenCL may use the padding after the last row; set last_row_is_padded if the memory "
            "has it"};
  }
  if (site.probe.wraps_image_in_place(alignment_of(request.host), image.pitch)) {
    return in_place_if_shared(site, request, plain_wrapping(site, mem_flags(request.device_access)),
                              kMeasuredInPlace);
  }
  // Sharing would save nothing, and some drivers then ignore the row pitch or write the padding.
  return {std::nullopt, "this driver does not use such an image in place; a plain buffer may be"};
}

struct Form {
  cl_mem_flags access;
  size_t bytes;
};

// The form in which the driver works in place. Intel's CPU runtime copies a read-only buffer that
// lacks its base alignment, but not a writable one. Its GPUs copy unless the size is whole lines.
std::optional<Form> form_for_in_place(const Site& site, const Request& request) {
  for (const bool pads : {false, true}) {
    const size_t bytes = pads ? request.padded_to(site.device.cache_line) : request.bytes;
    for (const cl_mem_flags access :
         {mem_flags(request.device_access), mem_flags(ZCOPY_READ_WRITE)}) {
      if (site.probe.wraps_in_place(access, alignment_of(request.host), bytes))
        return Form{access, bytes};
    }
  }
  return std::nullopt;
}

Verdict judge(const Site& site, const Request& request) {
  if (request.is(kDescriptor) && request.host == nullptr) return {std::nullopt, kNoMapping};
  if (const Layout* image = request.image()) return judge_image(site, request, *image);
  if (const auto form = form_for_in_place(site, request))
    return in_place_if_shared(site, request, plain_wrapping(site, form->access), kMeasuredInPlace);
  if (!site.probe.wraps_pages_in_place()) {
    return {
        ZCOPY_MIRRORED,
        "this driver keeps a device copy of any wrapped memory; wrap or bind once and reuse it, "
        "or see whether `zcopy probe` lists a route that is in place"};
  }
  // A driver that pins what it wraps may refuse these pages, and would copy them anyway.
  if (site.probe.unshared_pages(plain_wrapping(site, mem_flags(request.device_access)),
                                request.addresses(), -1))
    return {std::nullopt,
            "this driver shares neither such pages nor such a pointer and size; copy the bytes "
            "into memory from zcopy_host_allocate"};
  const size_t alignment = alignment_of(request.host);
  const bool size_is_why = site.probe.wraps_in_place(CL_MEM_READ_WRITE, alignment, page_size());
  return {
      ZCOPY_MIRRORED,
      concat("this driver keeps a device copy of ", request.bytes, " bytes aligned to ", alignment,
             size_is_why ? concat(" because of their size; pad it to a multiple of ",
                                  site.device.cache_line)
                         : concat("; align them to ", page_size()),
             ", or allocate them with zcopy_host_allocate")};
}

Mem wrap(const Site& site, std::byte* host, Form form) {
  std::shared_ptr<void> pin;
  if (site.device.has(Quirk::kPinsByAddress)) {
    const Range addresses{address_of(host), form.bytes};
    pin = note_pin(addresses);
    require_no_rows_leaving(addresses);
  }
  Mem mem = create_buffer(site.context, form.access | CL_MEM_USE_HOST_PTR, form.bytes, host);
  if (pin) keep_until_destroyed(mem.get(), pin);
  return mem;
}

MemoryPtr create(const Site& site, const Request& request, zcopy_placement placement) {
  const cl_mem_flags asked = mem_flags(request.device_access);
  if (request.is(kImage))
    return make_image_memory(site.context, asked | CL_MEM_USE_HOST_PTR, request, placement);
  const Form form = placement == ZCOPY_IN_PLACE ? form_for_in_place(site, request).value()
                                                : Form{asked, request.bytes};
  Mem mem = wrap(site, request.host, form);
  // Kernels get the driver's copy, so the pointer's alignment does not matter to them.
  if (placement != ZCOPY_IN_PLACE)
    site.device.tell_checker(mem.get(), ZCOPY_CHECK_MISALIGNED_POINTER);
  return make_host_memory(site.device, std::move(mem), request, placement);
}

}  // namespace use_host_ptr

extern constexpr Route kUseHostPtr{"use-host-ptr",
                                   always<kNew | kHostMemory | kImage | kDescriptor>,
                                   use_host_ptr::judge, use_host_ptr::create, true};

}  // namespace zcopy::core
