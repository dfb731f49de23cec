#include "model/gates.hpp"

namespace zcopy::model {

Gates::Gates()
    : opener_([this] {
        for (std::unique_lock lock(mutex_); !stopping_;) {
          if (!deadline_) {
            changed_.wait(lock);
          } else if (const auto due = *deadline_; std::chrono::steady_clock::now() < due) {
            changed_.wait_until(lock, due);
          } else {
            open_locked();
          }
        }
      }) {}

Gates::~Gates() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  opener_.join();
}

cl::UserEvent Gates::add(const cl::Context& context) {
  cl::UserEvent gate(context);
  const std::scoped_lock lock(mutex_);
  closed_.emplace_back([gate]() mutable { gate.setStatus(CL_COMPLETE); });
  return gate;
}

void Gates::add(const std::shared_ptr<Fence>& fence) {
  const std::scoped_lock lock(mutex_);
  closed_.emplace_back([fence] { fence->signal(); });
}

void Gates::open() {
  const std::scoped_lock lock(mutex_);
  open_locked();
}

// The newest opens first, so that work which lacks an ordering overtakes what it should follow.
void Gates::open_locked() {
  for (; !closed_.empty(); closed_.pop_back()) {
    closed_.back()();
    if (closed_.size() > 1) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  deadline_.reset();
}

bool Gates::watch(std::chrono::microseconds patience, const std::function<void()>& call) {
  std::unique_lock lock(mutex_);
  const bool any_closed = !closed_.empty();
  if (any_closed) {
    deadline_ = std::chrono::steady_clock::now() + patience;
    changed_.notify_one();
  }
  lock.unlock();
  call();
  lock.lock();
  deadline_.reset();
  return any_closed && closed_.empty();
}

}  // namespace zcopy::model
