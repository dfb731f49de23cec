// The entry points of zcopy/buffer.h and zcopy/ownership.h.
#include <array>
#include <cstdio>

#include "api/boundary.hpp"
#include "buffer/views.hpp"

using namespace zcopy::core;

// The texts that a thread's last queries gave out. They are plain data, as MinGW frees a thread's
// storage before it runs the destructors of what is there.
using Reason = std::array<char, 1024>;
static thread_local Reason placement_reason;
static thread_local Reason refusal_reason;

static const char* keep_in(Reason& reason, const char* text) {
  std::snprintf(reason.data(), reason.size(), "%s", text);
  return reason.data();
}

static zcopy_placement placement_for(Workspace& workspace, const Request& request,
                                     const char** out_reason) {
  const Choice choice = choice_for(workspace, request);
  if (out_reason != nullptr) *out_reason = keep_in(placement_reason, choice.reason.c_str());
  return choice.placement;
}

zcopy_status zcopy_query_placement(zcopy_workspace* workspace, const void* ptr, size_t bytes,
                                   zcopy_access device_access, const zcopy_buffer_options* options,
                                   zcopy_placement* out_placement, const char** out_reason) {
  if (out_reason != nullptr) *out_reason = nullptr;
  return guarded(__func__, out_placement, [&] {
    Workspace& core = *core_of(workspace);
    const Request request =
        wrap_request(core, ptr, bytes, checked_access(device_access), read_options(options));
    return placement_for(core, request, out_reason);
  });
}

zcopy_status zcopy_query_placement_of_kind(zcopy_workspace* workspace, zcopy_memory_kind kind,
                                           zcopy_access device_access,
                                           const zcopy_buffer_options* options,
                                           zcopy_placement* out_placement,
                                           const char** out_reason) {
  if (out_reason != nullptr) *out_reason = nullptr;
  return guarded(__func__, out_placement, [&] {
    Workspace& core = *core_of(workspace);
    const Request request =
        sample_request(core, kind, checked_access(device_access), read_options(options));
    return placement_for(core, request, out_reason);
  });
}

zcopy_status zcopy_buffer_wrap(zcopy_workspace* workspace, void* ptr, size_t bytes,
                               zcopy_access device_access, const zcopy_buffer_options* options,
                               zcopy_buffer** out_buffer) {
  return create_buffer_handle(
      __func__, workspace, options, out_buffer, [&](auto& core, auto& known) {
        return wrap_request(core, ptr, bytes, checked_access(device_access), known);
      });
}

zcopy_status zcopy_buffer_allocate(zcopy_workspace* workspace, size_t bytes,
                                   zcopy_access device_access, const zcopy_buffer_options* options,
                                   zcopy_buffer** out_buffer) {
  return create_buffer_handle(
      __func__, workspace, options, out_buffer, [&](auto& core, auto& known) {
        return allocate_request(core, bytes, checked_access(device_access), known);
      });
}

zcopy_status zcopy_buffer_view(zcopy_buffer* parent, size_t offset, size_t bytes,
                               zcopy_buffer** out_view) {
  return create(__func__, out_view, [&] { return make_view(core_of(parent), {offset, bytes}); });
}

zcopy_status zcopy_buffer_mem_offset(const zcopy_buffer* buffer, cl_mem* out_mem,
                                     size_t* out_offset) {
  return guarded(__func__, out_mem, [&] {
    const auto [mem, offset] = core_of(buffer)->mem_and_offset();
    required(out_offset, "out_offset") = offset;
    return mem;
  });
}

zcopy_status zcopy_buffer_set_kernel_arg(const zcopy_buffer* buffer, cl_kernel kernel,
                                         cl_uint index) {
  return guarded(__func__, [&] {
    core_of(buffer)->set_kernel_argument(non_null(kernel, "the kernel"), index);
  });
}

void* zcopy_buffer_host_pointer(const zcopy_buffer* buffer) {
  return buffer != nullptr ? buffer->core->host_pointer() : nullptr;
}

zcopy_route zcopy_buffer_route(const zcopy_buffer* buffer) {
  return buffer != nullptr ? buffer->core->allocation().choice.route : ZCOPY_ROUTE_AUTO;
}

cl_mem zcopy_buffer_mem(const zcopy_buffer* buffer) {
  return buffer != nullptr ? buffer->core->mem() : nullptr;
}

size_t zcopy_buffer_size(const zcopy_buffer* buffer) {
  return buffer != nullptr ? buffer->core->size() : 0;
}

