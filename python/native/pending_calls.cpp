// From any thread to the interpreter. Taking the GIL in a driver's callback could deadlock with a
// thread that has the GIL and is calling the driver.
#include <list>
#include <mutex>

#include "native.hpp"

namespace zcopy::python {
namespace {

struct PendingCalls {
  std::mutex mutex;
  std::list<std::function<void()>> actions;
  bool is_scheduled = false;
  bool is_exiting = false;
};

// Drivers' threads may call back until the process is gone.
PendingCalls& pending = *new PendingCalls;

}  // namespace

void call_soon(std::function<void()> action) {
  const std::scoped_lock lock(pending.mutex);
  pending.actions.push_back(std::move(action));
  if (pending.is_scheduled || pending.is_exiting) return;
  const auto call = [](void* /*nothing*/) {
    make_pending_calls();
    return 0;
  };
  // If the interpreter's list is full, the next action tries again.
  pending.is_scheduled = Py_AddPendingCall(call, nullptr) == 0;
}

void make_pending_calls() noexcept {
  std::unique_lock lock(pending.mutex);
  const std::list<std::function<void()>> actions = std::exchange(pending.actions, {});
  pending.is_scheduled = false;
  lock.unlock();
  for (const auto& action : actions) {
    const nb::error_scope raised_before;
    try {
      action();
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("a callback of zcopy's");
    }
  }
}

void define_pending_calls(nb::module_& /*module*/) {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function([] {
    const std::scoped_lock lock(pending.mutex);
    pending.is_exiting = true;
  }));
}

}  // namespace zcopy::python
