#include "check/order/accesses.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace zcopy::checker {
namespace {

constexpr size_t kAccessesKept = 4096;

bool conflict(const Touch& a, const Touch& b) {
  if (!a.writes && !b.writes) return false;
  if (!a.spans.overlaps(b.spans)) return false;
  if (a.is_exact && b.is_exact) return true;
  return a.is_exact ? a.spans.covers(b.spans) : b.is_exact && b.spans.covers(a.spans);
}

// Through a gate that only one of them waits for, the host can still put them in order. Another
// thread may have overtaken `later` since it took its ticket, so `earlier` may really follow it.
bool are_unordered(const Moment& earlier, const Moment& later) {
  return !later.past.contains(earlier.ticket) && !later.known->contains(earlier.ticket) &&
         !earlier.past.contains(later.ticket) && (earlier.gates & later.open_gates) == later.gates;
}

}  // namespace

void record_access(const Object& object, Access access) {
  Family& family = *object.family;
  // Atomics in SVM, and semaphores, order commands unseen.
  if (access.touch.spans.empty() || object.subject->ignores(Kind::kRace) ||
      (family.is_imported && object.pointer != nullptr) || state().order.has_unseen_waits)
    return;
  const Moment& moment = *access.moment;
  std::deque<Access>& earlier = family.accesses;
  while (earlier.size() >= kAccessesKept ||
         (!earlier.empty() && moment.known->contains(earlier.front().moment->ticket)))
    earlier.pop_front();
  const auto rival =
      !moment.has_rivals ? earlier.end() : std::ranges::find_if(earlier, [&](const Access& other) {
        return are_unordered(*other.moment, moment) && conflict(other.touch, access.touch);
      });
  if (rival != earlier.end() && !std::exchange(moment.has_raced, true)) {
    report(Kind::kRace, *object.subject, *access.use,
           tools::text("nothing orders this command with an earlier one that ",
                       rival->touch.writes ? "writes" : "uses", " the same bytes"),
           *rival->use);
  }
  earlier.push_back(std::move(access));
}

Spans unwritten_at(const Moment& moment, const Object& object, const Spans& spans) {
  if (!moment.gates.empty() || state().order.has_unseen_waits ||
      object.subject->ignores(Kind::kUninitializedRead))
    return {};
  return spans & object.family->unwritten();
}

void check_fetch(Step& step, const std::shared_ptr<Object>& object, const Spans& spans) {
  step.then([object, spans, moment = step.moment(), use = step.shared_use()](bool succeeded) {
    if (!succeeded || spans.empty() || unwritten_at(*moment, *object, spans) != spans) return;
    report(Kind::kUninitializedRead, *object->subject, *use,
           "the host fetched bytes of which none was ever written");
  });
}

}  // namespace zcopy::checker
