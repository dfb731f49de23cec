// Remedies for objects that live too long or too briefly.
#include <unistd.h>

#include "advise/report/remedies.hpp"
#include "common/text.hpp"

namespace zcopy::advise {
namespace {

using tools::size_text;
using tools::text;

// Fewer could be a program's start, and no habit.
constexpr uint64_t kLeastSteps = 8;
constexpr const char* kSetsNoneAside =
    ". This driver sets no memory aside before a first use, but others may";

std::optional<Remedy> leak(const Case& given) {
  const auto& [site, transfers, objects, waits, highs] = given.site.tally;
  // A queue of frames, or a step's temporaries, stop growing.
  const bool still_grows = ratio(objects.growing_steps, objects.steps) > 0.75;
  if (objects.abandoned_count < kLeastSteps || objects.steps < kLeastSteps || !still_grows)
    return std::nullopt;
  const uint64_t untaken_bytes =
      given.device.is_lazy ? std::min(objects.abandoned_bytes, objects.unused_bytes) : 0;
  const uint64_t bytes = std::min(objects.abandoned_bytes - untaken_bytes, highs.asked_bytes);
  const uint64_t mean_bytes = objects.abandoned_bytes / objects.abandoned_count;
  // malloc would use a released object's pages again.
  const bool saves_time =
      given.device.home == kInHost && given.site.description.at("transfer") != "wrap";
  const double each =
      saves_time ? given.tried(Trial::Step::kNewObject, static_cast<double>(mean_bytes)) : 0;
  return Remedy{"leak",
                text(objects.abandoned_count, " objects of about ", size_text(mean_bytes),
                     " stayed after their last use, and their number kept growing"),
                "Release each object once its last command is enqueued.",
                "",
                each * ratio(bytes, mean_bytes),
                bytes};
}

std::optional<Remedy> never_used(const Case& given) {
  const auto& [site, transfers, objects, waits, highs] = given.site.tally;
  // The last moments may have used it.
  if (!given.run.is_whole) return std::nullopt;
  if (std::max(objects.only_filled_bytes, objects.unused_bytes) < kLeastJudgedBytes)
    return std::nullopt;
  const uint64_t untouched = std::min(objects.unused_bytes, highs.unused_bytes);
  const uint64_t saved = objects.only_filled_bytes + (given.device.is_lazy ? 0 : untouched);
  const bool is_filled = objects.only_filled_bytes > objects.unused_bytes;
  return Remedy{"never-used",
                is_filled ? text(size_text(objects.only_filled_bytes),
                                 " of these objects were filled, and never read")
                          : text("no command used ", size_text(objects.unused_bytes),
                                 " of these objects", given.device.is_lazy ? kSetsNoneAside : ""),
                "Make each object only when a command needs it.",
                "",
                0,
                std::min(saved, highs.asked_bytes)};
}

std::optional<Remedy> made_early(const Case& given) {
  const auto& [site, transfers, objects, waits, highs] = given.site.tally;
  const double passed = ratio(objects.early_byte_launches, objects.early_bytes);
  if (objects.early_bytes < kLeastJudgedBytes || passed < ratio(given.run.launches, 4))
    return std::nullopt;
  return Remedy{
      "made-early",
      text(size_text(objects.early_bytes), " lay unused through about ", std::lround(passed),
           " of the ", given.run.launches, " launches",
           given.device.is_lazy ? kSetsNoneAside : ", and only until then can they be saved"),
      "Make each object just before its first use, or give it the block of an earlier "
      "one that is done.",
      "zcopy_pool_allocate(pool, stream, bytes, &buffer)",
      0,
      given.device.is_lazy ? 0 : std::min(objects.early_bytes, highs.unused_bytes)};
}

// A CPU's new object is cheap if malloc still has its pages. The program's faults tell how often
// not.
double share_of_fresh_objects(const Case& given) {
  if (given.device.home != kInHost) return 1;
  uint64_t made_bytes = 0;
  for (const CallSite& site : given.run.sites)
    made_bytes += site.tally.objects.bytes + site.tally.transfers.cold_bytes;
  uint64_t needed_bytes = 0;  // The pages that the program had before its first object.
  for (const Moment& moment : given.run.history.moments) {
    needed_bytes = minus_or_zero(moment.resident_bytes, moment.file_bytes);
    if (moment.levels[kInHost].bytes > 0) break;
  }
  const uint64_t faulted_bytes = given.run.faults * sysconf(_SC_PAGESIZE);
  return std::min(ratio(minus_or_zero(faulted_bytes, needed_bytes), made_bytes), 1.0);
}

std::optional<Remedy> made_each_step(const Case& given) {
  const auto& [site, transfers, objects, waits, highs] = given.site.tally;
  const uint64_t brief_bytes = minus_or_zero(objects.released_bytes, objects.repacked_bytes);
  if (objects.steps < kLeastSteps || brief_bytes < 2 * highs.asked_bytes) return std::nullopt;
  // A released object stays until its commands have run. A CPU's has no pages before that, unless
  // it was filled as it was made.
  const bool piles_up =
      given.device.home != kInHost || given.site.description.at("transfer") == "upload";
  const double each = share_of_fresh_objects(given) *
                      given.tried(Trial::Step::kNewObject, ratio(objects.bytes, objects.count));
  return Remedy{
      "made-each-step",
      text("these objects are made and released again and again, and at most ",
           size_text(highs.asked_bytes), " of them live at once"),
      "Make them once, before the loop, or take them from a pool.",
      "zcopy_pool_allocate(pool, stream, bytes, &buffer)",
      std::max(static_cast<double>(objects.count) * each, seconds_of(objects.nanoseconds)),
      piles_up ? highs.driver_bytes - highs.asked_bytes : 0};
}

}  // namespace

std::optional<Remedy> remedy_for_objects(const Case& given) {
  const bool is_wrap = given.site.description.at("transfer") == "wrap";
  const bool saw_all_uses = given.run.unknown_function.empty();
  if (std::optional<Remedy> remedy = saw_all_uses ? leak(given) : std::nullopt) return remedy;
  // Such a wrap has no memory but the program's.
  if (is_wrap && given.device.home != kInDevice) return std::nullopt;
  for (const auto find : {never_used, made_early}) {
    if (std::optional<Remedy> remedy = saw_all_uses ? find(given) : std::nullopt) return remedy;
  }
  return is_wrap ? std::nullopt : made_each_step(given);
}

}  // namespace zcopy::advise
