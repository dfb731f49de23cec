#include "check/command.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace zcopy::check {
namespace {

constexpr const char* kWritesReadMapped = "a command writes an object that is mapped for reading";

// The ban covers an object's parent and its sub-buffers. Siblings are banned only if they overlap.
bool bans(const Map& map, const Object& object) {
  return object.descends_from(map.object) || map.object->descends_from(&object) ||
         map.spans.overlaps(object.whole());
}

}  // namespace

bool is_incoming(const Spans& addresses) {
  return std::ranges::any_of(state().incoming,
                             [&](const Spans& s) { return s.overlaps(addresses); });
}

void Command::name_kernel(const std::string& kernel, const std::string& argument) {
  use_.kernel = kernel;
  use_.argument = argument;
}

void Command::check_overlaps(const Object& object) {
  for (const auto& [weak, newer] : object.family->overlaps) {
    if (const auto other = weak.lock(); other && other->live_objects > 0) {
      return report(Kind::kOverlappingBuffers, *newer, {},
                    "a command used one of two live objects over the same host bytes",
                    newer->created);
    }
  }
}

void Command::check_maps(const std::shared_ptr<Object>& object, bool writes, bool surely) {
  const std::shared_ptr<Family>& family = object->family;
  check_overlaps(*object);
  std::shared_ptr<Map> read_map;
  for (const auto& map : family->maps) {
    if (!bans(*map, *object)) continue;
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
    return hash_of({address_of(read_map->pointer), read_map->spans.bytes()});
  };
  then([object, hash, before = hash(), use = use_, where = Stack::here(),
        serial = family->write_count + 1](bool) {
    // A later command may have changed them lawfully.
    const auto after = object->family->write_count == serial ? hash() : std::nullopt;
    if (after && after != before)
      report(Kind::kUseWhileMapped, *object->subject, use, kWritesReadMapped, where);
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
  check_maps(object, false);
  check_host_writes(*object, spans);
  if (object->family->mirror) object->family->mirror->results_taken = true;
}

void Command::writes(const std::shared_ptr<Object>& object, bool surely) {
  check_maps(object, true, surely);
  const std::shared_ptr<Family>& family = object->family;
  ++family->write_count;
  if (!family->mirror) return;
  family->mirror->device_will_write({object->subject, use_});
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
  then([mirror, spans](bool succeeded) {
    if (succeeded) mirror->settle(spans);
  });
  fills_host(mirror->addresses(spans));
}

void Command::publishes(const std::shared_ptr<Object>& object, const Spans& spans) {
  const std::shared_ptr<Family>& family = object->family;
  Mirror& mirror = *family->mirror;
  ++family->write_count;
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
  stop_watching_sources(addresses);
  clear_traps(addresses);
  then([entry = state().incoming.insert(state().incoming.end(), addresses)](bool) {
    state().incoming.erase(entry);
  });
}

void Command::borrows_host(const Object& object, const Spans& addresses) {
  // Earlier commands may lawfully produce the source.
  if (is_incoming(addresses) || state().is_svm(pointer_to(addresses.hull().begin))) return;
  then(watch_source(addresses, object.subject, use_));
}

cl_int Command::submit(cl_bool blocking, const std::function<cl_int(cl_event*)>& enqueue) {
  cl_event event = nullptr;
  const cl_int code = enqueue(actions_.empty() ? out_event_ : &event);
  if (code == CL_SUCCESS && event != nullptr) {
    if (out_event_ != nullptr) {
      next.clRetainEvent(event);
      *out_event_ = event;
    }
    when_ended(event, std::move(actions_));
  } else {
    const std::scoped_lock lock(state().mutex);
    for (const Action& action : actions_) action(false);
  }
  if (blocking != CL_FALSE) synchronise();
  return code;
}

}  // namespace zcopy::check
