#include "advise/repeats.hpp"

#include <algorithm>

#include "advise/host_copies.hpp"
#include "advise/submit.hpp"

namespace zcopy::advise {
namespace {

constexpr size_t kMostRemembered = 1 << 16;
constexpr size_t kChunkBytes = 1 << 20;
constexpr size_t kMostReadAtOnce = 32 << 20;

// The sites' first contents, by a glance at each, and the hashes of those that were sampled.
auto& contents = *new std::map<std::pair<Account*, size_t>, std::optional<size_t>>;

size_t paid_hash(const Spans& addresses) {
  const uint64_t start = now();
  const size_t hash = hash_of(addresses);
  judging_budget.spend(seconds_since(start));
  return hash;
}

// A hash of a few of the bytes. Most changes show in it, and it costs next to nothing.
size_t glance_at(const Spans& addresses) {
  constexpr size_t kPlaces = 8;
  constexpr size_t kBytesAtEach = 64;
  const Span first = *addresses.begin();
  size_t hash = addresses.bytes();
  for (size_t i = 0; i < kPlaces; ++i) {
    const size_t begin = first.begin + first.bytes() / kPlaces * i;
    const std::string_view bytes(pointer_to(begin), std::min(kBytesAtEach, first.end - begin));
    hash = mixed(hash, std::hash<std::string_view>()(bytes));
  }
  return hash;
}

// It stops at the first difference, and needs little memory.
std::optional<bool> buffer_has(const Command& command) {
  const Memory& buffer = *command.to.memory;
  const Span source = command.from.spans.hull();
  const size_t offset = command.to.spans.hull().begin - buffer.origin;
  std::vector<char> held(std::min(kChunkBytes, source.bytes()));
  for (size_t done = 0; done < source.bytes(); done += held.size()) {
    const size_t bytes = std::min(held.size(), source.bytes() - done);
    if (next.clEnqueueReadBuffer(command.at.queue, buffer.mem, CL_TRUE, offset + done, bytes,
                                 held.data(), 0, nullptr, nullptr) != CL_SUCCESS)
      return std::nullopt;
    if (std::memcmp(held.data(), pointer_to(source.begin + done), bytes) != 0) return false;
  }
  return true;
}

std::optional<bool> device_has(const Command& command) {
  const Spans& source = command.from.spans;
  const Memory& memory = *command.to.memory;
  if ((memory.flags & CL_MEM_HOST_WRITE_ONLY) != 0) return std::nullopt;
  if (memory.mem != nullptr && !memory.image && source.count() == 1 &&
      command.to.spans.count() == 1)
    return buffer_has(command);
  if (source.hull().bytes() > kMostReadAtOnce) return std::nullopt;
  std::vector<char> held(source.hull().bytes());
  const size_t distance = address_of(held.data()) - source.hull().begin;
  if (command.read_back(distance) != CL_SUCCESS) return std::nullopt;
  return std::ranges::all_of(source, [&](Span span) {
    return std::memcmp(pointer_to(span.begin + distance), pointer_to(span.begin), span.bytes()) ==
           0;
  });
}

}  // namespace

void judge_repeat(Account& account, Object& object, const Command& command, const Queue& queue) {
  const uint64_t bytes = command.from.spans.bytes();
  const Span target = command.to.spans.hull();
  const size_t place = mixed(mixed(target.begin, target.end), bytes);
  TransferTally& tally = account.tally.transfers;
  std::unique_lock lock(advice_mutex);
  if (!object.uploaded_places.contains(place)) {
    if (object.uploaded_places.size() < kMostRemembered) object.uploaded_places.insert(place);
    return;
  }
  tally.repeated_bytes += bytes;
  if (!account.comparisons.takes_sample()) return;
  const double patience = judging_budget.seconds_left() / 2;
  lock.unlock();
  const Enqueue& at = command.at;
  const bool has_turn = command.blocks && queue.is_in_order && wait_for_turn(at);
  const uint64_t start = now();
  const bool can_look = has_turn || await_turn(at.queue, at.waits, at.wait_list, patience);
  const std::optional<bool> same = can_look ? device_has(command) : std::nullopt;
  lock.lock();
  judging_budget.spend(seconds_since(start));
  if (same) tally.unchanged.add(bytes, *same);
}

void judge_contents(Account& account, const Spans& source) {
  if (source.empty()) return;
  TransferTally& tally = account.tally.transfers;
  const std::pair key(&account, glance_at(source));
  const auto found = contents.find(key);
  if (found == contents.end()) {
    if (contents.size() < kMostRemembered) contents[key];
    return;
  }
  tally.repeated_bytes += source.bytes();
  if (!account.comparisons.takes_sample()) return;
  const size_t hash = paid_hash(source);
  if (const auto earlier = std::exchange(found->second, hash))
    tally.unchanged.add(source.bytes(), *earlier == hash);
}

void judge_return(Account& account, const Spans& source) {
  const HostCopy* copy = source.count() == 1 ? find_copy(source.hull()) : nullptr;
  if (copy == nullptr || !copy->is_download) return;
  copy->account->is_returned = true;
  account.tally.transfers.returned_bytes += source.bytes();
  // The host may not touch a download that it has not waited for.
  if (copy->waits_before == waits_so_far) {
    account.tally.transfers.round_trips.add(source.bytes(), true);
  } else if (copy->hash && copy->addresses == source.hull()) {
    judge_by_hash(account, source, *copy->hash);
  }
}

std::optional<size_t> sample_hash(Account& account, const Spans& addresses) {
  if (addresses.bytes() < kLeastJudgedBytes || !account.hashes.takes_sample()) return std::nullopt;
  return paid_hash(addresses);
}

void judge_by_hash(Account& account, const Spans& addresses, size_t hash) {
  account.tally.transfers.round_trips.add(addresses.bytes(), paid_hash(addresses) == hash);
}

}  // namespace zcopy::advise
