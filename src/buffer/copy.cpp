#include "buffer/copy.hpp"

#include <array>
#include <cstring>

#include "buffer/requests.hpp"
#include "memory/cl_memory.hpp"

namespace zcopy::core {
namespace {

// Where a command finds its bytes: at an offset in a cl_mem, or at a host address.
struct Place {
  cl_mem mem = nullptr;
  size_t offset = 0;
  std::byte* host = nullptr;
  size_t pitch = 0;
};

// One side of a copy. A buffer that cannot take commands is mapped while this lives.
class Side {
 public:
  Side(const Location& location, Extent extent, bool is_target)
      : buffer_(location.buffer), is_target_(is_target) {
    place_.pitch =
        location.row_pitch != 0 && extent.rows > 1 ? location.row_pitch : extent.row_bytes;
    if (place_.pitch < extent.row_bytes) {
      fail(ZCOPY_ERROR_INVALID_ARGUMENT, "a row pitch of ", place_.pitch, " is less than the ",
           extent.row_bytes, " bytes of a row; give the pitch in bytes");
    }
    const bool empty = extent.row_bytes == 0 || extent.rows == 0;
    if (!empty && extent.rows - 1 > (SIZE_MAX - extent.row_bytes) / place_.pitch) {
      fail(ZCOPY_ERROR_OUT_OF_RANGE, extent.rows, " rows with a pitch of ", place_.pitch,
           " overflow; check both");
    }
    const size_t span = empty ? 0 : (extent.rows - 1) * place_.pitch + extent.row_bytes;
    dense_ = place_.pitch == extent.row_bytes;
    if (buffer_ != nullptr) {
      buffer_->require_attached();
      home_ = buffer_->queue();
      range_ = buffer_->in_storage({location.offset, span});
    } else {
      host_addresses(location.host, span);
      place_.host = location.host + host_addresses(location.host, location.offset).bytes;
      range_ = host_addresses(place_.host, span);
      refuse_device_owned();
    }
  }
  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;
  ~Side() {
    ignoring_failure([&] { close(); });
  }

  const Place& place() const { return place_; }
  bool overlaps(const Side& other) const {
    return storage() == other.storage() && range_.overlaps(other.range_);
  }
  bool in_context_of(const Queue& queue) const {
    return buffer_ == nullptr || home_->context() == queue.context();
  }

  void open(const Queue& queue) {
    if (buffer_ == nullptr) return;
    const bool near = in_context_of(queue);
    queue_ = near ? &queue : home_.get();
    if (near && home_.get() != &queue) queue.follow(*home_);
    place_.mem = storage()->mem_for_commands(*queue_, is_target_, near);
    place_.offset = range_.offset;
    if (place_.mem != nullptr) return;

    const Range mapped = storage()->widen(range_);
    const bool replaces_all = dense_ && mapped.bytes == range_.bytes;
    const zcopy_access access = !is_target_    ? ZCOPY_READ
                                : replaces_all ? ZCOPY_OVERWRITE
                                               : ZCOPY_WRITE;
    Event ready;
    void* address = storage()->map(this, *queue_, mapped, access, {}, near ? &ready : nullptr);
    is_mapped_ = true;
    place_.host = static_cast<std::byte*>(address) + (range_.offset - mapped.offset);
    if (ready) queue.follow(ready.get());
  }

  void note_use_in_flight() const {
    if (is_mapped_) storage()->used_by_address_until(queue_->marker());
  }

  void close() {
    const Queue* queue = std::exchange(queue_, nullptr);
    if (queue == nullptr) return;
    if (std::exchange(is_mapped_, false)) storage()->unmap(this, *queue, {}, nullptr);
    if (queue != home_.get()) home_->follow(*queue);
  }

  // Whether the host may touch this side's bytes as soon as the copy returns.
  bool is_the_hosts() const {
    return buffer_ == nullptr || (!buffer_->is_for_run() && storage()->is_bound());
  }

 private:
  Storage* storage() const { return buffer_ != nullptr ? buffer_->storage().get() : nullptr; }

  void refuse_device_owned() const {
    const auto other = range_.empty() ? std::nullopt : find_claimant(range_);
    if (other && other->storage && !other->storage->host_may_use(is_target_)) {
      fail(ZCOPY_ERROR_OVERLAP, "the memory at ", place_.host,
           " belongs to a buffer that is the device's now; "
           "name that buffer as the location, or map it first");
    }
  }

