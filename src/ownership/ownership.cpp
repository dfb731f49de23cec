#include "ownership/ownership.hpp"

#include <optional>

namespace zcopy::core {
namespace {

using enum Ownership::Side;
using enum Step;

constexpr Ownership kReleased{.side = kNobody, .unbound = 0};

struct Refusal {
  zcopy_status status;
  const char* reason;
};

bool begins_run(Step step) {
  return step == kBeginReading || step == kBeginReadingMore || step == kBeginWriting;
}

// Whether the handle or the run that takes the step exists. Only a race between the user's threads
// can make that false.
bool has_subject(const Ownership& state, Step step) {
  if (step == kBind || step == kDropUnbound) return state.unbound > 0;
  if (step == kUnbind || step == kDropBound || step == kAddBound || begins_run(step))
    return state.bound > 0;
  if (step == kEnd) return state.runs > 0;
  // Only read-only memory gets further unbound handles.
  if (step == kAddUnbound) return !state.run_writes;
  return true;
}

std::optional<Refusal> refusal_of(const Ownership& state, Step step) {
  if (state.side == kNobody) {
    return Refusal{ZCOPY_ERROR_RELEASED,
                   "the buffer behind this handle has been released; keep a buffer until its views "
                   "and bindings are no longer used"};
  }
  const bool needs_all_bytes = step == kUnbind || step == kMove || step == kEvict;
  if (state.runs > 0) {
    if (step == kMap || needs_all_bytes)
      return Refusal{ZCOPY_ERROR_IN_RUN, "the buffer is in a run; call zcopy_io_end first"};
    // A second run can upload nothing, as the first one's kernels may be reading the bytes.
    const bool can_join = step == kBeginReading && !state.run_writes;
    if (begins_run(step) && !can_join) {
      return Refusal{ZCOPY_ERROR_IN_RUN,
                     "its memory is in another zcopy_io's run; end that run first, since runs can "
                     "share memory only to read the same bytes"};
    }
  }
  if (state.maps > 0 && (step == kBind || begins_run(step) || needs_all_bytes))
    return Refusal{ZCOPY_ERROR_MAPPED,
                   "the buffer, its parent or a view is mapped; unmap it first"};
  if (step == kUnmap && state.maps == 0)
    return Refusal{ZCOPY_ERROR_NOT_MAPPED,
                   "the buffer is not mapped; call unmap once for each map"};
  if (!has_subject(state, step)) {
    return Refusal{ZCOPY_ERROR_INTERNAL,
                   "the buffer changed in another thread; use it in one at a time"};
  }
  return std::nullopt;
}

// Each of these changes the state, and returns the hand-over that the change needs.

HandOver take_map(Ownership& state) {
  ++state.maps;
  return state.side == kDevice ? HandOver::kMap : HandOver::kNone;
}

HandOver take_unmap(Ownership& state) {
  --state.maps;
  if (state.side == kDevice) return HandOver::kUnmap;
  // The kernels of unbound handles must see what the host wrote.
  return state.side == kBoth ? HandOver::kToDevice : HandOver::kNone;
}

HandOver take_bind(Ownership& state) {
  --state.unbound;
  ++state.bound;
  if (state.unbound > 0) {
    state.side = kBoth;
    return HandOver::kNone;
  }
  state.side = kHost;
  // An open run hands the bytes over when it ends.
  return state.runs == 0 ? HandOver::kToHost : HandOver::kNone;
}

HandOver take_unbind(Ownership& state) {
  --state.bound;
  ++state.unbound;
  state.side = state.bound == 0 ? kDevice : kBoth;
  return HandOver::kToDevice;
}

HandOver take_start_on_host(Ownership& state) {
  if (state.side != kDevice || state.unbound > 0 || state.maps > 0) return HandOver::kNone;
  state.side = kHost;
  return HandOver::kToHost;
}

HandOver take_add_unbound(Ownership& state) {
  ++state.unbound;
  if (state.side == kDevice && state.bound == 0) return HandOver::kNone;
  state.side = kBoth;
  return HandOver::kToDevice;
}

HandOver take_release(Ownership& state) {
  const bool device_has_results = state.side == kDevice || state.run_writes;
  state = kReleased;
  return device_has_results ? HandOver::kWriteBack : HandOver::kNone;
}

HandOver take_drop(Ownership& state, unsigned& handles) {
  --handles;
  return state.bound + state.unbound == 0 ? take_release(state) : HandOver::kNone;
}

HandOver take_begin(Ownership& state, bool writing) {
  // Memory that was wrapped for this run has the bytes already, as has one that is in another run.
  const bool device_has_bytes = state.side == kDevice || state.runs > 0;
  if (state.side == kDevice) state.side = kHost;
  ++state.runs;
  state.run_writes = writing;
  return device_has_bytes ? HandOver::kNone : HandOver::kToDevice;
}

HandOver take_end(Ownership& state) {
  --state.runs;
  state.run_writes = false;
  if (state.unbound > 0) return HandOver::kNone;
  state.side = kHost;
  return state.runs == 0 ? HandOver::kToHost : HandOver::kNone;
}

HandOver take_step(Ownership& state, Step step) {
  switch (step) {
    case kMap:
      return take_map(state);
    case kUnmap:
      return take_unmap(state);
    case kBind:
      return take_bind(state);
    case kUnbind:
      return take_unbind(state);
    case kStartOnHost:
      return take_start_on_host(state);
    case kAddUnbound:
      return take_add_unbound(state);
    case kAddBound:
      ++state.bound;
      return HandOver::kNone;
    case kDropUnbound:
      return take_drop(state, state.unbound);
    case kDropBound:
      return take_drop(state, state.bound);
    case kBeginReading:
    case kBeginReadingMore:
    case kBeginWriting:
      return take_begin(state, step == kBeginWriting);
    case kEnd:
      return take_end(state);
    case kEvict:
      return take_release(state);
    case kMove:
      break;
  }
  return HandOver::kNone;
}

}  // namespace

bool Ownership::is_sound() const {
  if (side == kNobody) return *this == kReleased;
  if (unbound + bound == 0) return false;
  if (maps > 0 && runs > 0) return false;
  if (run_writes && runs != 1) return false;
  if (side == kHost) return unbound == 0;
  if (side == kDevice) return runs == 0 && (unbound == 0 || bound == 0);
  return true;
}

Transition transition(const Ownership& state, Step step) {
  if (const auto refusal = refusal_of(state, step))
    return {state, HandOver::kNone, refusal->status, refusal->reason};
  Transition change{state};
  change.hand_over = take_step(change.next, step);
  return change;
}

}  // namespace zcopy::core
