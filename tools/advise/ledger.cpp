#include "advise/ledger.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include "advise/gauges.hpp"
#include "watch/records.hpp"

namespace zcopy::advise {
namespace {

constexpr uint64_t kNanosecondsBetweenRecords = 20'000'000;
constexpr uint64_t kLargeGrowth = 16 << 20;
constexpr uint64_t kLargeFree = 1 << 20;
// More would fill the socket's buffer, and the program would wait for the command.
constexpr size_t kMostEventsInRecord = 2048;

struct Outbox {
  uint64_t opened_at = now();  // With the process's number, it names the process.
  uint64_t written_at = 0;
  // A short program gets a record for everything that it does.
  int eager_records = 100;
  int records_of_frees = 32;
  uint64_t most_object_bytes = 0;  // At any record.
  size_t devices_sent = 0;
  size_t accounts_sent = 0;
  size_t names_sent = 0;
  std::vector<Event> events{};
};
auto& outbox = *new Outbox;
bool traces = false;
auto& names = *new std::vector<std::string>;
auto& name_numbers = *new std::map<std::string, uint32_t, std::less<>>;

template <class Item>
size_t attach(std::string& attachment, const std::vector<Item>& items) {
  attachment.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item));
  return items.size();
}

// Each is a page that the system had to provide.
long faults_so_far() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt;
}

std::vector<Tally> changed_tallies() {
  std::vector<Tally> changed;
  for (Account& account : accounts) {
    if (std::memcmp(&account.tally, &account.sent, sizeof(Tally)) != 0)
      changed.push_back(account.sent = account.tally);
  }
  return changed;
}

void add_what_is_new(Json& record) {
  for (; outbox.devices_sent < devices.size(); ++outbox.devices_sent) {
    const Device& device = devices[outbox.devices_sent];
    record["devices"].push_back({{"name", device.name},
                                 {"driver", device.driver},
                                 {"home", device.home},
                                 {"is_lazy", is_lazy(device)}});
  }
  for (; outbox.accounts_sent < accounts.size(); ++outbox.accounts_sent)
    record["sites"].push_back(accounts[outbox.accounts_sent].description);
  for (; outbox.names_sent < names.size(); ++outbox.names_sent)
    record["names"].push_back(names[outbox.names_sent]);
}

}  // namespace

void read_settings() { traces = std::getenv(kAdviseVariable) == std::string_view(kTrace); }
bool is_tracing() { return traces; }

uint32_t number_of_name(std::string_view name) {
  if (const auto found = name_numbers.find(name); found != name_numbers.end()) return found->second;
  names.emplace_back(name);
  return name_numbers[names.back()] = static_cast<uint32_t>(names.size() - 1);
}

void add_to_trace(const Event& event) {
  outbox.events.push_back(event);
  if (outbox.events.size() == kMostEventsInRecord) write_record();
}

void keep_log_fresh(uint64_t time) {
  if (outbox.eager_records > 0) {
    --outbox.eager_records;
  } else if (time < outbox.written_at + kNanosecondsBetweenRecords && !is_record_due()) {
    return;
  }
  write_record();
}

bool is_record_due() { return object_bytes() >= outbox.most_object_bytes + kLargeGrowth; }

void note_free(uint64_t bytes, const std::function<void()>& lower_gauges) {
  if (bytes < kLargeFree || outbox.records_of_frees == 0) return lower_gauges();
  --outbox.records_of_frees;
  write_record();
  lower_gauges();
  reset_highs();
}

void write_record(bool is_last) {
  // A child that only ends is no part of the program's OpenCL work.
  if (is_last && outbox.written_at == 0) return;
  Json waited = Json::array();
  for (const Device& device : devices) waited.push_back(device.waited_nanoseconds);
  Json record{{"pid", getpid()},
              {"opened_at", outbox.opened_at},
              {"is_last", is_last},
              {"totals",
               {{"launches", totals.launches},
                {"objects", totals.objects},
                {"bytes_in_place", totals.bytes_in_place},
                {"sees_frees", totals.sees_frees},
                {"unknown_function", totals.unknown_function},
                {"faults", faults_so_far()},
                {"waited", std::move(waited)}}}};
  add_what_is_new(record);
  std::vector<Share> shares;
  const Sample sample = take_sample(shares);
  std::string attachment;
  attach(attachment, std::vector{sample});
  record["shares"] = attach(attachment, shares);
  record["tallies"] = attach(attachment, changed_tallies());
  record["events"] = attach(attachment, outbox.events);
  append_to_log(std::move(record), attachment);
  outbox.events.clear();
  outbox.most_object_bytes = std::max(outbox.most_object_bytes, object_bytes());
  outbox.written_at = sample.time;
}

void restart_ledger() {
  outbox = {};
  totals.launches = totals.objects = totals.bytes_in_place = 0;
  for (Device& device : devices) device.waited_nanoseconds = 0;
  for (Account& account : accounts) account = {std::move(account.description), {account.number()}};
  restart_gauges();
}

}  // namespace zcopy::advise
