#include "opencl/later.hpp"

#include <chrono>
#include <condition_variable>

#include "base/finally.hpp"
#include "base/thread.hpp"
#include "system/background.hpp"
#include "system/system.hpp"

namespace zcopy::core {
namespace {

// A list of one, so that passing it on needs no memory.
using Kept = std::list<std::shared_ptr<void>>;

thread_local bool is_releasing = false;

// A thread that drops references: those that it is given, and those whose event has ended.
class Dropper {
 public:
  Dropper() {
    start_background_thread([this] { serve(); });
  }

  // Any thread may call these, also inside a driver's callback.
  void drop_soon(Kept& kept) {
    const std::scoped_lock lock(mutex_);
    if (!is_closed_) to_drop_.splice(to_drop_.end(), kept);
    changed_.notify_all();
  }
  void look_soon() {
    const std::scoped_lock lock(mutex_);
    should_look_ = true;
    changed_.notify_all();
  }

  void watch(const Event& event, const std::shared_ptr<void>& kept) {
    std::list<Watched> one{{event, kept}};
    const std::scoped_lock lock(mutex_);
    to_watch_.splice(to_watch_.end(), one);
    should_look_ = true;
    changed_.notify_all();
  }

  // For the exit, when the thread pauses. From then on drop_soon() leaves references to its caller.
  void close() {
    Kept last;
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    last.swap(to_drop_);
  }

 private:
  static constexpr std::chrono::microseconds kShortestPause{20};
  static constexpr std::chrono::microseconds kLongestPause{2000};

  struct Watched {
    Event event;
    std::shared_ptr<void> kept;

    bool is_over() const {
      bool ended = false;
      logging_failure("asking whether work has ended", [&] { ended = has_ended(event.get()); });
      return ended;
    }
  };

  [[noreturn]] void serve() {
    std::list<Watched> watched;
    for (auto pause = kShortestPause;;) {
      std::unique_lock lock(mutex_);
      const auto has_news = [&] { return should_look_ || !to_drop_.empty(); };
      if (watched.empty()) {
        changed_.wait(lock, has_news);
      } else {
        changed_.wait_for(lock, pause, has_news);
      }
      lock.unlock();

      const BackgroundWork work;
      lock.lock();
      pause = should_look_ ? kShortestPause : std::min(pause + pause / 4, kLongestPause);
      should_look_ = false;
      watched.splice(watched.end(), to_watch_);
      Kept taken = std::exchange(to_drop_, {});
      lock.unlock();
      taken.clear();
      watched.remove_if(std::mem_fn(&Watched::is_over));
    }
  }

  Mutex<Rank::kHandOff> mutex_;
  std::condition_variable_any changed_;
  Kept to_drop_;
  std::list<Watched> to_watch_;
  bool should_look_ = false;
  bool is_closed_ = false;
};

// What this one drops runs the user's release callbacks, which may block.
struct Releases : Dropper {
  Releases() {
    before_threads_end([] {
      if (!driver_lost_to_fork()) immortal<Releases>().close();
    });
  }
};

// So what other work waits for has a thread of its own.
struct Reactions : Dropper {};

// Polls, but a callback saves the pause if it does come.
void watch_closely(Dropper& dropper, const Event& event, const std::shared_ptr<void>& kept) {
  dropper.watch(event, kept);
  const auto wake = [](cl_event, cl_int, void* given) {
    static_cast<Dropper*>(given)->look_soon();
  };
  clSetEventCallback(event.get(), CL_COMPLETE, wake, &dropper);
}

void CL_CALLBACK pass_on(void* data) {
  const std::unique_ptr<Kept> kept(static_cast<Kept*>(data));
  // The releasing thread has a reference of its own, so dropping this one here frees nothing.
  if (is_releasing && kept->front().use_count() > 1) return;
  immortal<Releases>().drop_soon(*kept);
}

// Hands `set` what a callback must give to pass_on(), and returns whether the driver took it.
template <class Set>
bool register_callback(const std::shared_ptr<void>& kept, Set set) {
  immortal<Releases>();
  auto* data = new Kept{kept};
  if (set(data) == CL_SUCCESS) return true;
  delete data;
  return false;
}

}  // namespace

bool keep_until_destroyed(cl_mem mem, std::shared_ptr<void> kept) noexcept {
  bool registered = false;
  logging_failure("asking to hear of a buffer's destruction", [&] {
    registered = register_callback(kept, [&](void* data) {
      return clSetMemObjectDestructorCallback(
          mem, [](cl_mem, void* given) { pass_on(given); }, data);
    });
  });
  return registered;
}

void keep_until_complete(const Event& event, const std::shared_ptr<void>& kept, bool by_polling) {
  if (by_polling) return immortal<Releases>().watch(event, kept);
  // PoCL runs no callback for a user event that fails.
  if (is_user_event(event.get())) return watch_closely(immortal<Releases>(), event, kept);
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

void when_ended(const Event& event, std::function<void()> then) {
  watch_closely(immortal<Reactions>(), event, std::make_shared<Finally>(std::move(then)));
}

void releasing_here(const std::function<void()>& release) {
  is_releasing = true;
  logging_failure("releasing a buffer", release);
  is_releasing = false;
}

}  // namespace zcopy::core
