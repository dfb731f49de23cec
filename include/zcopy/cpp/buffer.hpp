// zcopy/buffer.h for C++.
#ifndef ZCOPY_CPP_BUFFER_HPP
#define ZCOPY_CPP_BUFFER_HPP

#include <optional>
#include <zcopy/cpp/workspace.hpp>

namespace zcopy {

// The C options, already initialised.
struct BufferOptions : zcopy_buffer_options {
  BufferOptions() : zcopy_buffer_options ZCOPY_BUFFER_OPTIONS_INIT {}
  explicit BufferOptions(zcopy_use stated) : BufferOptions() { use = stated; }
  explicit BufferOptions(zcopy_route forced) : BufferOptions() { route = forced; }
};

struct Placement {
  zcopy_placement placement;
  std::string reason;
};

inline Placement query_placement(const Workspace& workspace, const void* ptr, size_t bytes,
                                 zcopy_access device_access = ZCOPY_READ_WRITE,
                                 const zcopy_buffer_options& options = BufferOptions()) {
  zcopy_placement placement{};
  const char* reason = nullptr;
  check(zcopy_query_placement(workspace.get(), ptr, bytes, device_access, &options, &placement,
                              &reason));
  return {placement, reason};
}

inline Placement query_placement(const Workspace& workspace, zcopy_memory_kind kind,
                                 zcopy_access device_access = ZCOPY_READ_WRITE,
                                 const zcopy_buffer_options& options = BufferOptions()) {
  zcopy_placement placement{};
  const char* reason = nullptr;
  check(zcopy_query_placement_of_kind(workspace.get(), kind, device_access, &options, &placement,
                                      &reason));
  return {placement, reason};
}

// An open map, as an array of T. It must not outlive its buffer. The destructor unmaps; call
// unmap() instead to hear of a failure.
template <class T>
class HostView {
 public:
  using element_type = T;

  // Takes over one open map of the buffer.
  HostView(zcopy_buffer* buffer, T* data, size_t size) noexcept
      : buffer_(buffer), data_(data), size_(size) {}

  T* data() const noexcept { return buffer_ ? data_ : nullptr; }
  size_t size() const noexcept { return buffer_ ? size_ : 0; }
  T* begin() const noexcept { return data(); }
  T* end() const noexcept { return data() + size(); }
  T& operator[](size_t index) const noexcept { return data_[index]; }

  // If one of these throws, the map is still open and still this view's.
  void unmap() {
    if (buffer_) check(zcopy_buffer_unmap(buffer_.get()));
    static_cast<void>(buffer_.release());
  }
  Event unmap_async(Events after = {}) {
    Event done(detail::result_of<cl_event>(zcopy_buffer_unmap_async, buffer_.get(), after.size(),
                                           after.data()));
    static_cast<void>(buffer_.release());
    return done;
  }

 private:
  struct Unmap {
    void operator()(zcopy_buffer* buffer) const noexcept {
      detail::ignore(zcopy_buffer_unmap(buffer));
    }
  };
  std::unique_ptr<zcopy_buffer, Unmap> buffer_;
  T* data_;
  size_t size_;
};

// The destructor releases; call release() instead to hear of a failed write-back.
class Buffer : public detail::Owner<zcopy_buffer, zcopy_buffer_release> {
 public:
  static constexpr size_t kRest = SIZE_MAX;

  Buffer() = default;
  explicit Buffer(zcopy_buffer* owned) noexcept : Owner(owned) {}

  static Buffer wrap(const Workspace& workspace, void* ptr, size_t bytes,
                     zcopy_access device_access,
                     const zcopy_buffer_options& options = BufferOptions()) {
    return Buffer(detail::result_of<zcopy_buffer*>(zcopy_buffer_wrap, workspace.get(), ptr, bytes,
                                                   device_access, &options));
  }

