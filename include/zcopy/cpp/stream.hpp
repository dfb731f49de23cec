// zcopy/stream.h for C++.
#ifndef ZCOPY_CPP_STREAM_HPP
#define ZCOPY_CPP_STREAM_HPP

#include <zcopy/cpp/io.hpp>

namespace zcopy {

class Stream : public detail::Owner<zcopy_stream, zcopy_stream_release> {
 public:
  explicit Stream(const Workspace& workspace)
      : Owner(detail::result_of<zcopy_stream*>(zcopy_stream_create, workspace.get())) {}
  explicit Stream(zcopy_stream* owned) noexcept : Owner(owned) {}

  static Stream adopt(const Workspace& workspace, cl_command_queue queue) {
    return Stream(detail::result_of<zcopy_stream*>(zcopy_stream_adopt, workspace.get(), queue));
  }

  cl_command_queue queue() const noexcept { return zcopy_stream_queue(get()); }

  Event join(Events after = {}) const {
    return Event(detail::result_of<cl_event>(zcopy_stream_join, get(), after.size(), after.data()));
  }
  void take(const Buffer& buffer) const { check(zcopy_stream_take(get(), buffer.get())); }
  void take(Io& io) const { check(zcopy_io_set_stream(io.get(), get())); }
  Event copy_async(zcopy_location to, zcopy_location from, size_t row_bytes, size_t rows = 1,
                   Events after = {}) const {
    return Event(detail::result_of<cl_event>(zcopy_stream_copy_async, get(), to, from, row_bytes,
                                             rows, after.size(), after.data()));
  }
  void free_buffer(Buffer buffer) const {
    take(buffer);
    buffer.release();
  }
  void wait() const { check(zcopy_stream_wait(get())); }
};

// The C options, already initialised.
struct PoolOptions : zcopy_pool_options {
  PoolOptions() : zcopy_pool_options ZCOPY_POOL_OPTIONS_INIT {}
};

class Pool : public detail::Owner<zcopy_pool, zcopy_pool_release> {
 public:
  explicit Pool(const Workspace& workspace, const zcopy_pool_options& options = PoolOptions())
      : Owner(detail::result_of<zcopy_pool*>(zcopy_pool_create, workspace.get(), &options)) {}
  explicit Pool(zcopy_pool* owned) noexcept : Owner(owned) {}

  Buffer allocate(const Stream& stream, size_t bytes) const {
    return Buffer(
        detail::result_of<zcopy_buffer*>(zcopy_pool_allocate, get(), stream.get(), bytes));
  }
  void trim(size_t keep_bytes = 0) const { check(zcopy_pool_trim(get(), keep_bytes)); }
  zcopy_pool_usage usage() const {
    zcopy_pool_usage usage = ZCOPY_POOL_USAGE_INIT;
    check(zcopy_query_pool_usage(get(), &usage));
    return usage;
  }
};

}  // namespace zcopy

#endif
