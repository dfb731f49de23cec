#include "io/run_plan.hpp"

#include "storage/binding.hpp"
#include "storage/imports.hpp"
#include "storage/overlap.hpp"
#include "storage/runs.hpp"

namespace zcopy::core {
namespace {

// Ranges come in order of their offsets. Merging them means that no byte moves twice.
void add_range(std::vector<Range>& ranges, Range range) {
  if (range.empty()) return;
  if (!ranges.empty() && ranges.back().overlaps(range)) {
    ranges.back() = ranges.back().hull(range);
  } else {
    ranges.push_back(range);
  }
}

size_t offset_in_storage(const Binding& binding) {
  return binding.buffer->offset() + binding.in_buffer().offset;
}

void add_own_rows(std::vector<Layout>& rows, const Binding& binding) {
  const Buffer& buffer = *binding.buffer;
  if (buffer.has_gaps() && binding.layout.bytes() == buffer.size()) {
    for (const Layout& layout : buffer.view().layouts)
      rows.push_back(layout.at(buffer.offset() + layout.offset));
  } else {
    rows.push_back(binding.layout.at(offset_in_storage(binding)));
  }
}

Layout in_storage(const Binding& binding) {
  if (const auto& image = binding.buffer->view().image) return image->layout;
  return binding.layout.at(offset_in_storage(binding));
}

// A staged image has its own version of its bytes, so no other name may have those unless both only
// read. The names are those of one storage.
void check_staged_images(std::span<const Binding* const> names) {
  const auto is_staged = [](const Binding* name) {
    return name->buffer->staged_image() != nullptr;
  };
  const auto is_written = [](const Binding* name) { return writes(name->direction); };
  if (names.size() < 2 || std::ranges::none_of(names, is_staged) ||
      std::ranges::none_of(names, is_written))
    return;

  struct Named {
    Range range;
    const Binding* name;
  };
  Intervals<Named> all;
  Intervals<Named> written;
  for (const Binding* name : names) {
    all.insert({in_storage(*name).span(), name});
    if (is_written(name)) written.insert({in_storage(*name).span(), name});
  }
  for (const Binding* image : names) {
    if (!is_staged(image)) continue;
    const Layout mine = in_storage(*image);
    Intervals<Named>& candidates = is_written(image) ? all : written;
    const Named* clash = candidates.find(mine.span(), [&](const Named& other) {
      return other.name != image && mine.overlaps(in_storage(*other.name));
    });
    if (clash == nullptr) continue;
    fail(ZCOPY_ERROR_OVERLAP, "the image '", image->name, "' is a copy of bytes that '",
         clash->name->name, "' also has, and one of them is written; use them in two runs");
  }
}

}  // namespace

void RunPlan::make(const Bindings& bindings, const std::shared_ptr<Queue>& queue) {
  names_.clear();
  count_ = 0;
  begun_ = 0;
  for (const auto& [key, binding] : bindings) {
    if (!binding.has_buffer()) continue;
    // The buffer may have been given a new backing, or moved.
    const Range used = binding.in_buffer().span();
    checked_range(used.offset, used.bytes, binding.buffer->size());
    if (binding.buffer->workspace().context() != queue->context()) {
      fail(ZCOPY_ERROR_WRONG_OWNER, "the buffer for '", binding.name,
           "' has moved to another context; bind the name again");
    }
    names_.push_back(&binding);
  }
  std::ranges::sort(names_, {}, [](const Binding* binding) {
    return std::pair(address_of(&binding->buffer->storage()), offset_in_storage(*binding));
  });
  entries_.resize(std::max(entries_.size(), names_.size()));

  for (auto first = names_.begin(); first != names_.end();) {
    const auto last = std::find_if(first, names_.end(), [&](const Binding* next) {
      return &next->buffer->storage() != &(*first)->buffer->storage();
    });
    add_entry({first, last}, queue);
    first = last;
  }
  has_busy_neighbours_ = find_busy_neighbours();
  for (Entry& entry : own_entries()) {
    try {
      check_entry(entry);
    } catch (const Error& error) {
      fail(error.status(), "'", entry.binding->name, "' cannot join the run: ", error.what());
    }
  }
}

void RunPlan::add_entry(std::span<const Binding* const> names,
                        const std::shared_ptr<Queue>& queue) {
  check_staged_images(names);
  Entry& entry = entries_[count_];
  ++count_;
  entry.binding = names.front();
  entry.storage = &entry.binding->buffer->storage();
  RunUse& use = entry.use;
  // Comparing saves an atomic count.
  if (use.queue != queue) use.queue = queue;
  use.inputs.clear();
  use.outputs.clear();
  use.rows.clear();
  use.results.clear();
  use.staged_images.clear();
  use.has_rival_output = false;

  for (const Binding* name : names) {
    const Layout layout = name->layout.at(offset_in_storage(*name));
    // Where an output comes back in one piece, the bytes between its rows must go to the device.
    const bool moves_gaps = writes(name->direction) &&
                            (layout.has_gaps() || name->buffer->has_gaps()) &&
                            !entry.storage->allocation().request.skips_gaps();
    if (reads(name->direction) || moves_gaps) add_range(use.inputs, layout.span());
    if (writes(name->direction)) {
      add_range(use.outputs, layout.span());
      add_own_rows(use.results, *name);
    }
    use.rows.push_back({moves_gaps ? Layout::of(layout.span()) : layout, writes(name->direction)});
    if (ImageView* image = name->buffer->staged_image())
      use.staged_images.push_back({image, name->direction});
  }
}

// Null if the run does not have the storage.
const RunPlan::Entry* RunPlan::entry_for(const Storage& storage) const {
  const std::span<const Entry> all = entries();
  const auto found = std::ranges::lower_bound(
      all, address_of(&storage), {}, [](const Entry& entry) { return address_of(entry.storage); });
  return found != all.end() && found->storage == &storage ? &*found : nullptr;
}

// False if the run's storages overlap none but each other, and those are idle. It asks once for
// each range that has no holes, where the checks that it spares look at every pair.
bool RunPlan::find_busy_neighbours() const {
  std::vector<Range> wanted;
  for (const Entry& entry : entries()) {
    if (!entry.storage->has_neighbours()) continue;
    // Another import of its file has other addresses, and would not be found below.
    if (entry.storage->allocation().file) return true;
    wanted.push_back(entry.storage->allocation().addresses());
  }
  std::ranges::sort(wanted, {}, &Range::offset);
  std::vector<Range> merged;
  for (const Range& range : wanted) add_range(merged, range);
  for (const Range& range : merged) {
    for (const Claimant& other : claimants_of(range)) {
      if (!other.storage) continue;
      if (entry_for(*other.storage) == nullptr || !is_idle(*other.storage)) return true;
    }
  }
  return false;
}

void RunPlan::check_entry(Entry& entry) const {
  Storage& storage = *entry.storage;
  check_begin(storage, entry.use);
  if (!has_busy_neighbours_ || !storage.has_neighbours()) return;
  require_no_conflict(storage, entry.use,
                      [&](const Storage& other) { return entry_for(other) != nullptr; });

  const Choice& choice = storage.allocation().choice;
  OtherImports(storage).require_no_active_rival(choice);
  for (const Claimant& rival : OtherImports(storage).rivals(choice)) {
    const Entry* other = entry_for(*rival.storage);
    if (other == nullptr || other->use.outputs.empty()) continue;
    entry.use.has_rival_output = true;
    if (entry.use.outputs.empty()) continue;
    fail(
        ZCOPY_ERROR_OVERLAP, "'", other->binding->name,
        "' is another import of the same memory, and an output too; bind one import to both names");
  }
}

void RunPlan::bind_buffers() const {
  for (const Binding* name : names_) name->buffer->bind();
}

void RunPlan::await_start_events(const Queue& queue, const std::vector<Event>& events) const {
  for (const Entry& entry : entries()) {
    // A new cl_mem may have copied the host's bytes too early.
    start_on_host(*entry.storage, queue);
    if (!begins_on_host(entry.storage->allocation(), entry.use)) continue;
    for (const Event& event : events) queue.wait(event.get());
  }
}

bool RunPlan::order_after_neighbours(const Queue& queue, bool has_new_pointers) const {
  bool found = false;
  for (const Entry& entry : entries()) {
    if (!entry.storage->has_neighbours()) continue;
    bool has_earlier_work = false;
    if (has_busy_neighbours_)
      has_earlier_work =
          core::order_after_neighbours(*entry.storage, queue, !entry.use.outputs.empty());
    // A new cl_mem may have copied the host's bytes before a neighbour's work had written them,
    // even if that has ended by now.
    if (has_earlier_work || has_new_pointers) start_on_host(*entry.storage, queue);
    found |= has_earlier_work;
  }
  return found;
}

void RunPlan::begin(bool host_is_final) {
  for (Entry& entry : own_entries()) {
    // One that throws may have begun.
    ++begun_;
    begin_run(*entry.storage, entry.use, host_is_final);
  }
}

void RunPlan::abandon() {
  count_ = begun_;
  for (Entry& entry : own_entries()) entry.use.outputs.clear();
}

void RunPlan::end(Enqueue last, FirstFailure& failure) {
  size_t left = count_;
  const auto end_one = [&](Entry& entry) {
    --left;
    const Enqueue to = left == 0 ? last : Enqueue{last.queue, nullptr, last.may_block};
    entry.work = 0;
    failure.attempt([&] { end_run(*entry.storage, entry.use, to, entry.work); });
  };
  // The outputs go last. The final command is then likely to give the event to wait for, and giving
  // back another import of an output's memory cannot undo its results.
  for (Entry& entry : own_entries()) {
    if (entry.use.outputs.empty()) end_one(entry);
  }
  for (Entry& entry : own_entries()) {
    if (!entry.use.outputs.empty()) end_one(entry);
  }
}

void RunPlan::note_end(const Event& event) const {
  // If the event cannot be kept, the storage goes on waiting for the whole queue.
  for (const Entry& entry : entries())
    logging_failure("noting the end of a run",
                    [&] { core::note_end(*entry.storage, entry.work, event); });
}

}  // namespace zcopy::core
