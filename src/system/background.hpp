// zcopy's own threads, and the end of the process.
//
// A driver must not be called while the process takes it down, so those threads pause once it has
// begun to exit. But a static object's destructor may still call zcopy, and wait for something that
// only they can do, such as signalling a fence's event. So they work for as long as such a call
// lasts.
#pragma once

#include <functional>

namespace zcopy::core {

// `serve` never returns, and calls the driver only inside a BackgroundWork.
void start_background_thread(std::function<void()> serve);

// While one of these lives, the exit waits. Making one blocks while the threads are paused.
class BackgroundWork {
 public:
  BackgroundWork();
  BackgroundWork(const BackgroundWork&) = delete;
  ~BackgroundWork();
};

// Lives for one call of the C API.
class ApiCall {
 public:
  ApiCall() noexcept;
  ApiCall(const ApiCall&) = delete;
  ~ApiCall();

 private:
  bool is_during_exit_;
};

}  // namespace zcopy::core
