#include "bench/comparison.hpp"

#include <iomanip>
#include <iostream>

#include "bench/race.hpp"
#include "common/json.hpp"
#include "common/text.hpp"

namespace zcopy::bench {
namespace {

using tools::Json;

Json race_one_size(const Rig& rig, const std::vector<Entry>& entries, size_t bytes,
                   double seconds) {
  std::vector<std::pair<std::string, std::unique_ptr<Contender>>> contenders;
  std::vector<std::function<void()>> steps;
  for (const Entry& entry : entries) {
    std::unique_ptr<Contender> contender = entry.make(rig, bytes / sizeof(float));
    if (!contender) continue;
    // This also fills the input: untouched pages all read as one cached page.
    verify(entry.name, *contender, 1);
    steps.emplace_back([raw = contender.get()] { raw->step(); });
    contenders.emplace_back(entry.name, std::move(contender));
  }
  const std::vector<Timing> timings = race(steps, seconds);

  Json rows = Json::array();
  for (size_t i = 0; i < contenders.size(); ++i) {
    auto& [name, contender] = contenders[i];
    verify(name, *contender, 2);
    const double time = timings[i].median_us / static_cast<double>(contender->frames());
    Json row{{"name", name}, {"median_us", time}, {"noise", timings[i].noise}};
    if (std::string placement = contender->placement(); !placement.empty())
      row["placement"] = placement;
    rows.push_back(std::move(row));
  }
  return {{"bytes", bytes}, {"contenders", rows}};
}

void print(const Json& result) {
  const auto time_of = [&](const char* name) {
    for (const Json& row : result["contenders"]) {
      if (row["name"] == name) return row["median_us"].get<double>();
    }
    return 0.0;
  };
  std::cout << '\n'
            << std::left << std::setw(28) << tools::size_text(result["bytes"])
            << "     time us  noise  x kernel  speed-up\n"
            << std::fixed;
  for (const Json& row : result["contenders"]) {
    const double time = row["median_us"];
    std::cout << "  " << std::left << std::setw(26) << row["name"].get<std::string>() << std::right
              << std::setprecision(1) << std::setw(12) << time << std::setprecision(0)
              << std::setw(6) << 100 * row["noise"].get<double>() << '%' << std::setprecision(2)
              << std::setw(10) << time / time_of(kKernelAlone) << std::setw(10)
              << time_of(kWriteAndRead) / time << "  " << row.value("placement", "") << '\n';
  }
  std::cout << std::flush;
}

}  // namespace

void compare(const std::string& device, const Settings& settings,
             const std::vector<Entry>& others) {
  auto [sizes, seconds, extra_work, json] = settings;
  const Rig rig(device, extra_work);
  std::vector<Entry> entries = raw_entries();
  std::ranges::copy(others, std::back_inserter(entries));
  std::ranges::copy(zcopy_entries(), std::back_inserter(entries));
  std::ranges::copy(loop_entries(), std::back_inserter(entries));
  const auto limit =
      cl::Device(rig.workspace.device(), true).getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
  if (sizes.empty()) {
    sizes = {4 << 10, 64 << 10, 588 << 10, 4 << 20, 24 << 20, 256 << 20};
    std::erase_if(sizes, [&](size_t bytes) { return bytes > limit; });
  }
  for (const size_t bytes : sizes) {
    if (bytes == 0 || bytes % sizeof(float) != 0 || bytes > limit) {
      tools::refuse("a size of ", bytes, " bytes cannot be run; give a multiple of 4 from 4 to ",
                    limit);
    }
  }
  if (!json) {
    std::cout << "device: " << rig.workspace.device_name()
              << "\nspeed-up is over write and read; every result is verified" << std::endl;
  }
  Json results = Json::array();
  for (const size_t bytes : sizes) {
    std::cerr << "[" << results.size() + 1 << "/" << sizes.size() << "] timing "
              << tools::size_text(bytes) << '\n';
    results.push_back(race_one_size(rig, entries, bytes, seconds));
    if (!json) print(results.back());
  }
  if (json) {
    std::cout << tools::json_text({{"device", rig.workspace.device_name()}, {"sizes", results}})
              << '\n';
  }
}

}  // namespace zcopy::bench
