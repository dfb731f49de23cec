#include "advise/ledger.hpp"

#include <utility>

namespace zcopy::advise {
namespace {

constexpr uint64_t kEagerWrites = 200;
constexpr double kSecondsBetweenWrites = 0.1;

struct Ledger {
  std::map<Site, Account> accounts;
  std::map<cl_device_id, std::string> device_names;
  Json trace = Json::array();
  uint64_t launches = 0;
  uint64_t objects = 0;
  uint64_t writes = 0;
  double written_at = 0;
};

Ledger& ledger() {
  static auto* const instance = new Ledger;
  return *instance;
}

}  // namespace

Mutex& advice_mutex() {
  static auto* const mutex = new Mutex;
  return *mutex;
}

Account& account_of(const Site& site) {
  {
    const Lock lock(advice_mutex());
    if (ledger().device_names.contains(site.device)) return ledger().accounts[site];
  }
  const std::string name = text_info(next.clGetDeviceInfo, site.device, CL_DEVICE_NAME);
  const Lock lock(advice_mutex());
  ledger().device_names[site.device] = name;
  return ledger().accounts[site];
}

void count_launch() { ++ledger().launches; }
void count_object() { ++ledger().objects; }
void add_to_trace(Json event) { ledger().trace.push_back(std::move(event)); }

void write_ledger(bool at_once) {
  Ledger& all = ledger();
  if (!at_once && ++all.writes > kEagerWrites &&
      seconds_running() < all.written_at + kSecondsBetweenWrites)
    return;
  Json rows = Json::array();
  for (auto& [site, account] : all.accounts) {
    if (account.tally == Tally{}) continue;
    const Tally tally = std::exchange(account.tally, {});
    rows.push_back({{"site",
                     {{"transfer", site.transfer},
                      {"command", site.command},
                      {"where", site.where.describe()},
                      {"device", all.device_names[site.device]},
                      {"image", site.is_image},
                      {"page_offset", site.page_offset}}},
                    {"count", tally.count},
                    {"bytes", tally.bytes},
                    {"nanoseconds", tally.nanoseconds},
                    {"repeated_bytes", tally.repeated_bytes},
                    {"sampled_bytes", tally.sampled_bytes},
                    {"wasted_bytes", tally.wasted_bytes}});
  }
  append_to_log({{"launches", std::exchange(all.launches, 0)},
                 {"objects", std::exchange(all.objects, 0)},
                 {"rows", std::move(rows)},
                 {"trace", std::exchange(all.trace, Json::array())}});
  all.written_at = seconds_running();
}

void clear_ledger() {
  for (auto& [site, account] : ledger().accounts) account = {};
  ledger().trace.clear();
  ledger().launches = ledger().objects = ledger().writes = 0;
}

}  // namespace zcopy::advise
