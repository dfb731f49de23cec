// What the adviser's layer sends to the command.
//
// A record is a JSON object with the devices, call sites and names that are new, which are numbered
// from 0 in each process. Attached to it are a Sample, and then as many Shares, Tallies and Events
// as it says. Both ends are of one build, so those travel as they lie in memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace zcopy::advise {

// A smaller transfer's time is the call's own on any route, and its pages have other users.
inline constexpr uint64_t kLeastJudgedBytes = 16 << 10;

// Of the transfers that were looked into for one kind of waste.
struct Verdicts {
  uint64_t count = 0;
  uint64_t bytes = 0;
  uint64_t wasted_bytes = 0;

  void add(uint64_t judged_bytes, bool is_wasted) {
    ++count;
    bytes += judged_bytes;
    wasted_bytes += is_wasted ? judged_bytes : 0;
  }
};

struct TransferTally {
  uint64_t count = 0;
  uint64_t bytes = 0;
  uint64_t steps = 0;  // The transfers that came after a launch, since the site's last one.

  // Those that the host waited for, with no kernel before them.
  uint64_t timed_count = 0;
  uint64_t timed_bytes = 0;
  uint64_t timed_nanoseconds = 0;
  uint64_t enqueue_nanoseconds = 0;  // Of the others' calls, if they did not block.

  uint64_t serial_bytes = 0;    // In turn with launches, while no other queue had work.
  uint64_t repeated_bytes = 0;  // Uploaded to where an upload had gone before.
  uint64_t returned_bytes = 0;  // Downloaded, and then uploaded from the same memory.

  // By the host's memory.
  uint64_t file_bytes = 0;
  uint64_t reused_bytes = 0;
  uint64_t pinned_bytes = 0;
  uint64_t cold_bytes = 0;  // Downloaded to pages that the system had yet to provide.

  // From a file to an object that one kernel turned into another, and how long those objects lived.
  uint64_t repacked_bytes = 0;
  uint64_t repacking_nanoseconds = 0;

  Verdicts unchanged{};    // Of the repeated uploads.
  Verdicts round_trips{};  // Of the returned ones: unchanged uploads, or unread downloads.
  Verdicts unread{};       // Of the downloads.

  void add_timed(uint64_t transfers, uint64_t their_bytes, uint64_t nanoseconds) {
    timed_count += transfers;
    timed_bytes += their_bytes;
    timed_nanoseconds += nanoseconds;
  }
};

struct ObjectTally {
  uint64_t count = 0;
  uint64_t bytes = 0;
  uint64_t steps = 0;          // The objects that followed a launch or a download.
  uint64_t growing_steps = 0;  // Up to the last that took the site's bytes to a new high.
  uint64_t nanoseconds = 0;    // In making and releasing them.
  uint64_t released_bytes = 0;
  uint64_t unused_bytes = 0;
  uint64_t only_filled_bytes = 0;
  uint64_t repacked_bytes = 0;  // Of those that only held a weight to be repacked.
  // Those that were kept, and not used again, while the site went on making others.
  uint64_t abandoned_count = 0;
  uint64_t abandoned_bytes = 0;
  // Those that many launches passed by before their first use, and the sum of bytes times launches.
  uint64_t early_bytes = 0;
  uint64_t early_byte_launches = 0;
};

struct WaitTally {
  uint64_t count = 0;
  uint64_t nanoseconds = 0;
  // Those that gave the host nothing, and were followed by more work for the same queue.
  uint64_t needless_count = 0;
  uint64_t needless_nanoseconds = 0;
  uint64_t drain_count = 0;       // Of those, the ones that had a command to wait for.
  uint64_t idle_nanoseconds = 0;  // How long the device then stood still while the host worked.
};

// The most that a site had at once.
struct Highs {
  uint64_t asked_bytes = 0;
  uint64_t driver_bytes = 0;
  uint64_t unused_bytes = 0;
  uint64_t twice_bytes = 0;
  uint64_t early_until = 0;  // When the last early object was first used.
};

// A call site's totals so far.
struct Tally {
  uint64_t site = 0;
  TransferTally transfers{};
  ObjectTally objects{};
  WaitTally waits{};
  Highs highs{};
};

// What call sites hold.
enum Gauge : uint32_t {
  kInHost,    // Objects in the host's memory, which counts as the process's.
  kInShared,  // Objects in the host's memory that a GPU's driver holds, outside the process's.
  kInDevice,  // Objects in a device's own memory.
  kTwice,     // The host's memory whose bytes an object also has.
  kGauges,
};

// The highest readings since the last record.
struct Sample {
  uint64_t time = 0;  // Like all times, in nanoseconds of a clock that processes share.
  uint64_t resident_bytes = 0;
  uint64_t file_bytes = 0;  // Of those, the pages of libraries and other files.
  std::array<uint64_t, kGauges> bytes{};
};

// One site's part of a gauge, at its highest reading.
struct Share {
  Gauge gauge;
  uint32_t site;
  uint64_t bytes;
};

inline constexpr uint32_t kNoSite = UINT32_MAX;
// Threads are numbered below this, and queues from it.
inline constexpr uint32_t kFirstQueueTrack = 1 << 23;

enum class Activity : uint32_t { kTransfer, kLaunch, kWait, kOther };

// A call on a thread, or a command on a queue. These are sent only for a trace.
struct Event {
  uint64_t start;
  uint64_t nanoseconds;
  uint64_t bytes;
  uint32_t name;
  uint32_t site;
  uint32_t track;
  Activity activity;
};

}  // namespace zcopy::advise
