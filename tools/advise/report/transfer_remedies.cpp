// Remedies for transfers: to do without them or to hide them, and the order of all remedies.
#include <algorithm>
#include <cmath>

#include "advise/report/transfers.hpp"
#include "common/text.hpp"

namespace zcopy::advise {
namespace {

using tools::size_text;
using tools::text;

// The wasted share of all bytes, where the verdicts speak for some of them.
double wasted_share(const Transfers& given, const Verdicts& verdicts, uint64_t eligible_bytes) {
  // One sample of many may be of a step that only warms up.
  if (verdicts.count < 2 && 2 * verdicts.bytes < eligible_bytes) return 0;
  return ratio(verdicts.wasted_bytes, verdicts.bytes) * ratio(eligible_bytes, given.tally.bytes);
}

std::optional<Remedy> needless(const Transfers& given) {
  const TransferTally& tally = given.tally;
  const auto percent = [](double share) { return text(std::lround(100 * share), '%'); };
  // A map's bytes count on their way down and again on their way back.
  const double returned = wasted_share(given, tally.round_trips, tally.returned_bytes);
  if (returned >= (given.is_map() ? 0.25 : 0.5)) {
    if (given.is_map()) {
      return Remedy{"round-trip", "the host maps these bytes for writing, and changes none",
                    "Map them with CL_MAP_READ.", "zcopy_buffer_map(buffer, ZCOPY_READ, &pointer)",
                    returned * given.seconds};
    }
    return Remedy{"round-trip",
                  text("about ", percent(returned),
                       given.kind == "upload"
                           ? " of these bytes had just been downloaded, and the host changed none"
                           : " of these bytes went back to the device, and the host read none"),
                  "Leave them on the device: give the next kernel the first object, or copy there.",
                  "zcopy_copy(workspace, zcopy_at_buffer(to, 0, 0), zcopy_at_buffer(from, 0, 0), "
                  "bytes, 1)",
                  returned * given.seconds};
  }
  if (const double share = wasted_share(given, tally.unchanged, tally.repeated_bytes);
      share >= 0.5) {
    return Remedy{"unchanged-upload",
                  text("about ", percent(share), " of these bytes had been uploaded already"),
                  "Keep the object, and upload only when the bytes have changed.",
                  "zcopy_buffer_wrap(workspace, array, bytes, ZCOPY_READ, NULL, &buffer)",
                  share * given.seconds};
  }
  if (const double share = wasted_share(given, tally.unread, tally.bytes); share >= 0.5) {
    return Remedy{"unread-download",
                  text("the host never read about ", percent(share), " of these bytes"),
                  "Download only the results that the host will read.",
                  "zcopy_buffer_map(buffer, ZCOPY_READ, &pointer)", share * given.seconds};
  }
  return std::nullopt;
}

std::optional<Remedy> fresh_pages(const Transfers& given) {
  if (given.tally.count < 4 || !given.is_mostly(given.tally.cold_bytes)) return std::nullopt;
  const double share = ratio(given.tally.cold_bytes, given.tally.bytes);
  return Remedy{"fresh-pages",
                text(size_text(given.tally.cold_bytes),
                     " went to pages that were never touched, which the system had to provide"),
                "Download into one array that you keep from step to step.",
                "zcopy_set_output(io, \"y\", array, bytes)",
                std::min(share * given.all(Step::kFreshPages), 0.9 * given.seconds)};
}

// Only a device with memory of its own has engines that copy while kernels run.
std::optional<Remedy> overlap(const Transfers& given, double kernel_seconds) {
  if (!given.is_discrete() || given.mean_bytes < kLeastJudgedBytes || given.tally.steps < 8 ||
      !given.is_loop() || !given.is_mostly(given.tally.serial_bytes))
    return std::nullopt;
  return Remedy{"overlap", "these transfers take turns with kernels, and could run beside them",
                "If a step does not need the results of the one before, keep several steps in "
                "flight with a ring.",
                "zcopy_ring_create(workspace, &options, &ring)",
                std::min(given.seconds, kernel_seconds) - given.all(Step::kDrain)};
}

}  // namespace

std::vector<Remedy> remedies_for_transfers(const Case& given, double seconds,
                                           double& kernel_seconds) {
  Transfers transfers{given};
  transfers.seconds = seconds;
  std::vector<Remedy> remedies;
  const auto add = [&](Remedy remedy) {
    remedy.saved_seconds = std::max(remedy.saved_seconds, 0.0);
    transfers.seconds = std::max(transfers.seconds - remedy.saved_seconds, 0.0);
    remedies.push_back(std::move(remedy));
  };
  // With most of the transfers gone, nothing is known of the rest.
  if (const auto remedy = needless(transfers)) return {*remedy};
  if (const auto remedy = fresh_pages(transfers)) add(*remedy);
  if (const auto remedy = better_route(transfers)) add(*remedy);
  if (const auto remedy = overlap(transfers, kernel_seconds);
      remedy && is_worth_it(*remedy, transfers)) {
    kernel_seconds -= remedy->saved_seconds;
    add(*remedy);
  }
  return remedies;
}

}  // namespace zcopy::advise
