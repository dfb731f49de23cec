// `zcopy check`: runs a program under the checking layer, and reports what that found.
#include <csignal>

#include "check/records.hpp"
#include "cli/launch.hpp"
#include "cli/sarif.hpp"
#include "cli/suppressions.hpp"

namespace zcopy::cli {

int run_check(const CheckArguments& arguments) {
  constexpr int kFindings = 3;
  const Suppressions suppressions(arguments.suppression_paths);
  Variables variables;
  if (arguments.thorough) variables[checker::kThoroughVariable] = "1";
  if (arguments.no_traps) variables[checker::kNoTrapsVariable] = "1";

  checker::Report report;
  const int program_status =
      run_watched("check", arguments, arguments.sarif_path, variables,
                  [&](tools::Json record) { report.add(std::move(record)); });
  if (program_status == 128 + SIGSEGV || program_status == 128 + SIGBUS) report.convict();
  report.suppress([&](const tools::Json& entry) { return suppressions.match(entry); });
  int status = program_status;
  if (status == 0 && report.has_findings()) status = kFindings;
  if (status == 0 && !report.saw_work()) status = kSawNothing;

  tools::Json json{
      {"program", arguments.program}, {"program_status", program_status}, {"status", status}};
  json.update(report.json());
  std::string text = report.loaded() ? report.text() : "";
  if (report.loaded() && status == kSawNothing && program_status == 0)
    text +=
        "zcopy check: that is no pass; run the program so that it launches a kernel on some "
        "memory\n";
  print_report("check", arguments, json, text);
  if (!arguments.sarif_path.empty()) write_json(arguments.sarif_path, sarif_of(json));
  return status;
}

}  // namespace zcopy::cli
