// Letting go of the GIL, and taking it.
//
// While Python exits, older versions end a daemon thread that asks for the GIL, by unwinding
// its stack. That aborts the process at the first destructor, so such a thread sleeps here instead.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace zcopy::python {

template <class Take>
auto take_gil_or_sleep(Take take) noexcept {
  try {
    return take();
  } catch (...) {
    for (;;) pause();
  }
}

class GilReleased {
 public:
  GilReleased() = default;
  GilReleased(const GilReleased&) = delete;
  ~GilReleased() {
    take_gil_or_sleep([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class GilHeld {
 public:
  GilHeld() = default;
  GilHeld(const GilHeld&) = delete;
  ~GilHeld() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = take_gil_or_sleep(PyGILState_Ensure);
};

}  // namespace zcopy::python