  // Wraps a vector, an array or a span. Const elements allow only ZCOPY_READ.
  template <class Array, class T = detail::Element<Array>>
  static Buffer wrap(const Workspace& workspace, Array&& array, zcopy_access device_access,
                     const zcopy_buffer_options& options = BufferOptions()) {
    if (std::is_const_v<T> && device_access != ZCOPY_READ) {
      throw Error(ZCOPY_ERROR_INVALID_ARGUMENT, "the array is const; wrap it with ZCOPY_READ");
    }
    return wrap(workspace, const_cast<std::remove_const_t<T>*>(std::data(array)),
                detail::bytes_of<Array>(array), device_access, options);
  }

  static Buffer allocate(const Workspace& workspace, size_t bytes,
                         zcopy_access device_access = ZCOPY_READ_WRITE,
                         const zcopy_buffer_options& options = BufferOptions()) {
    return Buffer(detail::result_of<zcopy_buffer*>(zcopy_buffer_allocate, workspace.get(), bytes,
                                                   device_access, &options));
  }

  static Buffer open_file(const Workspace& workspace, const char* path, uint64_t offset = 0,
                          size_t bytes = kRest,
                          const zcopy_buffer_options& options = BufferOptions()) {
    return Buffer(detail::result_of<zcopy_buffer*>(zcopy_buffer_open_file, workspace.get(), path,
                                                   offset, bytes, &options));
  }

  static Buffer open_descriptor(const Workspace& workspace, int fd, uint64_t offset = 0,
                                size_t bytes = kRest,
                                const zcopy_buffer_options& options = BufferOptions()) {
    return Buffer(detail::result_of<zcopy_buffer*>(zcopy_buffer_open_descriptor, workspace.get(),
                                                   fd, offset, bytes, &options));
  }

  static Buffer import(const Workspace& workspace, const zcopy_external_memory& memory,
                       zcopy_access device_access,
                       const zcopy_buffer_options& options = BufferOptions()) {
    return Buffer(detail::result_of<zcopy_buffer*>(zcopy_buffer_import, workspace.get(), &memory,
                                                   device_access, &options));
  }

  static Buffer allocate_external(const Workspace& workspace, zcopy_external_kind kind,
                                  const char* heap, size_t bytes,
                                  zcopy_access device_access = ZCOPY_READ_WRITE,
                                  const zcopy_buffer_options& options = BufferOptions()) {
    return Buffer(detail::result_of<zcopy_buffer*>(zcopy_buffer_allocate_external, workspace.get(),
                                                   kind, heap, bytes, device_access, &options));
  }

  // Its descriptor is yours to close.
  [[nodiscard]] zcopy_external_memory export_memory() const {
    zcopy_external_memory memory = ZCOPY_EXTERNAL_MEMORY_INIT;
    check(zcopy_buffer_export(get(), &memory));
    return memory;
  }

  static Buffer adopt(const Workspace& workspace, cl_mem mem,
                      const zcopy_buffer_options& options = BufferOptions()) {
    return Buffer(
        detail::result_of<zcopy_buffer*>(zcopy_buffer_adopt, workspace.get(), mem, &options));
  }

  static Buffer wrap_image(const Workspace& workspace, void* ptr, const zcopy_image_layout& layout,
                           zcopy_access device_access,
                           const zcopy_buffer_options& options = BufferOptions()) {
    return Buffer(detail::result_of<zcopy_buffer*>(zcopy_buffer_wrap_image, workspace.get(), ptr,
                                                   &layout, device_access, &options));
  }

  static Buffer allocate_image(const Workspace& workspace, const zcopy_image_layout& layout,
                               zcopy_access device_access = ZCOPY_READ_WRITE,
                               const zcopy_buffer_options& options = BufferOptions()) {
    return Buffer(detail::result_of<zcopy_buffer*>(zcopy_buffer_allocate_image, workspace.get(),
                                                   &layout, device_access, &options));
  }

  [[nodiscard]] Buffer view_image(size_t offset, const zcopy_image_layout& layout) const {
    return Buffer(
        detail::result_of<zcopy_buffer*>(zcopy_buffer_view_image, get(), offset, &layout));
  }

  [[nodiscard]] zcopy_image_layout image_layout() const {
    zcopy_image_layout layout = ZCOPY_IMAGE_LAYOUT_INIT;
    check(zcopy_query_image_layout(get(), &layout));
    return layout;
  }

