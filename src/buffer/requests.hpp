// Turns what a caller offers into a checked Request.
#pragma once

#include "workspace/workspace.hpp"

namespace zcopy::core {

// The addresses of host memory. Throws if they are null or run off the address space.
Range host_addresses(const void* pointer, size_t bytes);

using Options = zcopy_buffer_options;

// A pitch of zero means that rows have no padding.
Layout checked_rows(size_t row_bytes, size_t rows, size_t pitch);

Policy policy_for(const Workspace& workspace, const Options& options);

// Turns a request for new memory into one for a new block of the host's.
Request in_own_block(const Workspace& workspace, Request request);
// Turns a request for host memory into one for an image that starts there.
Request as_image(Request request, const Layout& image);

Request allocate_request(const Workspace& workspace, size_t bytes, zcopy_access device_access,
                         const Options& options);
Request wrap_request(const Workspace& workspace, const void* host, size_t bytes,
                     zcopy_access device_access, const Options& options);
// For a page of that kind, which the request keeps. It is only for asking about.
Request sample_request(const Workspace& workspace, zcopy_memory_kind kind,
                       zcopy_access device_access, const Options& options);
Request image_request(const Workspace& workspace, void* host, const zcopy_image_layout& layout,
                      zcopy_access device_access, const Options& options);
Request file_request(const Workspace& workspace, const char* path, uint64_t offset, size_t bytes,
                     const Options& options);
// Messages call the file `name`.
Request file_request(const Workspace& workspace, const Descriptor& file, const std::string& name,
                     uint64_t offset, size_t bytes, const Options& options);
Request import_request(const Workspace& workspace, const zcopy_external_memory& memory,
                       zcopy_access device_access, const Options& options);
Request external_request(const Workspace& workspace, zcopy_external_kind kind, const char* heap,
                         size_t bytes, zcopy_access device_access, const Options& options);
Request adopt_request(const Workspace& workspace, cl_mem mem, const Options& options);

}  // namespace zcopy::core
