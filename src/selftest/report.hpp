// The report of a selftest, which is also the record from which it resumes. Each line is
// "name: outcome", and the name is on disk before its step begins.
#pragma once

#include <chrono>
#include <cstdio>
#include <functional>
#include <memory>
#include <string>

namespace zcopy::core::selftest {

class Report {
 public:
  Report(const char* path, std::chrono::seconds step_limit);

  // These do nothing if the report has the name already. A step returns its outcome, or throws. It
  // runs on a thread that is left behind if it hangs, so it must own what it uses.
  void fact(const std::string& name, const std::string& value);
  void step(const std::string& name, std::function<std::string()> work);

  size_t count(std::string_view words) const;
  size_t failures() const { return count(": FAILED, "); }
  size_t hangs() const { return count(kHung); }

 private:
  static constexpr const char* kHung = "FAILED, the driver hung";

  bool has(const std::string& name) const { return count("\n" + name + ": ") > 0; }
  void write(const std::string& text);
  std::string one_line(std::string text) const;

  std::string path_;
  std::chrono::seconds step_limit_;
  std::string text_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace zcopy::core::selftest
