// Waiting for sync files on Linux and Android, with one thread for all.
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <system_error>

#include "base/error.hpp"
#include "base/mutex.hpp"
#include "system/background.hpp"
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

// Zero if it has yet to signal. For a dma-buf, POLLOUT stands for its readers too.
int poll_for(int fd, bool writing, int milliseconds) {
  pollfd query{fd, static_cast<short>(writing ? POLLOUT : POLLIN), 0};
  int ready = 0;
  do {
    ready = poll(&query, 1, milliseconds);
  } while (ready < 0 && errno == EINTR);
  return ready > 0 ? query.revents : 0;
}

bool has_succeeded(const Descriptor& fence) {
  sync_file_info facts{};
  if (ioctl(fence.get(), SYNC_IOC_FILE_INFO, &facts) == 0 && facts.status < 0) return false;
  // A pipe whose writer has died hangs up with nothing to read.
  return (poll_for(fence.get(), false, 0) & (POLLIN | POLLERR | POLLHUP)) != POLLHUP;
}

void add_to_set(const Descriptor& set, const Descriptor& fence, bool for_writing, uint64_t number) {
  epoll_event event{};
  event.events = for_writing ? EPOLLOUT : EPOLLIN;
  event.data.u64 = number;
  if (epoll_ctl(set.get(), EPOLL_CTL_ADD, fence.get(), &event) != 0) {
    fail(ZCOPY_ERROR_FILE, "the descriptor cannot be waited for (",
         std::generic_category().message(errno), "); pass a sync file, a dma-buf or an eventfd");
  }
}

class FenceWatcher {
 public:
  FenceWatcher() {
    add_to_set(set_, alarm_, false, kAlarm);
    start_background_thread([this] { serve(); });
  }

  void add(Descriptor fence, bool for_writing, std::unique_ptr<FenceWaiter> waiter) {
    const auto next = std::make_shared<Pending>(
        Pending{std::move(fence), std::move(waiter), Clock::now() + kPatience});
    std::unique_lock lock(mutex_);
    add_to_set(set_, next->fence, for_writing, ++last_number_);
    pending_.emplace(last_number_, next);
    // The thread must wake to start its clock.
    if (std::exchange(sleeps_without_limit_, false)) alarm_.raise();
    const bool is_crowded = pending_.size() > kSparedNewest;
    lock.unlock();
    // Looking at a few for each that is added keeps up with a loop, at a constant cost.
    if (is_crowded) give_up_abandoned(4);
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Pending {
    Descriptor fence;
    std::unique_ptr<FenceWaiter> waiter;
    Clock::time_point overdue_from;
  };

  // zcopy cannot see all that may wait for a fence, so it spares those that are new.
  static constexpr std::chrono::seconds kPatience{10};
  static constexpr size_t kSparedNewest = 64;
  static constexpr std::chrono::milliseconds kBetweenLooks{500};
  static constexpr uint64_t kAlarm = 0;

  void serve() {
    for (Clock::time_point next_look;;) {
      epoll_event event{};
      const int ready = epoll_wait(set_.get(), &event, 1, milliseconds_to_sleep());
      if (ready < 0 && errno != EINTR) return;
      const BackgroundWork work;
      if (ready == 1) on_readable(event.data.u64);
      if (Clock::now() < next_look) continue;
      give_up_abandoned(SIZE_MAX);
      next_look = Clock::now() + kBetweenLooks;
    }
  }

  int milliseconds_to_sleep() {
    const std::scoped_lock lock(mutex_);
    sleeps_without_limit_ = pending_.empty();
    if (pending_.empty()) return -1;
    const auto until_overdue = std::chrono::ceil<std::chrono::milliseconds>(
        pending_.begin()->second->overdue_from - Clock::now());
    return static_cast<int>(std::max(until_overdue, kBetweenLooks).count());
  }

  void on_readable(uint64_t number) {
    if (number == kAlarm) {
      eventfd_t count = 0;
      eventfd_read(alarm_.get(), &count);
    } else if (const auto signalled = remove(number)) {
      logging_failure("ending a fence's event",
                      [&] { signalled->waiter->end(has_succeeded(signalled->fence)); });
    }
  }

  // Null if another thread has removed it.
  std::shared_ptr<Pending> remove(uint64_t number) {
    const std::scoped_lock lock(mutex_);
    const auto node = pending_.extract(number);
    if (!node) return nullptr;
    epoll_event unused{};
    epoll_ctl(set_.get(), EPOLL_CTL_DEL, node.mapped()->fence.get(), &unused);
    return node.mapped();
  }

  // The next fence after the last one looked at, or null if all from there on are spared.
  std::shared_ptr<Pending> next_overdue() {
    const std::scoped_lock lock(mutex_);
    const auto next = pending_.upper_bound(last_looked_at_);
    last_looked_at_ = 0;
    if (next == pending_.end()) return nullptr;
    const bool is_among_newest = pending_.size() <= kSparedNewest ||
                                 next->first >= std::prev(pending_.end(), kSparedNewest)->first;
    if (is_among_newest && Clock::now() < next->second->overdue_from) return nullptr;
    last_looked_at_ = next->first;
    return next->second;
  }

  void give_up_abandoned(size_t most_looks) {
    if (is_looking_.exchange(true)) return;
    logging_failure("giving up a fence that nobody waits for", [&] {
      for (size_t looks = 0; looks < most_looks; ++looks) {
        const std::shared_ptr<Pending> overdue = next_overdue();
        if (!overdue) break;
        if (overdue->waiter->is_abandoned() && remove(last_looked_at_)) overdue->waiter->end(false);
      }
    });
    is_looking_ = false;
  }

  Descriptor set_ = opened_or_fail(epoll_create1(EPOLL_CLOEXEC));
  Descriptor alarm_ = Descriptor::signal();
  std::atomic<bool> is_looking_{false};
  uint64_t last_looked_at_ = 0;  // Only the thread that is looking uses it.

  Mutex<Rank::kTable> mutex_;  // Guards the rest.
  std::map<uint64_t, std::shared_ptr<Pending>> pending_;
  uint64_t last_number_ = kAlarm;
  bool sleeps_without_limit_ = false;
};

}  // namespace

Descriptor Descriptor::signal() { return opened_or_fail(eventfd(0, EFD_CLOEXEC)); }

void Descriptor::raise() const { eventfd_write(fd_, 1); }

bool is_sync_file(int fd) {
  sync_file_info facts{};
  return ioctl(fd, SYNC_IOC_FILE_INFO, &facts) == 0;
}

bool is_dma_buf_idle(int fd, bool writing) { return poll_for(fd, writing, 0) != 0; }

void await_dma_buf(int fd, bool writing) { poll_for(fd, writing, -1); }

void watch_fence(Descriptor fence, bool for_writing, std::unique_ptr<FenceWaiter> waiter) {
  if (poll_for(fence.get(), for_writing, 0) == 0)
    return immortal<FenceWatcher>().add(std::move(fence), for_writing, std::move(waiter));
  // A plain file is always readable too. Only epoll tells that it is no fence.
  add_to_set(opened_or_fail(epoll_create1(EPOLL_CLOEXEC)), fence, for_writing, 0);
  waiter->end(has_succeeded(fence));
}

}  // namespace zcopy::core
