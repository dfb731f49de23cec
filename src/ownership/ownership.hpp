// Who owns an allocation's bytes, as a value, and the one function that changes it.
//
// This knows nothing of OpenCL. The code in src/storage asks it before each step, carries out the
// hand-over that it names, and then keeps the next state. docs/internals.md has the diagram.
#pragma once

#include <zcopy/base.h>

#include <compare>

namespace zcopy::core {

struct Ownership {
  // Who has the current bytes while no run is open.
  enum class Side {
    kDevice,
    kHost,
    // Read-only memory with both bound and unbound handles. Kernels may use the device's bytes,
    // and the host may change its own, so each run and each new handle uploads them.
    kBoth,
    kNobody,  // The last handle has gone.
  };

  Side side = Side::kDevice;
  unsigned unbound = 1;  // These two count roots: buffers that are not views.
  unsigned bound = 0;
  unsigned maps = 0;
  unsigned runs = 0;
  bool run_writes = false;

  // NOLINTNEXTLINE(modernize-use-nullptr): the linter sees a zero in the comparison.
  auto operator<=>(const Ownership&) const = default;
  // Whether the fields agree with each other. Every transition keeps this true.
  bool is_sound() const;
};

enum class Step {
  kMap,
  kUnmap,
  kBind,         // An unbound handle becomes a bound one.
  kUnbind,       // The reverse.
  kStartOnHost,  // New memory of a binding, which started on the device, goes to the host without a
                 // run.
  kAddUnbound,
  kAddBound,
  kDropUnbound,
  kDropBound,
  kBeginReading,  // A run that needs only bytes which an open run has uploaded, if one is open.
  kBeginReadingMore,
  kBeginWriting,
  kEnd,
  kMove,   // The memory is about to be replaced, or to change its workspace.
  kEvict,  // All handles go at once, so that other bindings can have the memory.
};

// What must be enqueued to get from one state to the next. The caller knows for which bytes.
enum class HandOver { kNone, kMap, kUnmap, kToDevice, kToHost, kWriteBack };

struct Transition {
  Ownership next;
  HandOver hand_over = HandOver::kNone;
  // If this is not ZCOPY_OK, `next` is the old state and `reason` gives the cause and the fix.
  zcopy_status refusal = ZCOPY_OK;
  const char* reason = "";
};

Transition transition(const Ownership& state, Step step);

}  // namespace zcopy::core
