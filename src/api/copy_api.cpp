// The entry points of zcopy/copy.h.
#include "api/boundary.hpp"

using namespace zcopy::core;

static Location location_of(const zcopy_location& given, size_t row_bytes, size_t rows) {
  if (given.buffer != nullptr && given.ptr != nullptr) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT,
         "a location has both a buffer and a pointer; make it with zcopy_at_buffer or "
         "zcopy_at_host");
  }
  return {given.buffer != nullptr ? given.buffer->core.get() : nullptr,
          static_cast<std::byte*>(const_cast<void*>(given.ptr)),
          checked_rows(row_bytes, rows, given.row_pitch).at(given.offset)};
}

Copy zcopy::core::checked_copy(cl_context context, const zcopy_location& to,
                               const zcopy_location& from, size_t row_bytes, size_t rows) {
  return {context, location_of(to, row_bytes, rows), location_of(from, row_bytes, rows)};
}

zcopy_status zcopy_copy(zcopy_workspace* workspace, zcopy_location to, zcopy_location from,
                        size_t row_bytes, size_t rows) {
  return guarded(__func__, [&] {
    Workspace& core = *core_of(workspace);
    checked_copy(core.context(), to, from, row_bytes, rows).run(core, *core.queue());
  });
}

zcopy_status zcopy_copy_async(zcopy_workspace* workspace, zcopy_location to, zcopy_location from,
                              size_t row_bytes, size_t rows, cl_uint wait_count,
                              const cl_event* wait_events, cl_event* out_event) {
  return with_optional_event(__func__, out_event, [&](Event* done) {
    Workspace& core = *core_of(workspace);
    Event unwanted;
    checked_copy(core.context(), to, from, row_bytes, rows)
        .run(core, *core.queue(), checked_events(wait_count, wait_events),
             done != nullptr ? done : &unwanted);
  });
}
