#include "cli/crash_guard.hpp"

#include <unistd.h>

#include <atomic>
#include <string_view>

namespace zcopy::cli {
namespace {

std::atomic<const std::vector<const char*>*> guarded_paths;

void clean_up(int signal) {
  // Several of the driver's threads may crash at once; the first one ends the process.
  const auto* paths = guarded_paths.exchange(nullptr);
  while (paths == nullptr) pause();
  for (const char* path : *paths) unlink(path);
  const bool crashed =
      signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGABRT;
  const std::string_view message =
      crashed ? "zcopy: the kernel crashed, and no output was written; check that it stays inside "
                "its arrays, and set --global or --output-shape if they differ in size\n"
              : "zcopy: interrupted, and no output was written\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, message.data(), message.size());
  _exit(crashed ? 1 : 128 + signal);
}

}  // namespace

CrashGuard::CrashGuard(std::vector<const char*> unfinished) : unfinished_(std::move(unfinished)) {
  guarded_paths = &unfinished_;
  struct sigaction action {};
  action.sa_handler = clean_up;
  sigfillset(&action.sa_mask);
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction old {};
    sigaction(signal, nullptr, &old);
    if (old.sa_handler == SIG_IGN) continue;
    replaced_.emplace_back(signal, old);
    sigaction(signal, &action, nullptr);
  }
}

CrashGuard::~CrashGuard() {
  for (const auto& [signal, old] : replaced_) sigaction(signal, &old, nullptr);
}

}  // namespace zcopy::cli
