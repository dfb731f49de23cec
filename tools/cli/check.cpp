// `zcopy check`: runs a program under the checking layer, and reports what that found.
#include <algorithm>
#include <csignal>

#include "check/report/report.hpp"
#include "cli/launch.hpp"
#include "cli/report_file.hpp"
#include "cli/sarif.hpp"
#include "cli/suppressions.hpp"
#include "common/text.hpp"
#include "page/page.hpp"
#include "watch/preload.hpp"

namespace zcopy::cli {
namespace {

unsigned kinds_named(const std::vector<std::string>& patterns) {
  unsigned bits = 0;
  for (const std::string& pattern : patterns) {
    if (kinds_fitting(pattern) == 0)
      tools::refuse('\'', pattern,
                    "' is no kind of finding; use one from the report, such as stale-read");
    bits |= kinds_fitting(pattern);
  }
  return bits;
}

Variables variables_for(const CheckArguments& arguments) {
  Variables variables;
  if (arguments.traps) variables[watch::kTrapsVariable] = "1";
  const unsigned chosen = arguments.kinds.empty() ? ~0U : kinds_named(arguments.kinds);
  variables[checker::kSkippedKindsVariable] =
      tools::text(~chosen | kinds_named(arguments.skipped_kinds));
  std::string& kernels = variables[checker::kKernelsVariable] =
      arguments.kernels.empty() ? "*" : "";
  for (const std::string& pattern : arguments.kernels) kernels += pattern + ' ';
  return variables;
}

}  // namespace

int run_check(const CheckArguments& arguments) {
  const Suppressions suppressions(arguments.suppression_paths);
  checker::Report report;
  const Ending ending =
      run_watched("check", arguments, arguments.sarif_path, variables_for(arguments),
                  [&](tools::Json record) { report.add(std::move(record)); });
  if (ending.status == 128 + SIGSEGV || ending.status == 128 + SIGBUS) report.convict();
  report.close(ending.processes_left);
  report.suppress([&](const tools::Json& entry) { return suppressions.match(entry); });
  report.accept_gaps([&](const std::string& name) {
    return std::ranges::any_of(arguments.accepted_gaps,
                               [&](const auto& pattern) { return fits(pattern, name); });
  });
  // A pattern that chooses no launch is more likely a slip than a wish.
  const bool chose_none = !arguments.kernels.empty() && report.left_all_out();
  const int status = ending.status != 0                 ? ending.status
                     : report.has_findings()            ? kFindings
                     : !report.saw_work() || chose_none ? kSawNothing
                     : report.has_gaps()                ? kGaps
                                                        : 0;

  tools::Json json{
      {"program", arguments.program}, {"program_status", ending.status}, {"status", status}};
  json.update(report.json());
  std::string text = report.loaded() ? report.text() : "";
  if (report.loaded() && status == kSawNothing && ending.status == 0) {
    text += report.saw_work()
                ? "zcopy check: that is no pass; --kernel names none that was launched\n"
                : "zcopy check: that is no pass; run the program so that it launches a "
                  "kernel on some memory\n";
  }
  print_report("check", arguments, json, text);
  if (!arguments.sarif_path.empty()) write_json(arguments.sarif_path, sarif_of(json));
  write_report(arguments.html_path, [&](std::ostream& out) {
    page::write_findings(out, {{"report", json}});
  });
  return status;
}

}  // namespace zcopy::cli
