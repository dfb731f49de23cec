// The entry points of zcopy/io.h.
#include "api/boundary.hpp"

using namespace zcopy::core;

namespace {

Io& io_of(const zcopy_io* io) { return *required(io, "the io").core; }
std::string_view name_of(const char* name) { return &required(name, "the name"); }

zcopy_access checked_direction(zcopy_access direction) {
  if (checked_access(direction) == ZCOPY_WRITE) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT,
         "ZCOPY_WRITE is not a direction; use ZCOPY_OVERWRITE or ZCOPY_READ_WRITE");
  }
  return direction;
}

zcopy_status set_buffer(const char* function, zcopy_io* io, const char* name,
                        zcopy_access direction, zcopy_buffer* buffer, size_t used) {
  return guarded(function, [&] {
    io_of(io).set_buffer(name_of(name), direction, core_of(buffer), {0, used});
  });
}

// Runs `end`, which closes the run even if it throws, once the caller's events are known good.
template <class End>
auto end_open_run(zcopy_io* io, cl_uint wait_count, const cl_event* wait_events, End end) {
  Io& core = io_of(io);
  refuse_in_step(*io);
  const Events after = checked_events(wait_count, wait_events);
  io->run_buffers.clear();
  return (core.*end)(after);
}

}  // namespace

zcopy_status zcopy_io_create(zcopy_workspace* workspace, zcopy_io** out_io) {
  return create(__func__, out_io, [&] { return std::make_unique<Io>(core_of(workspace)); });
}

zcopy_status zcopy_set_input(zcopy_io* io, const char* name, const void* ptr, size_t bytes) {
  return guarded(__func__, [&] { io_of(io).set_pointer(name_of(name), ZCOPY_READ, ptr, bytes); });
}

zcopy_status zcopy_set_output(zcopy_io* io, const char* name, void* ptr, size_t bytes) {
  return guarded(__func__,
                 [&] { io_of(io).set_pointer(name_of(name), ZCOPY_OVERWRITE, ptr, bytes); });
}

zcopy_status zcopy_set_inout(zcopy_io* io, const char* name, void* ptr, size_t bytes) {
  return guarded(__func__,
                 [&] { io_of(io).set_pointer(name_of(name), ZCOPY_READ_WRITE, ptr, bytes); });
}

zcopy_status zcopy_set_rows(zcopy_io* io, const char* name, zcopy_access direction, const void* ptr,
                            size_t row_bytes, size_t rows, size_t row_pitch) {
  return guarded(__func__, [&] {
    io_of(io).set_rows(name_of(name), checked_direction(direction), ptr,
                       checked_rows(row_bytes, rows, row_pitch));
  });
}

zcopy_status zcopy_set_range(zcopy_io* io, const char* name, zcopy_access direction,
                             zcopy_buffer* buffer, size_t offset, size_t bytes) {
  return guarded(__func__, [&] {
    io_of(io).set_buffer(name_of(name), checked_direction(direction), core_of(buffer),
                         {offset, bytes});
  });
}

zcopy_status zcopy_set_input_buffer(zcopy_io* io, const char* name, zcopy_buffer* buffer,
                                    size_t used_bytes) {
  return set_buffer(__func__, io, name, ZCOPY_READ, buffer, used_bytes);
}

zcopy_status zcopy_set_output_buffer(zcopy_io* io, const char* name, zcopy_buffer* buffer,
                                     size_t used_bytes) {
  return set_buffer(__func__, io, name, ZCOPY_OVERWRITE, buffer, used_bytes);
}

zcopy_status zcopy_set_inout_buffer(zcopy_io* io, const char* name, zcopy_buffer* buffer,
                                    size_t used_bytes) {
  return set_buffer(__func__, io, name, ZCOPY_READ_WRITE, buffer, used_bytes);
}

zcopy_status zcopy_buffer_unbind(zcopy_buffer* buffer) {
  return guarded(__func__, [&] { core_of(buffer)->unbind(); });
}

zcopy_status zcopy_io_unbind(zcopy_io* io, const char* name) {
  return guarded(__func__, [&] { io_of(io).unbind(name_of(name)); });
}

zcopy_status zcopy_io_begin(zcopy_io* io) {
  return guarded(__func__, [&] { io_of(io).begin(); });
}

zcopy_status zcopy_io_begin_after(zcopy_io* io, cl_uint wait_count, const cl_event* wait_events) {
  return guarded(__func__, [&] { io_of(io).begin(checked_events(wait_count, wait_events)); });
}

zcopy_status zcopy_io_mem(const zcopy_io* io, const char* name, cl_mem* out_mem) {
  return guarded(__func__, out_mem,
                 [&] { return io_of(io).bound_buffer(name_of(name), "zcopy_io_mem").mem(); });
}

zcopy_status zcopy_io_buffer(zcopy_io* io, const char* name, zcopy_buffer** out_buffer) {
  return guarded(__func__, out_buffer, [&] {
    zcopy_buffer borrowed{io_of(io).run_buffer(name_of(name)), true};
    return &io->run_buffers.try_emplace(name, std::move(borrowed)).first->second;
  });
}

zcopy_status zcopy_io_set_kernel_arg(const zcopy_io* io, const char* name, cl_kernel kernel,
                                     cl_uint index) {
  return guarded(__func__, [&] {
    io_of(io)
        .bound_buffer(name_of(name), "zcopy_io_set_kernel_arg")
        .set_kernel_argument(non_null(kernel, "the kernel"), index);
  });
}

zcopy_status zcopy_io_placement(zcopy_io* io, const char* name, zcopy_placement* out_placement,
                                const char** out_reason) {
  if (out_reason != nullptr) *out_reason = nullptr;
  return guarded(__func__, [&] {
    const Choice& choice = io_of(io).choice(name_of(name));
    if (out_placement != nullptr) *out_placement = choice.placement;
    if (out_reason != nullptr) *out_reason = choice.reason.c_str();
  });
}

zcopy_status zcopy_io_end(zcopy_io* io) {
  return guarded(__func__, [&] { end_open_run(io, 0, nullptr, &Io::end); });
}

zcopy_status zcopy_io_end_after(zcopy_io* io, cl_uint wait_count, const cl_event* wait_events) {
  return guarded(__func__, [&] { end_open_run(io, wait_count, wait_events, &Io::end); });
}

zcopy_status zcopy_io_end_async(zcopy_io* io, cl_uint wait_count, const cl_event* wait_events,
                                cl_event* out_event) {
  return with_optional_event(__func__, out_event, [&](Event* done) {
    Event event = end_open_run(io, wait_count, wait_events, &Io::end_async);
    if (done != nullptr) *done = std::move(event);
  });
}

zcopy_status zcopy_io_wait(zcopy_io* io) {
  return guarded(__func__, [&] { io_of(io).wait(); });
}

void zcopy_io_release(zcopy_io* io) {
  if (io != nullptr && io->slot == nullptr) destroy(io);
}
