// Waiting for sync files on Linux and Android, with one thread for all.
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <map>
#include <mutex>
#include <system_error>

#include "base/error.hpp"
#include "base/mutex.hpp"
#include "base/thread.hpp"
#include "system/system.hpp"

namespace zcopy::core {
namespace {

Descriptor opened_or_fail(int fd) {
  if (fd < 0) {
    fail(ZCOPY_ERROR_FILE, "a descriptor for fences cannot be made (",
         std::generic_category().message(errno), "); close some files");
  }
  return Descriptor::own(fd);
}

struct Watched {
  Descriptor fence;
  std::function<void(bool)> then;

  // Zero if it has yet to signal.
  int state() const {
    pollfd query{fence.get(), POLLIN, 0};
    return poll(&query, 1, 0) > 0 ? query.revents : 0;
  }
  void report() const {
    sync_file_info facts{};
    const bool failed = ioctl(fence.get(), SYNC_IOC_FILE_INFO, &facts) == 0 && facts.status < 0;
    then(!failed && (state() & (POLLIN | POLLERR | POLLHUP)) != POLLHUP);
  }
};

struct FenceWatcher {
  Descriptor all = opened_or_fail(epoll_create1(EPOLL_CLOEXEC));
  Mutex<Rank::kTable> mutex;
  std::map<int, Watched> watched;
  // A driver may run any callback of the user's while it is held, so it has no rank.
  std::recursive_mutex reporting;
  bool exiting = false;

  // The driver must not be called while the process takes it down.
  FenceWatcher() {
    Thread([this] { serve(); }).detach();
    before_threads_end([] {
      if (driver_lost_to_fork()) return;
      const std::scoped_lock lock(immortal<FenceWatcher>().reporting);
      immortal<FenceWatcher>().exiting = true;
    });
  }

  void serve() {
    for (epoll_event event{};;) {
      if (epoll_wait(all.get(), &event, 1, -1) != 1) {
        if (errno == EINTR) continue;
        return;
      }
      const std::scoped_lock lock(reporting);
      if (exiting) return;
      std::unique_lock table(mutex);
      const auto signalled = watched.extract(event.data.fd);
      epoll_ctl(all.get(), EPOLL_CTL_DEL, event.data.fd, &event);
      table.unlock();
      if (signalled) ignoring_failure([&] { signalled.mapped().report(); });
    }
  }
};

}  // namespace

Descriptor Descriptor::signal() { return opened_or_fail(eventfd(0, EFD_CLOEXEC)); }

void Descriptor::raise() const { eventfd_write(fd_, 1); }

bool is_sync_file(int fd) {
  sync_file_info facts{};
  return ioctl(fd, SYNC_IOC_FILE_INFO, &facts) == 0;
}

void when_signalled(Descriptor fence, std::function<void(bool)> then) {
  Watched next{std::move(fence), std::move(then)};
  const int fd = next.fence.get();
  epoll_event event{};
  event.events = EPOLLIN;
  event.data.fd = fd;
  const auto add_to = [&](const Descriptor& set) {
    if (epoll_ctl(set.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
      fail(ZCOPY_ERROR_FILE, "the descriptor cannot be waited for (",
           std::generic_category().message(errno), "); pass a sync file, a dma-buf or an eventfd");
    }
  };
  if (next.state() != 0) {
    // A plain file is always readable too. Only epoll tells that it is no fence.
    add_to(opened_or_fail(epoll_create1(EPOLL_CLOEXEC)));
    return next.report();
  }
  auto& watcher = immortal<FenceWatcher>();
  const std::scoped_lock lock(watcher.mutex);
  add_to(watcher.all);
  watcher.watched.emplace(fd, std::move(next));
}

}  // namespace zcopy::core
