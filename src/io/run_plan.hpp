// What one run needs of each storage that its names have, and the steps over all of those storages.
// An io reuses its plan, so that a steady run allocates nothing.
#pragma once

#include "io/binding.hpp"

namespace zcopy::core {

class RunPlan {
 public:
  struct Entry {
    // A name that has the storage. Its buffer stays as it is until the run has ended.
    const Binding* binding = nullptr;
    Storage* storage = nullptr;
    RunUse use;
    uint64_t work = 0;  // From end_run().
  };

  // Throws if the run is refused, and changes no storage.
  void make(const Bindings& bindings, const std::shared_ptr<Queue>& queue);
  std::span<const Entry> entries() const { return std::span(entries_).first(count_); }

  // These begin the run, in this order. After a failure, call abandon() and then end().
  void bind_buffers() const;
  // For a run that begins after events which have yet to complete.
  void await_start_events(const Queue& queue, const std::vector<Event>& events) const;
  // Returns whether other storages of the same bytes had any work in flight.
  bool order_after_neighbours(const Queue& queue, bool has_new_pointers) const;
  void begin(bool host_is_final);
  // No kernel has run, so the memory is to go back with nothing downloaded.
  void abandon();

  // Enqueues the hand-overs to the host. `last` is for the final command. The others go to its
  // queue, and may block if it may.
  void end(Enqueue last, FirstFailure& failure);
  // Says that the run's work ends with `event`, or has ended if that is null.
  void note_end(const Event& event) const;

 private:
  std::span<Entry> own_entries() { return std::span(entries_).first(count_); }
  void add_entry(std::span<const Binding* const> names, const std::shared_ptr<Queue>& queue);
  const Entry* entry_for(const Storage& storage) const;
  bool find_busy_neighbours() const;
  void check_entry(Entry& entry) const;

  std::vector<const Binding*> names_;  // By storage, and then by offset.
  std::vector<Entry> entries_;         // By storage. Only the first `count_` are in use.
  size_t count_ = 0;
  size_t begun_ = 0;
  bool has_busy_neighbours_ = false;
};

}  // namespace zcopy::core
