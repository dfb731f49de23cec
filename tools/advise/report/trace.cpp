#include "advise/report/trace.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "advise/report/peaks.hpp"
#include "common/text.hpp"

namespace zcopy::advise {
namespace {

constexpr size_t kMostBars = 50'000;
constexpr uint32_t kMixedNames = UINT32_MAX;

// The layer took all maps for transfers, as only the trial tells which are in place.
template <class Take>
void for_each_event(const Run& run, const Rows& rows, Take take) {
  const std::set<size_t> in_place(rows.sites_in_place.begin(), rows.sites_in_place.end());
  run.for_each_event([&](TracedEvent traced) {
    Event& event = traced.event;
    if (event.activity == Activity::kTransfer && in_place.contains(event.site))
      event.activity = Activity::kOther;
    take(traced);
  });
}

std::string track_name(uint32_t track) {
  return track >= kFirstQueueTrack ? tools::text("queue ", track - kFirstQueueTrack + 1)
                                   : tools::text("thread ", track);
}

double microseconds(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }

// A stream, or a Json for each event, would take seconds for a million.
template <class Number>
void put(std::string& line, const char* key, Number value) {
  std::array<char, 32> digits{};
  line += key;
  line.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

void write_event(std::ostream& out, const TracedEvent& traced, const std::string& quoted_name) {
  constexpr std::array kActivities{"transfer", "launch", "wait", "other"};
  const Event& event = traced.event;
  std::string line = R"({"ph":"X","name":)";
  line.reserve(256);
  line += quoted_name;
  line += event.track >= kFirstQueueTrack ? R"(,"cat":"device")" : R"(,"cat":"host")";
  put(line, R"(,"ts":)", microseconds(event.start));
  put(line, R"(,"dur":)", microseconds(event.nanoseconds));
  put(line, R"(,"pid":)", traced.pid);
  put(line, R"(,"tid":)", event.track);
  put(line, R"(,"args":{"bytes":)", event.bytes);
  line += R"(,"kind":")";
  line += kActivities.at(static_cast<size_t>(event.activity));
  out << line << "\"}}";
}

Json memory_counter(const Run& run, const Moment& moment, int64_t pid) {
  Json bytes{{"host", moment.host_bytes()}};
  if (has_device_memory(run)) bytes["device"] = moment.levels[kInDevice].bytes;
  return {{"ph", "C"},
          {"name", "memory"},
          {"ts", microseconds(moment.time)},
          {"pid", pid},
          {"args", bytes}};
}

struct Bar {
  size_t lane;
  Activity activity;
  uint32_t site;
  uint64_t start;
  uint64_t end;
  uint32_t name;
  uint64_t count;
  uint64_t bytes;
};

// Joins the bars of one lane, activity and site that start within one stretch of that length.
void join_bars(std::vector<Bar>& bars, uint64_t stretch) {
  const auto key = [&](const Bar& bar) {
    return std::tuple(bar.lane, bar.activity, bar.site, bar.start / stretch);
  };
  std::ranges::sort(bars, {}, key);
  std::vector<Bar> joined;
  for (const Bar& bar : bars) {
    if (joined.empty() || key(joined.back()) != key(bar)) {
      joined.push_back(bar);
      continue;
    }
    Bar& last = joined.back();
    last.start = std::min(last.start, bar.start);
    last.end = std::max(last.end, bar.end);
    if (last.name != bar.name) last.name = kMixedNames;
    last.count += bar.count;
    last.bytes += bar.bytes;
  }
  bars = std::move(joined);
}

}  // namespace

void write_trace(std::ostream& out, const Run& run, const Rows& rows) {
  std::vector<std::string> quoted_names;
  quoted_names.reserve(run.names.size());
  for (const std::string& name : run.names) quoted_names.push_back(tools::json_text(name));
  std::set<std::pair<int64_t, uint32_t>> tracks;
  const char* separator = "\n";
  out << R"({"traceEvents":[)";
  for_each_event(run, rows, [&](const TracedEvent& traced) {
    out << std::exchange(separator, ",\n");
    write_event(out, traced, quoted_names[traced.event.name]);
    tracks.emplace(traced.pid, traced.event.track);
  });
  for (const auto& [pid, track] : tracks) {
    if (track < kFirstQueueTrack) continue;
    out << separator
        << Json{{"ph", "M"},
                {"name", "thread_name"},
                {"pid", pid},
                {"tid", track},
                {"args", {{"name", track_name(track)}}}};
  }
  for (const Moment& moment : run.history.moments) {
    if (!tracks.empty()) out << separator << memory_counter(run, moment, tracks.begin()->first);
  }
  out << "\n]}\n";
}

Json describe_timeline(const Run& run, const Rows& rows) {
  std::map<std::pair<int64_t, uint32_t>, size_t> lane_numbers;
  Json lanes = Json::array();
  std::vector<Bar> bars;
  const uint64_t start = run.history.start;
  const uint64_t length = run.history.nanoseconds();
  uint64_t stretch = length / kMostBars + 1;
  const auto make_room = [&] {
    join_bars(bars, stretch);
    while (bars.size() > kMostBars && stretch <= length) {
      stretch *= 2;
      join_bars(bars, stretch);
    }
  };
  size_t events = 0;
  for_each_event(run, rows, [&](const TracedEvent& traced) {
    const Event& event = traced.event;
    const auto [place, is_new] = lane_numbers.try_emplace({traced.pid, event.track}, lanes.size());
    if (is_new) {
      lanes.push_back({{"name", track_name(event.track)},
                       {"pid", traced.pid},
                       {"is_queue", event.track >= kFirstQueueTrack}});
    }
    const uint64_t begin = minus_or_zero(event.start, start);
    bars.push_back({place->second, event.activity, event.site, begin, begin + event.nanoseconds,
                    event.name, 1, event.bytes});
    if (++events % (4 * kMostBars) == 0) make_room();
  });
  if (events > kMostBars) make_room();
  std::ranges::sort(bars, {}, &Bar::start);

  const auto or_none = [](uint32_t number) { return number == UINT32_MAX ? Json() : Json(number); };
  Json list = Json::array();
  for (const Bar& bar : bars) {
    list.push_back({bar.lane, bar.activity, bar.start, bar.end - bar.start, or_none(bar.name),
                    or_none(bar.site), bar.count, bar.bytes});
  }
  return {{"lanes", lanes}, {"names", run.names}, {"bars", std::move(list)}};
}

}  // namespace zcopy::advise
