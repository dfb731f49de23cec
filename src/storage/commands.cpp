#include "storage/commands.hpp"

#include "storage/mapping.hpp"
#include "storage/ordering.hpp"
#include "storage/staged_images.hpp"

namespace zcopy::core {
namespace {

// Whether the run's outputs together have all of the range.
bool is_all_written(const RunUse& run, Range range) {
  for (size_t next = range.offset; next < range.end();) {
    const Range byte{next, 1};
    const auto has_it = [&](const Layout& rows) { return rows.overlaps(byte); };
    const auto output = std::ranges::find_if(run.results, has_it);
    if (output == run.results.end()) return false;
    next = output->rows_touching(byte).span().end();
  }
  return true;
}

bool touches_pure_input(const RunUse& run, const Layout& bytes) {
  bool found = false;
  const auto look_at = [&](const Layout& common) {
    for (size_t row = 0; row < common.rows && !found; ++row)
      found = !is_all_written(run, common.row(row));
  };
  for (const RunUse::Rows& input : run.rows) {
    if (input.is_written || !input.layout.overlaps(bytes)) continue;
    for (size_t row = 0; row < bytes.rows; ++row) input.layout.clip(bytes.row(row), look_at);
  }
  return found;
}

}  // namespace

void require_writable(Storage& storage, const Layout& bytes) {
  const Locked state = storage.lock();
  if (state->runs.empty()) return;
  if (!state->ownership.run_writes || touches_pure_input(state->runs.any(), bytes)) {
    fail(ZCOPY_ERROR_IN_RUN,
         "the run has the target only as an input; bind it as an output or an inout");
  }
}

bool takes_commands(Storage& storage, bool is_target) {
  const Allocation& allocation = storage.allocation();
  const Locked state = lock_for_step(storage);
  const Ownership& ownership = state->ownership;
  if (!state->memory || !state->memory->traits.takes_commands) return false;
  // Host memory that the device only reads is never downloaded, so it must be written directly.
  const bool has_host_version =
      state->memory->traits.copies_on_request || allocation.request.host_is_read_only;
  if (is_target && !allocation.device_writes() && has_host_version) return false;
  if (ownership.runs > 0) return true;
  // No command may run against an open map, but a map of other bytes may join it.
  if (ownership.maps > 0) return false;
  if (ownership.side == Ownership::Side::kDevice) return true;
  // Memory that the host reaches only through the driver's maps stays in the cl_mem between runs.
  const bool host_has_bytes = allocation.host != nullptr || state->standing_map != nullptr;
  return !host_has_bytes && state->memory->traits.may_stay_mapped;
}

void before_command(Storage& storage, const Queue& queue, const Layout& bytes) {
  Locked state = storage.lock();
  if (!state->memory) return;
  order_on(state, queue);
  // Like a kernel, it may leave results that only the device has.
  storage.expose();
  flush_staged_images(state, queue, bytes);
}

void after_command(Storage& storage, const Queue& queue, const Layout& bytes, bool is_target) {
  Locked state = storage.lock();
  if (!state->memory) return;
  if (is_target) {
    state->was_written = true;
    refill_staged_images(state, queue, bytes);
  }
  // Another thread may have moved the storage's work to its own queue since before_command().
  order_on(state, queue);
  // The run's later kernels, and its end, must see what the command did.
  if (state->ownership.run_writes) state->runs.any().queue->follow(queue);
}

void after_command_on_map(Storage& storage, const Queue& queue, bool is_target) {
  const Allocation& allocation = storage.allocation();
  Locked state = storage.lock();
  if (state->memory) order_on(state, queue);
  if (is_target && allocation.uploads_eagerly()) state->in_flight.last_host_write = queue.marker();
}

bool delay_release(Storage& storage, const Work& command) {
  const Locked state = storage.lock();
  if (!state->is_open()) return false;
  const uint64_t number = state->before_release.add(*command.queue);
  state->before_release.close(number, command.end);
  return true;
}

}  // namespace zcopy::core
