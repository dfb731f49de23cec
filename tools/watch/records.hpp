// The records that the layer writes for the command, one JSON object a line.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "common/json.hpp"

namespace zcopy::watch {

using tools::Json;

// Names the file that the layer appends its records to. Without it, the layer prints a report.
inline constexpr const char* kLogVariable = "ZCOPY_CHECK_LOG";
// Makes the layer advise. With the value kTrace it also records every command.
inline constexpr const char* kAdviseVariable = "ZCOPY_CHECK_ADVISE";
inline constexpr const char* kTrace = "trace";

// Returns false if there is no log.
bool append_to_log(const Json& record);
void read_log(const std::string& path, const std::function<void(Json)>& take);
void write_all(int fd, std::string_view text);

// Adds up the records of any number of processes.
struct Table {
  Json rows = Json::array();
  std::map<std::string, size_t> index;

  // Adds the record's numbers to the row with the same key.
  void merge(const Json& key, Json record);
};

inline std::string word(const Json& object, const char* key) {
  return object.at(key).get<std::string>();
}
// These two are for reports in text, and show a program's names as tools::printable does.
std::string shown(const Json& object, const char* key);
std::string frames_text(const Json& frames);

}  // namespace zcopy::watch
