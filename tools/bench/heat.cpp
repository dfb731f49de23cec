#include "bench/heat.hpp"

#include <algorithm>
#include <bit>
#include <random>

#include "common/text.hpp"

namespace zcopy::bench {
namespace {

struct Runner {
  const Entry& entry;
  std::unique_ptr<Contender> contender;
};

// Gives each runner new input and one step, and throws unless its result is the host's.
void verify(const Workload& work, const std::vector<Runner>& runners, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<float> input(work.in_count);
  for (float& value : input) value = static_cast<float>(random() % 251);
  std::vector<float> expected(work.out_count);
  work.on_host(input, expected);

  for (const Runner& runner : runners) {
    runner.contender->write_input(
        [&](std::span<float> in) { std::ranges::copy(input, in.begin()); });
    runner.contender->step();
    runner.contender->read_output([&](std::span<const float> out) {
      // By their bits, since a histogram's are counts.
      const auto bits = [](float value) { return std::bit_cast<uint32_t>(value); };
      const auto [found, wanted] = std::ranges::mismatch(out, expected, {}, bits, bits);
      if (found == out.end()) return;
      tools::refuse("'", runner.entry.name, "' gave ", *found, " at element ", found - out.begin(),
                    " instead of ", *wanted, "; report this with the output of `zcopy probe`");
    });
  }
}

}  // namespace

double Heat::time_of(std::string_view name) const {
  const auto found = std::ranges::find(results, name, &Result::name);
  return found != results.end() ? found->timing.median_us : 0;
}

Heat run_heat(const Rig& rig, const Kernel& kernel, size_t bytes, const std::vector<Entry>& entries,
              double seconds) {
  const Workload work = kernel.make(rig, bytes / sizeof(float));
  std::vector<Runner> runners;
  std::vector<std::function<void()>> steps;
  for (const Entry& entry : entries) {
    std::unique_ptr<Contender> contender = entry.make(work);
    if (!contender) continue;
    steps.emplace_back([raw = contender.get()] { raw->step(); });
    runners.push_back({entry, std::move(contender)});
  }
  // This also fills the inputs: untouched pages all read as one cached page.
  verify(work, runners, 1);
  const std::vector<Timing> timings = race(steps, seconds);
  verify(work, runners, 2);

  Heat heat{kernel.name, {}};
  for (size_t i = 0; i < runners.size(); ++i) {
    const auto& [entry, contender] = runners[i];
    Result result{entry.name, timings[i], contender->placement(), entry.form};
    result.timing.median_us /= static_cast<double>(contender->frames());
    const auto other_form = std::ranges::find(heat.results, entry.name, &Result::name);
    if (other_form == heat.results.end()) {
      heat.results.push_back(std::move(result));
    } else if (result.timing.median_us < other_form->timing.median_us) {
      *other_form = std::move(result);
    }
  }
  return heat;
}

}  // namespace zcopy::bench
