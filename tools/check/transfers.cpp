#include "check/transfers.hpp"

#include "check/host/loans.hpp"
#include "check/host/maps.hpp"
#include "check/host/wraps.hpp"
#include "check/order/accesses.hpp"

namespace zcopy::checker {
namespace {

struct Part {
  std::shared_ptr<Object> object;
  Spans spans;
};

// Once the step is judged.
void touches(Step& step, const Part& part, bool writes) {
  step.then([part, writes, moment = step.moment(), use = step.shared_use()](bool succeeded) {
    if (!succeeded) return;
    record_access(*part.object, {{part.spans, writes}, moment, use});
    if (writes) part.object->family->mark_written(part.spans);
  });
}

void reads(Step& step, const Part& part) {
  step.uses(*part.object);
  check_maps(*part.object, part.spans, step.use(), /*writes=*/false);
  device_reads(step, *part.object, part.spans, step.use());
  touches(step, part, /*writes=*/false);
}

void writes(Step& step, const Part& part) {
  step.uses(*part.object);
  check_maps(*part.object, part.spans, step.use(), /*writes=*/true);
  device_may_write(step, *part.object, part.spans);
  touches(step, part, /*writes=*/true);
  step.then([part, use = step.shared_use()](bool succeeded) {
    if (succeeded) device_wrote(*part.object, part.spans, *use);
  });
}

// Whether it is between a wrapped object and its own host memory, which is one way to map it.
bool is_own_memory(const Part& part, const Spans& addresses) {
  return part.object->family->wrap && part.object->addresses(part.spans) == addresses;
}

void download(Step& step, const Part& from, const Spans& addresses) {
  count(*from.object->subject, Flow::kRead, from.spans.bytes());
  check_fetch(step, from.object, from.spans);
  if (!is_own_memory(from, addresses)) {
    reads(step, from);
    return downloads_to(step, *from.object, addresses);
  }
  step.uses(*from.object);
  check_maps(*from.object, from.spans, step.use(), /*writes=*/true);
  host_fetches(step, *from.object, from.spans);
  touches(step, from, /*writes=*/false);
}

void upload(Step& step, const Spans& addresses, const Part& to) {
  count(*to.object->subject, Flow::kWrite, to.spans.bytes());
  uploads_from(step, *to.object, addresses, is_own_memory(to, addresses));
  if (!is_own_memory(to, addresses)) return writes(step, to);
  step.uses(*to.object);
  check_maps(*to.object, to.spans, step.use(), /*writes=*/true);
  host_publishes(step, *to.object, to.spans);
  touches(step, to, /*writes=*/true);
}

// A copy of nothing is no fault yet, and leaves nothing behind.
void copy(Step& step, const Part& from, const Part& to) {
  count(*from.object->subject, Flow::kCopyOut, from.spans.bytes());
  count(*to.object->subject, Flow::kCopyIn, to.spans.bytes());
  reads(step, from);
  writes(step, to);
  if (to.object->family->wrap || to.object->is_fine_grained()) return;
  step.then([from, to, moment = step.moment()](bool succeeded) {
    const Spans blank = unwritten_at(*moment, *from.object, from.spans);
    if (!succeeded || blank.empty() || !moment->open_gates.empty()) return;
    Spans left = to.object->family->unwritten();
    if (blank == from.spans) {
      left += to.spans;
    } else if (from.spans.count() == 1 && to.spans.count() == 1) {
      left += blank.shifted(to.spans.hull().begin - from.spans.hull().begin);
    }
    to.object->family->set_unwritten(left);
  });
}

Part part_of(const Side& side) {
  return {side.memory ? object_of(*side.memory) : nullptr, side.spans};
}

}  // namespace

void check_transfer(Step& step) {
  const Part from = part_of(step.command().from), to = part_of(step.command().to);
  const bool is_fill = !from.object && from.spans.empty();
  if (to.spans.empty() || (from.object && from.spans.empty())) {
    // The driver will refuse it, or it has an image whose layout is not known.
    step.may_touch_anything();
    if (!to.object) return;
    step.uses(*to.object);
    step.then([to](bool succeeded) {
      if (succeeded) to.object->family->mark_written(to.object->whole);
    });
  } else if (from.object) {
    to.object ? copy(step, from, to) : download(step, from, to.spans);
  } else if (to.object) {
    is_fill ? writes(step, to) : upload(step, from.spans, to);
  } else {
    // Both sides are the host's.
    step.may_touch_anything();
  }
}

void check_hand_over(Step& step) {
  const bool acquires = step.command().type == Command::Type::kAcquire;
  for (const auto& memory : step.command().objects) {
    const Part all{object_of(*memory), memory->whole()};
    step.uses(*all.object);
    touches(step, all, /*writes=*/acquires);
  }
}

}  // namespace zcopy::checker
