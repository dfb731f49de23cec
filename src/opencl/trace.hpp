// The Chrome trace that ZCOPY_TRACE asks for: one track for each queue, and one for its waits.
#pragma once

#include <deque>

#include "opencl/handle.hpp"

namespace zcopy::core {

// Opens the file at the first call. Throws if it cannot be written.
bool tracing();

class Track {
 public:
  explicit Track(cl_command_queue queue);
  Track(const Track&) = delete;
  Track& operator=(const Track&) = delete;
  ~Track() { write_ended(); }

  // Brackets the commands enqueued while it lives, or a wait on the host. `track` may be null.
  class Span {
   public:
    Span(Track* track, const char* name, size_t bytes, bool on_host = false)
        : track_(track), name_(name), bytes_(bytes) {
      if (track_ != nullptr) start(on_host);
    }
    Span(const Span&) = delete;
    Span& operator=(const Span&) = delete;
    ~Span() {
      if (track_ != nullptr) logging_failure("tracing", [&] { end(); });
    }

   private:
    void start(bool on_host);
    void end();

    Track* track_;
    const char* name_;
    size_t bytes_;
    bool on_host_ = false;
    double start_us_ = 0;
    Event first_;
  };

 private:
  struct Pending {
    const char* name;
    size_t bytes;
    double enqueued_us;
    Event first;
    Event last;
  };

  Event mark() const;
  void write_ended() noexcept;

  cl_command_queue queue_;
  bool profiled_;
  int id_;
  std::deque<Pending> pending_;
};

}  // namespace zcopy::core
