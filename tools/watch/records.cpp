#include "watch/records.hpp"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>
#include <utility>

#include "common/text.hpp"

namespace zcopy::watch {
namespace {

struct Connection {
  std::mutex mutex;
  std::string name;
  std::string password;
  int fd = -1;
  ino_t inode = 0;
};
auto& connection = *new Connection;

ino_t inode_of(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

// Programs close descriptors that they do not know, and then reuse their numbers.
bool is_connected() { return connection.fd >= 0 && inode_of(connection.fd) == connection.inode; }

// It uses sendto, since the preloaded library reports send() to the layer.
bool send_all(std::string_view text) {
  while (!text.empty()) {
    const ssize_t sent = sendto(connection.fd, text.data(), text.size(), MSG_NOSIGNAL, nullptr, 0);
    if (sent < 0 && errno != EINTR) return false;
    text.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

bool connect_to_log() {
  const SocketAddress address(connection.name);
  connection.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connection.fd < 0) return false;
  connection.inode = inode_of(connection.fd);
  if (TEMP_FAILURE_RETRY(connect(connection.fd, address.get(), address.bytes)) == 0)
    return send_all(connection.password + '\n');
  close(std::exchange(connection.fd, -1));
  return false;
}

}  // namespace

void write_all(int fd, std::string_view text) {
  for (ssize_t written = 0; !text.empty() && (written = write(fd, text.data(), text.size())) > 0;) {
    text.remove_prefix(static_cast<size_t>(written));
  }
}

SocketAddress::SocketAddress(std::string_view name)
    : bytes(offsetof(sockaddr_un, sun_path) + 1 +
            name.copy(address.sun_path + 1, sizeof address.sun_path - 1)) {}

void open_log() {
  if (const char* value = std::getenv(kLogVariable))
    std::istringstream(value) >> connection.name >> connection.password;
  pthread_atfork([] { connection.mutex.lock(); }, [] { connection.mutex.unlock(); },
                 [] {
                   if (is_connected()) close(connection.fd);
                   connection.fd = -1;
                   connection.mutex.unlock();
                 });
}

bool append_to_log(Json record, std::string_view attachment) {
  if (connection.name.empty()) return false;
  if (!attachment.empty()) record["attached"] = attachment.size();
  const std::string line = tools::json_text(record, -1) + '\n';
  const std::scoped_lock lock(connection.mutex);
  return (is_connected() || connect_to_log()) && send_all(line) && send_all(attachment);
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
