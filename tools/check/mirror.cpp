#include "check/mirror.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "check/private_memory.hpp"

namespace zcopy::checker {
namespace {

// All ones is NaN in every floating-point type.
constexpr char kPoison = '\xff';
constexpr char kOtherPoison = '\xfe';
constexpr char kMirrorGuard = '\xa5';

char* allocate(size_t bytes) {
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (block == MAP_FAILED) throw std::bad_alloc();
  return static_cast<char*>(block);
}

// Bytes that the host has changed are left for first_host_write to find.
void poison(char* __restrict host, char* __restrict shadow, const char* __restrict device,
            size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) {
    const char wrong = device[i] == kPoison ? kOtherPoison : kPoison;
    const bool stale = device[i] != shadow[i] && host[i] == shadow[i];
    host[i] = stale ? wrong : host[i];
    shadow[i] = stale ? wrong : shadow[i];
  }
}

}  // namespace

Mirror::Mirror(char* host, const char* contents, Spans extent, size_t capacity)
    : bytes_(capacity),
      capacity_((capacity + page_size() - 1) / page_size() * page_size()),
      block_bytes_(capacity_ * (host != nullptr ? 2 : 3) + 2 * page_size()),
      block_(allocate(block_bytes_)),
      host_(host != nullptr ? host : shadow() + capacity_),
      extent_(std::move(extent)),
      may_trap_(can_trap(host_)) {
  if (host == nullptr) private_offsets_ = Spans(0, capacity_);
  for (const Span span : guards()) std::memset(pointer_to(span.begin), kMirrorGuard, span.bytes());
  if (contents == nullptr) return;
  for (const Span span : extent_) {
    for (char* copy : {device(), shadow(), host_}) {
      if (copy != contents) std::memcpy(copy + span.begin, contents + span.begin, span.bytes());
    }
  }
}

Mirror::~Mirror() {
  clear_traps({address_of(block_), block_bytes_});
  munmap(block_, block_bytes_);
}

Spans Mirror::guards() const {
  return Spans(address_of(block_), shadow() - block_) - Spans(address_of(device()), bytes_);
}

bool Mirror::was_overrun() {
  bool overrun = false;
  for (const Span span : guards()) {
    char* guard = pointer_to(span.begin);
    if (*guard == kMirrorGuard && std::memcmp(guard, guard + 1, span.bytes() - 1) == 0) continue;
    std::memset(guard, kMirrorGuard, span.bytes());
    overrun = true;
  }
  return overrun;
}

void Mirror::trap_host(const Hazard& hazard) const {
  if (may_trap_) set_traps({address_of(host_), capacity_}, hazard);
}

Spans Mirror::offsets(const Spans& addresses) const {
  return (addresses & Spans(address_of(host_), capacity_)).shifted(0 - address_of(host_));
}

std::optional<size_t> Mirror::first_host_write(const Spans& wanted) const {
  if (!watched_) return std::nullopt;
  const Spans trapped = offsets(trapped_within(addresses(wanted).hull()));
  for (const Span span : (wanted & extent_) - trapped) {
    if (std::memcmp(host_ + span.begin, shadow() + span.begin, span.bytes()) == 0) continue;
    return std::mismatch(host_ + span.begin, host_ + span.end, shadow() + span.begin).first - host_;
  }
  return std::nullopt;
}

std::optional<size_t> Mirror::device_hash() const {
  if (!shows_device) return std::nullopt;
  return hash_of(extent_.shifted(address_of(device())));
}

void Mirror::device_will_write(Hazard cause) {
  staleness = std::move(cause);
  ever_written = true;
  results_taken = false;
  transferred_ = {};
}

void Mirror::begin_transfer(const Spans& offsets) {
  clear_traps(addresses(offsets));
  transferred_ += offsets;
  stale_ = stale_ - offsets;
  changed_ = changed_ - offsets;
}

void Mirror::settle(const Spans& offsets) {
  if (!watched_) return;
  clear_traps(addresses(offsets));
  for (const Span span : offsets)
    std::memcpy(shadow() + span.begin, host_ + span.begin, span.bytes());
}

const Spans& Mirror::private_offsets() {
  if (!private_offsets_) private_offsets_ = offsets(private_memory_in(addresses(extent_)));
  return *private_offsets_;
}

void Mirror::discard(const Spans& offsets) {
  const Spans writable = offsets & private_offsets();
  for (const Span span : writable) std::memset(host_ + span.begin, kPoison, span.bytes());
}

Spans Mirror::poison_stale(const Spans& offsets) {
  const size_t page = page_size();
  Spans found;
  for (const Span span : offsets) {
    for (size_t at = span.begin, end = 0; at < span.end; at = end) {
      end = std::min(span.end, at + page - address_of(host_ + at) % page);
      if (std::memcmp(device() + at, shadow() + at, end - at) != 0) found.add({at, end});
    }
  }
  if (found.empty()) return found;
  clear_traps(addresses(found));
  const Spans writable = found & private_offsets();
  for (const auto [at, end] : writable) poison(host_ + at, shadow() + at, device() + at, end - at);
  return found;
}

void Mirror::reveal(const Spans& offsets) {
  if (!watched_) return;
  const Spans found = shows_device ? poison_stale(offsets) : offsets & changed_;
  stale_ += found;
  if (may_trap_ && !found.empty()) set_traps(addresses(found), staleness);
}

bool Mirror::differs_on_device() const {
  if (!shows_device) return !changed_.empty();
  return std::ranges::any_of(extent_, [&](Span span) {
    return std::memcmp(device() + span.begin, shadow() + span.begin, span.bytes()) != 0;
  });
}

void Mirror::stop_watching() {
  if (std::exchange(watched_, false)) clear_traps(addresses(extent_));
}

}  // namespace zcopy::checker
