#include "buffer/copy.hpp"

#include <cstring>

#include "buffer/overlap.hpp"
#include "buffer/requests.hpp"

namespace zcopy::core {
namespace {

// Some rows of one side of a copy. A buffer that cannot take commands is mapped while this is open.
struct Side {
  Side(const Location& location, size_t first_row, size_t rows, size_t row_bytes,
       cl_context context, bool target)
      : buffer(location.buffer),
        storage(buffer != nullptr ? &buffer->storage() : nullptr),
        is_target(target),
        is_near(buffer == nullptr || buffer->workspace().context() == context),
        range{location.offset + first_row * location.row_pitch,
              row_bytes * rows > 0 ? (rows - 1) * location.row_pitch + row_bytes : 0},
        place{nullptr, 0, location.host + (buffer == nullptr ? range.offset : 0),
              location.row_pitch} {
    if (buffer != nullptr) range = buffer->in_storage(range);
    mapped = buffer != nullptr ? storage->widen(range) : range;
    const bool replaces_all = mapped.bytes == rows * row_bytes;
    access = !is_target ? ZCOPY_READ : replaces_all ? ZCOPY_OVERWRITE : ZCOPY_WRITE;
  }
  Side(const Side&) = delete;
  ~Side() {
    ignoring_failure([&] { close(); });
  }

  // Where the bytes are, in a space that both sides share if they can overlap at all.
  std::pair<const Storage*, size_t> start() const {
    if (buffer == nullptr) return {nullptr, address_of(place.host)};
    return storage->addresses().empty()
               ? std::pair(storage, range.offset)
               : std::pair(nullptr, storage->addresses().offset + range.offset);
  }
  // A map in another context cannot be ordered by events.
  bool needs_map() const {
    return buffer != nullptr && (!is_near || !storage->takes_commands(is_target));
  }
  // Whether the host may touch these bytes as soon as the copy returns.
  bool is_the_hosts() const {
    return buffer == nullptr || (!buffer->is_for_run() && buffer->is_bound());
  }

  void open(const Queue& copying) {
    if (buffer == nullptr) return;
    home = buffer->queue();
    queue = is_near ? &copying : home.get();
    if (queue != home.get()) queue->follow(*home);
    if (!needs_map()) {
      storage->use_on(*queue);
      storage->expose();
      place = {storage->mem(), range.offset, nullptr, place.pitch};
      return;
    }
    Event ready;
    place.host = static_cast<std::byte*>(
                     storage->map(this, *queue, mapped, access, {}, is_near ? &ready : nullptr)) +
                 (range.offset - mapped.offset);
    is_mapped = true;
    if (ready) copying.follow(ready.get());
    if (!is_target) storage->await_host_bytes(*queue);
  }

  void close() {
    const Queue* used = std::exchange(queue, nullptr);
    if (used == nullptr) return;
    FirstFailure failure;
    if (in_flight) failure.attempt([&] { storage->use_on(*used, is_target && is_mapped); });
    if (is_mapped && is_target) failure.attempt([&] { storage->await_host_bytes(*used); });
    if (is_mapped) failure.attempt([&] { storage->give_up_map(this, *used); });
    if (used != home.get()) failure.attempt([&] { home->follow(*used); });
    failure.rethrow();
  }

