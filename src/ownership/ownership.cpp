#include "ownership/ownership.hpp"

namespace zcopy::core {

using enum Ownership::Side;
using enum Step;

bool Ownership::is_sound() const {
  if (side == kNobody) return *this == Ownership{.side = kNobody, .unbound = 0};
  return unbound + bound > 0 && (maps == 0 || runs == 0) && (!run_writes || runs == 1) &&
         (side != kHost || unbound == 0) &&
         (side != kDevice || (runs == 0 && (unbound == 0 || bound == 0)));
}

static Transition refusal(const Ownership& state, Step step) {
  const auto refuse = [&](zcopy_status status, const char* reason) {
    return Transition{state, HandOver::kNone, status, reason};
  };
  const bool begins = step == kBeginReading || step == kBeginReadingMore || step == kBeginWriting;
  const bool needs_rest = step == kUnbind || step == kMove || step == kEvict;
  if (state.side == kNobody) {
    return refuse(ZCOPY_ERROR_RELEASED,
                  "the buffer behind this handle has been released; keep a buffer until its views "
                  "and bindings are no longer used");
  }
  if (state.runs > 0 && (step == kMap || needs_rest)) {
    return refuse(ZCOPY_ERROR_IN_RUN, "the buffer is lent to a run; call zcopy_io_end first");
  }
  if (state.runs > 0 && begins && (state.run_writes || step != kBeginReading)) {
    return refuse(ZCOPY_ERROR_IN_RUN,
                  "its memory is lent to another zcopy_io's run; end that run first, since runs "
                  "can share memory only to read the same bytes");
  }
  if (state.maps > 0 && (step == kBind || begins || needs_rest)) {
    return refuse(ZCOPY_ERROR_MAPPED, "the buffer, its parent or a view is mapped; unmap it first");
  }
  if (step == kUnmap && state.maps == 0) {
    return refuse(ZCOPY_ERROR_NOT_MAPPED, "the buffer is not mapped; call unmap once for each map");
  }
  const bool lacks_handle = step == kBind || step == kDropUnbound
                                ? state.unbound == 0
                                : state.bound == 0 && (step == kUnbind || step == kDropBound ||
                                                       step == kAddBound || begins);
  if (lacks_handle || (step == kEnd && state.runs == 0) ||
      (step == kAddUnbound && state.run_writes)) {
    return refuse(ZCOPY_ERROR_INTERNAL,
                  "the buffer changed in another thread; use it in one at a time");
  }
  return {state};
}

Transition transition(const Ownership& state, Step step) {
  Transition result = refusal(state, step);
  if (result.refusal != ZCOPY_OK) return result;
  Ownership& next = result.next;
  const auto move = [&](Ownership::Side side, bool needed, HandOver hand_over) {
    next.side = side;
    if (needed) result.hand_over = hand_over;
  };
  const bool on_device = state.side == kDevice;
  switch (step) {
    case kMap:
      ++next.maps;
      move(state.side, on_device, HandOver::kMap);
      break;
    case kUnmap:
      --next.maps;
      move(state.side, state.side != kHost, on_device ? HandOver::kUnmap : HandOver::kToDevice);
      break;
    case kBind:
      --next.unbound;
      ++next.bound;
      move(next.unbound == 0 ? kHost : kBoth, next.unbound == 0 && state.runs == 0,
           HandOver::kToHost);
      break;
    case kUnbind:
      --next.bound;
      ++next.unbound;
      move(next.bound == 0 ? kDevice : kBoth, true, HandOver::kToDevice);
      break;
    case kRest:
      if (on_device && state.unbound == 0 && state.maps == 0) move(kHost, true, HandOver::kToHost);
      break;
    case kAddUnbound:
      ++next.unbound;
      if (!on_device || state.bound > 0) move(kBoth, true, HandOver::kToDevice);
      break;
    case kAddBound:
      ++next.bound;
      break;
    case kDropUnbound:
    case kDropBound:
    case kEvict:
      if (step != kEvict) --(step == kDropBound ? next.bound : next.unbound);
      if (step != kEvict && next.bound + next.unbound > 0) break;
      next = {.unbound = 0};
      move(kNobody, on_device || state.run_writes, HandOver::kWriteBack);
      break;
    case kBeginReading:
    case kBeginReadingMore:
    case kBeginWriting:
      ++next.runs;
      next.run_writes = step == kBeginWriting;
      move(on_device ? kHost : state.side, !on_device && state.runs == 0, HandOver::kToDevice);
      break;
    case kEnd:
      --next.runs;
      next.run_writes = false;
      if (state.unbound == 0) move(kHost, next.runs == 0, HandOver::kToHost);
      break;
    case kMove:
      break;
  }
  return result;
}

}  // namespace zcopy::core
