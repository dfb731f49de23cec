#include "advise/repeats.hpp"

#include <algorithm>

#include "advise/downloads.hpp"
#include "advise/host_copies.hpp"
#include "advise/submit.hpp"

namespace zcopy::advise {
namespace {

constexpr size_t kMostRemembered = 1 << 16;
constexpr size_t kChunkBytes = 1 << 20;
constexpr size_t kMostReadAtOnce = 32 << 20;

// The sites' first contents, by a glance at each, and the hashes of those that were sampled.
auto& contents = *new std::map<std::pair<Account*, size_t>, std::optional<size_t>>;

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

// Reads the device's bytes for a comparison. For an upload that does not block, it gives up after a
// while, as another thread may have enqueued a command that waits for this one's next steps.
class Reader {
 public:
  Reader(const Command& command, double patience) : command_(command), patience_(patience) {}

  // Null if the bytes did not come.
  const char* read(size_t bytes, const std::function<cl_int(char*, cl_event*)>& enqueue) {
    held_->resize(bytes);
    cl_event event = nullptr;
    if (enqueue(held_->data(), &event) != CL_SUCCESS) return nullptr;
    const bool has_come = command_.blocks ? next.clWaitForEvents(1, &event) == CL_SUCCESS
                                          : await(command_.at.queue, event, patience_);
    if (!has_come) {
      const auto free_later = [](cl_event, cl_int, void* held) { delete static_cast<Held*>(held); };
      next.clSetEventCallback(event, CL_COMPLETE, free_later, held_.release());
    }
    next.clReleaseEvent(event);
    return has_come ? held_->data() : nullptr;
  }

 private:
  using Held = std::vector<char>;

  const Command& command_;
  double patience_;
  std::unique_ptr<Held> held_ = std::make_unique<Held>();
};

// It stops at the first difference, and needs little memory.
std::optional<bool> buffer_has(const Command& command, Reader reader) {
  const Memory& buffer = *command.to.memory;
  const Span source = command.from.spans.hull();
  const size_t offset = command.to.spans.hull().begin - buffer.origin;
  for (size_t done = 0; done < source.bytes(); done += kChunkBytes) {
    const size_t bytes = std::min(kChunkBytes, source.bytes() - done);
    const char* held = reader.read(bytes, [&](char* to, cl_event* event) {
      return next.clEnqueueReadBuffer(command.at.queue, buffer.mem, CL_FALSE, offset + done, bytes,
                                      to, 0, nullptr, event);
    });
    if (held == nullptr) return std::nullopt;
    if (std::memcmp(held, pointer_to(source.begin + done), bytes) != 0) return false;
  }
  return true;
}

std::optional<bool> device_has(const Command& command, Reader reader) {
  const Spans& source = command.from.spans;
  const Memory& memory = *command.to.memory;
  if ((memory.flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS)) != 0) return std::nullopt;
  if (memory.mem != nullptr && !memory.image && source.count() == 1 &&
      command.to.spans.count() == 1)
    return buffer_has(command, std::move(reader));
  const Span hull = source.hull();
  if (hull.bytes() > kMostReadAtOnce) return std::nullopt;
  const char* held = reader.read(hull.bytes(), [&](char* to, cl_event* event) {
    return command.read_back(address_of(to) - hull.begin, event);
  });
  if (held == nullptr) return std::nullopt;
  return std::ranges::all_of(source, [&](Span span) {
    return std::memcmp(held + (span.begin - hull.begin), pointer_to(span.begin), span.bytes()) == 0;
  });
}

// Whether an upload went to this place before. It may forget a place for another.
bool note_place(const Object& object, const Spans& target) {
  static constinit std::array<size_t, kMostRemembered> places{};
  const std::array facts{static_cast<size_t>(object.number), target.hull().begin, target.hull().end,
                         target.bytes()};
  const size_t place = hash_of(Spans(address_of(facts.data()), sizeof(facts)));
  size_t& slot = places.at(place % places.size());
  const bool is_known = slot == place;
  slot = place;
  return is_known;
}

}  // namespace

void judge_repeat(Account& account, const Object& object, const Command& command,
                  const Queue& queue) {
  const uint64_t bytes = command.from.spans.bytes();
  TransferTally& tally = account.tally.transfers;
  std::unique_lock lock(advice_mutex);
  if (!note_place(object, command.to.spans)) return;
  tally.repeated_bytes += bytes;
  if (!account.comparisons.takes_sample()) return;
  const double patience = judging_budget.seconds_left() / 2;
  lock.unlock();
  const Enqueue& at = command.at;
  const bool has_turn = command.blocks && queue.is_in_order && wait_for_turn(at);
  const uint64_t start = now();
  const bool can_look = has_turn || await_turn(at.queue, at.waits, at.wait_list, patience);
  const std::optional<bool> same =
      can_look ? device_has(command, {command, patience}) : std::nullopt;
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
    if (contents.size() < kMostRemembered) contents.emplace(key, std::nullopt);
    return;
  }
  tally.repeated_bytes += source.bytes();
  if (!account.comparisons.takes_sample()) return;
  const size_t hash = paid_hash(source);
  if (const auto earlier = std::exchange(found->second, hash))
    tally.unchanged.add(source.bytes(), *earlier == hash);
}

void judge_return(Account& account, const Object* object, const Spans& source) {
  const HostCopy* copy = source.count() == 1 ? find_copy(source.hull()) : nullptr;
  if (copy == nullptr || !copy->is_download) return;
  // Between two contexts there is no other way.
  if (object == nullptr || object->context != copy->object->context) return;
  TransferTally& download = copy->account->tally.transfers;
  account.tally.transfers.returned_bytes += source.bytes();
  download.returned_bytes += source.bytes();
  // The host may not touch a download that it has not waited for.
  if (copy->waits_before == waits_so_far) {
    account.tally.transfers.round_trips.add(source.bytes(), true);
    download.round_trips.add(source.bytes(), true);
    return;
  }
  if (const std::optional<bool> was_read = look_for_reads(source.hull()))
    download.round_trips.add(source.bytes(), !*was_read);
  if (copy->hash && copy->addresses == source.hull()) judge_by_hash(account, source, *copy->hash);
}

std::optional<size_t> sample_hash(Account& account, const Spans& addresses) {
  if (addresses.bytes() < kLeastJudgedBytes || !account.hashes.takes_sample()) return std::nullopt;
  return paid_hash(addresses);
}

void judge_by_hash(Account& account, const Spans& addresses, size_t hash) {
  account.tally.transfers.round_trips.add(addresses.bytes(), paid_hash(addresses) == hash);
}

}  // namespace zcopy::advise
