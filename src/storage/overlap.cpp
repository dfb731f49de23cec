#include "storage/overlap.hpp"

#include "storage/ordering.hpp"

namespace zcopy::core {
namespace {

[[noreturn]] void fail_as_devices(Range addresses) {
  fail(ZCOPY_ERROR_OVERLAP, "some of the ", addresses.bytes, " bytes at ",
       pointer_to(addresses.offset),
       " belong to a buffer or a run, and are the device's now; name that buffer instead, or first "
       "map it or end the run");
}

// Whether the device's present use of a claim forbids reading the addresses, or writing them.
bool device_forbids(const Claimant& claimant, Range addresses, bool writing) {
  const Locked state = claimant.storage->lock();
  const Ownership& ownership = state->ownership;
  if (ownership.runs > 0) return writing || ownership.run_writes;
  if (ownership.unbound == 0) return false;
  if (!writing && !state.allocation().device_writes()) return false;
  const Range common = addresses.intersection(claimant.range);
  return !state->maps.give_host({common.offset - claimant.range.offset, common.bytes}, writing);
}

// Each list comes with the position from which its offsets count.
bool share_a_byte(const Layouts& some, size_t some_start, const Layouts& others,
                  size_t others_start) {
  for (const Layout& one : some) {
    for (const Layout& other : others) {
      if (one.at(some_start + one.offset).overlaps(other.at(others_start + other.offset)))
        return true;
    }
  }
  return false;
}

bool conflicts_with_open_run(const Claimant& claimant, const RunUse& run, size_t first_address) {
  const Locked state = claimant.storage->lock();
  if (run.outputs.empty() && !state->ownership.run_writes) return false;
  return std::ranges::any_of(state->runs, [&](const RunUse* theirs) {
    return share_a_byte(run.layouts, first_address, theirs->layouts, claimant.range.offset);
  });
}

Layouts own_bytes(const Allocation& allocation) {
  const Layouts& layouts = allocation.request.layouts;
  return layouts.empty() ? Layouts{Layout::of({0, allocation.size()})} : layouts;
}

std::vector<Claimant> imports_of_same_file(const Storage& storage) {
  const Allocation& allocation = storage.allocation();
  if (!allocation.file || !storage.has_neighbours()) return {};
  std::vector<Claimant> others = claimants_of({0, allocation.size()}, allocation.file);
  std::erase_if(others, [&](const Claimant& other) {
    return !other.storage || other.storage.get() == &storage || !other.storage->is_open();
  });
  return others;
}

}  // namespace

std::vector<Claimant> open_claimants_of(Range addresses) {
  std::vector<Claimant> found = claimants_of(addresses);
  std::erase_if(found,
                [](const Claimant& next) { return !next.storage || !next.storage->is_open(); });
  return found;
}

void require_hosts(Range addresses, bool writing, const Storage* self) {
  for (const Claimant& other : open_claimants_of(addresses)) {
    if (other.storage.get() != self && device_forbids(other, addresses, writing))
      fail_as_devices(addresses);
  }
}

void require_no_conflict(const Storage& storage, const RunUse& run,
                         const std::function<bool(const Storage&)>& is_in_same_run) {
  const Range addresses = storage.allocation().addresses();
  for (const Claimant& other : open_claimants_of(addresses)) {
    if (conflicts_with_open_run(other, run, addresses.offset)) {
      fail(ZCOPY_ERROR_IN_RUN,
           "some of its memory is in another zcopy_io's run, and one of the two writes it; end "
           "that run first");
    }
    // Only a buffer can be the device's outside a run.
    const bool is_buffer = other.storage->allocation().origin != Origin::kPointer;
    if (!is_buffer || is_in_same_run(*other.storage)) continue;
    if (device_forbids(other, addresses, !run.outputs.empty())) fail_as_devices(addresses);
  }
}

std::vector<Claimant> rival_imports(const Storage& storage, zcopy_placement placement,
                                    bool host_writes) {
  const Allocation& mine = storage.allocation();
  std::vector<Claimant> rivals = imports_of_same_file(storage);
  std::erase_if(rivals, [&](const Claimant& other) {
    const Allocation& theirs = other.storage->allocation();
    if (placement == ZCOPY_IN_PLACE && theirs.placement() == ZCOPY_IN_PLACE) return true;
    if (!host_writes && !mine.device_writes() && !theirs.device_writes()) return true;
    return !share_a_byte(own_bytes(mine), 0, own_bytes(theirs), 0);
  });
  return rivals;
}

void require_no_rival_import(const Storage& storage, zcopy_placement placement, bool host_writes) {
  for (const Claimant& rival : rival_imports(storage, placement, host_writes)) {
    const Ownership ownership = rival.storage->ownership();
    if (ownership.unbound == 0 && ownership.runs == 0) continue;
    fail(ZCOPY_ERROR_OVERLAP,
         "another import of the same memory is the device's now, and since one of the two is a "
         "copy, they would disagree; use one import, or bind the other and end its run first");
  }
}

bool order_after_neighbours(const Storage& storage, const Queue& queue, bool writing) {
  bool found = false;
  const auto order_after = [&](const std::vector<Claimant>& neighbours) {
    for (const Claimant& other : neighbours) {
      if (!other.storage || other.storage.get() == &storage) continue;
      // A read-only buffer's bytes may be written too, by a copy or an unmap.
      const Allocation& theirs = other.storage->allocation();
      const bool only_reads = theirs.origin == Origin::kPointer && !theirs.device_writes();
      if (only_reads && !writing) continue;
      if (order_before(*other.storage, queue)) found = true;
    }
  };
  order_after(claimants_of(storage.allocation().addresses()));
  order_after(imports_of_same_file(storage));
  return found;
}

bool order_after_runs(Range addresses, const Queue& queue, bool writing) {
  bool found = false;
  for (const Claimant& other : claimants_of(addresses)) {
    if (!other.storage || other.storage->ownership().bound == 0) continue;
    if (!writing && !other.storage->allocation().device_writes()) continue;
    if (order_before(*other.storage, queue)) found = true;
  }
  return found;
}

}  // namespace zcopy::core
