#include "advise/report/transfers.hpp"

namespace zcopy::advise {

bool is_worth_it(const Remedy& remedy, const Transfers& given) {
  if (remedy.saved_seconds > kLeastWorthSaving * given.seconds) return true;
  // Memory is not bought with a loop's time.
  return remedy.saved_bytes >= kLeastWorthFreeing &&
         (remedy.saved_seconds >= 0 || !given.is_loop());
}

bool is_in_place(const Case& given) {
  const Transfers transfers{given};
  const Json& site = given.site.description;
  if (given.trial == nullptr || !transfers.is_map()) return false;
  if (given.device.home != kInHost && site.at("image") == true) return false;
  if (transfers.kind == "wrap") {
    const ObjectTally& objects = given.site.tally.objects;
    return given.trial->wraps_in_place(objects.bytes / std::max<uint64_t>(objects.count, 1),
                                       site.at("alignment"));
  }
  const bool may_be_hosts = given.device.home == kInHost || site.at("host_allocated") == true;
  return may_be_hosts && !transfers.is_discrete() && given.trial->allocates_in_place();
}

double transfer_seconds(const Case& given) {
  constexpr uint64_t kEnoughTimed = 16;
  const Transfers transfers{given};
  const TransferTally& tally = transfers.tally;
  const double timed = seconds_of(tally.timed_nanoseconds);
  const double timed_share = ratio(tally.timed_bytes, tally.bytes);
  if (timed_share >= 0.9 || (tally.timed_count >= kEnoughTimed && timed_share > 0))
    return timed / timed_share;
  double tried = 0;
  if (transfers.is_map() || transfers.is_mostly(tally.pinned_bytes)) {
    tried = transfers.all(Step::kPinnedCopy);
  } else if (transfers.kind == "upload") {
    tried = transfers.all(Step::kUpload) +
            (1 - ratio(tally.repeated_bytes, tally.bytes)) * transfers.all(Step::kNewObject);
  } else {
    tried = transfers.all(Step::kDownload) +
            ratio(tally.cold_bytes, tally.bytes) * transfers.all(Step::kFreshPages);
  }
  return timed + std::max((1 - timed_share) * tried, seconds_of(tally.enqueue_nanoseconds));
}

}  // namespace zcopy::advise
