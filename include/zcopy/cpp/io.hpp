// zcopy/io.h for C++.
#ifndef ZCOPY_CPP_IO_HPP
#define ZCOPY_CPP_IO_HPP

#include <exception>
#include <zcopy/cpp/frame.hpp>
#include <zcopy/cpp/tune.hpp>

namespace zcopy {

// Registers memory for as long as it lives. It must go before the memory does.
class Registration {
 public:
  Registration(const void* ptr, size_t bytes) {
    check(zcopy_host_register(ptr, bytes));
    ptr_ = {ptr, End{bytes}};
  }
  template <class Array, class = detail::Element<Array>>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): it takes only arrays.
  explicit Registration(Array&& array)
      : Registration(std::data(array), detail::bytes_of<Array>(array)) {}

 private:
  struct End {
    size_t bytes;
    void operator()(const void* ptr) const noexcept {
      detail::ignore(zcopy_host_unregister(ptr, bytes));
    }
  };

  std::unique_ptr<const void, End> ptr_{nullptr, End{0}};
};

// An open run. It must not outlive its Io. The destructor ends it; call end() instead to hear of a
// failure.
class Run {
 public:
  explicit Run(zcopy_io* io, Events after = {}) {
    check(zcopy_io_begin_after(io, after.size(), after.data()));
    io_.reset(io);
  }

  cl_mem operator[](const char* name) const {
    return detail::result_of<cl_mem>(zcopy_io_mem, io_.get(), name);
  }

  // Borrowed until the run ends.
  zcopy_buffer* buffer(const char* name) const {
    return detail::result_of<zcopy_buffer*>(zcopy_io_buffer, io_.get(), name);
  }

  void set_kernel_arg(const char* name, cl_kernel kernel, cl_uint index) const {
    check(zcopy_io_set_kernel_arg(io_.get(), name, kernel, index));
  }

  void end(Events after = {}) {
    check_ended(zcopy_io_end_after(io_.get(), after.size(), after.data()));
  }
  Event end_async(Events after = {}) {
    cl_event done = nullptr;
    check_ended(zcopy_io_end_async(io_.get(), after.size(), after.data(), &done));
    return Event(done);
  }

 private:
  friend class Io;
  friend class Ring;

  Run() = default;

  struct End {
    void operator()(zcopy_io* io) const noexcept { detail::ignore(zcopy_io_end(io)); }
  };

  void check_ended(zcopy_status status) {
    // Only a bad argument leaves the run open.
    if (status != ZCOPY_ERROR_NULL_POINTER) static_cast<void>(io_.release());
    check(status);
  }

  std::unique_ptr<zcopy_io, End> io_;
};

// Named inputs and outputs. They are yours between runs, and the device's during one.
class Io : public detail::Owner<zcopy_io, zcopy_io_release> {
 public:
  explicit Io(const Workspace& workspace)
      : Owner(detail::result_of<zcopy_io*>(zcopy_io_create, workspace.get())) {}
  explicit Io(zcopy_io* owned) noexcept : Owner(owned) {}

  void set_input(const char* name, const void* ptr, size_t bytes) {
    check(zcopy_set_input(get(), name, ptr, bytes));
  }
  void set_output(const char* name, void* ptr, size_t bytes) {
    check(zcopy_set_output(get(), name, ptr, bytes));
  }
  void set_inout(const char* name, void* ptr, size_t bytes) {
    check(zcopy_set_inout(get(), name, ptr, bytes));
  }

  // Binds a vector, an array or a span.
  template <class Array, class = detail::Element<Array>>
  void set_input(const char* name, Array&& array) {
    set_input(name, std::data(array), detail::bytes_of<Array>(array));
  }
  template <class Array, class = detail::Element<Array>>
  void set_output(const char* name, Array&& array) {
    set_output(name, std::data(array), detail::bytes_of<Array>(array));
  }
  template <class Array, class = detail::Element<Array>>
  void set_inout(const char* name, Array&& array) {
    set_inout(name, std::data(array), detail::bytes_of<Array>(array));
  }

