// zcopy objects on which threads wait without the GIL. The record of calls is used only with the
// GIL held. A thread that has a call on record and is alone may use the object's owner without it.
#pragma once

#include <thread>

#include "native.hpp"

namespace zcopy::python {

// The calls that are under way on an object, or on a ring and its ios.
struct Calls {
  int count = 0;
  std::thread::id called_back;  // The thread that is in a function of the user's, inside a call.
};

// Owns an object, and keeps it from being released under a thread that waits.
template <class Object>
class Shared {
 public:
  explicit Shared(Object object, std::shared_ptr<Calls> calls = std::make_shared<Calls>())
      : object_(std::move(object)), calls_(std::move(calls)) {}
  Shared(Shared&&) noexcept = default;
  ~Shared() { drop(); }

  explicit operator bool() const { return static_cast<bool>(object_); }

  Object& get() {
    if (!object_) throw Error(ZCOPY_ERROR_RELEASED, "it has been released; make a new one");
    return object_;
  }

  // The same, unless another thread is inside a call on it.
  Object& alone() {
    if (is_busy()) {
      throw Error(ZCOPY_ERROR_WRONG_OWNER,
                  "another thread is using it, or this is a signal's handler that has interrupted "
                  "a call on it; wait for that thread, or raise an exception from the handler");
    }
    return get();
  }

  // For a call that must not be refused.
  void wait_until_alone() {
    while (is_busy()) {
      const GilReleased unlocked;
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }

  // The same as alone(), unless any thread is inside a call.
  Object& unused() {
    if (calls_->called_back == std::this_thread::get_id())
      throw Error(ZCOPY_ERROR_IN_RUN, "it is calling your function; release it afterwards");
    return alone();
  }

  // While it lives, this thread may use the object from inside its own call on it.
  class CalledBack {
   public:
    explicit CalledBack(Shared& shared)
        : calls_(*shared.calls_),
          earlier_(std::exchange(calls_.called_back, std::this_thread::get_id())) {}
    CalledBack(const CalledBack&) = delete;
    ~CalledBack() { calls_.called_back = earlier_; }

   private:
    Calls& calls_;
    std::thread::id earlier_;
  };

  // Counts as a call on the object for as long as it lives.
  class Use {
   public:
    explicit Use(Shared& shared) : calls_(*shared.calls_) { ++calls_.count; }
    Use(const Use&) = delete;
    ~Use() { --calls_.count; }

   private:
    Calls& calls_;
  };

  template <class Call>
  auto without_gil(Call call) {
    Object& object = get();
    const Use use(*this);
    const GilReleased unlocked;
    return call(object);
  }

  template <class Call>
  auto alone_without_gil(Call call) {
    alone();
    return without_gil(call);
  }

  // Takes the object out and hands it to `call`. Doing so twice is harmless.
  template <class Call>
  void release(Call call) {
    if (!object_) return;
    Object last = std::move(unused());
    const GilReleased unlocked;
    call(std::move(last));
  }

  // For an object that nothing can be using.
  void drop() noexcept {
    if (!object_) return;
    Object taken = std::move(object_);
    const GilReleased unlocked;
    const Object last = std::move(taken);
  }

 private:
  bool is_busy() const {
    return calls_->count > 0 && calls_->called_back != std::this_thread::get_id();
  }

  Object object_;
  std::shared_ptr<Calls> calls_;
};

// Releases the buffer or frame of `owner`. A refusal leaves both as they were. A failure to write
// back does not: the object is gone all the same, so its owner lets go of the memory.
template <class Object, class Owner>
void release_and_clear(Shared<Object>& shared, Owner& owner) {
  shared.unused();
  try {
    shared.release([](Object last) { last.release(); });
  } catch (...) {
    owner.clear();
    throw;
  }
  owner.clear();
}

}  // namespace zcopy::python
