#include "buffer/requests.hpp"

#include <system_error>

#include "memory/image_formats.hpp"

namespace zcopy::core {
namespace {

// What every request has. Its source is new memory.
Request sized_request(const Workspace& workspace, size_t bytes, zcopy_access device_access,
                      const Options& options) {
  workspace.device().check_size(bytes);
  return {.source = NewMemory(),
          .bytes = bytes,
          .device_access = device_access,
          .policy = policy_for(workspace, options)};
}

}  // namespace

Policy policy_for(const Workspace& workspace, const Options& options) {
  if (options.use > ZCOPY_USE_INTERMEDIATE) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, static_cast<unsigned>(options.use),
         " is not a use; pass a ZCOPY_USE_ constant");
  }
  if (options.route != ZCOPY_ROUTE_AUTO && find_route(options.route) == nullptr) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, static_cast<unsigned>(options.route),
         " is not a route; pass a ZCOPY_ROUTE_ constant");
  }
  Policy policy = overridden(workspace.policy(), options);
  policy.use = options.use;
  policy.route = options.route;
  return policy;
}

Range host_addresses(const void* pointer, size_t bytes) {
  if (pointer == nullptr && bytes > 0) {
    fail(ZCOPY_ERROR_NULL_POINTER, "the pointer to ", bytes,
         " bytes is null; pass allocated memory, or a size of zero");
  }
  if (bytes > UINTPTR_MAX - address_of(pointer)) {
    fail(ZCOPY_ERROR_TOO_LARGE, bytes, " bytes at ", pointer,
         " run past the end of the address space; check how the size was computed");
  }
  return {address_of(pointer), bytes};
}

Layout checked_rows(size_t row_bytes, size_t rows, size_t pitch) {
  if (pitch == 0 || rows <= 1) pitch = row_bytes;
  if (pitch < row_bytes) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "a row pitch of ", pitch, " is less than the ", row_bytes,
         " bytes of a row; give the pitch in bytes");
  }
  if (row_bytes > 0 && rows > 0 && rows - 1 > (SIZE_MAX - row_bytes) / pitch) {
    fail(ZCOPY_ERROR_OUT_OF_RANGE, rows, " rows with a pitch of ", pitch, " overflow; check both");
  }
  return {0, row_bytes, rows, pitch};
}

Request in_own_block(const Workspace& workspace, Request request) {
  request.source = HostMemory();
  request.keep = workspace.spare_memory().freeing_if_needed(
      [&] { return allocate_host_block(request.bytes); });
  request.host = static_cast<std::byte*>(request.keep.get());
  request.host_is_own = true;
  return request;
}

Request as_image(Request request, const Layout& image) {
  request.source = HostImage();
  request.bytes = image.span().bytes;
  request.layouts = {image};
  return request;
}

Request allocate_request(const Workspace& workspace, size_t bytes, zcopy_access device_access,
                         const Options& options) {
  Request request = sized_request(workspace, bytes, device_access, options);
  if (options.fixed_address != 0) return in_own_block(workspace, std::move(request));
  return request;
}

Request wrap_request(const Workspace& workspace, const void* host, size_t bytes,
                     zcopy_access device_access, const Options& options) {
  Request request = sized_request(workspace, bytes, device_access, options);
  host_addresses(host, bytes);
  request.source = HostMemory();
  request.host = static_cast<std::byte*>(const_cast<void*>(host));
  request.has_contents = keeps_bytes(device_access);
  return request;
}

