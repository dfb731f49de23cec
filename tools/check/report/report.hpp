// The report that is made from the checker's records.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "check/report/kinds.hpp"
#include "watch/records.hpp"

namespace zcopy::checker {

using namespace watch;

// In the order of enum Flow.
inline constexpr std::array<const char*, 6> kFlows{"map_down", "unmap_up", "read",
                                                   "write",    "copy_in",  "copy_out"};

// In the order of enum Seen.
inline constexpr std::array<const char*, 4> kSeen{"launches", "checked_launches",
                                                  "left_out_launches", "objects"};

// Adds up the records of any number of processes.
class Report {
 public:
  void add(Json record);
  // Makes findings of what was suspected when the program crashed.
  void convict();
  // Once no more records can come, makes a gap of the checks that never ended.
  void close(size_t processes_left = 0);
  void accept_gaps(const std::function<bool(const std::string& name)>& matches);
  void suppress(const std::function<bool(const Json&)>& matches);

  bool loaded() const { return processes_ > 0; }
  bool saw_work() const { return seen_.at("launches") > 0 && seen_.at("objects") > 0; }
  bool left_all_out() const { return seen_.at("left_out_launches") == seen_.at("launches"); }
  bool has_findings() const { return !findings_.rows.empty(); }

  bool has_gaps() const { return !gaps_.rows.empty(); }

  Json json() const;
  // If findings were shown as they happened, only their counts are given.
  std::string text(bool findings_shown = false) const;
  static std::string entry_text(const Json& entry);

 private:
  size_t processes_ = 0;
  std::map<std::string, uint64_t> seen_{{kSeen[0], 0}, {kSeen[1], 0}, {kSeen[2], 0}, {kSeen[3], 0}};
  std::set<std::string> busy_processes_;
  Json accepted_gaps_ = Json::array();
  Table gaps_;
  std::map<std::string, Json> suspicions_;
  Json suppressed_ = Json::array();
  Table findings_;
  Table notes_;
  Table traffic_;
};

}  // namespace zcopy::checker
