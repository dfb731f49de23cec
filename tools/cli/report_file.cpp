#include "cli/report_file.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include "common/text.hpp"
#include "os/os.hpp"

namespace zcopy::cli {
namespace {

// How each kind of report starts, without its spaces and line ends.
constexpr std::array kReportOpenings{
    R"({"program":[)",
    R"({"traceEvents":[)",
    R"({"version":"2.1.0","runs":[{"tool":{"driver":{"name":"zcopycheck")",
    R"(<!DOCTYPEhtml><metaname="generator"content="zcopy">)",
    "zcopyselftest,format",
};

// A pipe, a terminal or a name such as /dev/stdout. A report follows what is there already.
bool takes_report_as_stream(const std::string& path) {
  return !std::filesystem::is_regular_file(path) || os::names_open_stream(path);
}

bool starts_as_report(const std::string& path) {
  std::string start(256, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  std::erase(start, ' ');
  std::erase(start, '\n');
  return std::ranges::any_of(kReportOpenings,
                             [&](const char* opening) { return start.starts_with(opening); });
}

void require_nothing_to_lose(const std::string& path) {
  if (std::filesystem::file_size(path) == 0 || starts_as_report(path)) return;
  tools::refuse(path,
                ": it is not a report of zcopy's, and would be lost; name another file for the "
                "report. A program to run goes after --");
}

}  // namespace

void reserve_reports(const std::vector<std::string>& paths) {
  std::vector<std::string> reserved;
  for (const std::string& path : paths) {
    if (path.empty()) continue;
    if (!std::ofstream(path, std::ios::app))
      tools::refuse(path, ": it cannot be written; name a file in a writable folder");
    if (takes_report_as_stream(path)) continue;
    require_nothing_to_lose(path);
    for (const std::string& other : reserved) {
      if (std::filesystem::equivalent(path, other))
        tools::refuse(path, ": two reports would go to it; name a file for each");
    }
    reserved.push_back(path);
  }
}

void write_report(const std::string& path, const std::string& report) {
  write_report(path, [&](std::ostream& out) { out << report; });
}

void write_report(const std::string& path, const std::function<void(std::ostream&)>& write) {
  if (path.empty()) return;
  const bool appends = takes_report_as_stream(path);
  // The program may have written the file since it was reserved.
  if (!appends) require_nothing_to_lose(path);
  std::ofstream file(path, std::ios::binary | (appends ? std::ios::app : std::ios::trunc));
  write(file);
  if (!file.flush()) tools::refuse(path, ": it could not be written; check the disk");
}

}  // namespace zcopy::cli
