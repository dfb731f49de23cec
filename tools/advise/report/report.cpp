#include "advise/report/report.hpp"

#include "advise/report/peaks.hpp"
#include "common/text.hpp"

namespace zcopy::advise {
namespace {

Json describe_remedy(const Remedy& remedy, bool was_tried) {
  return {{"kind", remedy.kind},
          {"what", remedy.what},
          {"change", remedy.change},
          {"call", remedy.call},
          {"saved_seconds", was_tried ? Json(remedy.saved_seconds) : Json()},
          {"saved_bytes", was_tried ? Json(remedy.saved_bytes) : Json()}};
}

// `figures` gives what is particular to this kind of row.
template <class Figures>
Json describe_rows(const Run& run, const Rows& all, const std::vector<Row>& rows, Figures figures) {
  Json list = Json::array();
  for (const Row& row : rows) {
    const CallSite& site = run.sites[row.site];
    Json entry{{"site", row.site}};
    for (const char* key : {"command", "where", "location", "device"})
      entry[key] = site.description.at(key);
    entry.update(figures(site));
    entry.update({{"seconds", row.seconds}, {"advice", nullptr}, {"more_advice", Json::array()}});
    for (const Remedy& remedy : row.remedies) {
      Json advice = describe_remedy(remedy, !all.untried.contains(site.device));
      if (entry["advice"].is_null()) {
        entry["advice"] = std::move(advice);
      } else {
        entry["more_advice"].push_back(std::move(advice));
      }
    }
    list.push_back(std::move(entry));
  }
  return list;
}

Json transfer_figures(const CallSite& site) {
  const TransferTally& tally = site.tally.transfers;
  return {{"transfer", site.description.at("transfer")},
          {"count", tally.count},
          {"bytes", tally.bytes},
          {"timed_bytes", tally.timed_bytes},
          {"sampled_bytes", tally.unchanged.bytes + tally.unread.bytes},
          {"twice_bytes", site.tally.highs.twice_bytes}};
}

Json allocation_figures(const CallSite& site) {
  const ObjectTally& tally = site.tally.objects;
  return {{"count", tally.count},
          {"bytes", tally.bytes},
          {"peak_bytes", site.tally.highs.asked_bytes},
          {"unreleased_bytes", tally.bytes - tally.released_bytes}};
}

Json wait_figures(const CallSite& site) { return {{"count", site.tally.waits.count}}; }

Json notes_on(const Run& run, const Rows& rows) {
  Json notes = Json::array();
  size_t unjudged = 0;
  for (const Row& row : rows.transfers) {
    const CallSite& site = run.sites[row.site];
    if (site.description.at("transfer") == "download" && site.tally.transfers.unread.count == 0)
      ++unjudged;
  }
  if (unjudged > 0) {
    notes.push_back(tools::text("at ", tools::counted(unjudged, "call site", "call sites"),
                                ", it could not tell whether downloads were read"));
  }
  if (!rows.untried.empty())
    notes.push_back("with no trial, all maps count as transfers, though some may be in place");
  if (!run.sees_frees)
    notes.push_back("without the preloaded library, it could not tell what is held twice");
  if (!run.unknown_function.empty()) {
    notes.push_back(tools::text("it does not see what ", run.unknown_function,
                                " does, so it could not tell which objects were used"));
  }
  if (!run.is_whole) {
    notes.push_back(
        "a process was killed, skipped its destructors or is still running, so its last moments "
        "are missing");
  }
  return notes;
}

}  // namespace

Json describe_run(const Run& run, const Rows& rows) {
  uint64_t moved = 0;
  for (const Row& row : rows.transfers) moved += run.sites[row.site].tally.transfers.bytes;
  uint64_t in_place = run.bytes_in_place;
  for (const size_t site : rows.sites_in_place) in_place += run.sites[site].tally.transfers.bytes;
  Json untried = Json::object();
  for (const auto& [device, reason] : rows.untried) untried[run.devices[device].name] = reason;
  Json devices = Json::array();
  for (const DeviceFacts& device : run.devices) devices.push_back(device.name);
  return {{"layer_loaded", run.process_count > 0},
          {"processes", run.process_count},
          {"is_whole", run.is_whole},
          {"devices", devices},
          {"launches", run.launches},
          {"objects", run.objects},
          {"seconds", seconds_of(run.history.nanoseconds())},
          {"bytes_moved", moved},
          {"bytes_in_place", in_place},
          {"memory", describe_peaks(run, rows)},
          {"allocations", describe_rows(run, rows, rows.allocations, allocation_figures)},
          {"transfers", describe_rows(run, rows, rows.transfers, transfer_figures)},
          {"waits", describe_rows(run, rows, rows.waits, wait_figures)},
          {"untried_devices", untried},
          {"notes", notes_on(run, rows)}};
}

}  // namespace zcopy::advise