  Buffer* buffer_;
  bool is_target_;
  bool dense_;
  Range range_;  // In the storage, or of addresses.
  Place place_;
  std::shared_ptr<Queue> home_;
  const Queue* queue_ = nullptr;
  bool is_mapped_ = false;
};

// At least one of the places is a cl_mem.
void enqueue_copy(const Queue& queue, const Place& to, const Place& from, Extent extent) {
  cl_command_queue q = queue.get();
  const size_t bytes = extent.row_bytes * extent.rows;
  if (to.pitch == extent.row_bytes && from.pitch == extent.row_bytes) {
    if (from.mem == nullptr) return enqueue_write(queue, to.mem, to.offset, from.host, bytes);
    if (to.mem == nullptr) return enqueue_read(queue, to.host, from.mem, from.offset, bytes);
    return check(clEnqueueCopyBuffer(q, from.mem, to.mem, from.offset, to.offset, bytes, 0, nullptr,
                                     nullptr),
                 "clEnqueueCopyBuffer");
  }
  using Triple = std::array<size_t, 3>;
  const auto origin = [](const Place& place) {
    return Triple{place.mem != nullptr ? place.offset : 0, 0, 0};
  };
  const Triple target = origin(to);
  const Triple source = origin(from);
  const Triple region{extent.row_bytes, extent.rows, 1};
  if (from.mem == nullptr) {
    return check(
        clEnqueueWriteBufferRect(q, to.mem, CL_FALSE, target.data(), source.data(), region.data(),
                                 to.pitch, 0, from.pitch, 0, from.host, 0, nullptr, nullptr),
        "clEnqueueWriteBufferRect");
  }
  if (to.mem == nullptr) {
    return check(
        clEnqueueReadBufferRect(q, from.mem, CL_FALSE, source.data(), target.data(), region.data(),
                                from.pitch, 0, to.pitch, 0, to.host, 0, nullptr, nullptr),
        "clEnqueueReadBufferRect");
  }
  check(clEnqueueCopyBufferRect(q, from.mem, to.mem, source.data(), target.data(), region.data(),
                                from.pitch, 0, to.pitch, 0, 0, nullptr, nullptr),
        "clEnqueueCopyBufferRect");
}

void copy_on_host(const Place& to, const Place& from, Extent extent) {
  for (size_t row = 0; row < extent.rows; ++row) {
    std::memmove(to.host + row * to.pitch, from.host + row * from.pitch, extent.row_bytes);
  }
}

// OpenCL 1.2 has no command from host memory to host memory, and none for two pitches in one
// buffer.
void enqueue_through_device(const Workspace& workspace, const Queue& queue, const Place& to,
                            const Place& from, Extent extent) {
  check_size(workspace.device(), extent.row_bytes * extent.rows);
  const Mem mem = create_buffer(queue.context(), CL_MEM_READ_WRITE, extent.row_bytes * extent.rows);
  const Place between{mem.get(), 0, nullptr, extent.row_bytes};
  enqueue_copy(queue, between, from, extent);
  queue.barrier();
  enqueue_copy(queue, to, between, extent);
}

}  // namespace

void copy(Workspace& workspace, const Queue& queue, const Location& to, const Location& from,
          Extent extent, Events after, Event* done) {
  Side source(from, extent, false);
  Side target(to, extent, true);
  if (source.overlaps(target)) {
    fail(ZCOPY_ERROR_OVERLAP, "the source and the target overlap; copy through a third place");
  }
  queue.barrier(after);
  const size_t bytes = extent.row_bytes * extent.rows;
  if (bytes == 0) {
    if (done != nullptr) *done = queue.marker(after);
    return;
  }

  // A map in another context cannot be ordered by events.
  const bool crosses = !source.in_context_of(queue) || !target.in_context_of(queue);
  const bool blocks =
      crosses || (done == nullptr && (source.is_the_hosts() || target.is_the_hosts()));
  try {
    // If the target has to be mapped, a source in the same storage then is too.
    target.open(queue);
    source.open(queue);
    queue.barrier();
    const Place& a = source.place();
    const Place& b = target.place();
    const bool on_host = a.mem == nullptr && b.mem == nullptr;
    if (on_host && (crosses || done == nullptr)) {
      queue.wait();
      copy_on_host(b, a, extent);
    } else {
      const Track::Span span = queue.trace("copy", bytes);
      const bool direct = !on_host && (a.mem != b.mem || a.pitch == b.pitch);
      direct ? enqueue_copy(queue, b, a, extent)
             : enqueue_through_device(workspace, queue, b, a, extent);
      blocks ? queue.wait() : queue.barrier();
    }
    for (Side* side : {&target, &source}) {
      if (!blocks && !(on_host && done == nullptr)) side->note_use_in_flight();
      side->close();
    }
    if (done != nullptr) *done = queue.marker(after);
  } catch (...) {
    // The caller gets no event, so nothing may go on using its memory.
    ignoring_failure([&] { queue.wait(); });
    throw;
  }
  workspace.counters().bytes_copied += bytes;
}

}  // namespace zcopy::core