Request sample_request(const Workspace& workspace, zcopy_memory_kind kind,
                       zcopy_access device_access, const Options& options) {
  if (kind > ZCOPY_MEMORY_ALLOCATED) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, static_cast<unsigned>(kind),
         " is not a kind of memory; pass a ZCOPY_MEMORY_ constant");
  }
  if (kind == ZCOPY_MEMORY_ALLOCATED)
    return allocate_request(workspace, page_size(), device_access, options);

  Pages pages;
  if (kind == ZCOPY_MEMORY_FILE) pages = {Pages::Backing::kFile, writes(device_access)};
  if (kind == ZCOPY_MEMORY_SHARED) pages = {Pages::Backing::kShared, true};
  const std::shared_ptr<SamplePage> page = SamplePage::make(pages, true);
  if (!page) {
    fail(ZCOPY_ERROR_FILE,
         "the system gave no page of that kind to try; map the memory, and ask "
         "zcopy_query_placement");
  }
  Request request = wrap_request(workspace, page->address(), page_size(), device_access, options);
  request.host_is_read_only = !pages.writable;
  request.keep = page;
  return request;
}

Request image_request(const Workspace& workspace, void* host, const zcopy_image_layout& layout,
                      zcopy_access device_access, const Options& options) {
  const Layout image =
      checked_image(workspace.context(), workspace.device(), layout, device_access);
  return as_image(wrap_request(workspace, host, image.span().bytes, device_access, options), image);
}

Request file_request(const Workspace& workspace, const char* path, uint64_t offset, size_t bytes,
                     const Options& options) {
  const Descriptor file = Descriptor::open_for_reading(path);
  return file_request(workspace, file, concat("'", path, "'"), offset, bytes, options);
}

Request file_request(const Workspace& workspace, const Descriptor& file, const std::string& name,
                     uint64_t offset, size_t bytes, const Options& options) {
  const uint64_t size = file.size();
  if (offset > size || (bytes != ZCOPY_REST_OF_FILE && bytes > size - offset)) {
    fail(ZCOPY_ERROR_OUT_OF_RANGE, name, " has ", size, " bytes, so ",
         bytes == ZCOPY_REST_OF_FILE ? 0 : bytes, " at offset ", offset,
         " are not inside it; check the range, and that the file is whole");
  }
  if (bytes == ZCOPY_REST_OF_FILE)
    bytes = static_cast<size_t>(std::min<uint64_t>(size - offset, SIZE_MAX));
  workspace.device().check_size(bytes);
  std::shared_ptr<void> mapping = bytes > 0 ? file.map(offset, bytes, false) : nullptr;
  if (bytes > 0 && !mapping) {
    fail(ZCOPY_ERROR_FILE, name, " cannot be mapped (", std::generic_category().message(errno),
         "); read it into memory and wrap that");
  }
  Request request = wrap_request(workspace, mapping.get(), bytes, ZCOPY_READ, options);
  request.host_is_read_only = true;
  request.host_is_own_file = true;
  request.keep = std::move(mapping);
  return request;
}

Request import_request(const Workspace& workspace, const zcopy_external_memory& memory,
                       zcopy_access device_access, const Options& options) {
  if (memory.kind > ZCOPY_EXTERNAL_OPAQUE_FD || memory.bytes == 0) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT,
         "the external memory has no size or an unknown kind; set its bytes and kind");
  }
  Request request = sized_request(workspace, memory.bytes, device_access, options);
  request.has_contents = keeps_bytes(device_access);
  if (memory.kind == ZCOPY_EXTERNAL_HARDWARE_BUFFER) {
    host_addresses(memory.hardware_buffer, 1);
    request.source = HardwareBuffer{memory.hardware_buffer};
    request.keep = retain_hardware_buffer(memory.hardware_buffer);
    return request;
  }
  if (memory.kind == ZCOPY_EXTERNAL_OPAQUE_FD) {
    const auto own = std::make_shared<Descriptor>(Descriptor::duplicate(memory.fd));
    request.source = OpaqueMemory{own->get()};
    request.keep = own;
    return request;
  }

  const auto own = std::make_shared<MappedDescriptor>(memory.fd);
  const auto total = static_cast<size_t>(std::min<uint64_t>(own->descriptor.size(), SIZE_MAX));
  request.source = DescriptorMemory{own, memory.kind, memory.uncached != 0, total};
  request.host_is_read_only = !own->descriptor.is_writable();
  if (memory.bytes > total) {
    fail(ZCOPY_ERROR_OUT_OF_RANGE, memory.bytes, " bytes are more than the descriptor's ", total,
         "; import fewer");
  }
  if (request.host_is_read_only && writes(device_access)) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT,
         "the descriptor is read-only; import it with ZCOPY_READ, or open it with O_RDWR");
  }
  own->mapping = own->descriptor.map(0, total, !request.host_is_read_only);
  request.host = static_cast<std::byte*>(own->mapping.get());
  request.keep = own;
  return request;
}

