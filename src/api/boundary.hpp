// What every C entry point shares: the exception barrier, argument checks and the handle types.
#pragma once

#include <zcopy/zcopy.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <set>

#include "buffer/open.hpp"
#include "buffer/refusals.hpp"
#include "buffer/requests.hpp"
#include "copy/copy.hpp"
#include "io/io.hpp"
#include "system/background.hpp"
#include "tune/tuning.hpp"

struct zcopy_workspace {
  std::shared_ptr<zcopy::core::Workspace> core;
};
struct zcopy_buffer {
  zcopy::core::Buffer::Ptr core;
  bool borrowed = false;  // It belongs to an allocation by pointer, or to a run.
  mutable std::set<std::vector<int64_t>> strides{};
};

struct zcopy_io {
  std::unique_ptr<zcopy::core::Io> core;
  std::map<std::string, zcopy_buffer, std::less<>> run_buffers;  // Emptied when the run ends.
  zcopy_slot* slot = nullptr;                                    // Set if it belongs to a ring.
  bool is_in_step = false;  // The open run is tuning's, and the user's step is being called.
  std::unique_ptr<zcopy::core::Tuning> tuning;
};

namespace zcopy::core {

// Stores the exception in flight as this thread's last error.
zcopy_status record_failure(const char* function) noexcept;

[[noreturn]] void fail_forked();
[[noreturn]] void fail_null(const char* name);

template <class Body>
zcopy_status guarded(const char* function, Body&& body) noexcept {
  const ApiCall call;
  try {
    if (driver_lost_to_fork()) fail_forked();
    body();
    return ZCOPY_OK;
  } catch (...) {
    return record_failure(function);
  }
}

// The same for a call with a result, which is cleared if the call fails.
template <class Result, class Body>
zcopy_status guarded(const char* function, Result* out, Body&& body) noexcept {
  if (out != nullptr) *out = Result{};
  return guarded(function, [&] {
    if (out == nullptr) fail_null("the place for the result");
    *out = body();
  });
}

// The same for a call that makes a handle, which is allocated first so that nothing can fail after.
template <class HandleType, class Body>
zcopy_status create(const char* function, HandleType** out, Body&& body) noexcept {
  return guarded(function, out, [&] {
    auto handle = std::make_unique<HandleType>();
    handle->core = body();
    return handle.release();
  });
}

// After a fork the driver's objects cannot be released, so the child leaves them alone.
template <class HandleType>
void destroy(HandleType* handle) noexcept {
  const ApiCall call;
  if (!driver_lost_to_fork()) delete handle;
}

template <class T>
T* non_null(T* pointer, const char* name) {
  if (pointer == nullptr) fail_null(name);
  return pointer;
}

template <class T>
T& required(T* pointer, const char* name) {
  return *non_null(pointer, name);
}

void refuse_borrowed(const zcopy_buffer* buffer);
// For a call that would end the io's run.
void refuse_in_step(const zcopy_io& io);

// Frees what is left of a workspace's allocations by pointer.
void free_pointers_of(const zcopy_workspace* workspace) noexcept;

inline const std::shared_ptr<Workspace>& core_of(const zcopy_workspace* workspace) {
  return required(workspace, "the workspace").core;
}
inline const std::shared_ptr<Buffer>& core_of(const zcopy_buffer* buffer) {
  return required(buffer, "the buffer").core;
}

Copy checked_copy(cl_context context, const zcopy_location& to, const zcopy_location& from,
                  size_t row_bytes, size_t rows);
zcopy_access checked_access(zcopy_access access);
Events checked_events(cl_uint count, const cl_event* events);

// Runs `body` with the place for an event if the caller wants one.
template <class Body>
zcopy_status with_optional_event(const char* function, cl_event* out, Body&& body) noexcept {
  if (out != nullptr) *out = nullptr;
  return guarded(function, [&] {
    Event done;
    body(out != nullptr ? &done : nullptr);
    if (out != nullptr) *out = done.detach();
  });
}

void check_struct_size(size_t size);
void check_unknown_fields(const void* given, size_t given_size, size_t known_size);

// A struct from an older program is widened with zeros; one from a newer program may only have
// zeros in the fields that this version lacks.
template <class Options>
Options read_options(const Options* given) {
  Options options{};
  if (given == nullptr) return options;
  size_t size = 0;
  std::memcpy(&size, given, sizeof size);
  check_struct_size(size);
  check_unknown_fields(given, size, sizeof options);
  std::memcpy(&options, given, std::min(size, sizeof options));
  return options;
}

// Makes a buffer from what `make_request(workspace, options)` returns.
template <class MakeRequest>
zcopy_status create_buffer_handle(const char* function, zcopy_workspace* workspace,
                                  const zcopy_buffer_options* options, zcopy_buffer** out,
                                  MakeRequest&& make_request) noexcept {
  return create(function, out, [&] {
    const zcopy_buffer_options known = read_options(options);
    return open_buffer(core_of(workspace), make_request(*core_of(workspace), known),
                       callback_of(known));
  });
}

// Fills in as much of the caller's struct as both sides know.
template <class Report>
void write_report(Report* out, Report report) {
  if (out == nullptr) fail_null("the place for the result");
  std::memcpy(&report.struct_size, out, sizeof report.struct_size);
  check_struct_size(report.struct_size);
  std::memcpy(out, &report, std::min(report.struct_size, sizeof report));
}

}  // namespace zcopy::core
