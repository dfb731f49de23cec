#include "advise/transfers.hpp"

#include <algorithm>

#include "advise/downloads.hpp"
#include "advise/host_copies.hpp"
#include "advise/ledger.hpp"
#include "advise/repacking.hpp"
#include "advise/repeats.hpp"
#include "advise/submit.hpp"
#include "advise/waits.hpp"
#include "watch/pages.hpp"

namespace zcopy::advise {
namespace {

struct OpenMap {
  std::weak_ptr<Memory> memory;
  Account* account;  // Null for memory that is known to be in place.
  Spans addresses;
  bool writes;
  bool is_pinned;
  std::optional<size_t> hash{};  // Of the bytes that it brought.
};
auto& open_maps = *new std::multimap<size_t, OpenMap>;  // By first address.

bool is_pinned(Span addresses) {
  const auto after = open_maps.upper_bound(addresses.begin);
  if (after == open_maps.begin()) return false;
  const OpenMap& map = std::prev(after)->second;
  return map.is_pinned && addresses.end <= map.addresses.hull().end;
}

// It also drops the maps of objects that were released without an unmap.
std::optional<OpenMap> end_map(const std::shared_ptr<Memory>& memory, size_t address) {
  for (auto [place, end] = open_maps.equal_range(address); place != end;) {
    const std::shared_ptr<Memory> mapped = place->second.memory.lock();
    if (mapped && mapped == memory) return std::move(open_maps.extract(place).mapped());
    place = mapped ? std::next(place) : open_maps.erase(place);
  }
  return std::nullopt;
}

std::shared_ptr<Object> object_at(const Side& side) {
  const Lock lock(advice_mutex);
  return side.memory ? object_of(*side.memory) : nullptr;
}

Account& transfer_account(const char* transfer, const Command& command, const Side& device,
                          const Queue& queue) {
  return account_here({command.name, transfer, queue.device, device.memory->image.has_value()});
}

void count_bytes(Account& account, uint64_t bytes) {
  TransferTally& tally = account.tally.transfers;
  ++tally.count;
  tally.bytes += bytes;
  if (std::exchange(account.launches_at_transfer, totals.launches) != totals.launches)
    ++tally.steps;
}

// With no account, the bytes were handed over in place.
void count_command(const Command& command, Queue& queue, Account* account, Object* object,
                   uint64_t bytes, const Submitted& done) {
  const bool only_fills = command.to.memory != nullptr || command.type == Command::Type::kUnmap;
  if (object != nullptr) note_use(queue, *object, only_fills ? Use::kFills : Use::kNeeds);
  queue.owes_host = true;
  if (command.blocks && queue.is_in_order) note_empty(queue);
  if (account == nullptr) {
    totals.bytes_in_place += bytes;
    return;
  }
  if (bytes == 0) return;
  TransferTally& tally = account->tally.transfers;
  if (queue.is_in_order && queue.launches_at_last == totals.launches && works_alone(queue))
    tally.serial_bytes += bytes;
  count_bytes(*account, bytes);
  if (done.is_timed) tally.add_timed(1, bytes, done.end - done.start);
  if (command.blocks) return;
  tally.enqueue_nanoseconds += done.end - done.start;
  Queue::Enqueued& enqueued = queue.transfers[account];
  ++enqueued.count;
  enqueued.bytes += bytes;
  enqueued.nanoseconds += done.end - done.start;
}

// Submits the command and counts it. `more` counts the rest, under the lock.
template <class More>
cl_int run_transfer(const Command& command, Queue& queue, Object* object, Request request,
                    More more) {
  request.activity = request.account != nullptr ? Activity::kTransfer : Activity::kOther;
  const Submitted done = submit(command, queue, request);
  if (done.code != CL_SUCCESS) return done.code;
  {
    const Lock lock(advice_mutex);
    count_command(command, queue, request.account, object, request.bytes, done);
    more(done);
    if (!command.blocks) keep_log_fresh(done.end);
  }
  if (command.blocks) after_wait();
  return CL_SUCCESS;
}

// A wrap's row has all of its hand-overs.
Account* wrap_account(const Object& object) {
  return object.is_in_place ? nullptr : object.account;
}

// Notes where the host keeps the bytes of a transfer. Rows with wide gaps are not followed.
void count_host_side(Account& account, Object* object, const Spans& host, size_t place,
                     bool is_download) {
  TransferTally& tally = account.tally.transfers;
  const Span addresses = host.hull();
  if (is_pinned(addresses)) {
    tally.pinned_bytes += host.bytes();
    return;
  }
  if (object == nullptr || object->stage != Object::Stage::kUsed ||
      host.bytes() < std::max<size_t>(kLeastJudgedBytes, addresses.bytes() / 2))
    return;
  if (find_copy(addresses) != nullptr) tally.reused_bytes += host.bytes();
  add_copy({addresses, &account, object, place, is_download, waits_so_far});
}

void count_source(Account& account, Object* object, const Spans& source, size_t place, bool is_file,
                  uint64_t start) {
  count_host_side(account, object, source, place, /*is_download=*/false);
  if (!is_file) return;
  account.tally.transfers.file_bytes += source.bytes();
  if (object != nullptr) note_file_upload(*object, account, source.bytes(), start);
}

bool is_from_file(const Spans& source) {
  return source.bytes() >= kLeastJudgedBytes && is_in_file(source.hull().begin);
}

// The driver or the adviser is about to read these bytes.
void note_source(Span source) {
  count_as_read(source);
  stop_following_downloads(source);
}

cl_int upload(const Command& command, Queue& queue, const std::shared_ptr<Object>& object) {
  const Spans& source = command.from.spans;
  Account& account = transfer_account("upload", command, command.to, queue);
  const bool is_file = is_from_file(source);
  {
    const Lock lock(advice_mutex);
    judge_return(account, object.get(), source);
    note_source(source.hull());
    if (object) count_repacking(*object);
  }
  if (object) judge_repeat(account, *object, command, queue);
  return run_transfer(command, queue, object.get(), {.account = &account, .bytes = source.bytes()},
                      [&](const Submitted& done) {
                        count_source(account, object.get(), source, command.to.spans.hull().begin,
                                     is_file, done.start);
                      });
}

cl_int download(const Command& command, Queue& queue, const std::shared_ptr<Object>& object) {
  const Spans& target = command.to.spans;
  Account& account = transfer_account("download", command, command.from, queue);
  std::unique_lock lock(advice_mutex);
  // The bytes between rows are not this download's.
  Download followed = plan_download(account, target.count() == 1 ? target.hull() : Span{});
  const bool may_be_cold = target.bytes() >= kLeastJudgedBytes && !find_copy(target.hull());
  lock.unlock();
  const double cold_share = may_be_cold ? share_of_absent_pages(target.hull()) : 0;
  const bool wants_event = !command.blocks && (followed.is_hashed || followed.is_watched);
  return run_transfer(command, queue, object.get(),
                      {.account = &account, .bytes = target.bytes(), .wants_event = wants_event},
                      [&](const Submitted& done) {
                        account.tally.transfers.cold_bytes +=
                            static_cast<uint64_t>(cold_share * static_cast<double>(target.bytes()));
                        ++totals.downloads;
                        disinherit(object.get());
                        count_host_side(account, object.get(), target,
                                        command.from.spans.hull().begin,
                                        /*is_download=*/true);
                        if (wants_event) followed.event = done.event;
                        follow_download(followed);
                      });
}

}  // namespace

cl_int read_or_write(const Command& command, Queue& queue) {
  const bool is_upload = command.to.memory != nullptr;
  const Spans& host = (is_upload ? command.from : command.to).spans;
  const std::shared_ptr<Object> object = object_at(is_upload ? command.to : command.from);
  // Reading or writing a wrapped object at its own pointer is another way to map it.
  if (object && object->wrapped.overlaps(host.hull())) {
    return run_transfer(command, queue, object.get(),
                        {.account = wrap_account(*object), .bytes = host.bytes()},
                        [](const Submitted&) {});
  }
  return is_upload ? upload(command, queue, object) : download(command, queue, object);
}

// Its bytes count as they come to the host, and again as they go back.
cl_int map(const Command& command, Queue& queue) {
  const Side& mapped = command.from;
  const std::shared_ptr<Object> object = object_at(mapped);
  const cl_map_flags flags = command.mapping->flags;
  Account* account = nullptr;
  if (object && (object->is_in_place || object->wrapped.bytes() > 0)) {
    account = wrap_account(*object);
  } else if (object) {
    account = &account_here({command.name, "map", queue.device, mapped.memory->image.has_value(),
                             object->is_host_allocated});
  }
  const bool fetches = (flags & CL_MAP_WRITE_INVALIDATE_REGION) == 0;
  return run_transfer(
      command, queue, object.get(),
      {.account = account, .bytes = fetches ? mapped.spans.bytes() : 0}, [&](const Submitted&) {
        OpenMap open{mapped.memory, account, command.mapping->addresses,
                     (flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION)) != 0,
                     object && (object->is_host_allocated || object->wrapped.bytes() > 0)};
        if (account != nullptr && fetches && open.writes && command.blocks)
          open.hash = sample_hash(*account, open.addresses);
        open_maps.emplace(address_of(command.mapping->pointer), std::move(open));
        if (object) map_object(*object);
        if (fetches) disinherit(object.get());
      });
}

