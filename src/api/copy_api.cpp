// The entry points of zcopy/copy.h.
#include "api/boundary.hpp"
#include "buffer/copy.hpp"

using namespace zcopy::core;

Location zcopy::core::location_of(const zcopy_location& given) {
  if (given.buffer != nullptr && given.ptr != nullptr) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT,
         "a location has both a buffer and a pointer; make it with zcopy_at_buffer or "
         "zcopy_at_host");
  }
  return {given.buffer != nullptr ? given.buffer->core.get() : nullptr,
          static_cast<std::byte*>(const_cast<void*>(given.ptr)), given.offset, given.row_pitch};
}

zcopy_status zcopy_copy(zcopy_workspace* workspace, zcopy_location to, zcopy_location from,
                        size_t row_bytes, size_t rows) {
  return guarded(__func__, [&] {
    Workspace& core = *core_of(workspace);
    copy(core, *core.queue(), location_of(to), location_of(from), {row_bytes, rows}, {}, nullptr);
  });
}

zcopy_status zcopy_copy_async(zcopy_workspace* workspace, zcopy_location to, zcopy_location from,
                              size_t row_bytes, size_t rows, cl_uint wait_count,
                              const cl_event* wait_events, cl_event* out_event) {
  return with_optional_event(__func__, out_event, [&](Event* done) {
    Workspace& core = *core_of(workspace);
    Event unwanted;
    copy(core, *core.queue(), location_of(to), location_of(from), {row_bytes, rows},
         checked_events(wait_count, wait_events), done != nullptr ? done : &unwanted);
  });
}
