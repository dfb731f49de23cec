#include "cli/listener.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "common/text.hpp"
#include "watch/records.hpp"

namespace zcopy::cli {
namespace {

std::string random_word() {
  std::random_device random;
  return tools::text(std::hex, random(), random(), random(), random());
}

}  // namespace

Listener::Listener(std::function<void(tools::Json)> take)
    : take_(std::move(take)),
      name_("zcopy-" + random_word()),
      password_(random_word()),
      socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      stop_signal_(eventfd(0, EFD_CLOEXEC)) {
  const watch::SocketAddress where(name_);
  if (stop_signal_ < 0 || bind(socket_, where.get(), where.bytes) != 0 ||
      listen(socket_, SOMAXCONN) != 0) {
    tools::refuse("cannot listen for the layer's records (", std::strerror(errno),
                  "); run where Unix sockets are allowed");
  }
  thread_ = std::thread(&Listener::serve, this);
}

Listener::~Listener() {
  if (thread_.joinable()) stop();
  for (const Sender& sender : senders_) close(sender.fd);
  close(socket_);
  close(stop_signal_);
}

size_t Listener::stop() {
  eventfd_write(stop_signal_, 1);
  thread_.join();
  take_waiting();
  return std::ranges::count_if(senders_, &Sender::is_trusted);
}

void Listener::serve() {
  for (;;) {
    std::vector<pollfd> waits{{stop_signal_, POLLIN, 0}, {socket_, POLLIN, 0}};
    for (const Sender& sender : senders_) waits.push_back({sender.fd, POLLIN, 0});
    if (poll(waits.data(), waits.size(), -1) > 0 && waits[0].revents != 0) return;
    take_waiting();
    // Records then come in batches, and waking for each would take a core from the program.
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void Listener::take_waiting() {
  for (int fd = 0; (fd = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;)
    senders_.push_back({fd});
  for (auto sender = senders_.begin(); sender != senders_.end();) {
    if (read_from(*sender)) {
      ++sender;
    } else {
      close(sender->fd);
      sender = senders_.erase(sender);
    }
  }
}

bool Listener::read_from(Sender& sender) {
  std::array<char, 1 << 16> bytes;
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(sender.fd, bytes.data(), bytes.size()));
    if (count <= 0) return count < 0 && errno == EAGAIN;
    sender.unread.append(bytes.data(), count);
    // Any user's process can connect to an abstract socket.
    if (!sender.is_trusted) {
      if (sender.unread.size() <= password_.size()) continue;
      if (!sender.unread.starts_with(password_ + '\n')) return false;
      sender.unread.erase(0, password_.size() + 1);
      sender.is_trusted = true;
    }
    sender.unread.erase(0, take_records(sender.unread));
  }
}

size_t Listener::take_records(std::string_view text) {
  size_t taken = 0;
  for (size_t end = 0; (end = text.find('\n', taken)) != std::string::npos;) {
    tools::Json record = tools::Json::parse(text.substr(taken, end - taken), nullptr, false);
    const size_t attached = record.is_object() ? record.value("attached", size_t{0}) : 0;
    const std::string_view attachment = text.substr(end + 1, attached);
    if (attachment.size() < attached) break;
    taken = end + 1 + attached;
    if (attached > 0) record["attached"] = attachment;
    if (record.is_object()) take_(std::move(record));
  }
  return taken;
}

}  // namespace zcopy::cli
