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
  senders_.remove_if(
      [&](Sender& sender) { return !take_from(sender) && (close(sender.fd), true); });
}

bool Listener::take_from(Sender& sender) {
  std::array<char, 1 << 16> bytes;
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(sender.fd, bytes.data(), bytes.size()));
    if (count <= 0) return count < 0 && errno == EAGAIN;
    size_t start = 0;
    size_t end = sender.unread.size();
    sender.unread.append(bytes.data(), count);
    for (; (end = sender.unread.find('\n', end)) != std::string::npos; start = ++end) {
      const std::string_view line = std::string_view(sender.unread).substr(start, end - start);
      // Any user's process can connect to an abstract socket.
      if (!sender.is_trusted && line != password_) return false;
      if (!std::exchange(sender.is_trusted, true)) continue;
      if (tools::Json record = tools::Json::parse(line, nullptr, false); record.is_object())
        take_(std::move(record));
    }
    sender.unread.erase(0, start);
    if (!sender.is_trusted && sender.unread.size() > password_.size()) return false;
  }
}

}  // namespace zcopy::cli
