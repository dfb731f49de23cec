#include "advise/objects.hpp"

#include "advise/gauges.hpp"
#include "advise/host_copies.hpp"
#include "advise/ledger.hpp"

namespace zcopy::advise {
namespace {

using Stage = Object::Stage;

// A loop may well use the last step's object once more.
constexpr uint64_t kStepsUntilAbandoned = 2;
constexpr uint64_t kLaunchesUntilEarly = 8;

auto& live_objects = *new std::set<Object*>;

void take_memory(Object& object, Gauge gauge, uint64_t bytes) {
  if (object.held.at(gauge) > 0) return;
  hold(*object.account, gauge, bytes);
  object.held.at(gauge) = bytes;
}

void take_own_memory(Object& object) {
  const Gauge home = object.device->home;
  // Whether a device that shares the host's memory copies a wrap is found out only later.
  if (object.wrapped.bytes() > 0 && home != kInDevice) return;
  if (object.is_in_place && home == kInDevice) return;
  take_memory(object, home, object.footprint);
}

void mark_as_recent(Object& object) {
  Account& account = *object.account;
  ObjectTally& tally = account.tally.objects;
  std::list<Object*>& list = account.objects_in_use;
  if (object.place) {
    list.splice(list.end(), list, *object.place);
  } else {
    --tally.abandoned_count;
    tally.abandoned_bytes -= object.bytes;
    object.place = list.insert(list.end(), &object);
  }
  object.used_in_step = tally.steps;
}

void begin_step(Account& account) {
  ObjectTally& tally = account.tally.objects;
  ++tally.steps;
  // What was released before the site had ended is no leak, as in a queue of frames.
  tally.abandoned_count -= std::exchange(account.late_count, 0);
  tally.abandoned_bytes -= std::exchange(account.late_bytes, 0);
  std::list<Object*>& list = account.objects_in_use;
  for (; !list.empty() && list.front()->used_in_step + kStepsUntilAbandoned <= tally.steps;
       list.pop_front()) {
    list.front()->place.reset();
    ++tally.abandoned_count;
    tally.abandoned_bytes += list.front()->bytes;
  }
}

void use_first(Object& object) {
  Tally& tally = object.account->tally;
  object.stage = Stage::kUsed;
  object.account->unused_bytes -= object.bytes;
  tally.objects.unused_bytes -= object.bytes;
  tally.objects.only_filled_bytes += object.bytes;
  const uint64_t passed = totals.launches - object.launches_before;
  if (passed >= kLaunchesUntilEarly) {
    tally.objects.early_bytes += object.bytes;
    tally.objects.early_byte_launches += object.bytes * passed;
    tally.highs.early_until = now();
  }
  take_own_memory(object);
  // A driver that copies a wrap does so by now.
  if (object.is_in_place) {
    totals.bytes_in_place += object.wrapped.bytes();
  } else if (object.wrapped.bytes() > 0) {
    ++tally.transfers.count;
    tally.transfers.bytes += object.bytes;
  }
}

}  // namespace

const std::shared_ptr<Object>& object_of(const Memory& memory) {
  static const auto& none = *new std::shared_ptr<Object>;
  if (memory.parent) return object_of(*memory.parent);
  const auto* object = std::any_cast<std::shared_ptr<Object>>(&memory.kept);
  return object != nullptr ? *object : none;
}

void add_object(Object& object) {
  Account& account = *object.account;
  Tally& tally = account.tally;
  const uint64_t work = totals.launches + totals.downloads;
  if (std::exchange(account.work_at_object, work) != work) begin_step(account);
  object.number = ++totals.objects;
  ++tally.objects.count;
  tally.objects.bytes += object.bytes;
  tally.objects.unused_bytes += object.bytes;
  account.asked_bytes += object.bytes;
  account.unused_bytes += object.bytes;
  account.driver_bytes += object.bytes;
  if (account.asked_bytes > tally.highs.asked_bytes) {
    tally.highs.asked_bytes = account.asked_bytes;
    tally.objects.growing_steps = tally.objects.steps;
  }
  tally.highs.driver_bytes = std::max(tally.highs.driver_bytes, account.driver_bytes);
  tally.highs.unused_bytes = std::max(tally.highs.unused_bytes, account.unused_bytes);
  object.stage = Stage::kUnused;
  object.launches_before = totals.launches;
  object.used_in_step = tally.objects.steps;
  object.place = account.objects_in_use.insert(account.objects_in_use.end(), &object);
  live_objects.insert(&object);
  if (!is_lazy(*object.device)) take_own_memory(object);
  if (!totals.unknown_function.empty()) use_object(object, Use::kNeeds);
}

void use_object(Object& object, Use use) {
  if (object.stage == Stage::kUnused) use_first(object);
  if (object.stage != Stage::kUsed) return;
  ObjectTally& tally = object.account->tally.objects;
  if (use == Use::kNeeds && !std::exchange(object.is_needed, true))
    tally.only_filled_bytes -= object.bytes;
  if (object.handles > 0 && object.used_in_step != tally.steps) mark_as_recent(object);
}

void map_object(Object& object) {
  if (object.stage == Stage::kUsed && object.device->home == kInDevice && object.is_host_allocated)
    take_memory(object, kInHost, object.bytes);
}

void release_object(Object& object) {
  if (object.stage != Stage::kUnused && object.stage != Stage::kUsed) return;
  Account& account = *object.account;
  account.asked_bytes -= object.bytes;
  account.tally.objects.released_bytes += object.bytes;
  if (const auto place = std::exchange(object.place, std::nullopt)) {
    account.objects_in_use.erase(*place);
  } else {
    ++account.late_count;
    account.late_bytes += object.bytes;
  }
}

void end_object(Object& object) {
  // Its last release may have gone past the layer.
  if (std::exchange(object.handles, 0) > 0) release_object(object);
  const Stage stage = std::exchange(object.stage, Stage::kGone);
  if (stage != Stage::kUnused && stage != Stage::kUsed) return;
  Account& account = *object.account;
  note_free(object.bytes, [&] {
    forget_copies_of(object);
    for (const Gauge gauge : {kInHost, kInShared, kInDevice})
      let_go(account, gauge, object.held.at(gauge));
  });
  account.driver_bytes -= object.bytes;
  live_objects.erase(&object);
  if (stage == Stage::kUnused) account.unused_bytes -= object.bytes;
}

void use_all_objects() {
  for (Object* object : live_objects) use_object(*object, Use::kNeeds);
}

void forget_objects() {
  for (Object* object : std::exchange(live_objects, {})) {
    forget_copies_of(*object);
    object->stage = Stage::kGone;
  }
}

}  // namespace zcopy::advise