  Buffer* buffer;
  Storage* storage;
  bool is_target;
  bool is_near;
  Range range;  // In the storage.
  Place place;
  Range mapped;
  zcopy_access access;
  std::shared_ptr<Queue> home;
  const Queue* queue = nullptr;
  bool is_mapped = false;
  bool in_flight = false;
};

// Rows of one buffer that lie between each other need one map for both sides.
bool interleave(Side& target, const Side& source) {
  if (target.storage == nullptr || target.storage != source.storage ||
      !target.mapped.overlaps(source.mapped) || !target.needs_map())
    return false;
  const size_t first = std::min(target.mapped.offset, source.mapped.offset);
  target.mapped = {first, std::max(target.mapped.end(), source.mapped.end()) - first};
  target.access = ZCOPY_READ_WRITE;
  return true;
}

Location checked(Location location, size_t row_bytes, size_t rows) {
  const Rows shape = checked_rows(row_bytes, rows, location.row_pitch);
  const size_t span = shape.span().bytes;
  location.row_pitch = shape.pitch;
  if (location.buffer != nullptr) {
    location.buffer->require_attached();
  } else {
    host_addresses(location.host + host_addresses(location.host, location.offset).bytes, span);
  }
  return location;
}

// OpenCL 1.2 has no command from host memory to host memory, and none for two pitches in one
// buffer. PoCL also takes some rows of one buffer for overlapping that are not.
void enqueue(const Workspace& workspace, const Queue& queue, const Place& to, const Place& from,
             size_t row_bytes, size_t rows) {
  try {
    if (to.mem != from.mem || (to.mem != nullptr && to.pitch == from.pitch))
      return enqueue_copy(queue, to, from, row_bytes, rows);
  } catch (const Error& error) {
    if (error.opencl_code() != CL_MEM_COPY_OVERLAP) throw;
  }
  workspace.device().check_size(row_bytes * rows);
  const Temporary mem(queue, row_bytes * rows);
  const Place between{mem.get(), 0, nullptr, row_bytes};
  enqueue_copy(queue, between, from, row_bytes, rows);
  queue.barrier();
  enqueue_copy(queue, to, between, row_bytes, rows);
}

void copy_rows(Workspace& workspace, const Queue& queue, Side& target, Side& source,
               size_t row_bytes, size_t rows, bool async) {
  const bool crosses = !source.is_near || !target.is_near;
  const bool blocks = crosses || (!async && (source.is_the_hosts() || target.is_the_hosts()));
  // If the target has to be mapped, a source in the same storage then is too.
  interleave(target, source);
  target.open(queue);
  source.open(queue);
  queue.barrier();
  const Place& to = target.place;
  const Place& from = source.place;
  if (to.mem == nullptr && from.mem == nullptr && (crosses || !async)) {
    queue.wait();
    for (size_t row = 0; row < rows; ++row)
      std::memcpy(to.host + row * to.pitch, from.host + row * from.pitch, row_bytes);
  } else {
    const Track::Span span = queue.trace("copy", row_bytes * rows);
    target.in_flight = source.in_flight = !blocks;
    enqueue(workspace, queue, to, from, row_bytes, rows);
    blocks ? queue.wait() : queue.barrier();
  }
  source.close();
  target.close();
}

}  // namespace

Copy::Copy(cl_context context, const Location& to, const Location& from, size_t row_bytes,
           size_t rows)
    : context_(context),
      row_bytes_(row_bytes),
      rows_(rows),
      to_(checked(to, row_bytes, rows)),
      from_(checked(from, row_bytes, rows)) {
  const Side target(to_, 0, rows, row_bytes, context, true);
  const Side source(from_, 0, rows, row_bytes, context, false);
  if (row_bytes * rows == 0) return;
  const auto [target_space, target_start] = target.start();
  const auto [source_space, source_start] = source.start();
  if (target_space == source_space &&
      Range{target_start, target.range.bytes}.overlaps({source_start, source.range.bytes})) {
    for (size_t a = 0, b = 0; a < rows && b < rows;) {
      const Range written{target_start + a * to_.row_pitch, row_bytes};
      const Range read{source_start + b * from_.row_pitch, row_bytes};
      if (written.overlaps(read))
        fail(ZCOPY_ERROR_OVERLAP, "the source and the target overlap; copy through a third place");
      ++(written.offset < read.offset ? a : b);
    }
  }
  try {
    check_rows(0, rows);
  } catch (const Error&) {
    if (rows == 1) throw;
    for (size_t row = 0; row < rows; ++row) check_rows(row, 1);
    row_by_row_ = true;
  }
}

void Copy::check_rows(size_t first, size_t rows) const {
  Side target(to_, first, rows, row_bytes_, context_, true);
  Side source(from_, first, rows, row_bytes_, context_, false);
  interleave(target, source);
  for (const Side* side : {&source, &target}) {
    if (side->buffer == nullptr)
      require_hosts({side->start().second, side->range.bytes}, side->is_target);
    if (side->needs_map()) side->buffer->check_map(side, side->mapped, side->access);
  }
}

void Copy::run(Workspace& workspace, const Queue& queue, Events after, Event* done) const {
  queue.barrier(after);
  try {
    std::vector<Claimant> pinners;
    for (const Location* side : {&to_, &from_}) {
      if (side->buffer != nullptr || rows_ == 0 || !workspace.device().has(Quirk::kPinsByAddress))
        continue;
      std::ranges::move(claimants_of({address_of(side->host) + side->offset,
                                      (rows_ - 1) * side->row_pitch + row_bytes_}),
                        std::back_inserter(pinners));
    }
    const size_t step = row_by_row_ || !pinners.empty() ? 1 : rows_;
    for (size_t row = 0; row < rows_ && row_bytes_ > 0; row += step) {
      Side target(to_, row, step, row_bytes_, context_, true);
      Side source(from_, row, step, row_bytes_, context_, false);
      copy_rows(workspace, queue, target, source, row_bytes_, step, done != nullptr);
    }
    if (done == nullptr) pinners.clear();
    if (done != nullptr) *done = queue.marker(after);
    for (const Claimant& pinner : pinners) {
      // One that is already being released cannot be made to wait.
      if (!pinner.storage || !pinner.storage->outlast({queue.shared_from_this(), *done}))
        queue.wait();
    }
  } catch (...) {
    // The caller gets no event, so nothing may go on using its memory.
    ignoring_failure([&] { queue.wait(); });
    throw;
  }
  workspace.counters().bytes_copied += row_bytes_ * rows_;
}

}  // namespace zcopy::core
