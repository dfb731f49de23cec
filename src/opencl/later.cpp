#include "opencl/later.hpp"

#include <chrono>
#include <condition_variable>

#include "base/thread.hpp"
#include "system/system.hpp"

namespace zcopy::core {
namespace {

// A list of one, so that passing it on needs no memory.
using Kept = std::list<std::shared_ptr<void>>;

thread_local bool is_releasing = false;

struct Watched {
  Event event;
  std::shared_ptr<void> kept;

  bool is_over() const {
    bool ended = false;
    ignoring_failure([&] { ended = has_ended(event.get()); });
    return ended;
  }
};

struct Dropper {
  static constexpr std::chrono::microseconds kShortestPause{20};
  static constexpr std::chrono::microseconds kLongestPause{2000};

  Mutex<Rank::kHandOff> mutex;
  std::condition_variable_any changed;
  Kept waiting;
  std::list<Watched> to_watch;
  std::thread::id busy;
  bool exiting = false;

  // The driver must not be called while the process takes it down, so exit drains and stops this.
  Dropper() {
    Thread([this] { serve(); }).detach();
    before_threads_end([] {
      if (driver_lost_to_fork()) return;
      auto& self = immortal<Dropper>();
      Kept last;
      std::unique_lock lock(self.mutex);
      self.exiting = true;
      last.swap(self.waiting);
      self.changed.wait(lock, [&] {
        return self.busy == std::thread::id() || self.busy == std::this_thread::get_id();
      });
    });
  }

  [[noreturn]] void serve() {
    std::list<Watched> watched;
    auto pause = kShortestPause;
    const auto has_news = [&] { return !exiting && !(waiting.empty() && to_watch.empty()); };
    for (std::unique_lock lock(mutex);; changed.notify_all()) {
      if (!watched.empty()) changed.wait_for(lock, pause, has_news);
      if (watched.empty() || exiting) changed.wait(lock, has_news);
      pause = to_watch.empty() ? std::min(pause + pause / 4, kLongestPause) : kShortestPause;
      watched.splice(watched.end(), to_watch);
      Kept taken = std::exchange(waiting, {});
      busy = std::this_thread::get_id();
      lock.unlock();
      taken.clear();
      watched.remove_if(std::mem_fn(&Watched::is_over));
      lock.lock();
      busy = {};
    }
  }
};

void CL_CALLBACK pass_on(void* data) {
  const std::unique_ptr<Kept> kept(static_cast<Kept*>(data));
  if (is_releasing && kept->front().use_count() > 1) return;
  auto& dropper = immortal<Dropper>();
  const std::scoped_lock lock(dropper.mutex);
  if (!dropper.exiting) dropper.waiting.splice(dropper.waiting.end(), *kept);
  dropper.changed.notify_all();
}

// Hands `set` what a callback must give to pass_on(), and returns whether the driver took it.
template <class Set>
bool register_callback(const std::shared_ptr<void>& kept, Set set) {
  immortal<Dropper>();
  auto* data = new Kept{kept};
  if (set(data) == CL_SUCCESS) return true;
  delete data;
  return false;
}

}  // namespace

bool keep_until_destroyed(cl_mem mem, std::shared_ptr<void> kept) noexcept {
  bool registered = false;
  ignoring_failure([&] {
    registered = register_callback(kept, [&](void* data) {
      return clSetMemObjectDestructorCallback(
          mem, [](cl_mem, void* given) { pass_on(given); }, data);
    });
  });
  return registered;
}

void keep_until_complete(const Event& event, const std::shared_ptr<void>& kept, bool by_polling) {
  if (by_polling) {
    auto& dropper = immortal<Dropper>();
    std::list<Watched> one{{event, kept}};
    const std::scoped_lock lock(dropper.mutex);
    dropper.to_watch.splice(dropper.to_watch.end(), one);
    return dropper.changed.notify_all();
  }
  if (register_callback(kept, [&](void* data) {
        return clSetEventCallback(
            event.get(), CL_COMPLETE, [](cl_event, cl_int, void* given) { pass_on(given); }, data);
      })) {
    return;
  }
  Thread([event, data = std::make_unique<Kept>(1, kept)]() mutable {
    cl_event raw = event.get();
    clWaitForEvents(1, &raw);
    pass_on(data.release());
  }).detach();
}

void releasing_here(const std::function<void()>& release) {
  is_releasing = true;
  ignoring_failure(release);
  is_releasing = false;
}

}  // namespace zcopy::core
