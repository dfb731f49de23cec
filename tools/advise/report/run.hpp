// Adds up the adviser's records from any number of processes.
#pragma once

#include <cstdio>
#include <functional>
#include <memory>

#include "advise/report/history.hpp"
#include "common/json.hpp"

namespace zcopy::advise {

using tools::Json;

struct DeviceFacts {
  std::string name;
  std::string driver;
  Gauge home;
  bool is_lazy;
  uint64_t waited_nanoseconds = 0;
};

struct CallSite {
  Json description;
  size_t device;
  Tally tally{};
};

// An event's name and site are numbers in Run, and no longer its process's.
struct TracedEvent {
  Event event;
  int64_t pid;
};

class Run {
 public:
  // Makes ready to keep events, in a temporary file.
  explicit Run(bool traces);

  // It may be called on another thread, and does not throw.
  void add(const Json& record);
  // Once no more records can come. It sets the members below.
  // `peak_bytes` is the most that the system saw any one process hold.
  void close(size_t processes_left, uint64_t peak_bytes);
  void for_each_event(const std::function<void(const TracedEvent&)>& take) const;

  size_t process_count = 0;
  bool is_whole = true;  // Every process ran to its end.
  bool sees_frees = true;
  std::string unknown_function;
  uint64_t launches = 0;
  uint64_t objects = 0;
  uint64_t bytes_in_place = 0;
  uint64_t faults = 0;  // Of pages.
  std::vector<DeviceFacts> devices;
  std::vector<CallSite> sites;
  std::vector<std::string> names;
  History history;

 private:
  struct Process {
    Json totals;
    bool has_ended = false;
    // These three give the run's number for each of the process's.
    std::vector<size_t> devices;
    std::vector<size_t> sites;
    std::vector<uint32_t> names;
    std::map<size_t, Tally> tallies;
    History history;
  };

  void add_what_is_new(Process& process, const Json& record);

  std::map<std::pair<int64_t, uint64_t>, Process> processes_;
  std::map<std::string, size_t> site_numbers_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> events_{nullptr, std::fclose};
};

}  // namespace zcopy::advise
