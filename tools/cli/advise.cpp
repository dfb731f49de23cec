// `zcopy advise`: runs a program, and says where its memory and its transfers' time went.
#include "advise/report/peaks.hpp"
#include "advise/report/report.hpp"
#include "advise/report/trace.hpp"
#include "cli/launch.hpp"
#include "cli/report_file.hpp"
#include "page/page.hpp"
#include "watch/preload.hpp"

namespace zcopy::cli {
namespace {

using tools::Json;

Json limits_of(const AdviseArguments& arguments, const Json& report) {
  Json limits = Json::array();
  const auto add = [&](const char* option, std::optional<uint64_t> limit, uint64_t bytes) {
    if (!limit) return;
    limits.push_back(
        {{"option", option}, {"limit", *limit}, {"bytes", bytes}, {"is_exceeded", bytes > *limit}});
  };
  const Json& memory = report.at("memory");
  add("--max-host-memory", arguments.max_host_memory, memory.at("host").at("peak_bytes"));
  add("--max-device-memory", arguments.max_device_memory, memory.at("device").at("peak_bytes"));
  add("--max-bytes-moved", arguments.max_bytes_moved, report.at("bytes_moved"));
  return limits;
}

int status_of(int program_status, const advise::Run& run, const Json& limits) {
  if (program_status != 0) return program_status;
  for (const Json& limit : limits) {
    if (limit.at("is_exceeded") == true) return kFindings;
  }
  if (run.objects == 0) return kSawNothing;
  return limits.empty() || run.is_whole ? 0 : kGaps;
}

}  // namespace

int run_advise(const AdviseArguments& arguments) {
  const bool traces = !arguments.trace_path.empty() || !arguments.html_path.empty();
  advise::Run run(traces);
  const Ending ending = run_watched("advise", arguments, arguments.trace_path,
                                    {{watch::kAdviseVariable, traces ? watch::kTrace : "1"}},
                                    [&](const Json& record) { run.add(record); });
  run.close(ending.processes_left, ending.peak_bytes);

  const advise::Rows rows = advise::rows_of(run);
  Json report{{"program", arguments.program}, {"program_status", ending.status}, {"status", 0}};
  report.update(advise::describe_run(run, rows));
  report["limits"] = limits_of(arguments, report);
  const int status = status_of(ending.status, run, report["limits"]);
  report["status"] = status;
  std::string text = run.process_count > 0 ? advise::report_text(report) : "";
  if (status == kGaps && ending.status == 0)
    text += "zcopy advise: that is no pass, as a limit may have been exceeded in those moments\n";
  print_report("advise", arguments, report, text);

  write_report(arguments.trace_path,
               [&](std::ostream& out) { advise::write_trace(out, run, rows); });
  write_report(arguments.html_path, [&](std::ostream& out) {
    page::write_advice(out, {{"report", report},
                             {"history", advise::describe_history(run)},
                             {"timeline", advise::describe_timeline(run, rows)}});
  });
  return status;
}

}  // namespace zcopy::cli
