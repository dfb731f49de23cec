#include "opencl/pins.hpp"

#include "base/finally.hpp"
#include "base/intervals.hpp"
#include "opencl/later.hpp"
#include "system/system.hpp"

namespace zcopy::core {
namespace {

struct Pin {
  Range range;
};

struct Rows {
  Range range;
  Event end{};  // Null while the command is being enqueued.
};

struct Table {
  Mutex<Rank::kTable> mutex;
  Intervals<Pin> pins;
  Intervals<Rows> rows;
};

bool leaves(Range rows, Range pin) { return pin.contains({rows.offset, 1}) && !pin.contains(rows); }

// The entry stays in the table for as long as `keeper` lives.
template <class Entry>
Entry& add_entry(Intervals<Entry>& entries, Range range, Finally& keeper) {
  Table& table = immortal<Table>();
  const std::scoped_lock lock(table.mutex);
  const auto position = entries.insert({range});
  keeper.action = [&entries, position] {
    // Releasing an event may run callbacks, so the entry ends after the lock.
    Entry last;
    const std::scoped_lock erasing(immortal<Table>().mutex);
    last = std::move(position->second);
    entries.erase(position);
  };
  return position->second;
}

bool leaves_a_pin(Range rows) {
  Table& table = immortal<Table>();
  const std::scoped_lock lock(table.mutex);
  return table.pins.find(rows, [&](const Pin& pin) { return leaves(rows, pin.range); }) != nullptr;
}

std::vector<Event> ends_of_rows_leaving(Range pin) {
  std::vector<Event> ends;
  Table& table = immortal<Table>();
  const std::scoped_lock lock(table.mutex);
  table.rows.for_each(pin, [&](const Rows& rows) {
    if (leaves(rows.range, pin)) ends.push_back(rows.end);
  });
  return ends;
}

}  // namespace

std::shared_ptr<void> note_pin(Range addresses) {
  auto keeper = std::make_shared<Finally>();
  add_entry(immortal<Table>().pins, addresses, *keeper);
  return keeper;
}

void require_no_rows_leaving(Range addresses) {
  for (const Event& end : ends_of_rows_leaving(addresses)) {
    if (end && has_ended(end.get())) continue;
    fail(ZCOPY_ERROR_OVERLAP,
         "rows that reach out of this memory are being copied, which the driver would fail if it "
         "pinned the memory now; wait for that copy first");
  }
}

cl_int enqueue_on_host_rows(const Queue& queue, Range addresses, cl_event* done,
                            const std::function<cl_int(cl_event*)>& enqueue) {
  if (!queue.pins_by_address()) return enqueue(done);
  Table& table = immortal<Table>();
  const auto keeper = std::make_shared<Finally>();
  Rows& rows = add_entry(table.rows, addresses, *keeper);
  if (leaves_a_pin(addresses)) return CL_INVALID_VALUE;

  Event end;
  if (const cl_int code = enqueue(end.out()); code != CL_SUCCESS) return code;
  {
    const std::scoped_lock lock(table.mutex);
    rows.end = end;
  }
  queue.flush();
  keep_until_complete(end, keeper, queue.shuns_callbacks());
  if (done != nullptr) *done = end.detach();
  return CL_SUCCESS;
}

}  // namespace zcopy::core
