// `zcopy selftest`: runs the library's test in a child process, again after each crash or hang.
#include <fstream>
#include <iostream>
#include <random>
#include <zcopy/zcopy.hpp>

#include "cli/commands.hpp"
#include "cli/report_file.hpp"
#include "common/text.hpp"
#include "os/os.hpp"

namespace zcopy::cli {
namespace {

namespace fs = std::filesystem;

// Exit statuses of the child alone.
constexpr int kWhole = 0;
constexpr int kRefused = 64;
constexpr int kHung = 65;

// A driver that has hung, or one that crashes as it is taken down, must not keep the process.
[[noreturn]] void run_as_child(const std::string& device, const SelftestArguments& arguments) {
  const zcopy_selftest_options options{sizeof options, device.c_str(), arguments.step_seconds};
  size_t failures = 0;
  const zcopy_status status = zcopy_selftest(arguments.resume.c_str(), &options, &failures);
  const bool hung = status == ZCOPY_ERROR_COMMAND_FAILED;
  if (status != ZCOPY_OK && !hung)
    std::cerr << "zcopy: " << tools::printable(zcopy_last_error()) << std::endl;
  std::_Exit(status == ZCOPY_OK ? kWhole : hung ? kHung : kRefused);
}

std::string contents_of(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace

int selftest(const std::string& device, const SelftestArguments& arguments) {
  if (!arguments.resume.empty()) run_as_child(device, arguments);
  reserve_reports({arguments.report});
  const fs::path folder =
      fs::temp_directory_path() / tools::text("zcopy-selftest-", std::random_device()());
  if (!fs::create_directory(folder)) tools::refuse(folder.string(), " exists; run it again");
  const std::string journal = (folder / "report").string();
  std::string report;
  for (int status = kHung; status != kWhole && status != kRefused;) {
    status = os::run_self({"selftest", "--resume", journal, "--step-seconds",
                           tools::text(arguments.step_seconds), "--device", device});
    const std::string longer = contents_of(journal);
    if (longer.size() == report.size()) break;
    std::istringstream lines(longer.substr(report.size()));
    // A step that crashed has left its line open, and the next process ends it.
    for (std::string line; std::getline(lines, line);)
      std::cout << tools::printable(line) << (lines.eof() ? "" : "\n") << std::flush;
    report = longer;
  }
  fs::remove_all(folder);
  if (!report.empty()) write_report(arguments.report, report);
  return report.ends_with("\nresult: passed\n") ? 0 : 1;
}

}  // namespace zcopy::cli
