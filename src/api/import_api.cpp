// The entry points of zcopy/import.h.
#include "api/boundary.hpp"
#include "buffer/allocated_image.hpp"
#include "buffer/backing.hpp"
#include "buffer/views.hpp"
#include "memory/image_formats.hpp"

using namespace zcopy::core;

zcopy_status zcopy_buffer_open_file(zcopy_workspace* workspace, const char* path, uint64_t offset,
                                    size_t bytes, const zcopy_buffer_options* options,
                                    zcopy_buffer** out_buffer) {
  return create_buffer_handle(
      __func__, workspace, options, out_buffer, [&](auto& core, auto& known) {
        return file_request(core, non_null(path, "the path"), offset, bytes, known);
      });
}

zcopy_status zcopy_buffer_open_descriptor(zcopy_workspace* workspace, int fd, uint64_t offset,
                                          size_t bytes, const zcopy_buffer_options* options,
                                          zcopy_buffer** out_buffer) {
  return create_buffer_handle(
      __func__, workspace, options, out_buffer, [&](auto& core, auto& known) {
        return file_request(core, Descriptor::duplicate(fd), "the file", offset, bytes, known);
      });
}

zcopy_status zcopy_buffer_import(zcopy_workspace* workspace, const zcopy_external_memory* memory,
                                 zcopy_access device_access, const zcopy_buffer_options* options,
                                 zcopy_buffer** out_buffer) {
  return create_buffer_handle(
      __func__, workspace, options, out_buffer, [&](auto& core, auto& known) {
        return import_request(core, read_options(non_null(memory, "the external memory")),
                              checked_access(device_access), known);
      });
}

zcopy_status zcopy_buffer_allocate_external(zcopy_workspace* workspace, zcopy_external_kind kind,
                                            const char* heap, size_t bytes,
                                            zcopy_access device_access,
                                            const zcopy_buffer_options* options,
                                            zcopy_buffer** out_buffer) {
  return create_buffer_handle(
      __func__, workspace, options, out_buffer, [&](auto& core, auto& known) {
        return external_request(core, kind, heap, bytes, checked_access(device_access), known);
      });
}

zcopy_status zcopy_buffer_export(const zcopy_buffer* buffer, zcopy_external_memory* out_memory) {
  return guarded(__func__, [&] {
    zcopy_external_memory memory = ZCOPY_EXTERNAL_MEMORY_INIT;
    write_report(out_memory, memory);
    const Buffer& core = *core_of(buffer);
    require_attached(core);
    const Request& request = core.allocation().request;
    if (!request.is(kDescriptor | kHardwareBuffer | kOpaque) || core.offset() != 0) {
      fail(ZCOPY_ERROR_UNSUPPORTED,
           "only external memory can be exported, from its first byte; use a buffer from "
           "zcopy_buffer_allocate_external or zcopy_buffer_import");
    }
    memory.bytes = core.size();
    if (const auto* hardware = request.as<HardwareBuffer>()) {
      memory.kind = ZCOPY_EXTERNAL_HARDWARE_BUFFER;
      memory.hardware_buffer = hardware->handle;
    } else if (const auto* descriptor = request.as<DescriptorMemory>()) {
      memory.kind = descriptor->kind;
      memory.uncached = descriptor->uncached ? 1 : 0;
      memory.fd = Descriptor::duplicate(descriptor->fd()).detach();
    } else {
      memory.kind = ZCOPY_EXTERNAL_OPAQUE_FD;
      memory.fd = Descriptor::duplicate(request.as<OpaqueMemory>()->fd).detach();
    }
    write_report(out_memory, memory);
  });
}

zcopy_status zcopy_buffer_adopt(zcopy_workspace* workspace, cl_mem mem,
                                const zcopy_buffer_options* options, zcopy_buffer** out_buffer) {
  return create_buffer_handle(__func__, workspace, options, out_buffer,
                              [&](auto& core, auto& known) {
                                return adopt_request(core, non_null(mem, "the cl_mem"), known);
                              });
}

zcopy_status zcopy_buffer_set_backing(zcopy_buffer* buffer, void* ptr, size_t bytes,
                                      const zcopy_buffer_options* options) {
  return guarded(__func__, [&] {
    Buffer& core = *core_of(buffer);
    refuse_borrowed(buffer);
    const zcopy_buffer_options known = read_options(options);
    set_backing(
        core, wrap_request(core.workspace(), ptr, bytes, core.allocation().device_access(), known),
        callback_of(known));
  });
}

zcopy_status zcopy_buffer_wrap_image(zcopy_workspace* workspace, void* ptr,
                                     const zcopy_image_layout* layout, zcopy_access device_access,
                                     const zcopy_buffer_options* options,
                                     zcopy_buffer** out_buffer) {
  return create_buffer_handle(
      __func__, workspace, options, out_buffer, [&](auto& core, auto& known) {
        return image_request(core, ptr, read_options(non_null(layout, "the layout")),
                             checked_access(device_access), known);
      });
}

static Layout image_in(const Workspace& workspace, const zcopy_image_layout* layout,
                       zcopy_access access) {
  return checked_image(workspace.context(), workspace.device(),
                       read_options(non_null(layout, "the layout")), access);
}

zcopy_status zcopy_buffer_view_image(zcopy_buffer* parent, size_t offset,
                                     const zcopy_image_layout* layout, zcopy_buffer** out_view) {
  return create(__func__, out_view, [&] {
    const Buffer::Ptr& core = core_of(parent);
    const zcopy_access access = core->allocation().device_access();
    return make_image_view(core, image_in(core->workspace(), layout, access).at(offset), access);
  });
}

zcopy_status zcopy_buffer_allocate_image(zcopy_workspace* workspace,
                                         const zcopy_image_layout* layout,
                                         zcopy_access device_access,
                                         const zcopy_buffer_options* options,
                                         zcopy_buffer** out_buffer) {
  return create(__func__, out_buffer, [&] {
    const auto& core = core_of(workspace);
    const Layout image = image_in(*core, layout, checked_access(device_access));
    const zcopy_buffer_options known = read_options(options);
    Buffer::Ptr buffer = allocate_image(core, image, device_access, policy_for(*core, known),
                                        known.fixed_address != 0);
    buffer->set_release_callback(callback_of(known));
    return buffer;
  });
}

zcopy_status zcopy_query_image_layout(const zcopy_buffer* image, zcopy_image_layout* out_layout) {
  return guarded(__func__, [&] {
    const Layout* found = core_of(image)->image();
    if (found == nullptr) {
      fail(ZCOPY_ERROR_INVALID_ARGUMENT,
           "the buffer is not an image; make one of it with zcopy_buffer_view_image");
    }
    write_report(out_layout, {0, found->pixels->format(), found->width(), found->rows, found->pitch,
                              found->pixels->last_row_is_padded ? 1 : 0});
  });
}
