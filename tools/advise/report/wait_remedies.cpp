// The remedy for waits that nothing needed.
#include "advise/report/remedies.hpp"
#include "common/text.hpp"

namespace zcopy::advise {

std::optional<Remedy> remedy_for_waits(const Case& given) {
  constexpr uint64_t kLeastWaits = 8;
  const WaitTally& waits = given.site.tally.waits;
  // No work follows a program's last wait.
  if (waits.needless_count < kLeastWaits || ratio(waits.needless_count + 1, waits.count) < 0.95)
    return std::nullopt;
  // On a CPU, the host's work would take its time from the kernels'.
  const double idle = given.device.home == kInHost ? 0 : seconds_of(waits.idle_nanoseconds);
  const double drains = static_cast<double>(waits.drain_count) * given.tried(Trial::Step::kDrain);
  return Remedy{"needless-wait",
                tools::text(waits.needless_count,
                            " of these waits gave the host no memory, and the queue keeps its "
                            "commands in order anyway"),
                "Remove the wait, unless it times kernels or keeps the queue short.", "",
                std::min(idle + drains, seconds_of(waits.needless_nanoseconds))};
}

}  // namespace zcopy::advise
