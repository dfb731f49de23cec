#include "storage/overlap.hpp"

#include "storage/imports.hpp"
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

bool order_after_neighbours(Storage& storage, const Queue& queue, bool writing) {
  bool found = OtherImports(storage).order_before(queue);
  for (const Claimant& other : claimants_of(storage.allocation().addresses())) {
    if (!other.storage || other.storage.get() == &storage) continue;
    // A read-only buffer's bytes may be written too, by a copy or an unmap.
    const Allocation& theirs = other.storage->allocation();
    const bool only_reads = theirs.origin == Origin::kPointer && !theirs.device_writes();
    if (only_reads && !writing) continue;
    if (order_before(*other.storage, queue)) found = true;
  }
  return found;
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
