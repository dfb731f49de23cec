// Gates that hold the model test's work back.
#pragma once

#include <condition_variable>
#include <mutex>

#include "model/descriptors.hpp"
#include "support/fixture.hpp"

namespace zcopy::model {

// Holds queues back behind user events and fences. A call that waits for such a queue would never
// return, so a second thread opens the gates once a call has blocked for a while. A call that
// should have waited returns before that, with its work still undone.
class Gates {
 public:
  Gates();
  ~Gates();

  cl::UserEvent add(const cl::Context& context);
  void add(const std::shared_ptr<Fence>& fence);
  void open();
  // Returns whether the gates had to be opened for the call to return.
  bool watch(std::chrono::microseconds patience, const std::function<void()>& call);

 private:
  void open_locked();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::function<void()>> closed_;  // Each opens one.
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  bool stopping_ = false;
  std::thread opener_;
};

}  // namespace zcopy::model