zcopy_placement zcopy_buffer_placement(const zcopy_buffer* buffer) {
  return buffer != nullptr ? buffer->core->choice().placement : zcopy_placement{};
}

const char* zcopy_buffer_placement_reason(const zcopy_buffer* buffer) {
  return buffer != nullptr ? buffer->core->choice().reason.c_str() : "";
}

zcopy_status zcopy_buffer_map(zcopy_buffer* buffer, zcopy_access host_access, void** out_ptr) {
  return guarded(__func__, out_ptr, [&] {
    Buffer& core = *core_of(buffer);
    return core.map({0, core.size()}, checked_access(host_access), {}, nullptr);
  });
}

zcopy_status zcopy_buffer_map_range(zcopy_buffer* buffer, zcopy_access host_access, size_t offset,
                                    size_t bytes, void** out_ptr) {
  return guarded(__func__, out_ptr, [&] {
    return core_of(buffer)->map({offset, bytes}, checked_access(host_access), {}, nullptr);
  });
}

zcopy_status zcopy_buffer_map_async(zcopy_buffer* buffer, zcopy_access host_access, size_t offset,
                                    size_t bytes, cl_uint wait_count, const cl_event* wait_events,
                                    void** out_ptr, cl_event* out_event) {
  if (out_event != nullptr) *out_event = nullptr;
  return guarded(__func__, out_ptr, [&] {
    cl_event& event = required(out_event, "out_event");
    Event done;
    void* mapped = core_of(buffer)->map({offset, bytes}, checked_access(host_access),
                                        checked_events(wait_count, wait_events), &done);
    event = done.detach();
    return mapped;
  });
}

zcopy_status zcopy_buffer_unmap(zcopy_buffer* buffer) {
  return guarded(__func__, [&] { core_of(buffer)->unmap({}, nullptr); });
}

zcopy_status zcopy_buffer_unmap_async(zcopy_buffer* buffer, cl_uint wait_count,
                                      const cl_event* wait_events, cl_event* out_event) {
  return with_optional_event(__func__, out_event, [&](Event* done) {
    core_of(buffer)->unmap(checked_events(wait_count, wait_events), done);
  });
}

zcopy_status zcopy_buffer_release(zcopy_buffer* buffer) {
  if (buffer == nullptr) return ZCOPY_OK;
  if (buffer->borrowed) return guarded(__func__, [&] { refuse_borrowed(buffer); });
  const zcopy_status status = guarded(__func__, [&] { buffer->core->release(); });
  destroy(buffer);
  return status;
}

zcopy_status zcopy_query_ownership(const zcopy_buffer* buffer, zcopy_ownership* out_ownership) {
  return guarded(__func__, [&] { write_report(out_ownership, core_of(buffer)->ownership()); });
}

zcopy_status zcopy_query_refusal(const zcopy_buffer* buffer, zcopy_action action,
                                 zcopy_status* out_refusal, const char** out_reason) {
  if (out_reason != nullptr) *out_reason = "";
  return guarded(__func__, out_refusal, [&] {
    const Buffer& core = *core_of(buffer);
    if (action < ZCOPY_ACTION_MAP_READ || action > ZCOPY_ACTION_MOVE) {
      fail(ZCOPY_ERROR_INVALID_ARGUMENT, static_cast<unsigned>(action),
           " is not an action; pass a ZCOPY_ACTION_ constant");
    }
    try {
      require_allowed(core, action);
      return ZCOPY_OK;
    } catch (const Error& error) {
      if (out_reason != nullptr) *out_reason = keep_in(refusal_reason, error.what());
      return error.status();
    }
  });
}

zcopy_status zcopy_buffer_dense_strides(const zcopy_buffer* buffer, size_t axes,
                                        const int64_t* shape, int64_t** out_strides) {
  return guarded(__func__, out_strides, [&] {
    core_of(buffer);
    std::vector<int64_t> strides(axes, 1);
    for (size_t axis = axes; axis > 1; --axis) {
      const int64_t extent = std::max<int64_t>(1, non_null(shape, "the shape")[axis - 1]);
      if (strides[axis - 1] > INT64_MAX / extent)
        fail(ZCOPY_ERROR_TOO_LARGE, "the strides overflow; check the shape");
      strides[axis - 2] = strides[axis - 1] * extent;
    }
    static Mutex<Rank::kTable> mutex;
    const std::scoped_lock lock(mutex);
    return const_cast<int64_t*>(buffer->strides.insert(std::move(strides)).first->data());
  });
}
