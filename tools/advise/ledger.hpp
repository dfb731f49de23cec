// What the adviser has measured at each call site, and its way into the log.
#pragma once

#include "watch/records.hpp"
#include "watch/stack.hpp"
#include "watch/watch.hpp"

namespace zcopy::advise {

using namespace watch;

// Guards all of the adviser's state.
Mutex& advice_mutex();

struct Site {
  const char* transfer;  // "upload", "download", "map" or "wrap".
  const char* command;
  Stack where;
  cl_device_id device = nullptr;
  bool is_image = false;
  size_t page_offset = 0;  // Of a wrapped pointer.

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy mistakes the comparison with zero.
  auto operator<=>(const Site&) const = default;
};

// Since the last record was written. Needs advice_mutex.
struct Tally {
  uint64_t count = 0;
  uint64_t bytes = 0;
  uint64_t nanoseconds = 0;
  uint64_t repeated_bytes = 0;  // Uploaded to where an upload had gone before.
  uint64_t sampled_bytes = 0;   // Compared with the device's, or watched for the host's reads.
  uint64_t wasted_bytes = 0;    // Of those, the unchanged or unread ones.

  bool operator==(const Tally&) const = default;
};

struct Account {
  Tally tally;
  uint64_t chances = 0;

  // Takes the first chances and then every seventh, which seldom keeps step with a program's loop.
  bool takes_sample() { return ++chances <= 16 || chances % 7 == 0; }
};

// It lasts as long as the process. Hold no Mutex.
Account& account_of(const Site& site);

// These need advice_mutex.
void count_launch();
void count_object();
void add_to_trace(Json event);
// Writes what is new, if that is due. A program may end without running destructors.
void write_ledger(bool at_once = false);
void clear_ledger();

}  // namespace zcopy::advise
