// The records that the layer writes, one JSON object a line, and the report made from them.
#pragma once

#include <array>
#include <map>
#include <string>

#include "common/json.hpp"

namespace zcopy::check {

using tools::Json;

// Names the file that the layer appends its records to. Without it, the layer prints a report.
inline constexpr const char* kLogVariable = "ZCOPY_CHECK_LOG";
inline constexpr const char* kThoroughVariable = "ZCOPY_CHECK_THOROUGH";
inline constexpr const char* kNoTrapsVariable = "ZCOPY_CHECK_NO_TRAPS";

// In the order of enum Flow.
inline constexpr std::array<const char*, 6> kFlows{"map_down", "unmap_up", "read",
                                                   "write",    "copy_in",  "copy_out"};

// Adds up the records of any number of processes.
class Report {
 public:
  void add(Json record);

  bool loaded() const { return processes_ > 0; }
  bool has_findings() const { return !findings_.rows.empty(); }

  Json json() const;
  // If findings were shown as they happened, only their counts are given.
  std::string text(bool findings_shown = false) const;
  static std::string entry_text(const Json& entry);

 private:
  struct Table {
    Json rows = Json::array();
    std::map<std::string, size_t> index;

    // Adds the record's numbers to the row with the same key.
    void merge(const Json& key, Json record);
  };

  size_t processes_ = 0;
  Table findings_;
  Table notes_;
  Table traffic_;
};

}  // namespace zcopy::check
