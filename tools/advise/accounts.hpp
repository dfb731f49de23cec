// The program's devices and call sites, and what the adviser has measured at each.
#pragma once

#include <deque>
#include <list>

#include "advise/budget.hpp"
#include "advise/records.hpp"
#include "common/json.hpp"
#include "watch/stack.hpp"

namespace zcopy::advise {

using namespace watch;

// Guards all of the adviser's state. A function needs it unless its comment says otherwise.
inline Mutex& advice_mutex = *new Mutex;

struct Device {
  size_t number;
  std::string name;
  std::string driver;  // The path of its library.
  Gauge home;          // Where its objects lie.
  bool is_nvidias;
  // How long the host has waited for it, apart from the transfers that were timed.
  uint64_t waited_nanoseconds = 0;
};

struct Site {
  const char* command;
  const char* transfer = "";  // Or "upload", "download", "map" or "wrap".
  Device* device = nullptr;
  bool is_image = false;
  bool is_host_allocated = false;  // Of a mapped object.
  size_t alignment = 0;            // Of a wrapped pointer, up to a page.

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy mistakes the comparison with zero.
  auto operator<=>(const Site&) const = default;
};

struct Object;

struct Account {
  tools::Json description;
  Tally tally;
  Tally sent{};

  std::array<uint64_t, kGauges> held{};
  uint64_t asked_bytes = 0;   // Of the objects that the program holds.
  uint64_t driver_bytes = 0;  // With those that only commands under way still hold.
  uint64_t unused_bytes = 0;

  uint64_t launches_at_transfer = 0;  // The process's, at the site's last transfer.
  uint64_t work_at_object = 0;        // Its launches and downloads, at the site's last object.
  // Its objects that are not abandoned, from the one that was used longest ago.
  std::list<Object*> objects_in_use{};
  // Abandoned objects that were released since the site last made one.
  uint64_t late_count = 0;
  uint64_t late_bytes = 0;

  Sampler comparisons{};
  Sampler hashes{};
  Sampler watches{};

  uint32_t number() const { return static_cast<uint32_t>(tally.site); }
};

// These last as long as the process, and their order is that of their numbers.
inline auto& devices = *new std::deque<Device>;
inline auto& accounts = *new std::deque<Account>;

// Hold no Mutex for these two.
Device& device_of(cl_device_id id);
// For the callers of the OpenCL function that is running.
Account& account_here(const Site& site);

// Guards the reading of symbols, which is slow. It is taken before advice_mutex.
inline Mutex& symbols_mutex = *new Mutex;

}  // namespace zcopy::advise
