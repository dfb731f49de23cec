#include "selftest/report.hpp"

#include <algorithm>
#include <future>

#include "base/error.hpp"
#include "base/thread.hpp"
#include "system/system.hpp"

namespace zcopy::core::selftest {

constexpr std::string_view kTitle = "zcopy selftest, format ";
constexpr std::string_view kFormat = "1\n";

Report::Report(const char* path, std::chrono::seconds step_limit)
    : path_(path), step_limit_(step_limit) {
  constexpr size_t kLongest = 1 << 20;
  file_.reset(open_file(path, "a+"));
  if (!file_ || std::fseek(file_.get(), 0, SEEK_SET) != 0)
    fail(ZCOPY_ERROR_FILE, "'", path, "' cannot be written; name a file in a writable folder");
  text_.resize(kLongest);
  text_.resize(std::fread(text_.data(), 1, text_.size(), file_.get()));
  if (!text_.empty() && !text_.starts_with(kTitle))
    fail(ZCOPY_ERROR_FILE, "'", path, "' is not a report, and would be lost; name another file");
  const bool resumes = text_.starts_with(concat(kTitle, kFormat)) && !has("result");
  file_.reset(open_file(path, resumes ? "a" : "w"));
  if (!resumes) {
    text_.clear();
    write(concat(kTitle, kFormat));
  } else if (!text_.ends_with('\n')) {
    write("FAILED, the process crashed\n");
  }
}

void Report::fact(const std::string& name, const std::string& value) {
  if (!has(name)) write(concat(name, ": ", one_line(value), "\n"));
}

void Report::step(const std::string& name, std::function<std::string()> work) {
  if (has(name)) return;
  write(name + ": ");
  std::packaged_task<std::string()> task(std::move(work));
  std::future<std::string> outcome = task.get_future();
  Thread thread(std::move(task));
  if (outcome.wait_for(step_limit_) != std::future_status::ready) {
    thread.detach();
    write(concat(kHung, "\n"));
    fail(ZCOPY_ERROR_COMMAND_FAILED, "the driver hung in the step '", name,
         "'; end this process, and call again with the same report to go on");
  }
  thread.join();
  std::string line;
  try {
    line = outcome.get();
  } catch (const std::exception& error) {
    line = concat("FAILED, ", error.what());
  }
  write(one_line(line) + "\n");
}

size_t Report::count(std::string_view words) const {
  size_t found = 0;
  for (size_t at = 0; (at = text_.find(words, at)) != std::string::npos; ++at) ++found;
  return found;
}

void Report::write(const std::string& text) {
  if (!file_ || std::fputs(text.c_str(), file_.get()) < 0 || std::fflush(file_.get()) != 0)
    fail(ZCOPY_ERROR_FILE, "'", path_, "' cannot be written; free some space");
  text_ += text;
}

// A message about the scratch file has the report's path, and so perhaps the user's name.
std::string Report::one_line(std::string text) const {
  const std::string quoted = "'" + path_;
  for (size_t at = 0; (at = text.find(quoted, at)) != std::string::npos; ++at)
    text.replace(at, quoted.size(), "'REPORT");
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' '; }, ' ');
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

}  // namespace zcopy::core::selftest
