// What the remedies for transfers share.
#pragma once

#include <algorithm>

#include "advise/report/remedies.hpp"

namespace zcopy::advise {

using Step = Trial::Step;

inline constexpr uint64_t kLeastWorthFreeing = 1 << 20;
inline constexpr double kLeastWorthSaving = 0.1;  // Of the transfers' time.

// A call site's transfers, as they will be after the remedies so far.
struct Transfers : Case {
  const TransferTally& tally = site.tally.transfers;
  std::string kind = site.description.at("transfer");
  double count = static_cast<double>(tally.count);
  double mean_bytes = ratio(tally.bytes, tally.count);
  double seconds = 0;

  bool is_map() const { return kind == "map" || kind == "wrap"; }
  bool is_discrete() const { return device.home == kInDevice; }
  bool is_mostly(uint64_t bytes) const { return 2 * bytes >= tally.bytes; }
  uint64_t twice_bytes() const { return site.tally.highs.twice_bytes; }
  // A loader may launch between its uploads too, but then it keeps what it has uploaded.
  bool is_loop() const { return tally.steps >= 2 && tally.bytes > 2 * twice_bytes(); }
  double all(Step step) const {
    const bool has_size = step != Step::kHandOver && step != Step::kDrain;
    return count * tried(step, has_size ? mean_bytes : 0);
  }
  // Where one array feeds many objects, each of those becomes an array, whose pages cost as much.
  double copying_seconds() const {
    if (kind != "upload" || !is_mostly(tally.reused_bytes)) return seconds;
    const double new_share = 1 - ratio(tally.repeated_bytes, tally.bytes);
    if (new_share < 0.5) return seconds;
    return std::min(seconds,
                    std::max(seconds - new_share * all(Step::kNewObject), all(Step::kUpload)));
  }
  // A GPU keeps its images in a layout of its own, which its kernels read faster.
  bool may_share(zcopy_memory_kind memory) const {
    return trial != nullptr && (device.home == kInHost || site.description.at("image") == false) &&
           trial->gains_from_sharing(memory);
  }
};

bool is_worth_it(const Remedy& remedy, const Transfers& given);
// Another way for the same bytes to reach the device, or to come back.
std::optional<Remedy> better_route(const Transfers& given);

}  // namespace zcopy::advise