  void set_input(const char* name, const Buffer& buffer, size_t used_bytes = Buffer::kRest) {
    check(zcopy_set_input_buffer(get(), name, buffer.get(), used(buffer, used_bytes)));
  }
  void set_output(const char* name, const Buffer& buffer, size_t used_bytes = Buffer::kRest) {
    check(zcopy_set_output_buffer(get(), name, buffer.get(), used(buffer, used_bytes)));
  }
  void set_inout(const char* name, const Buffer& buffer, size_t used_bytes = Buffer::kRest) {
    check(zcopy_set_inout_buffer(get(), name, buffer.get(), used(buffer, used_bytes)));
  }

  void set_input(const char* name, const Frame& frame) {
    check(zcopy_set_input_frame(get(), name, frame.get()));
  }
  void set_output(const char* name, const Frame& frame) {
    check(zcopy_set_output_frame(get(), name, frame.get()));
  }
  void set_inout(const char* name, const Frame& frame) {
    check(zcopy_set_inout_frame(get(), name, frame.get()));
  }

  void set_rows(const char* name, zcopy_access direction, const void* ptr, size_t row_bytes,
                size_t rows, size_t row_pitch) {
    check(zcopy_set_rows(get(), name, direction, ptr, row_bytes, rows, row_pitch));
  }

  void set_range(const char* name, zcopy_access direction, const Buffer& buffer, size_t offset,
                 size_t bytes) {
    check(zcopy_set_range(get(), name, direction, buffer.get(), offset, bytes));
  }

  void unbind(const char* name) { check(zcopy_io_unbind(get(), name)); }

  Placement placement(const char* name) {
    zcopy_placement placement{};
    const char* reason = nullptr;
    check(zcopy_io_placement(get(), name, &placement, &reason));
    return {placement, reason};
  }

  [[nodiscard]] Run begin() { return Run(get()); }
  [[nodiscard]] Run begin_after(Events after) { return Run(get(), after); }

  // Begins, calls `enqueue(run)`, and ends.
  template <class Enqueue>
  void run(Enqueue&& enqueue) {
    Run open = begin();
    std::forward<Enqueue>(enqueue)(std::as_const(open));
    open.end();
  }

  void wait() { check(zcopy_io_wait(get())); }

  // Keeps the placements under which run(enqueue) is fastest; see zcopy_io_tune. If `enqueue`
  // throws under those that the io had, that is thrown on. The options' clock gets no data of
  // yours.
  template <class Enqueue>
  Tuning tune(Enqueue enqueue, const zcopy_tune_options& options = TuneOptions()) {
    std::pair<Enqueue*, std::exception_ptr> call(&enqueue, nullptr);
    const auto step = [](zcopy_io* io, void* data) {
      auto& [function, thrown] = *static_cast<decltype(call)*>(data);
      Run borrowed;
      borrowed.io_.reset(io);
      zcopy_status status = ZCOPY_OK;
      thrown = nullptr;
      try {
        (*function)(std::as_const(borrowed));
      } catch (...) {
        thrown = std::current_exception();
        status = detail::fail_with_current_exception();
      }
      static_cast<void>(borrowed.io_.release());
      return status;
    };
    const zcopy_tuning* tuning = nullptr;
    const zcopy_status status = zcopy_io_tune(get(), step, &call, &options, &tuning);
    if (status != ZCOPY_OK && call.second) std::rethrow_exception(call.second);
    check(status);
    return Tuning(*tuning);
  }

  // For bound names, such as those of an earlier Tuning. If one is not bound, none changes.
  void set_placements(const Placements& placements) {
    for (const auto& entry : placements) static_cast<void>(placement(entry.first.c_str()));
    for (const auto& [name, wanted] : placements)
      check(zcopy_io_set_placement(get(), name.c_str(), wanted));
  }

 private:
  static size_t used(const Buffer& buffer, size_t used_bytes) {
    return used_bytes == Buffer::kRest ? buffer.size() : used_bytes;
  }
};

}  // namespace zcopy

#endif