  [[nodiscard]] Buffer view(size_t offset, size_t bytes) const {
    return Buffer(detail::result_of<zcopy_buffer*>(zcopy_buffer_view, get(), offset, bytes));
  }

  void set_backing(void* ptr, size_t bytes, const zcopy_buffer_options& options = BufferOptions()) {
    check(zcopy_buffer_set_backing(get(), ptr, bytes, &options));
  }

  std::pair<cl_mem, size_t> mem_offset() const {
    std::pair<cl_mem, size_t> result;
    check(zcopy_buffer_mem_offset(get(), &result.first, &result.second));
    return result;
  }
  void set_kernel_arg(cl_kernel kernel, cl_uint index) const {
    check(zcopy_buffer_set_kernel_arg(get(), kernel, index));
  }

  cl_mem mem() const noexcept { return zcopy_buffer_mem(get()); }
  void* host_pointer() const noexcept { return zcopy_buffer_host_pointer(get()); }
  zcopy_route route() const noexcept { return zcopy_buffer_route(get()); }
  size_t size() const noexcept { return zcopy_buffer_size(get()); }
  zcopy_placement placement() const noexcept { return zcopy_buffer_placement(get()); }
  const char* placement_reason() const noexcept { return zcopy_buffer_placement_reason(get()); }

  // `first` and `count` are in elements of T.
  template <class T>
  [[nodiscard]] HostView<T> map(zcopy_access host_access, size_t first = 0,
                                size_t count = kRest) const {
    const auto [offset, bytes] = byte_range<T>(first, count);
    void* data =
        detail::result_of<void*>(zcopy_buffer_map_range, get(), host_access, offset, bytes);
    return {get(), static_cast<T*>(data), bytes / sizeof(T)};
  }
  template <class T>
  [[nodiscard]] HostView<const T> read(size_t first = 0, size_t count = kRest) const {
    return map<const T>(ZCOPY_READ, first, count);
  }
  template <class T>
  [[nodiscard]] HostView<T> overwrite(size_t first = 0, size_t count = kRest) const {
    return map<T>(ZCOPY_OVERWRITE, first, count);
  }

  // Use the view only after waiting for the event.
  template <class T>
  [[nodiscard]] std::pair<HostView<T>, Event> map_async(zcopy_access host_access, Events after = {},
                                                        size_t first = 0,
                                                        size_t count = kRest) const {
    const auto [offset, bytes] = byte_range<T>(first, count);
    void* data = nullptr;
    Event done(detail::result_of<cl_event>(zcopy_buffer_map_async, get(), host_access, offset,
                                           bytes, after.size(), after.data(), &data));
    return {HostView<T>(get(), static_cast<T*>(data), bytes / sizeof(T)), std::move(done)};
  }

  void unbind() const { check(zcopy_buffer_unbind(get())); }

  [[nodiscard]] zcopy_ownership ownership() const {
    zcopy_ownership ownership = ZCOPY_OWNERSHIP_INIT;
    check(zcopy_query_ownership(get(), &ownership));
    return ownership;
  }

  // The error that the action would meet now, if any.
  [[nodiscard]] std::optional<Error> refusal(zcopy_action action) const {
    zcopy_status status = ZCOPY_OK;
    const char* reason = nullptr;
    check(zcopy_query_refusal(get(), action, &status, &reason));
    if (status == ZCOPY_OK) return std::nullopt;
    return Error(status, reason);
  }

  void release() { check(zcopy_buffer_release(detach())); }

 private:
  template <class T>
  std::pair<size_t, size_t> byte_range(size_t first, size_t count) const {
    static_assert(std::is_trivially_copyable_v<T>, "a kernel sees only plain bytes");
    // Saturating, so that the C call sees and refuses a range that is too large.
    const auto bytes = [](size_t n) { return n > kRest / sizeof(T) ? kRest : n * sizeof(T); };
    const size_t elements = size() / sizeof(T);
    if (count == kRest) count = first < elements ? elements - first : 0;
    return {bytes(first), bytes(count)};
  }
};

}  // namespace zcopy

#endif
