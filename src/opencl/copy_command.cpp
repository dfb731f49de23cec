#include "opencl/copy_command.hpp"

#include <array>
#include <bit>

#include "opencl/memory.hpp"
#include "opencl/pins.hpp"

namespace zcopy::core {
namespace {

cl_int enqueue_bytes(cl_command_queue queue, const Place& to, const Place& from, size_t bytes,
                     cl_event* done) {
  if (from.mem == nullptr)
    return clEnqueueWriteBuffer(queue, to.mem, CL_FALSE, to.offset, bytes, from.host, 0, nullptr,
                                done);
  if (to.mem == nullptr)
    return clEnqueueReadBuffer(queue, from.mem, CL_FALSE, from.offset, bytes, to.host, 0, nullptr,
                               done);
  return clEnqueueCopyBuffer(queue, from.mem, to.mem, from.offset, to.offset, bytes, 0, nullptr,
                             done);
}

cl_int enqueue_rows(const Queue& queue, const Place& to, const Place& from, size_t row_bytes,
                    size_t rows, cl_event* done) {
  using Triple = std::array<size_t, 3>;
  const Triple target{to.offset % to.pitch, to.offset / to.pitch, 0};
  const Triple source{from.offset % from.pitch, from.offset / from.pitch, 0};
  const Triple region{row_bytes, rows, 1};
  const auto addresses_of = [&](const Place& side) {
    return Range{address_of(side.host), (rows - 1) * side.pitch + row_bytes};
  };
  if (from.mem == nullptr) {
    return enqueue_on_host_rows(queue, addresses_of(from), done, [&](cl_event* event) {
      return clEnqueueWriteBufferRect(queue.get(), to.mem, CL_FALSE, target.data(), source.data(),
                                      region.data(), to.pitch, 0, from.pitch, 0, from.host, 0,
                                      nullptr, event);
    });
  }
  if (to.mem == nullptr) {
    return enqueue_on_host_rows(queue, addresses_of(to), done, [&](cl_event* event) {
      return clEnqueueReadBufferRect(queue.get(), from.mem, CL_FALSE, source.data(), target.data(),
                                     region.data(), from.pitch, 0, to.pitch, 0, to.host, 0, nullptr,
                                     event);
    });
  }
  return clEnqueueCopyBufferRect(queue.get(), from.mem, to.mem, source.data(), target.data(),
                                 region.data(), from.pitch, 0, to.pitch, 0, 0, nullptr, done);
}

}  // namespace

constexpr size_t kLargestSpare = size_t{16} << 20;

Temporary::Temporary(const Queue& queue, size_t bytes) : queue_(queue), bytes_(bytes) {
  std::unique_lock lock(queue.spare_mutex_);
  if (const auto found = queue.spare_.lower_bound(bytes); found != queue.spare_.end()) {
    bytes_ = found->first;
    mem_ = std::move(queue.spare_.extract(found).mapped());
  }
  lock.unlock();
  if (mem_) {
    queue.barrier();
    return;
  }
  if (bytes <= kLargestSpare) bytes_ = std::bit_ceil(bytes);
  mem_ = create_buffer(queue.context(), CL_MEM_READ_WRITE, bytes_);
}

Temporary::~Temporary() {
  const std::scoped_lock lock(queue_.spare_mutex_);
  if (bytes_ <= kLargestSpare)
    logging_failure("keeping a spare buffer",
                    [&] { queue_.spare_.emplace(bytes_, std::move(mem_)); });
}

void enqueue_copy(const Queue& queue, const Place& to, const Place& from, size_t row_bytes,
                  size_t rows, cl_event* done) {
  if (rows == 1 || (to.pitch == row_bytes && from.pitch == row_bytes))
    return check(enqueue_bytes(queue.get(), to, from, row_bytes * rows, done), "a copy command");
  const cl_int code = enqueue_rows(queue, to, from, row_bytes, rows, done);
  if (code != CL_INVALID_VALUE) return check(code, "a copy command for rows");
  // NVIDIA refuses rows whose last lacks its padding, or whose host memory is pinned only in part.
  for (size_t row = 0; row < rows; ++row) {
    enqueue_copy(queue, to.row(row), from.row(row), row_bytes, 1, row + 1 == rows ? done : nullptr);
  }
}

}  // namespace zcopy::core
