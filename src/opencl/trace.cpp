#include "opencl/trace.hpp"

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "base/mutex.hpp"
#include "system/system.hpp"

namespace zcopy::core {
namespace {

std::FILE* trace_file() {
  static std::FILE* const file = []() -> std::FILE* {
    const char* path = std::getenv("ZCOPY_TRACE");
    if (path == nullptr || *path == '\0') return nullptr;
    std::FILE* opened = open_file(path, "w");
    // Seeking is how the file stays whole JSON after every event.
    if (opened == nullptr || std::fseek(opened, 0, SEEK_SET) != 0) {
      if (opened != nullptr) std::fclose(opened);
      fail(ZCOPY_ERROR_FILE, "ZCOPY_TRACE names '", path,
           "', which cannot be written; name a file in a writable folder");
    }
    std::fputs(R"([{"ph":"M","pid":1,"name":"process_name","args":{"name":"zcopy"}}])", opened);
    std::fflush(opened);
    return opened;
  }();
  return file;
}

// Guards the file, and every track's pending spans.
Mutex<Rank::kTable> mutex;

void write(const std::string& event) {
  std::fseek(trace_file(), -1, SEEK_END);
  std::fputs(concat(",\n", event, "]").c_str(), trace_file());
  std::fflush(trace_file());
}

void write_span(int track, const char* name, size_t bytes, double start_us, double end_us) {
  // Whole nanoseconds with an exponent, since a decimal point would depend on the locale.
  const auto number = [](double us) { return concat(std::llround(us * 1000), "e-3"); };
  write(concat(R"({"ph":"X","pid":1,"tid":)", track, R"(,"name":")", name, R"(","ts":)",
               number(start_us), R"(,"dur":)", number(std::max(0.0, end_us - start_us)),
               R"(,"args":{"bytes":)", bytes, "}}"));
}

double now_us() {
  using Clock = std::chrono::steady_clock;
  static const Clock::time_point start = Clock::now();
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

}  // namespace

bool tracing() { return trace_file() != nullptr; }

Track::Track(cl_command_queue queue)
    : queue_(queue),
      profiled_(
          (info<cl_command_queue_properties>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES) &
           CL_QUEUE_PROFILING_ENABLE) != 0) {
  const std::scoped_lock lock(mutex);
  static int tracks = 0;
  const int number = tracks++;
  id_ = 2 * number;
  for (const int host : {0, 1}) {
    write(concat(R"({"ph":"M","pid":1,"tid":)", id_ + host,
                 R"(,"name":"thread_name","args":{"name":")",
                 host != 0 ? "waits for stream " : "stream ", number, R"("}})"));
  }
}

Event Track::mark() const {
  Event event;
  clEnqueueMarkerWithWaitList(queue_, 0, nullptr, event.out());
  return event;
}

void Track::write_ended() noexcept {
  logging_failure("tracing", [&] {
    const std::scoped_lock lock(mutex);
    while (!pending_.empty()) {
      const auto status = info<cl_int>(clGetEventInfo, pending_.front().last.get(),
                                       CL_EVENT_COMMAND_EXECUTION_STATUS);
      if (status > CL_COMPLETE) return;
      const Pending span = std::move(pending_.front());
      pending_.pop_front();
      // The moment at which the first marker was enqueued is known on both clocks.
      const auto queued =
          info<cl_ulong>(clGetEventProfilingInfo, span.first.get(), CL_PROFILING_COMMAND_QUEUED);
      const auto end_us = [&](const Event& event) {
        const auto end =
            info<cl_ulong>(clGetEventProfilingInfo, event.get(), CL_PROFILING_COMMAND_END);
        return span.enqueued_us + static_cast<double>(static_cast<int64_t>(end - queued)) / 1000;
      };
      write_span(id_, span.name, span.bytes, end_us(span.first), end_us(span.last));
    }
  });
}

void Track::Span::start(bool on_host) {
  on_host_ = on_host;
  start_us_ = now_us();
  if (!on_host && track_->profiled_) first_ = track_->mark();
}

void Track::Span::end() {
  Event last = first_ ? track_->mark() : Event();
  std::unique_lock lock(mutex);
  if (last) {
    return track_->pending_.push_back(
        {name_, bytes_, start_us_, std::move(first_), std::move(last)});
  }
  write_span(track_->id_ + (on_host_ ? 1 : 0), name_, bytes_, start_us_, now_us());
  lock.unlock();
  track_->write_ended();
}

}  // namespace zcopy::core
