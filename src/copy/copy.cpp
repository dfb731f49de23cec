#include "copy/copy.hpp"

#include <cstring>

#include "buffer/refusals.hpp"
#include "buffer/requests.hpp"
#include "copy/copy_side.hpp"
#include "storage/commands.hpp"
#include "storage/overlap.hpp"

namespace zcopy::core {
namespace {

// Where a side's rows are, in a space that both sides share if they can overlap at all.
struct RowsInMemory {
  const Storage* device_memory;  // Null if the offsets are addresses.
  Layout layout;
};

// Throws unless the rows lie inside the buffer, or inside the address space.
RowsInMemory checked_rows_of(const Location& side) {
  if (side.buffer == nullptr) {
    host_addresses(side.host, side.layout.offset);
    const Range addresses =
        host_addresses(side.host + side.layout.offset, side.layout.span().bytes);
    return {nullptr, side.layout.at(addresses.offset)};
  }
  require_attached(*side.buffer);
  const size_t offset = side.buffer->in_storage(side.layout.span()).offset;
  const Range addresses = side.buffer->allocation().addresses();
  if (addresses.empty()) return {&side.buffer->storage(), side.layout.at(offset)};
  return {nullptr, side.layout.at(addresses.offset + offset)};
}

void check_sides(cl_context context, const Location& to, const Location& from) {
  CopySide target(to, context, true);
  const CopySide source(from, context, false);
  target.widen_map_for(source);
  source.check();
  target.check();
}

// OpenCL 1.2 has no command from host memory to host memory, and none for two pitches in one
// buffer. PoCL also takes some rows of one buffer for overlapping that are not.
void enqueue_any_copy(const Workspace& workspace, const Queue& queue, const Place& to,
                      const Place& from, size_t row_bytes, size_t rows) {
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

void copy_all_rows(Workspace& workspace, const Queue& queue, const Location& to_location,
                   const Location& from_location, bool async) {
  CopySide target(to_location, queue.context(), true);
  CopySide source(from_location, queue.context(), false);
  const size_t row_bytes = to_location.layout.row_bytes;
  const size_t rows = to_location.layout.rows;
  // Only the host can order the work of two contexts.
  const bool may_block = !async || source.is_in_other_context() || target.is_in_other_context();
  const bool must_block = source.is_in_other_context() || target.is_in_other_context() ||
                          (!async && (source.is_the_hosts() || target.is_the_hosts()));

  // The target goes first: if it has to be mapped, a source in the same storage then is too.
  target.widen_map_for(source);
  const Place to = target.open(queue);
  const Place from = source.open(queue);
  queue.barrier();
  if (to.mem == nullptr && from.mem == nullptr && may_block) {
    queue.wait();
    for (size_t row = 0; row < rows; ++row)
      std::memcpy(to.row(row).host, from.row(row).host, row_bytes);
  } else {
    const Track::Span span = queue.trace("copy", row_bytes * rows);
    if (!must_block) {
      target.leave_in_flight();
      source.leave_in_flight();
    }
    enqueue_any_copy(workspace, queue, to, from, row_bytes, rows);
    if (must_block) {
      queue.wait();
    } else {
      queue.barrier();
    }
  }
  source.close();
  target.close();
}

}  // namespace

void require_apart(const Location& to, const Location& from) {
  const RowsInMemory target = checked_rows_of(to);
  const RowsInMemory source = checked_rows_of(from);
  if (target.device_memory == source.device_memory && target.layout.overlaps(source.layout))
    fail(ZCOPY_ERROR_OVERLAP, "the source and the target overlap; copy through a third place");
}

Copy::Copy(cl_context context, const Location& to, const Location& from) : to_(to), from_(from) {
  assert(to.layout.rows == from.layout.rows && to.layout.row_bytes == from.layout.row_bytes);
  require_apart(to, from);
  if (to.layout.bytes() == 0) return;
  try {
    check_sides(context, to, from);
  } catch (const Error&) {
    if (to.layout.rows == 1) throw;
    for (size_t row = 0; row < to.layout.rows; ++row)
      check_sides(context, to.row(row), from.row(row));
    goes_row_by_row_ = true;
  }
}

void Copy::order_after_runs_on_host(const Device& device, const Queue& queue) const {
  if (to_.buffer == nullptr) order_after_runs(to_.addresses(), queue, true);
  if (from_.buffer != nullptr) return;
  const bool is_being_written = order_after_runs(from_.addresses(), queue, false);
  // Such a driver would take the bytes at once, whatever the command is to wait for.
  if (is_being_written && device.has(Quirk::kEagerWrites)) queue.wait();
}

// Under the quirk pins-by-address, a command on ordinary memory depends on the buffers over it.
std::vector<Claimant> Copy::storages_that_pin(const Device& device) const {
  std::vector<Claimant> all;
  if (!device.has(Quirk::kPinsByAddress)) return all;
  for (const Location* side : {&to_, &from_}) {
    if (side->buffer == nullptr)
      std::ranges::move(claimants_of(side->addresses()), std::back_inserter(all));
  }
  return all;
}

void Copy::run(Workspace& workspace, const Queue& queue, Events after, Event* done) const {
  const bool async = done != nullptr;
  throw_if_failed(after);
  order_after_runs_on_host(workspace.device(), queue);
  queue.barrier(after);
  try {
    const std::vector<Claimant> pinning = storages_that_pin(workspace.device());
    // That driver also refuses a command on rows of which only some are pinned.
    const bool row_by_row = goes_row_by_row_ || !pinning.empty();
    if (to_.layout.bytes() > 0) {
      if (row_by_row) {
        for (size_t row = 0; row < to_.layout.rows; ++row)
          copy_all_rows(workspace, queue, to_.row(row), from_.row(row), async);
      } else {
        copy_all_rows(workspace, queue, to_, from_, async);
      }
    }
    if (async) {
      *done = queue.marker(after);
      for (const Claimant& other : pinning) {
        // One that is already being released cannot be made to wait.
        if (!other.storage || !delay_release(*other.storage, {queue.shared_from_this(), *done}))
          queue.wait();
      }
    }
  } catch (...) {
    // The caller gets no event, so nothing may go on using its memory.
    logging_failure("waiting for a copy that has failed", [&] { queue.wait(); });
    throw;
  }
  workspace.counters().bytes_copied += to_.layout.bytes();
}

}  // namespace zcopy::core
