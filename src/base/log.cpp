// The user's log callback.
#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>

#include "base/error.hpp"

namespace zcopy::core {
namespace {

struct Log {
  std::mutex mutex;  // A failure may be logged under any other lock, so it has no rank.
  std::atomic<zcopy_log_callback> callback{nullptr};
  void* user_data = nullptr;
};

// It needs no allocation and no destructor, so it works when the host is out of memory, and at
// exit.
Log& the_log() {
  alignas(Log) static std::array<std::byte, sizeof(Log)> room;
  static Log* const log = new (room.data()) Log;
  return *log;
}

}  // namespace

void set_log_callback(zcopy_log_callback callback, void* user_data) noexcept {
  Log& log = the_log();
  const std::scoped_lock lock(log.mutex);
  log.callback = callback;
  log.user_data = user_data;
}

void log_failure(const char* doing) noexcept {
  Log& log = the_log();
  if (log.callback == nullptr) return;
  const Failure failure = current_failure();
  std::array<char, 1024> message{};
  std::snprintf(message.data(), message.size(), "while %s: %s", doing, failure.message);

  const std::scoped_lock lock(log.mutex);
  try {
    if (const zcopy_log_callback callback = log.callback)
      callback(failure.status, message.data(), log.user_data);
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is nobody left to tell.
  }
}

}  // namespace zcopy::core
