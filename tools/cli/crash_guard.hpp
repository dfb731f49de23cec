// On a CPU a faulty kernel crashes the process. While a guard lives, a crash or an interrupt
// removes the unfinished files and says what happened.
#pragma once

#include <csignal>
#include <vector>

namespace zcopy::cli {

class CrashGuard {
 public:
  // The paths must outlive the guard.
  explicit CrashGuard(std::vector<const char*> unfinished);
  CrashGuard(const CrashGuard&) = delete;
  CrashGuard& operator=(const CrashGuard&) = delete;
  ~CrashGuard();

 private:
  std::vector<const char*> unfinished_;
  std::vector<std::pair<int, struct sigaction>> replaced_;
};

}  // namespace zcopy::cli
