// `zcopy advise`: runs a program, and lists its transfers with what to do about each.
#include <iomanip>

#include "cli/launch.hpp"
#include "cli/remedies.hpp"
#include "common/opencl.hpp"
#include "common/text.hpp"
#include "watch/records.hpp"

namespace zcopy::cli {
namespace {

using tools::counted;
using tools::Json;
using watch::shown;
using watch::word;

constexpr size_t kSitesShown = 20;

std::string time_text(double seconds) {
  return tools::text(std::fixed, std::setprecision(seconds < 0.01 ? 2 : 1), seconds * 1e3, " ms");
}

double saving_of(const Json& transfer) {
  const Json& advice = transfer.at("advice");
  return advice.is_null() ? 0 : advice.at("saved_seconds").get<double>();
}

Json transfer_of(const Json& row, Remedies& remedies, std::map<std::string, std::string>& untried) {
  const Json& site = row.at("site");
  Json transfer{{"transfer", site.at("transfer")},
                {"command", site.at("command")},
                {"where", site.at("where")},
                {"device", site.at("device")},
                {"count", row.at("count")},
                {"bytes", row.at("bytes")},
                {"seconds", row.at("nanoseconds").get<double>() / 1e9},
                {"sampled_bytes", row.at("sampled_bytes")},
                {"advice", nullptr}};
  try {
    if (const auto remedy = remedies.best_for(row)) {
      transfer["advice"] = {{"kind", remedy->kind},
                            {"what", remedy->what},
                            {"change", remedy->change},
                            {"saved_seconds", remedy->saved_seconds}};
    }
  } catch (const std::exception& error) {
    untried.try_emplace(word(site, "device"), error.what());
  }
  return transfer;
}

std::string advice_text(const Json& report) {
  std::ostringstream out;
  const Json& transfers = report.at("transfers");
  double seconds = 0;
  double saved = 0;
  size_t unwatched = 0;
  size_t sites = 0;
  for (const Json& transfer : transfers) {
    seconds += transfer.at("seconds").get<double>();
    saved += saving_of(transfer);
    unwatched += transfer.at("transfer") == "download" && transfer.at("sampled_bytes") == 0 ? 1 : 0;
    if (++sites > kSitesShown) continue;
    out << "zcopy advise: " << shown(transfer, "command") << ": "
        << counted(transfer.at("count"), "transfer", "transfers") << ", "
        << tools::size_text(transfer.at("bytes")) << ", " << time_text(transfer.at("seconds"))
        << "\n  where:    " << watch::frames_text(transfer.at("where")) << '\n';
    if (const Json& advice = transfer.at("advice"); !advice.is_null()) {
      out << "  cause:    " << shown(advice, "kind") << ": " << shown(advice, "what")
          << "\n  change:   " << shown(advice, "change") << "\n  saves:    about "
          << time_text(saving_of(transfer)) << '\n';
    }
  }
  if (sites > kSitesShown)
    out << "zcopy advise: ... and " << sites - kSitesShown << " more, which --json lists\n";
  if (unwatched > 0) {
    out << "zcopy advise: at " << counted(unwatched, "call site", "call sites")
        << ", it could not tell whether downloads were read\n";
  }
  for (const auto& [device, reason] : report.at("untried_devices").items()) {
    out << "zcopy advise: no faster route was tried on " << tools::printable(device) << ": "
        << tools::printable(reason.get<std::string>()) << '\n';
  }
  out << "zcopy advise: saw " << counted(report.at("launches"), "launch", "launches") << " and "
      << counted(report.at("objects"), "memory object", "memory objects")
      << "\nzcopy advise: transfers took " << time_text(seconds) << ", of which about "
      << time_text(saved) << " can be saved\n";
  return out.str();
}

}  // namespace

int run_advise(const AdviseArguments& arguments) {
  bool loaded = false;
  uint64_t launches = 0;
  uint64_t objects = 0;
  watch::Table table;
  Json events = Json::array();
  const int program_status =
      run_watched("advise", arguments, arguments.trace_path,
                  {{watch::kAdviseVariable, arguments.trace_path.empty() ? "1" : watch::kTrace}},
                  [&](Json record) {
                    loaded = true;
                    launches += record.at("launches").get<uint64_t>();
                    objects += record.at("objects").get<uint64_t>();
                    for (const Json& row : record.at("rows")) table.merge(row.at("site"), row);
                    for (Json& event : record.at("trace")) events.push_back(std::move(event));
                  })
          .status;

  Remedies remedies;
  std::map<std::string, std::string> untried;
  std::vector<Json> transfers;
  for (const Json& row : table.rows) transfers.push_back(transfer_of(row, remedies, untried));
  std::ranges::stable_sort(transfers, std::greater(), [](const Json& transfer) {
    return std::pair(saving_of(transfer), transfer.at("seconds").get<double>());
  });
  const int status = program_status == 0 && objects == 0 ? kSawNothing : program_status;
  const Json report{{"program", arguments.program},
                    {"program_status", program_status},
                    {"status", status},
                    {"layer_loaded", loaded},
                    {"launches", launches},
                    {"objects", objects},
                    {"transfers", transfers},
                    {"untried_devices", untried}};
  print_report("advise", arguments, report, loaded ? advice_text(report) : "");
  write_json(arguments.trace_path, {{"traceEvents", std::move(events)}});
  return status;
}

}  // namespace zcopy::cli
