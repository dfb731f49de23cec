#include "check/command.hpp"

#include <algorithm>

#include "check/allowance.hpp"
#include "check/loans.hpp"
#include "check/svm.hpp"
#include "common/text.hpp"

namespace zcopy::checker {
namespace {

constexpr const char* kWritesReadMapped = "a command writes an object that is mapped for reading";
constexpr size_t kAccessesKept = 32;

// The ban covers an object's parent and its sub-buffers. Siblings are banned only if they overlap,
// and SVM only where it is mapped.
bool bans(const Map& map, const Object& object, const Spans& used) {
  if (object.svm != nullptr) return map.spans.covers(used);
  return object.descends_from(map.object) || map.object->descends_from(&object) ||
         map.spans.overlaps(object.whole());
}

bool conflict(const Touch& a, const Touch& b) {
  if (!a.writes && !b.writes) return false;
  if (!a.spans.overlaps(b.spans)) return false;
  if (a.is_exact && b.is_exact) return true;
  return a.is_exact ? a.spans.covers(b.spans) : b.is_exact && b.spans.covers(a.spans);
}

}  // namespace

double patience() { return is_thorough() ? 20 : 2; }

bool is_incoming(const Spans& addresses) {
  return std::ranges::any_of(state().incoming,
                             [&](const Spans& s) { return s.overlaps(addresses); });
}

void program_learns(const Clock& clock, bool surely) {
  state().order.learn(clock, surely);
  end_loans();
  trap_unmapped_svm();
}

void expect_anything() {
  ++state().epoch;
  program_learns(state().order.everything(), false);
  free_svm_of_traps();
  stop_watching_sources(all_addresses());
}

Command::Command(const char* name, const Enqueue& enqueue, Role role)
    : use_{name, role == Role::kWork ? Stack::here() : Stack()}, enqueue_(enqueue) {
  const Lock lock(state().mutex);
  moment_ = state().order.place(enqueue, role);
  free_svm_of_traps();
}

void Command::name_kernel(const std::string& kernel, const std::string& argument) {
  use_.kernel = kernel;
  use_.argument = argument;
}

bool Command::may_wait() const {
  return !in_callback && state().order.open_gates().empty() && !state().order.has_semaphores;
}

bool Command::is_sampled(size_t key) const {
  return state().samples(mixed(use_.where.hash(), key));
}

// Through a gate that only one of them waits for, the host can still put them in order. Another
// thread may have overtaken this one since it took its ticket, so `earlier` may really follow it.
bool Command::is_unordered_with(const Family& family, const Access& earlier) const {
  const Order& order = state().order;
  return !moment_.past.contains(earlier.ticket) && !order.known().contains(earlier.ticket) &&
         !earlier.past.contains(moment_.ticket) && !order.known().contains(moment_.ticket) &&
         !family.is_foreign && !order.has_semaphores &&
         (earlier.gates & order.open_gates()) == moment_.gates;
}

const Access* Command::rival_writer(const Family& family, const Spans& spans) const {
  const auto rival = std::ranges::find_if(family.accesses, [&](const Access& earlier) {
    return earlier.touch.writes && earlier.touch.is_exact && is_unordered_with(family, earlier) &&
           earlier.touch.spans.overlaps(spans);
  });
  return rival != family.accesses.end() ? &*rival : nullptr;
}

void Command::touches(const Object& object, const Touch& touch) {
  if (touch.spans.empty()) return;
  Family& family = *object.family;
  const Clock& known = state().order.known();
  family.uses = family.uses - known;
  family.uses += moment_.past;
  family.accesses.remove_if([&](const Access& access) { return known.contains(access.ticket); });
  const auto rival = std::ranges::find_if(family.accesses, [&](const Access& earlier) {
    return is_unordered_with(family, earlier) && conflict(earlier.touch, touch);
  });
  if (rival != family.accesses.end() &&
      std::ranges::count(findings_, Kind::kRace, &Finding::kind) == 0) {
    findings_.push_back({Kind::kRace, object.subject, use_,
                         tools::text("nothing orders this command with an earlier one that ",
                                     rival->touch.writes ? "writes" : "uses", " the same bytes"),
                         rival->use});
  }
  family.accesses.push_back({touch, moment_.ticket, moment_.past, moment_.gates, use_});
  if (family.accesses.size() > kAccessesKept) family.accesses.pop_front();
}

void Command::borrows_wrapped(const Object& object) {
  const Family& family = *object.family;
  if (family.is_wrapped)
    lend(family.mirror->addresses(object.whole()).hull(), moment_.ticket, object.subject, use_);
}

Spans Command::unwritten(const Object& object, const Spans& spans) const {
  if (!moment_.gates.empty() || state().order.has_semaphores ||
      object.subject->ignores(Kind::kUninitializedRead))
    return {};
  return object.family->unwritten() & spans;
}

// Programs often fetch a whole object for the part that they have written.
void Command::check_written(const Object& object, const Spans& spans) {
  if (spans.empty() || unwritten(object, spans) != spans) return;
  findings_.push_back({Kind::kUninitializedRead, object.subject, use_,
                       "the host fetched bytes of which none was ever written"});
}

void Command::check_overlaps(const Object& object) {
  for (const auto& [weak, newer] : object.family->overlaps) {
    if (const auto other = weak.lock(); other && other->live_objects > 0) {
      return report(Kind::kOverlappingBuffers, *newer, {.where = newer->created},
                    "a command used one of two live objects over the same host bytes");
    }
  }
}

void Command::check_maps(const std::shared_ptr<Object>& object, const Spans& spans, bool writes,
                         bool surely) {
  const std::shared_ptr<Family>& family = object->family;
  check_overlaps(*object);
  std::shared_ptr<Map> read_map;
  for (const auto& map : family->maps) {
    if (!bans(*map, *object, spans)) continue;
    if (map->writes()) {
      return report(Kind::kUseWhileMapped, *object->subject, use_,
                    "a command uses an object that is mapped for writing");
    }
    read_map = map;
  }
  if (!read_map || !writes) return;
  if (surely) return report(Kind::kUseWhileMapped, *object->subject, use_, kWritesReadMapped);

  // The kernel may only be reading, so look afterwards at whether the bytes have changed.
  if (!read_map->hash) return;
  const auto hash = [family, read_map]() -> std::optional<size_t> {
    if (family->mirror) return family->mirror->device_hash();
    if (std::ranges::find(family->maps, read_map) == family->maps.end()) return std::nullopt;
    return hash_of(read_map->layout.shifted(address_of(read_map->pointer)));
  };
  then([object, hash, before = hash(), use = use_, serial = family->write_count + 1](bool) {
    // A later command may have changed them lawfully.
    const auto after = object->family->write_count == serial ? hash() : std::nullopt;
    if (after && after != before)
      report(Kind::kUseWhileMapped, *object->subject, use, kWritesReadMapped);
  });
}

void Command::check_host_writes(const Object& object, const Spans& spans) const {
  const Family& family = *object.family;
  if (!family.mirror || (object.flags() & CL_MEM_WRITE_ONLY) != 0 ||
      object.subject->ignores(Kind::kWriteOutsideMap)) {
    return;
  }
  const Spans offsets = spans - family.mapped() - state().incoming_to(*family.mirror);
  const Allowance allowance(*object.subject, offsets.bytes());
  if (const auto offset = allowance ? family.mirror->first_host_write(offsets) : std::nullopt) {
    report(Kind::kWriteOutsideMap, *object.subject, use_,
           tools::text("the host wrote outside a map, first at byte ", *offset - object.origin,
                       ", and the device never got those bytes"));
  }
}

void Command::reads(const std::shared_ptr<Object>& object, const Spans& spans) {
  check_maps(object, spans, false);
  check_host_writes(*object, spans);
  touches(*object, {spans, false});
  borrows_wrapped(*object);
  if (object->family->mirror) object->family->mirror->results_taken = true;
}

void Command::writes(const std::shared_ptr<Object>& object, const Spans& spans) {
  may_write(object, spans, true);
  touches(*object, {spans, true});
  borrows_wrapped(*object);
  object->family->mark_written(spans);
}

void Command::copies(const Part& from, const Part& to) {
  count(*from.object->subject, Flow::kCopyOut, from.spans.bytes());
  count(*to.object->subject, Flow::kCopyIn, to.spans.bytes());
  const Spans blank = unwritten(*from.object, from.spans);
  reads(from.object, from.spans);
  writes(to.object, to.spans);
  if (blank.empty() || !state().order.open_gates().empty()) return;
  // A copy of nothing is no fault yet, and leaves nothing behind.
  Spans left = to.object->family->unwritten();
  if (blank == from.spans) {
    left += to.spans;
  } else if (from.spans.count() == 1 && to.spans.count() == 1) {
    left += blank.shifted(to.spans.hull().begin - from.spans.hull().begin);
  }
  if (!to.object->family->is_wrapped) to.object->family->set_unwritten(left);
}

void Command::maps(const Object& object, const Map& map) {
  if (map.keeps_bytes()) {
    count(*object.subject, Flow::kMapDown, map.spans.bytes());
    touches(object, {map.spans, false});
  }
  // Pinned memory is often mapped for reading only to be the target of transfers.
  if (map.writes() || (object.flags() & CL_MEM_ALLOC_HOST_PTR) != 0) {
    object.family->mark_written(map.spans);
  } else {
    check_written(object, map.spans);
  }
}

std::shared_ptr<Map> Command::unmaps(const Object& object, const void* pointer) {
  auto& open = object.family->maps;
  const auto found = std::find_if(open.rbegin(), open.rend(), [&](const auto& map) {
    return map->object == &object && map->given() == pointer;
  });
  if (found == open.rend()) {
    report(Kind::kUnmapWithoutMap, *object.subject, use_,
           "the pointer is not that of an open map of this object");
    return nullptr;
  }
  std::shared_ptr<Map> map = *found;
  open.remove(map);
  if (map->writes()) {
    count(*object.subject, Flow::kUnmapUp, map->spans.bytes());
    ++object.family->write_count;
    touches(object, {map->spans, true});
  }
  return map;
}

void Command::may_write(const std::shared_ptr<Object>& object, const Spans& spans, bool surely) {
  check_maps(object, spans, true, surely);
  const std::shared_ptr<Family>& family = object->family;
  ++family->write_count;
  if (!family->mirror) return;
  family->mirror->device_will_write({.subject = object->subject, .cause = use_});
  ++family->mirror->writes_in_flight;
  then([family](bool) {
    --family->mirror->writes_in_flight;
    state().written.insert(family);
  });
}

void Command::fetches(const std::shared_ptr<Object>& object, const Spans& spans) {
  const std::shared_ptr<Mirror> mirror = object->family->mirror;
  mirror->begin_transfer(spans);
  mirror->results_taken = true;
  borrows_wrapped(*object);
  then([mirror, spans](bool succeeded) {
    if (succeeded) mirror->settle(spans);
  });
  fills_host(mirror->addresses(spans));
}

void Command::publishes(const std::shared_ptr<Object>& object, const Spans& spans) {
  const std::shared_ptr<Family>& family = object->family;
  Mirror& mirror = *family->mirror;
  ++family->write_count;
  family->mark_written(spans);
  borrows_wrapped(*object);
  mirror.begin_transfer(spans);
  const bool arrives_later = is_incoming(mirror.addresses(spans));
  if (!arrives_later) mirror.settle(spans);
  then([family, arrives_later,
        entry = family->outgoing.insert(family->outgoing.end(), spans)](bool) {
    if (arrives_later) family->mirror->settle(*entry);
    family->outgoing.erase(entry);
  });
  if (arrives_later) fills_host(mirror.addresses(spans));
}

void Command::fills_host(const Spans& addresses) {
  show_targets(addresses);
  stop_watching_sources(addresses);
  clear_traps(addresses);
  then([entry = state().incoming.insert(state().incoming.end(), addresses)](bool) {
    state().incoming.erase(entry);
  });
}

void Command::downloads_to(const Object& object, const Spans& addresses, bool blocking) {
  // Hiding bytes that another command is still using would spoil that one.
  const bool is_shared = is_lent(addresses);
  fills_host(addresses);
  if (const auto svm = state().find_svm(pointer_to(addresses.hull().begin)))
    return svm->family->mark_written(addresses.shifted(0 - address_of(svm->svm)));
  if (blocking) return;
  lend(addresses.hull(), moment_.ticket, object.subject, use_);
  if (is_shared || object.subject->ignores(Kind::kEarlyRead) || !may_wait() || !is_sampled(0))
    return;
  plan_to_hide(addresses, moment_.ticket);
  hidden_source_ = object.subject;
}

void Command::uploads_from(const Object& object, const Spans& addresses, bool blocking) {
  show_targets(addresses);
  spring_traps(addresses, use_.where);
  if (blocking || state().find_svm(pointer_to(addresses.hull().begin))) return;
  lend(addresses.hull(), moment_.ticket, object.subject, use_);
  // Earlier commands may lawfully produce the source.
  if (!is_incoming(addresses)) then(watch_source(addresses, object.subject, use_));
}

void Command::hide_once_arrived(cl_event event) {
  Allowance allowance(*hidden_source_, use_, 0);
  const double start = seconds_running();
  if (!allowance || !await(enqueue_.queue, event, patience())) return;
  allowance.refund(seconds_running() - start);
  const Lock lock(state().mutex);
  hide_target(moment_.ticket,
              {Kind::kEarlyRead, hidden_source_, use_,
               "the host used the target of a non-blocking read before it had seen the read end",
               /*bans_writes=*/true});
}

cl_int Command::submit(cl_bool blocking, const Submit& enqueue) {
  cl_event* const out_event = enqueue_.event;
  cl_event event = nullptr;
  const cl_int code = enqueue(actions_.empty() ? out_event : &event);
  const bool accepted = code == CL_SUCCESS;
  if (accepted && event != nullptr) {
    if (hidden_source_) hide_once_arrived(event);
    if (out_event != nullptr) {
      next.clRetainEvent(event);
      *out_event = event;
    }
    when_ended(event, std::exchange(actions_, {}));
  }
  {
    const Lock lock(state().mutex);
    for (const Action& action : actions_) action(false);
    if (accepted) {
      if (out_event != nullptr) state().order.events[*out_event] = {moment_.past, 1, disguise_};
      for (const Finding& found : findings_)
        report(found.kind, *found.subject, found.use, found.what, found.other);
    }
    if (blocking != CL_FALSE) {
      program_learns(moment_.past, accepted);
    } else if (!accepted) {
      program_learns({moment_.ticket, 1}, false);
    }
  }
  if (blocking != CL_FALSE) synchronise();
  return code;
}

}  // namespace zcopy::checker
