#include "advise/report/peaks.hpp"

#include <algorithm>

namespace zcopy::advise {
namespace {

uint64_t part_of(const Level& level, size_t site) {
  const auto found = level.by_site.find(site);
  return found != level.by_site.end() ? found->second : 0;
}

Level objects_at(const Run& run, const Moment& moment) {
  return has_device_memory(run) ? moment.levels[kInDevice] : moment.in_host();
}

// What releasing objects sooner, or making them later, would free of this level.
uint64_t freed_objects(const Run& run, const Rows& rows, const Moment& moment, const Level& level) {
  uint64_t freed = 0;
  for (const Row& row : rows.allocations) {
    const CallSite& site = run.sites[row.site];
    for (const Remedy& remedy : row.remedies) {
      const std::string_view kind = remedy.kind;
      const uint64_t held = part_of(level, row.site);
      if (kind == "leak") {
        const uint64_t needed =
            minus_or_zero(site.tally.highs.asked_bytes, site.tally.objects.abandoned_bytes);
        freed += minus_or_zero(held, needed);
      } else if (kind != "made-early" || moment.time <= site.tally.highs.early_until) {
        freed += std::min(held, remedy.saved_bytes);
      }
    }
  }
  return freed;
}

// An array that is bound in place needs no object, even before its first transfer.
uint64_t freed_copies(const Rows& rows, const Moment& moment, uint64_t most_twice) {
  uint64_t loaded = 0;
  uint64_t bound = 0;
  for (const Row& row : rows.transfers) {
    for (const Remedy& remedy : row.remedies) {
      if (remedy.kind == std::string_view("zero-copy")) {
        bound += remedy.saved_bytes;
      } else if (remedy.saved_bytes > 0) {
        loaded += part_of(moment.levels[kTwice], row.site);
      }
    }
  }
  const uint64_t object_bytes = moment.levels[kInHost].bytes + moment.levels[kInShared].bytes;
  return std::min(loaded + std::min(bound, object_bytes), most_twice);
}

Json describe_parts(const Run& run, const Level& level) {
  std::vector<std::pair<size_t, uint64_t>> parts(level.by_site.begin(), level.by_site.end());
  std::ranges::stable_sort(parts, std::greater(), [](const auto& part) { return part.second; });
  Json list = Json::array();
  for (const auto& [site, bytes] : parts) {
    const Json& description = run.sites[site].description;
    list.push_back({{"site", site},
                    {"command", description.at("command")},
                    {"where", description.at("where")},
                    {"bytes", bytes}});
  }
  return list;
}

template <class Bytes>
const Moment& highest(const Run& run, Bytes bytes_at) {
  static const Moment none;
  const std::vector<Moment>& moments = run.history.moments;
  return moments.empty() ? none : *std::ranges::max_element(moments, {}, bytes_at);
}

double seconds_at(const Run& run, const Moment& moment) {
  return seconds_of(minus_or_zero(moment.time, run.history.start));
}

uint64_t host_peak_after(const Run& run, const Rows& rows) {
  const auto twice = [](const Moment& moment) { return moment.levels[kTwice].bytes; };
  const uint64_t most_twice = twice(highest(run, twice));
  uint64_t peak = 0;
  uint64_t freed = 0;
  uint64_t before = 0;
  for (const Moment& moment : run.history.moments) {
    const uint64_t bytes = moment.host_bytes();
    // malloc keeps what is released, so a saving lasts until the process's memory has changed.
    const uint64_t kept = minus_or_zero(freed, std::max(bytes, before) - std::min(bytes, before));
    freed = std::max(kept, freed_copies(rows, moment, most_twice) +
                               freed_objects(run, rows, moment, moment.in_host()));
    peak = std::max(peak, minus_or_zero(bytes, freed));
    before = bytes;
  }
  return peak;
}

Json describe_host_peak(const Run& run, const Rows& rows) {
  // The readings of the process's memory wander by a few pages, and the objects' do not.
  const uint64_t peak = highest(run, &Moment::host_bytes).host_bytes();
  const Moment& moment = highest(run, [&](const Moment& one) {
    const bool is_near = one.host_bytes() >= peak - peak / 100;
    return std::tuple(is_near, one.in_host().bytes + one.levels[kTwice].bytes, one.host_bytes());
  });
  const Level objects = moment.in_host();
  const uint64_t private_bytes = minus_or_zero(peak, moment.file_bytes);
  return {{"peak_bytes", peak},
          {"at_seconds", seconds_at(run, moment)},
          {"peak_bytes_after", rows.untried.empty() ? Json(host_peak_after(run, rows)) : Json()},
          {"object_bytes", objects.bytes},
          {"untouched_bytes", minus_or_zero(objects.bytes, private_bytes)},
          {"file_bytes", moment.file_bytes},
          {"other_bytes", minus_or_zero(private_bytes, objects.bytes)},
          {"twice_bytes", moment.levels[kTwice].bytes},
          {"sites", describe_parts(run, objects)}};
}

Json describe_device_peak(const Run& run, const Rows& rows) {
  const auto after = [&](const Moment& moment) {
    const Level objects = objects_at(run, moment);
    return minus_or_zero(objects.bytes, freed_objects(run, rows, moment, objects));
  };
  const Moment& moment =
      highest(run, [&](const Moment& one) { return objects_at(run, one).bytes; });
  const Level objects = objects_at(run, moment);
  const bool has_estimate = rows.untried.empty() && has_device_memory(run);
  return {{"is_hosts", !has_device_memory(run)},
          {"peak_bytes", objects.bytes},
          {"at_seconds", seconds_at(run, moment)},
          {"peak_bytes_after", has_estimate ? Json(after(highest(run, after))) : Json()},
          {"sites", describe_parts(run, objects)}};
}

}  // namespace

bool has_device_memory(const Run& run) {
  return std::ranges::count(run.devices, kInDevice, &DeviceFacts::home) > 0;
}

Json describe_peaks(const Run& run, const Rows& rows) {
  return {{"host", describe_host_peak(run, rows)}, {"device", describe_device_peak(run, rows)}};
}

Json describe_history(const Run& run) {
  constexpr size_t kPoints = 600;
  History history = run.history;
  history.thin(kPoints);
  Json points = Json::array();
  for (const Moment& moment : history.moments) {
    const auto level = [](const Level& given) {
      return Json{{"bytes", given.bytes}, {"sites", given.by_site}};
    };
    points.push_back({{"seconds", seconds_at(run, moment)},
                      {"host_bytes", moment.host_bytes()},
                      {"file_bytes", moment.file_bytes},
                      {"twice_bytes", moment.levels[kTwice].bytes},
                      {"host", level(moment.in_host())},
                      {"device", level(moment.levels[kInDevice])}});
  }
  return points;
}

}  // namespace zcopy::advise
