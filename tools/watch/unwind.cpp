// A return address lies on the stack, in its callee's frame. So if the stack pointer is what it was
// at an earlier call, and each of those places holds what it held then, the callers are the same.
#include "watch/unwind.hpp"

#include <unwind.h>

#include <algorithm>
#include <atomic>
#include <optional>

#include "watch/spans.hpp"

namespace zcopy::watch {
namespace {

struct Walk {
  Callers callers;
  std::array<size_t, 32> stack_pointers{};  // Of each caller, as it made its call.
  bool meets_signal = false;                // Whose handler may have a stack of its own.
};

struct Remembered {
  size_t frame = 0;
  Callers callers;
  std::array<size_t, 32> places{};
};

// Each place is read only after the frame below has been seen to be the same, so it is in the
// stack.
__attribute__((no_sanitize("address", "thread"))) size_t word_at(size_t address) {
  return *reinterpret_cast<const volatile size_t*>(pointer_to(address));
}

_Unwind_Reason_Code note_frame(_Unwind_Context* context, void* data) {
  Walk& walk = *static_cast<Walk*>(data);
  int is_interrupted = 0;
  const size_t address = _Unwind_GetIPInfo(context, &is_interrupted);
  if (address == 0) return _URC_END_OF_STACK;
  walk.meets_signal |= is_interrupted != 0;
  walk.stack_pointers.at(walk.callers.count) = _Unwind_GetCFA(context);
  walk.callers.addresses.at(walk.callers.count) = address;
  return ++walk.callers.count < walk.callers.addresses.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// x86 keeps it at the top of the frame. Elsewhere it may be lower, or signed and so not found.
std::optional<size_t> place_of(size_t address, Span frame) {
  constexpr size_t kMostSearched = 4096;
  for (size_t depth = sizeof(size_t); depth <= std::min(frame.bytes(), kMostSearched);
       depth += sizeof(size_t)) {
    if (word_at(frame.end - depth) == address) return frame.end - depth;
  }
  return std::nullopt;
}

// Of the callers above `frame`.
std::optional<Remembered> remember(const Walk& walk, size_t frame) {
  if (walk.meets_signal) return std::nullopt;
  Remembered all{frame, {}};
  size_t below = frame;
  for (size_t i = 0; i < walk.callers.count; ++i) {
    const size_t above = walk.stack_pointers.at(i);
    if (above <= frame) continue;
    const size_t address = walk.callers.addresses.at(i);
    const auto place = above > below ? place_of(address, {below, above}) : std::nullopt;
    if (!place) return std::nullopt;
    all.places.at(all.callers.count) = *place;
    all.callers.addresses.at(all.callers.count++) = address;
    below = above;
  }
  return all;
}

bool still_holds(const Remembered& one) {
  for (size_t i = 0; i < one.callers.count; ++i) {
    if (word_at(one.places[i]) != one.callers.addresses[i]) return false;
  }
  return one.callers.count > 0;
}

// Threads share the entries, since their stacks' addresses differ. A busy set is passed over.
struct Set {
  std::atomic_flag is_busy;
  size_t next = 0;
  std::array<Remembered, 16> entries;
};
constinit std::array<Set, 61> sets{};

}  // namespace

Callers unwind() {
  Walk walk;
  _Unwind_Backtrace(note_frame, &walk);
  return walk.callers;
}

[[gnu::noinline]] Callers remembered_callers() {
  const size_t frame = address_of(__builtin_frame_address(0));
  Set& set = sets.at(frame % sets.size());
  if (set.is_busy.test_and_set(std::memory_order_acquire)) return unwind();
  const auto known = std::ranges::find_if(
      set.entries, [&](const Remembered& one) { return one.frame == frame && still_holds(one); });
  Walk walk;
  if (known != set.entries.end()) {
    walk.callers = known->callers;
  } else {
    _Unwind_Backtrace(note_frame, &walk);
    if (const auto found = remember(walk, frame))
      set.entries.at(set.next++ % set.entries.size()) = *found;
  }
  set.is_busy.clear(std::memory_order_release);
  return walk.callers;
}

}  // namespace zcopy::watch
