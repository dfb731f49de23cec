// An in-order queue of a workspace's.
#pragma once

#include "buffer/buffer.hpp"

namespace zcopy::core {

class Stream {
 public:
  Stream(std::shared_ptr<Workspace> workspace, std::shared_ptr<Queue> queue)
      : workspace_(std::move(workspace)), queue_(std::move(queue)) {}

  Workspace& workspace() const { return *workspace_; }
  const std::shared_ptr<Queue>& queue() const { return queue_; }

  // Remembers the events' failure for wait(), since a driver need not pass it down the queue.
  Event join(Events after) {
    queue_->barrier(after);
    Event joined = queue_->marker(after);
    if (after.empty()) return joined;
    const std::scoped_lock lock(mutex_);
    while (!joins_.empty() && has_completed(joins_.front().get())) joins_.pop_front();
    joins_.push_back(joined);
    return joined;
  }

  void wait() {
    std::unique_lock lock(mutex_);
    const std::deque<Event> joins = std::exchange(joins_, {});
    lock.unlock();
    FirstFailure failure;
    for (const Event& join : joins) failure.attempt([&] { queue_->wait(join.get()); });
    failure.attempt([&] { queue_->wait(); });
    failure.rethrow();
  }

 private:
  std::shared_ptr<Workspace> workspace_;
  std::shared_ptr<Queue> queue_;
  Mutex<Rank::kTable> mutex_;
  std::deque<Event> joins_;
};

}  // namespace zcopy::core
