#include "bench/comparison.hpp"

#include <iostream>

#include "bench/tables.hpp"
#include "common/text.hpp"

namespace zcopy::bench {
namespace {

using tools::Json;

constexpr const char* kLegend =
    "times are in microseconds, and every result is verified; mean and worst are speed-ups over "
    "write and read";

std::vector<Entry> joined(std::initializer_list<std::vector<Entry>> lists) {
  std::vector<Entry> all;
  for (const std::vector<Entry>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

std::vector<size_t> checked_sizes(const Rig& rig, std::vector<size_t> sizes) {
  const auto limit =
      cl::Device(rig.workspace.device(), true).getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
  if (sizes.empty()) {
    sizes = {4 << 10, 64 << 10, 588 << 10, 4 << 20, 24 << 20};
    std::erase_if(sizes, [&](size_t bytes) { return bytes > limit; });
  }
  for (const size_t bytes : sizes) {
    if (bytes == 0 || bytes % sizeof(float) != 0 || bytes > limit) {
      tools::refuse("a size of ", bytes, " bytes cannot be run; give a multiple of 4 from 4 to ",
                    limit);
    }
  }
  return sizes;
}

bool is_chosen(const Settings& settings, const Kernel& kernel) {
  return settings.kernels.empty() || std::ranges::count(settings.kernels, kernel.name) > 0;
}

Json race_kernels(const Rig& rig, const Settings& settings, size_t bytes) {
  const std::vector<Entry> entries =
      joined({plain_entries(), raw_entries(), default_entries(), tuned_entries(),
              settings.every_mix ? mix_entries() : std::vector<Entry>()});
  std::vector<Heat> heats;
  Json rows = Json::array();
  for (const Kernel& kernel : kernels()) {
    if (!is_chosen(settings, kernel)) continue;
    if (bytes > kernel.most_bytes) {
      std::cerr << "  " << kernel.name << " runs only up to " << tools::size_text(kernel.most_bytes)
                << '\n';
      continue;
    }
    std::cerr << "  " << kernel.name << '\n';
    heats.push_back(run_heat(rig, kernel, bytes, entries, settings.seconds));
    rows.push_back({{"name", kernel.name}, {"contenders", json_of(heats.back())}});
  }
  Json result{{"bytes", bytes}, {"kernels", rows}, {"speed_ups", Json::array()}};
  if (heats.empty()) return result;
  result["speed_ups"] = summaries_json(heats);
  if (!settings.json) print_kernels(tools::size_text(bytes), heats);
  return result;
}

Json race_loops(const Rig& rig, const Settings& settings, size_t bytes,
                const std::vector<Entry>& others) {
  const Kernel& pointwise = kernels().front();
  if (!is_chosen(settings, pointwise)) return Json::array();
  std::cerr << "  ways to loop\n";
  const std::vector<Entry> entries = joined({plain_entries(),
                                             raw_entries(),
                                             {hand_pipeline_entry()},
                                             others,
                                             default_entries(),
                                             tuned_entries(),
                                             pointwise_entries(),
                                             loop_entries()});
  const Heat heat = run_heat(rig, pointwise, bytes, entries, settings.seconds);
  if (!settings.json) print_heat(tools::size_text(bytes) + ", ways to loop", heat);
  return json_of(heat);
}

}  // namespace

void compare(const std::string& device, const Settings& settings,
             const std::vector<Entry>& others) {
  const Rig rig(device, settings.extra_work);
  const std::vector<size_t> sizes = checked_sizes(rig, settings.sizes);
  if (!settings.json)
    std::cout << "device: " << rig.workspace.device_name() << '\n' << kLegend << std::endl;
  Json results = Json::array();
  for (const size_t bytes : sizes) {
    std::cerr << "[" << results.size() + 1 << "/" << sizes.size() << "] timing "
              << tools::size_text(bytes) << '\n';
    results.push_back(race_kernels(rig, settings, bytes));
    results.back()["contenders"] = race_loops(rig, settings, bytes, others);
  }
  if (settings.json) {
    std::cout << tools::json_text({{"device", rig.workspace.device_name()}, {"sizes", results}})
              << '\n';
  }
}

void compare_briefly(const std::string& device) {
  constexpr size_t kBytes = 588 << 10;  // A 224 by 224 picture of three floats.
  constexpr double kSeconds = 0.1;
  std::cout << "\nthe kernels of `zcopy bench`: " << kLegend << std::endl;
  const Rig rig(device);
  const std::vector<Entry> entries = joined({plain_entries(), tuned_entries()});
  std::vector<Heat> heats;
  for (const Kernel& kernel : kernels())
    heats.push_back(run_heat(rig, kernel, kBytes, entries, kSeconds));
  print_kernels(tools::size_text(kBytes), heats);
}

}  // namespace zcopy::bench