Request external_request(const Workspace& workspace, zcopy_external_kind kind, const char* heap,
                         size_t bytes, zcopy_access device_access, const Options& options) {
  if ((kind != ZCOPY_EXTERNAL_DMA_BUF && kind != ZCOPY_EXTERNAL_HARDWARE_BUFFER) || bytes == 0) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT,
         "only a dma-buf or a hardware buffer can be allocated, and it needs a size; check both");
  }
  const Device& device = workspace.device();
  device.check_size(bytes);
  zcopy_external_memory memory = ZCOPY_EXTERNAL_MEMORY_INIT;
  memory.kind = kind;
  memory.bytes = bytes;
  if (device.has_extension("cl_qcom_ext_host_ptr"))
    bytes += info<size_t>(clGetDeviceInfo, device.id, CL_DEVICE_EXT_MEM_PADDING_IN_BYTES_QCOM);
  bytes = round_up(bytes, page_size());
  if (kind == ZCOPY_EXTERNAL_HARDWARE_BUFFER) {
    const std::shared_ptr<void> buffer = allocate_hardware_buffer(bytes);
    memory.hardware_buffer = buffer.get();
    return import_request(workspace, memory, device_access, options);
  }
  if (heap == nullptr) heap = "system";
  const Descriptor dma_buf = Descriptor::from_heap(heap, bytes);
  memory.fd = dma_buf.get();
  memory.uncached = std::string_view(heap).ends_with("uncached") ? 1 : 0;
  return import_request(workspace, memory, device_access, options);
}

Request adopt_request(const Workspace& workspace, cl_mem mem, const Options& options) {
  if (info<cl_context>(clGetMemObjectInfo, mem, CL_MEM_CONTEXT) != workspace.context()) {
    fail(ZCOPY_ERROR_WRONG_OWNER,
         "the cl_mem belongs to another context; adopt a queue of that context as the workspace");
  }
  const auto flags = info<cl_mem_flags>(clGetMemObjectInfo, mem, CL_MEM_FLAGS);
  if (info<cl_mem_object_type>(clGetMemObjectInfo, mem, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER) {
    fail(ZCOPY_ERROR_UNSUPPORTED,
         "the cl_mem is not a buffer; for an image, use zcopy_buffer_wrap_image");
  }
  if ((flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR)) != 0 &&
      (flags & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS)) != 0) {
    fail(ZCOPY_ERROR_UNSUPPORTED,
         "the cl_mem is in host memory, but forbids the hand-overs that the host needs; make it "
         "without a CL_MEM_HOST_ flag");
  }
  zcopy_access access = ZCOPY_READ_WRITE;
  if ((flags & CL_MEM_READ_ONLY) != 0) access = ZCOPY_READ;
  if ((flags & CL_MEM_WRITE_ONLY) != 0) access = ZCOPY_WRITE;
  Request request =
      sized_request(workspace, info<size_t>(clGetMemObjectInfo, mem, CL_MEM_SIZE), access, options);
  request.source = AdoptedMem{mem};
  // Qualcomm's extended host pointer is the address of a descriptor, not of the bytes.
  const bool is_extended = workspace.device().has_extension("cl_qcom_ext_host_ptr") &&
                           (flags & CL_MEM_EXT_HOST_PTR_QCOM) != 0;
  if ((flags & CL_MEM_USE_HOST_PTR) != 0 && !is_extended) {
    request.host = static_cast<std::byte*>(info<void*>(clGetMemObjectInfo, mem, CL_MEM_HOST_PTR));
  }
  return request;
}

}  // namespace zcopy::core
