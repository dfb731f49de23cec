#include "advise/report/run.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/text.hpp"

namespace zcopy::advise {
namespace {

constexpr size_t kMostMoments = 2048;

template <class Item>
std::vector<Item> take_items(std::string_view& attachment, size_t count) {
  std::vector<Item> items(std::min(count, attachment.size() / sizeof(Item)));
  attachment.remove_prefix(
      attachment.copy(reinterpret_cast<char*>(items.data()), items.size() * sizeof(Item)));
  return items;
}

// For a struct of nothing but counters.
template <class Counters, class Join>
void join_each(Counters& all, const Counters& one, Join join) {
  using Words = std::array<uint64_t, sizeof(Counters) / sizeof(uint64_t)>;
  auto words = std::bit_cast<Words>(all);
  std::ranges::transform(words, std::bit_cast<Words>(one), words.begin(), join);
  all = std::bit_cast<Counters>(words);
}

void add_tally(Tally& sum, const Tally& part) {
  join_each(sum.transfers, part.transfers, std::plus());
  join_each(sum.objects, part.objects, std::plus());
  join_each(sum.waits, part.waits, std::plus());
  join_each(sum.highs, part.highs, [](uint64_t a, uint64_t b) { return std::max(a, b); });
}

}  // namespace

Run::Run(bool traces) {
  if (!traces) return;
  events_.reset(std::tmpfile());
  if (!events_)
    tools::refuse("there is no room for the trace (", std::strerror(errno),
                  "); make /tmp writable");
}

void Run::add_what_is_new(Process& process, const Json& record) {
  for (const Json& device : record.value("devices", Json::array())) {
    const std::string name = device.at("name");
    const auto known = std::ranges::find(devices, name, &DeviceFacts::name);
    process.devices.push_back(known - devices.begin());
    if (known == devices.end())
      devices.push_back({name, device.at("driver"), device.at("home"), device.at("is_lazy")});
  }
  for (Json site : record.value("sites", Json::array())) {
    const size_t device = process.devices.at(site.at("device"));
    site["device"] = devices[device].name;
    const auto [place, is_new] = site_numbers_.try_emplace(tools::json_text(site), sites.size());
    if (is_new) sites.push_back({std::move(site), device});
    process.sites.push_back(place->second);
  }
  for (const Json& name : record.value("names", Json::array())) {
    process.names.push_back(static_cast<uint32_t>(names.size()));
    names.push_back(name);
  }
}

void Run::add(const Json& record) {
  const int64_t pid = record.at("pid");
  const uint64_t opened_at = record.at("opened_at");
  const auto [place, is_new] = processes_.try_emplace({pid, opened_at});
  Process& process = place->second;
  if (is_new) process.history.start = opened_at;
  process.has_ended |= record.at("is_last").get<bool>();
  process.totals = record.at("totals");
  add_what_is_new(process, record);

  std::string_view attachment = record.at("attached").get_ref<const std::string&>();
  const Sample sample = take_items<Sample>(attachment, 1).at(0);
  Moment moment{sample.time, sample.resident_bytes, sample.file_bytes};
  for (size_t gauge = 0; gauge < kGauges; ++gauge)
    moment.levels.at(gauge).bytes = sample.bytes.at(gauge);
  for (const Share& share : take_items<Share>(attachment, record.at("shares")))
    moment.levels.at(share.gauge).by_site[process.sites.at(share.site)] += share.bytes;
  process.history.moments.push_back(std::move(moment));
  if (process.history.moments.size() > 2 * kMostMoments) process.history.thin(kMostMoments);

  for (const Tally& tally : take_items<Tally>(attachment, record.at("tallies")))
    process.tallies[tally.site] = tally;
  for (Event event :
       take_items<Event>(attachment, events_ ? record.at("events").get<size_t>() : 0)) {
    event.name = process.names.at(event.name);
    if (event.site != kNoSite) event.site = static_cast<uint32_t>(process.sites.at(event.site));
    const TracedEvent traced{event, pid};
    std::fwrite(&traced, sizeof traced, 1, events_.get());
  }
}

void Run::close(size_t processes_left, uint64_t peak_bytes) {
  process_count = processes_.size();
  is_whole = processes_left == 0;
  std::vector<const History*> histories;
  for (const auto& [name, process] : processes_) {
    const Json& totals = process.totals;
    is_whole &= process.has_ended;
    sees_frees &= totals.at("sees_frees").get<bool>();
    if (unknown_function.empty()) unknown_function = totals.at("unknown_function");
    launches += totals.at("launches").get<uint64_t>();
    objects += totals.at("objects").get<uint64_t>();
    bytes_in_place += totals.at("bytes_in_place").get<uint64_t>();
    faults += totals.at("faults").get<uint64_t>();
    for (size_t device = 0; const Json& waited : totals.at("waited"))
      devices[process.devices.at(device++)].waited_nanoseconds += waited.get<uint64_t>();
    for (const auto& [site, tally] : process.tallies)
      add_tally(sites[process.sites.at(site)].tally, tally);
    histories.push_back(&process.history);
  }
  history = combine(histories);
  // A program that was killed for its memory reached its peak after its last record.
  const auto is_lower = [&](const Moment& moment) { return moment.resident_bytes < peak_bytes; };
  if (!is_whole && !history.moments.empty() && std::ranges::all_of(history.moments, is_lower))
    history.moments.back().resident_bytes = peak_bytes;
}

void Run::for_each_event(const std::function<void(const TracedEvent&)>& take) const {
  if (std::fflush(events_.get()) != 0 || std::ferror(events_.get()) != 0)
    tools::refuse("the trace did not fit into /tmp; make room there");
  std::rewind(events_.get());
  for (TracedEvent traced{}; std::fread(&traced, sizeof traced, 1, events_.get()) == 1;)
    take(traced);
}

}  // namespace zcopy::advise
