// Beginning and ending an Io's runs.
#include "buffer/overlap.hpp"
#include "io/io.hpp"

namespace zcopy::core {

// Ranges come in order of their offsets. Merging them means that no byte moves twice.
static void add_range(std::vector<Range>& ranges, Range range) {
  if (range.empty()) return;
  if (ranges.empty() || !ranges.back().overlaps(range)) return ranges.push_back(range);
  ranges.back().bytes = std::max(ranges.back().end(), range.end()) - ranges.back().offset;
}

Io::~Io() {
  if (in_run_) ignoring_failure([&] { end({}); });
  ignoring_failure([&] { wait(); });
}

// Groups the bindings by storage.
void Io::plan() {
  order_.clear();
  for (auto& [name, binding] : bindings_) {
    if (!binding.is_usable()) continue;
    // The buffer may have been given a new backing, or moved.
    checked_range(0, binding.bytes, binding.buffer->size());
    if (binding.buffer->workspace().context() != workspace_->context()) {
      fail(ZCOPY_ERROR_WRONG_OWNER, "the buffer for '", binding.name,
           "' has moved to another context; bind the name again");
    }
    order_.push_back(&binding);
  }
  std::ranges::sort(order_, {}, [](const Binding* binding) {
    return std::pair(address_of(&binding->buffer->storage()), binding->buffer->offset());
  });
  entries_.resize(std::max(entries_.size(), order_.size()));
  size_t count = 0;
  for (const Binding* binding : order_) {
    if (count == 0 || entries_[count - 1].storage != &binding->buffer->storage()) {
      Entry& entry = entries_[count++];
      entry.storage = &binding->buffer->storage();
      entry.name = binding->name;
      if (entry.loan.queue != queue_) entry.loan.queue = queue_;
      entry.loan.inputs.clear();
      entry.loan.outputs.clear();
      entry.loan.images.clear();
    }
    const Range range{binding->buffer->offset(), binding->bytes};
    Loan& loan = entries_[count - 1].loan;
    // Where an output comes back in one piece, the bytes between its rows must go to the device.
    const bool keeps_gaps = (binding->rows.has_gaps() || binding->buffer->has_gaps()) &&
                            binding->buffer->storage().request().written_rows.empty();
    if (reads(binding->direction) || keeps_gaps) add_range(loan.inputs, range);
    if (writes(binding->direction)) add_range(loan.outputs, range);
    if (ImageView* image = binding->buffer->image_view(); image != nullptr && image->is_staged())
      loan.images.emplace_back(image, binding->direction);
  }
  planned_ = std::span(entries_).first(count);
  check_staged_images();
}

void Io::check_staged_images() const {
  for (const Binding* binding : order_) {
    const ImageView* image = binding->buffer->image_view();
    if (image == nullptr || !image->is_staged()) continue;
    for (const Binding* other : order_) {
      const ImageView* theirs = other->buffer->image_view();
      if (other == binding || &other->buffer->storage() != &binding->buffer->storage() ||
          (!writes(binding->direction) && !writes(other->direction)) ||
          !image->rows().overlaps(theirs != nullptr ? theirs->rows()
                                                    : other->rows_at(other->buffer->offset())))
        continue;
      fail(ZCOPY_ERROR_OVERLAP, "the image '", binding->name, "' is a copy of bytes that '",
           other->name, "' also has, and one of them is written; use them in two runs");
    }
  }
}

bool Io::is_planned(const Storage* storage) const {
  return std::ranges::binary_search(planned_, address_of(storage), {},
                                    [](const Entry& entry) { return address_of(entry.storage); });
}

// False if only idle storages of this run overlap each other. It asks once for each stretch of
// memory, where the checks that it spares look at every pair.
bool Io::has_company() const {
  std::vector<Range> wanted;
  for (const Entry& entry : planned_) {
    if (entry.storage->has_neighbours()) wanted.push_back(entry.storage->addresses());
  }
  std::ranges::sort(wanted, {}, &Range::offset);
  std::vector<Range> stretches;
  for (const Range& range : wanted) add_range(stretches, range);
  return std::ranges::any_of(stretches, [&](Range stretch) {
    return std::ranges::any_of(claimants_of(stretch), [&](const Claimant& other) {
      return other.storage && !(is_planned(other.storage.get()) && other.storage->is_idle());
    });
  });
}

void Io::check_plan(bool in_company) const {
  // Inside one run, an input that overlaps an output is read as it was at the start.
  const auto is_mine = [&](const Claimant& other) {
    return other.storage->state().runs == 0 && is_planned(other.storage.get());
  };
  for (const Entry& entry : planned_) {
    try {
      entry.storage->check_begin(entry.loan);
      if (!in_company || !entry.storage->has_neighbours()) continue;
      if (const auto other = find_conflict(entry.storage->addresses(), !entry.loan.outputs.empty(),
                                           When::kNow, is_mine)) {
        if (other->storage->state().runs == 0)
          require_hosts(entry.storage->addresses(), !entry.loan.outputs.empty(), entry.storage);
        fail(ZCOPY_ERROR_IN_RUN,
             "some of its memory is in another zcopy_io's run, and one of the two writes it; end "
             "that run first");
      }
    } catch (const Error& error) {
      fail(error.status(), "'", entry.name, "' cannot be lent: ", error.what());
    }
  }
}

// Work on other storages over the same host memory. Returns whether there was any.
bool Io::order_after_neighbours(bool in_company) const {
  bool found = false;
  for (const Entry& entry : planned_) {
    if (!entry.storage->has_neighbours()) continue;
    bool mine = false;
    for (const Claimant& other : claimants_of(in_company ? entry.storage->addresses() : Range())) {
      if (!other.storage || other.storage.get() == entry.storage) continue;
      mine |= other.storage->order_before(*queue_, !entry.loan.outputs.empty());
    }
    // A new cl_mem may have copied the host's bytes before that work has written them.
    if (mine || !new_pointers_.empty()) entry.storage->rest(*queue_, false);
    found |= mine;
  }
  return found;
}

void Io::begin(Events after) {
  require_no_run("another cannot begin");
  throw_if_failed(after);
  size_t begun = 0;
  try {
    resolve_all();
    plan();
    const bool in_company = has_company();
    check_plan(in_company);
    // From here on only the driver can fail.
    in_run_ = true;
    for (const Binding* binding : order_) binding->buffer->bind();
    for (cl_event event : after) {
      if (!has_completed(event)) gates_.push_back(Event::retain(event));
    }
    queue_->barrier(gates_.empty() ? Events() : after);
    for (const Entry& entry : gates_.empty() ? std::span<Entry>() : planned_) {
      // A new cl_mem may have copied the host's bytes too early.
      entry.storage->rest(*queue_, false);
      if (!entry.storage->begins_on_host(entry.loan)) continue;
      for (const Event& gate : gates_) queue_->wait(gate.get());
    }
    const bool host_is_final = !order_after_neighbours(in_company) && gates_.empty();
    while (begun < planned_.size()) {
      const Entry& entry = planned_[begun++];
      entry.storage->begin(entry.loan, host_is_final);
    }
    queue_->barrier();
  } catch (...) {
    // No kernel has run, so the memory goes back with nothing downloaded.
    planned_ = std::span(entries_).first(begun);
    for (Entry& entry : planned_) entry.loan.outputs.clear();
    if (in_run_) ignoring_failure([&] { end({}); });
    drop_new_pointers();
    throw;
  }
  new_pointers_.clear();
  for (const auto& [host, binding] : pointers_) ++binding->runs;
}

std::vector<cl_event> Io::with_gates(Events after) const {
  std::vector<cl_event> all(after.begin(), after.end());
  for (const Event& gate : gates_) all.push_back(gate.get());
  return all;
}

// `last` is for the final command. The others go to its queue and may block as it may.
void Io::hand_back(Enqueue last, FirstFailure& failure) {
  in_run_ = false;
  failure.attempt([&] { queue_->barrier(); });
  // An output goes last, so that the final command is likely to give the event to wait for.
  Entry* final = nullptr;
  for (Entry& entry : planned_) {
    if (final == nullptr || !entry.loan.outputs.empty()) final = &entry;
  }
  const auto end = [&](Entry& entry, Enqueue to) {
    entry.work = 0;
    failure.attempt([&] { entry.storage->end(entry.loan, to, entry.work); });
  };
  for (Entry& entry : planned_) {
    if (&entry != final) end(entry, {last.queue, nullptr, last.may_block});
  }
  if (final != nullptr) end(*final, last);
}

void Io::ended(const Event& event) {
  // If the event cannot be kept, the storage goes on waiting for the whole queue.
  for (const Entry& entry : planned_)
    ignoring_failure([&] { entry.storage->ended(entry.work, event); });
}

void Io::end(Events after) {
  require_run("zcopy_io_end");
  if (!gates_.empty()) {
    const std::vector<cl_event> all = with_gates(after);
    const std::vector<Event> kept = std::exchange(gates_, {});
    return end(all);
  }
  FirstFailure failure;
  // The hand-back must happen even after a failure, so it never depends on the caller's events.
  failure.attempt([&] { queue_->wait_for_foreign(after); });
  queue_->note_thread();
  // An event costs a microsecond more than clFinish, or a whole marker if nothing is handed back.
  const bool by_event = workspace_->device().has(Quirk::kGreedyFinish) && !queue_->has_one_thread();
  Event last;
  bool has_finished = false;
  hand_back({*queue_, by_event ? &last : nullptr, true, &has_finished}, failure);
  FirstFailure waiting;
  if (!has_finished)
    waiting.attempt([&] { by_event ? queue_->wait(last.get()) : queue_->finish(); });
  failure.attempt([&] { throw_if_failed(after); });
  ended({});
  in_flight_ = {};
  failure.rethrow();
  waiting.rethrow();
}

Event Io::end_async(Events after) {
  require_run("zcopy_io_end_async");
  if (!gates_.empty()) {
    const std::vector<cl_event> all = with_gates(after);
    const std::vector<Event> kept = std::exchange(gates_, {});
    return end_async(all);
  }
  FirstFailure failure;
  failure.attempt([&] { queue_->barrier(after); });
  Event done;
  // On Intel's CPU runtime a command's event keeps its buffer alive, so the caller gets a marker.
  hand_back({*queue_}, failure);
  failure.attempt([&] { in_flight_ = done = queue_->marker(after); });
  // With no event to hand out, the memory must be the caller's on return.
  if (failure) ignoring_failure([&] { queue_->wait(); });
  if (failure) done = {};
  ended(done);
  failure.rethrow();
  return done;
}

bool Io::end_unmarked() {
  require_run("zcopy_ring_submit");
  // The next upload of staged memory may have to wait for this run's download.
  if (!gates_.empty() || std::ranges::any_of(planned_, [](const Entry& entry) {
        return entry.storage->choice().placement == ZCOPY_STAGED;
      }))
    return false;
  unmarked_work_.reserve(unmarked_work_.size() + planned_.size());
  FirstFailure failure;
  hand_back({*queue_}, failure);
  is_unmarked_ = true;
  auto binding = order_.begin();
  for (const Entry& entry : planned_) {
    binding = std::find_if(binding, order_.end(), [&](const Binding* next) {
      return &next->buffer->storage() == entry.storage;
    });
    unmarked_work_.emplace_back((*binding)->buffer->shared_storage(), entry.work);
  }
  failure.attempt([&] { queue_->flush(); });
  if (failure) ignoring_failure([&] { wait(); });
  failure.rethrow();
  return true;
}

void Io::wait() {
  const Event run = std::move(in_flight_);
  if (!std::exchange(is_unmarked_, false)) return run ? queue_->wait(run.get()) : void();
  FirstFailure failure;
  failure.attempt([&] { queue_->finish(); });
  if (run) failure.attempt([&] { queue_->wait(run.get()); });
  for (const auto& [storage, work] : unmarked_work_) storage->ended(work, {});
  unmarked_work_.clear();
  failure.rethrow();
}

void Io::require_run(const char* call) const {
  if (!in_run_) fail(ZCOPY_ERROR_NOT_IN_RUN, "no run has begun; call zcopy_io_begin before ", call);
}

void Io::require_no_run(const char* what) const {
  if (in_run_) fail(ZCOPY_ERROR_IN_RUN, "a run has begun, so ", what, "; call zcopy_io_end first");
}

}  // namespace zcopy::core
