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

std::optional<Remedy> leak(const Case& given) {
  const auto& [site, transfers, objects, waits, highs] = given.site.tally;
  if (objects.abandoned_count < kLeastSteps || objects.steps < kLeastSteps) return std::nullopt;
  const uint64_t untaken_bytes =
      given.device.is_lazy ? std::min(objects.abandoned_bytes, objects.unused_bytes) : 0;
  return Remedy{"leak",
                text(objects.abandoned_count, " objects stayed after their last use, and grew by ",
                     size_text(objects.abandoned_bytes / objects.steps), " in each step"),
                "Release each object once its last command is enqueued.",
                "",
                0,
                std::min(objects.abandoned_bytes - untaken_bytes, highs.asked_bytes)};
}

std::optional<Remedy> never_used(const Case& given) {
  const auto& [site, transfers, objects, waits, highs] = given.site.tally;
  if (objects.unused_bytes < kLeastJudgedBytes) return std::nullopt;
  return Remedy{"never-used",
                text("no command used ", size_text(objects.unused_bytes), " of these objects",
                     given.device.is_lazy ? ". This driver sets no memory aside for them, but "
                                            "others may"
                                          : ""),
                "Make each object only when a command needs it.",
                "",
                0,
                given.device.is_lazy ? 0 : std::min(objects.unused_bytes, highs.unused_bytes)};
}

std::optional<Remedy> made_early(const Case& given) {
  const auto& [site, transfers, objects, waits, highs] = given.site.tally;
  const double passed = ratio(objects.early_byte_launches, objects.early_bytes);
  if (objects.early_bytes < kLeastJudgedBytes || passed < ratio(given.run.launches, 4))
    return std::nullopt;
  return Remedy{"made-early",
                text(size_text(objects.early_bytes), " lay unused through about ",
                     std::lround(passed), " of the ", given.run.launches, " launches",
                     given.device.is_lazy ? ". This driver sets no memory aside until then, but "
                                            "others may"
                                          : ""),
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
  uint64_t peak_bytes = 0;
  for (const Moment& moment : given.run.history.moments)
    peak_bytes = std::max(peak_bytes, moment.resident_bytes - moment.file_bytes);
  const uint64_t faulted_bytes = given.run.faults * sysconf(_SC_PAGESIZE);
  return std::min(ratio(faulted_bytes - std::min(faulted_bytes, peak_bytes), made_bytes), 1.0);
}

std::optional<Remedy> made_each_step(const Case& given) {
  const auto& [site, transfers, objects, waits, highs] = given.site.tally;
  const uint64_t brief_bytes =
      objects.released_bytes - std::min(objects.released_bytes, objects.repacked_bytes);
  if (objects.steps < kLeastSteps || brief_bytes < 2 * highs.asked_bytes) return std::nullopt;
  const double each = share_of_fresh_objects(given) *
                      given.tried(Trial::Step::kNewObject, ratio(objects.bytes, objects.count));
  return Remedy{
      "made-each-step",
      text("these objects are made and released again and again, and at most ",
           size_text(highs.asked_bytes), " of them live at once"),
      "Make them once, before the loop, or take them from a pool.",
      "zcopy_pool_allocate(pool, stream, bytes, &buffer)",
      std::max(static_cast<double>(objects.count) * each, seconds_of(objects.nanoseconds))};
}

}  // namespace

std::optional<Remedy> remedy_for_objects(const Case& given) {
  // Such a wrap has no memory but the program's.
  const bool is_wrap = given.site.description.at("transfer") == "wrap";
  if (is_wrap && given.device.home != kInDevice) return std::nullopt;
  if (given.run.unknown_function.empty()) {
    for (const auto find : {leak, never_used, made_early}) {
      if (std::optional<Remedy> remedy = find(given)) return remedy;
    }
  }
  return is_wrap ? std::nullopt : made_each_step(given);
}

}  // namespace zcopy::advise
