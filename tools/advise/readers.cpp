#include "advise/readers.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <list>

namespace zcopy::advise {
namespace {

// In a smaller target, the neighbours on its pages would be mistaken for readers.
constexpr size_t kLeastWatchedBytes = 16 << 10;
constexpr size_t kMostWatches = 64;

struct Watched {
  Account* account;
  Span target;
};
auto& watched_targets = *new std::list<Watched>;
double seconds_watching = 0;

// Pages that differ from their neighbours in any flag get their own entry in smaps.
bool set_apart(Span target, bool apart) {
  const size_t begin = target.begin - target.begin % page_size();
  return madvise(pointer_to(begin), target.end - begin, apart ? MADV_DONTDUMP : MADV_DODUMP) == 0;
}

struct Touches {
  Spans touched;
  Spans untouched;
};

// Of the memory that was set apart, is resident, and that no file or other process may share.
Touches read_touches() {
  Touches touches;
  std::ifstream smaps("/proc/self/smaps");
  Span area{};
  size_t resident = 0;
  size_t referenced = 0;
  for (std::string line; std::getline(smaps, line);) {
    if (Span found{}; std::sscanf(line.c_str(), "%zx-%zx ", &found.begin, &found.end) == 2) {
      area = found;
    } else if (line.starts_with("Rss:")) {
      resident = std::stoul(line.substr(4));
    } else if (line.starts_with("Referenced:")) {
      referenced = std::stoul(line.substr(11));
    } else if (line.starts_with("VmFlags:") && line.find(" dd") != std::string::npos &&
               line.find(" ms") == std::string::npos && resident > 0) {
      (referenced > 0 ? touches.touched : touches.untouched).add(area);
    }
  }
  return touches;
}

// Linux clears its notes without flushing the processors' address caches, through which a page
// could then be read unnoticed. Dropping more than a few dozen pages flushes them whole.
void clear_touches() {
  std::ofstream("/proc/self/clear_refs") << 1;
  const size_t bytes = 1024 * page_size();
  void* scratch = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (scratch == MAP_FAILED) return;
  for (const size_t end : {size_t{0}, bytes - 1}) static_cast<volatile char*>(scratch)[end] = 1;
  munmap(scratch, bytes);
}

// Sandboxes and emulators keep no such notes.
bool touches_are_noted() {
  static const bool noted = [] {
    void* page =
        mmap(nullptr, page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return false;
    auto* byte = static_cast<volatile char*>(page);
    *byte = 1;
    set_apart({address_of(page), address_of(page) + 1}, true);
    clear_touches();
    const bool works = read_touches().untouched.contains(address_of(page)) && *byte == 1 &&
                       read_touches().touched.contains(address_of(page));
    munmap(page, page_size());
    return works;
  }();
  return noted;
}

// Ends the watches that were read, and those that meet `replaced`.
void end_watches(Span replaced) {
  if (watched_targets.empty()) return;
  const double start = seconds_running();
  const Touches touches = read_touches();
  watched_targets.remove_if([&](const Watched& one) {
    const Spans target(one.target.begin, one.target.bytes());
    const bool was_read = touches.touched.overlaps(target);
    const bool is_intact = touches.untouched.covers(target);
    if (is_intact && !one.target.overlaps(replaced)) return false;
    const bool unread = is_intact && Spans(replaced.begin, replaced.bytes()).covers(target);
    if (was_read || unread) one.account->tally.sampled_bytes += target.bytes();
    if (unread) one.account->tally.wasted_bytes += target.bytes();
    if (was_read || is_intact) set_apart(one.target, false);
    return true;
  });
  seconds_watching += seconds_running() - start;
}

}  // namespace

void watch_for_readers(Account& account, Span target) {
  const bool affordable = seconds_watching < 1 + seconds_running() / 4;
  if (target.bytes() < kLeastWatchedBytes || !affordable || !account.takes_sample() ||
      !touches_are_noted())
    return;
  end_watches({});
  if (watched_targets.size() == kMostWatches || !set_apart(target, true)) return;
  const double start = seconds_running();
  watched_targets.push_back({&account, target});
  clear_touches();
  seconds_watching += seconds_running() - start;
}

void judge_downloads(Span replaced) {
  if (std::ranges::any_of(watched_targets,
                          [&](const Watched& one) { return one.target.overlaps(replaced); }))
    end_watches(replaced);
}

void count_as_read(Span source) {
  watched_targets.remove_if([&](const Watched& one) {
    if (!one.target.overlaps(source)) return false;
    one.account->tally.sampled_bytes += one.target.bytes();
    set_apart(one.target, false);
    return true;
  });
}

void forget_downloads() { watched_targets.clear(); }

}  // namespace zcopy::advise
