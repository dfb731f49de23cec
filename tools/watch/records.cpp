#include "watch/records.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>

#include "common/text.hpp"

namespace zcopy::watch {

void write_all(int fd, std::string_view text) {
  for (ssize_t written = 0; !text.empty() && (written = write(fd, text.data(), text.size())) > 0;) {
    text.remove_prefix(static_cast<size_t>(written));
  }
}

// The file is opened for each record, since programs close descriptors that they do not know.
bool append_to_log(const Json& record) {
  static const char* const path = [] {
    const char* value = std::getenv(kLogVariable);
    return strdup(value != nullptr ? value : "");
  }();
  const int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (fd < 0) return false;
  write_all(fd, tools::json_text(record, -1) + '\n');
  close(fd);
  return true;
}

void read_log(const std::string& path, const std::function<void(Json)>& take) {
  std::ifstream file(path);
  // A process that is killed may leave half a line.
  for (std::string line; std::getline(file, line);) {
    if (Json record = Json::parse(line, nullptr, false); record.is_object())
      take(std::move(record));
  }
}

void Table::merge(const Json& key, Json record) {
  const auto [place, is_new] = index.try_emplace(tools::json_text(key, -1), rows.size());
  if (is_new) return rows.push_back(std::move(record));
  for (const auto& [name, value] : record.items()) {
    Json& sum = rows[place->second][name];
    if (value.is_number()) sum = sum.get<uint64_t>() + value.get<uint64_t>();
  }
}

std::string shown(const Json& object, const char* key) {
  return tools::printable(word(object, key));
}

std::string frames_text(const Json& frames) {
  std::string result;
  for (const Json& frame : frames)
    result += (result.empty() ? "" : " < ") + tools::printable(frame.get<std::string>());
  return result;
}

}  // namespace zcopy::watch
