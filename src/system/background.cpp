#include "system/background.hpp"

#include <atomic>
#include <condition_variable>

#include "base/mutex.hpp"
#include "base/thread.hpp"
#include "system/system.hpp"

namespace zcopy::core {
namespace {

std::atomic<bool> process_is_exiting{false};
// A user's callback may call zcopy, or exit(), on a background thread. It must not wait for itself.
thread_local bool is_in_background_work = false;

struct Background {
  Mutex<Rank::kHandOff> mutex;
  std::condition_variable_any changed;
  size_t working = 0;
  size_t calls_during_exit = 0;
};

void pause_background_threads() {
  if (driver_lost_to_fork()) return;
  auto& all = immortal<Background>();
  std::unique_lock lock(all.mutex);
  process_is_exiting = true;
  // From here on the exiting thread is like any other that calls zcopy.
  if (std::exchange(is_in_background_work, false)) --all.working;
  all.changed.wait(lock, [&] { return all.working == 0; });
}

}  // namespace

void start_background_thread(std::function<void()> serve) {
  immortal<Background>();
  Thread(std::move(serve)).detach();
  // Handlers run newest first, so this one comes before those of the drivers that are in use.
  before_threads_end(pause_background_threads);
}

BackgroundWork::BackgroundWork() {
  auto& all = immortal<Background>();
  std::unique_lock lock(all.mutex);
  all.changed.wait(lock, [&] { return !process_is_exiting || all.calls_during_exit > 0; });
  ++all.working;
  is_in_background_work = true;
}

BackgroundWork::~BackgroundWork() {
  auto& all = immortal<Background>();
  const std::scoped_lock lock(all.mutex);
  is_in_background_work = false;
  --all.working;
  all.changed.notify_all();
}

ApiCall::ApiCall() noexcept
    : is_during_exit_(process_is_exiting.load(std::memory_order_relaxed) &&
                      !is_in_background_work && !driver_lost_to_fork()) {
  if (!is_during_exit_) return;
  auto& all = immortal<Background>();
  const std::scoped_lock lock(all.mutex);
  ++all.calls_during_exit;
  all.changed.notify_all();
}

ApiCall::~ApiCall() {
  if (!is_during_exit_) return;
  auto& all = immortal<Background>();
  std::unique_lock lock(all.mutex);
  --all.calls_during_exit;
  all.changed.wait(lock, [&] { return all.calls_during_exit > 0 || all.working == 0; });
}

}  // namespace zcopy::core