cl_int unmap(const Command& command, Queue& queue) {
  const std::shared_ptr<Object> object = object_at(command.from);
  Request request;
  {
    const Lock lock(advice_mutex);
    if (const auto ended = end_map(command.from.memory, address_of(command.mapping->pointer))) {
      const OpenMap& open = *ended;
      request = {.account = open.account, .bytes = open.writes ? open.addresses.bytes() : 0};
      if (open.account != nullptr && open.writes)
        open.account->tally.transfers.returned_bytes += request.bytes;
      if (open.hash) judge_by_hash(*open.account, open.addresses, *open.hash);
    }
  }
  return run_transfer(command, queue, object.get(), request, [](const Submitted&) {});
}

void count_contents(const Memory& memory, uint64_t nanoseconds) {
  const Spans source = memory.whole().shifted(address_of(memory.host));
  const bool is_file = is_from_file(source);
  const Lock lock(advice_mutex);
  Object& object = *object_of(memory);
  Account& account = *object.account;
  judge_return(account, &object, source);
  note_source(source.hull());
  // An object that kernels write cannot stand in for a new one.
  if ((memory.flags & CL_MEM_READ_ONLY) != 0) judge_contents(account, source);
  count_bytes(account, source.bytes());
  account.tally.transfers.add_timed(1, source.bytes(), nanoseconds);
  use_object(object, Use::kFills);
  count_source(account, &object, source, 0, is_file, now() - nanoseconds);
}

}  // namespace zcopy::advise
