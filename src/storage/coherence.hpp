// All that changes about one allocation: who has its bytes, and what is still using them. The only
// way to it is through the storage's lock.
#pragma once

#include "base/finally.hpp"
#include "ownership/claims.hpp"
#include "ownership/in_flight.hpp"
#include "ownership/maps.hpp"
#include "ownership/ownership.hpp"
#include "routes/route.hpp"
#include "storage/open_runs.hpp"
#include "storage/roots.hpp"
#include "storage/sub_buffers.hpp"

namespace zcopy::core {

using ReleaseCallbacks = std::vector<std::shared_ptr<Finally>>;

// What must outlive the driver's last use of the memory.
struct Remains {
  std::shared_ptr<void> keep;
  Claim addresses;
  Claim file;
  ReleaseCallbacks callbacks;

  // A callback may wrap the memory again, so the callbacks come last.
  ~Remains() {
    addresses.drop();
    file.drop();
    keep.reset();
    for (auto& callback : callbacks) callback.reset();
  }
};

struct Coherence {
  explicit Coherence(const Device& device) : sub_buffers(device) {}

  // Each step asks allowed(), which throws a refusal, then enqueues the hand-over that it names,
  // and only then commits. So a step that fails leaves the old state.
  Transition allowed(Step step) const {
    const Transition change = transition(ownership, step);
    if (change.refusal != ZCOPY_OK) fail(change.refusal, change.reason);
    return change;
  }
  void commit(const Transition& change) {
    ownership = change.next;
    assert(ownership.is_sound());
    assert(ownership.maps == maps.size() && ownership.runs == runs.size());
    assert(standing_map == nullptr || (ownership.side == Ownership::Side::kHost && runs.empty()));
  }
  // False before it has opened, and after the last root has gone.
  bool is_open() const { return ownership.side != Ownership::Side::kNobody; }

  // The state, and the things that it counts.
  Ownership ownership{.side = Ownership::Side::kNobody, .unbound = 0};
  Roots roots;
  Maps maps;
  OpenRuns runs;

  InFlight in_flight;
  // Work that nothing has to come after, but that must end before the memory goes.
  InFlight before_release;

  // The driver's objects. The release takes them away.
  MemoryPtr memory;                   // Null if there are no bytes.
  std::byte* standing_map = nullptr;  // See uses_standing_map().
  SubBuffers sub_buffers;
  std::map<const ImageView*, std::shared_ptr<ImageView>> images;
  std::shared_ptr<Remains> remains;

  // For imports.hpp: a map or a copy has written it, which even a read-only buffer allows.
  bool was_written = false;
  // For the quirk pending-maps: the end of the last copy into a map, with its unmap.
  Event last_copy_into_map;
  // For the quirk miscounted-maps: a map may have been enqueued while another had yet to end.
  bool maps_may_have_overlapped = false;
  std::optional<bool> host_is_private;  // For spoiling.hpp, since that is slow to find.
};

}  // namespace zcopy::core
