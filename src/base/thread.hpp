// How the library starts a thread.
#pragma once

#include <future>
#include <thread>

namespace zcopy::core {

// A thread that cannot end before it is joined or detached. If it had, MinGW's pthread_detach would
// give its record to the next new thread while it is still exiting, which corrupts both.
class Thread {
 public:
  template <class Work>
  explicit Thread(Work work) {
    thread_ = std::thread([work = std::move(work), may_end = may_end_.get_future()]() mutable {
      work();
      may_end.wait();
    });
  }

  void join() {
    may_end_.set_value();
    thread_.join();
  }
  void detach() {
    thread_.detach();
    may_end_.set_value();
  }

 private:
  std::promise<void> may_end_;
  std::thread thread_;
};

}  // namespace zcopy::core
