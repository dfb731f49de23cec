#include "advise/report/history.hpp"

#include <algorithm>
#include <set>

namespace zcopy::advise {
namespace {

void add(Level& sum, const Level& part) {
  sum.bytes += part.bytes;
  for (const auto& [site, bytes] : part.by_site) sum.by_site[site] += bytes;
}

void add(Moment& sum, const Moment& part) {
  // Processes share the pages of libraries, and often of a model.
  sum.resident_bytes += part.resident_bytes - std::min(sum.file_bytes, part.file_bytes);
  sum.file_bytes = std::max(sum.file_bytes, part.file_bytes);
  for (size_t gauge = 0; gauge < kGauges; ++gauge) add(sum.levels.at(gauge), part.levels.at(gauge));
}

void extend(Moment& moment, const Moment& later) {
  moment.time = later.time;
  if (later.resident_bytes > moment.resident_bytes) {
    moment.resident_bytes = later.resident_bytes;
    moment.file_bytes = later.file_bytes;
  }
  for (size_t gauge = 0; gauge < kGauges; ++gauge) {
    if (later.levels.at(gauge).bytes > moment.levels.at(gauge).bytes)
      moment.levels.at(gauge) = later.levels.at(gauge);
  }
}

}  // namespace

Level Moment::in_host() const {
  Level sum = levels[kInHost];
  add(sum, levels[kInShared]);
  return sum;
}

void History::thin(size_t count) {
  if (moments.size() <= count) return;
  const uint64_t length = nanoseconds() / count + 1;
  const auto part_of = [&](const Moment& moment) { return (moment.time - start) / length; };
  std::vector<Moment> fewer;
  for (Moment& moment : moments) {
    if (!fewer.empty() && part_of(fewer.back()) == part_of(moment)) {
      extend(fewer.back(), moment);
    } else {
      fewer.push_back(std::move(moment));
    }
  }
  moments = std::move(fewer);
}

History combine(const std::vector<const History*>& histories) {
  if (histories.size() == 1) return *histories[0];
  std::set<uint64_t> times;
  for (const History* one : histories) {
    times.insert(one->start);
    for (const Moment& moment : one->moments) times.insert(moment.time);
  }
  if (times.empty()) return {};
  History sum{*times.begin()};
  for (const uint64_t time : times) sum.moments.push_back({time});
  for (const History* one : histories) {
    auto place = std::ranges::upper_bound(sum.moments, one->start, {}, &Moment::time);
    for (const Moment& moment : one->moments) {
      for (; place != sum.moments.end() && place->time <= moment.time; ++place) add(*place, moment);
    }
  }
  return sum;
}

}  // namespace zcopy::advise
