// A queue of the checker's own beside one of the program's, and all that is made for it.
#pragma once

#include "watch/watch.hpp"

namespace zcopy::checker {

using namespace watch;

// Ends a rehearsal early.
struct Cancelled {
  const char* reason;
};

// Throws Cancelled.
void require(cl_int code);

class Stage {
 public:
  explicit Stage(cl_command_queue beside);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  cl_context context() const { return context_; }
  cl_device_id device() const { return device_; }
  cl_command_queue queue() const { return queue_; }

  // Calls a function whose last parameter is the status, and releases its result at the end.
  template <class Release, class Create, class... Arguments>
  auto make(Release release, Create create, Arguments... arguments) {
    cl_int code = CL_SUCCESS;
    const auto handle = create(arguments..., &code);
    require(code);
    at_end([=] { release(handle); });
    return handle;
  }
  // These run in reverse order, once the queue is empty. If it never is, they do not run.
  void at_end(std::function<void()> step) { cleanup_.push_back(std::move(step)); }

  // Waits for the queue, for a limited time.
  void finish();

 private:
  cl_context context_;
  cl_device_id device_;
  std::vector<std::function<void()>> cleanup_;
  cl_command_queue queue_;
  bool is_stuck_ = false;
};

}  // namespace zcopy::checker
