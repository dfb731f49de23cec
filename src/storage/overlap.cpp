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
  const Range common = addresses.intersection(claimant.range);
  const Range in_storage{common.offset - claimant.range.offset, common.bytes};
  if (ownership.runs > 0) {
    if (!writing && !ownership.run_writes) return false;
    // Kernels may use all of a buffer, but of a pointer's memory only the rows that are bound.
    if (state.allocation().origin != Origin::kPointer) return true;
    for (const RunUse* run : state->runs) {
      const auto has_some = [&](const RunUse::Rows& rows) {
        return rows.layout.overlaps(in_storage);
      };
      if (std::ranges::any_of(run->rows, has_some)) return true;
    }
    return false;
  }
  if (ownership.unbound == 0) return false;
  if (!writing && !state.allocation().device_writes()) return false;
  return !state->maps.give_host(in_storage, writing);
}

bool conflicts_with_open_run(const Claimant& claimant, const RunUse& run, size_t first_address) {
  const Locked state = claimant.storage->lock();
  if (run.outputs.empty() && !state->ownership.run_writes) return false;
  for (const RunUse* other_run : state->runs) {
    for (const RunUse::Rows& theirs : other_run->rows) {
      const Layout at_addresses = theirs.layout.at(claimant.range.offset + theirs.layout.offset);
      for (const RunUse::Rows& mine : run.rows) {
        if (!mine.is_written && !theirs.is_written) continue;
        if (at_addresses.overlaps(mine.layout.at(first_address + mine.layout.offset))) return true;
      }
    }
  }
  return false;
}

// cl_khr_external_memory promises nothing of any byte of an import between its acquire and release.
bool is_acquired_whole(const Choice& choice) { return choice.route == ZCOPY_ROUTE_KHR_DMA_BUF; }

bool has_own_version(const Choice& choice) {
  return choice.placement != ZCOPY_IN_PLACE || is_acquired_whole(choice);
}

Layouts bytes_of_import(const Allocation& allocation, const Choice& choice) {
  const Layouts& layouts = allocation.request.layouts;
  if (layouts.empty() || is_acquired_whole(choice)) return {Layout::of({0, allocation.size()})};
  return layouts;
}

bool share_a_byte(const Layouts& some, const Layouts& others) {
  for (const Layout& one : some) {
    if (std::ranges::any_of(others, [&](const Layout& other) { return one.overlaps(other); }))
      return true;
  }
  return false;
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

std::vector<Claimant> rival_imports(const Storage& storage, const Choice& choice,
                                    bool host_writes) {
  const Allocation& mine = storage.allocation();
  std::vector<Claimant> rivals = imports_of_same_file(storage);
  std::erase_if(rivals, [&](const Claimant& other) {
    const Allocation& theirs = other.storage->allocation();
    if (!has_own_version(choice) && !has_own_version(theirs.choice)) return true;
    if (!host_writes && !mine.device_writes() && !theirs.device_writes()) return true;
    return !share_a_byte(bytes_of_import(mine, choice), bytes_of_import(theirs, theirs.choice));
  });
  return rivals;
}

void require_no_rival_import(const Storage& storage, const Choice& choice, bool host_writes) {
  for (const Claimant& rival : rival_imports(storage, choice, host_writes)) {
    const Ownership ownership = rival.storage->ownership();
    if (ownership.unbound == 0 && ownership.runs == 0) continue;
    fail(ZCOPY_ERROR_OVERLAP,
         "another import of the same memory is the device's now, and the two could "
         "disagree; use one import, or bind the other and end its run first");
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

bool follow_other_imports(Storage& storage, const Queue& queue) {
  bool found = false;
  for (const Claimant& other : imports_of_same_file(storage)) {
    // An unbound import is the device's, and its user orders its work.
    if (other.storage->ownership().bound > 0 && order_before(*other.storage, queue)) found = true;
  }
  if (!found) return false;
  if (storage.allocation().uploads_eagerly()) queue.wait();
  Locked state = storage.lock();
  if (state->is_open()) order_on(state, queue);
  return true;
}

bool order_after_runs(Range addresses, const Queue& queue, bool writing) {
  bool found = false;
  for (const Claimant& other : claimants_of(addresses)) {
    // Only a bound storage has runs. The others have been checked to be mapped, or only read.
    if (!other.storage || other.storage->ownership().bound == 0) continue;
    if (!writing && !other.storage->allocation().device_writes()) continue;
    if (order_before(*other.storage, queue)) found = true;
  }
  return found;
}

}  // namespace zcopy::core
