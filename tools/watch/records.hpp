// The records that the layer writes for the command, one JSON object a line.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <functional>
#include <map>
#include <string>

#include "common/json.hpp"

namespace zcopy::watch {

using tools::Json;

// Tells the layer where the command listens: the name of an abstract socket, a space, and a
// password that each connection starts with. Unlike a file, that needs no room on a disk and no
// permission, so it outlasts a full folder and setuid. Without it, the layer prints a report.
inline constexpr const char* kLogVariable = "ZCOPY_CHECK_LOG";

void open_log();
// Returns false if the record did not reach a log. It is thread-safe.
// An attachment's bytes follow the line, whose key "attached" has their number. The command puts
// the bytes there.
bool append_to_log(Json record, std::string_view attachment = {});

struct SocketAddress {
  explicit SocketAddress(std::string_view name);
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{AF_UNIX, {}};
  socklen_t bytes;
};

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
