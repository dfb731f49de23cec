// The entry points of zcopy/import.h.
#include "api/boundary.hpp"

using namespace zcopy::core;

zcopy_status zcopy_buffer_open_file(zcopy_workspace* workspace, const char* path, uint64_t offset,
                                    size_t bytes, const zcopy_buffer_options* options,
                                    zcopy_buffer** out_buffer) {
  return open_buffer(__func__, workspace, options, out_buffer, [&](auto& core, auto& known) {
    return file_request(core, non_null(path, "the path"), offset, bytes, known);
  });
}

zcopy_status zcopy_buffer_import(zcopy_workspace* workspace, const zcopy_external_memory* memory,
                                 zcopy_access device_access, const zcopy_buffer_options* options,
                                 zcopy_buffer** out_buffer) {
  return open_buffer(__func__, workspace, options, out_buffer, [&](auto& core, auto& known) {
    return import_request(core, read_options(non_null(memory, "the external memory")),
                          checked_access(device_access), known);
  });
}

zcopy_status zcopy_buffer_adopt(zcopy_workspace* workspace, cl_mem mem,
                                const zcopy_buffer_options* options, zcopy_buffer** out_buffer) {
  return open_buffer(__func__, workspace, options, out_buffer, [&](auto& core, auto& known) {
    return adopt_request(core, non_null(mem, "the cl_mem"), known);
  });
}

zcopy_status zcopy_buffer_set_backing(zcopy_buffer* buffer, void* ptr, size_t bytes,
                                      const zcopy_buffer_options* options) {
  return guarded(__func__, [&] {
    Buffer& core = *core_of(buffer);
    refuse_borrowed(buffer);
    const zcopy_buffer_options known = read_options(options);
    core.set_backing(
        wrap_request(core.workspace(), ptr, bytes, core.storage().device_access(), known), known);
  });
}

zcopy_status zcopy_buffer_wrap_image(zcopy_workspace* workspace, void* ptr,
                                     const zcopy_image_layout* layout, zcopy_access device_access,
                                     const zcopy_buffer_options* options,
                                     zcopy_buffer** out_buffer) {
  return open_buffer(__func__, workspace, options, out_buffer, [&](auto& core, auto& known) {
    return image_request(core, ptr, read_options(non_null(layout, "the layout")),
                         checked_access(device_access), known);
  });
}
