#include "bench/tables.hpp"

#include <cmath>
#include <iomanip>
#include <iostream>

namespace zcopy::bench {
namespace {

constexpr int kNameWidth = 26;
constexpr int kColumnWidth = 12;

void print_name(const std::string& name) {
  std::cout << std::left << std::setw(kNameWidth) << name << std::right << std::fixed;
}

}  // namespace

Summary summary_of(const std::vector<Heat>& heats, std::string_view name) {
  const Heat* worst = &heats.front();
  double sum_of_logs = 0;
  for (const Heat& heat : heats) {
    sum_of_logs += std::log(heat.speed_up_of(name));
    if (heat.speed_up_of(name) < worst->speed_up_of(name)) worst = &heat;
  }
  return {std::exp(sum_of_logs / static_cast<double>(heats.size())), worst->speed_up_of(name),
          worst->kernel};
}

void print_kernels(const std::string& title, const std::vector<Heat>& heats) {
  std::cout << '\n';
  print_name(title);
  for (const Heat& heat : heats) std::cout << std::setw(kColumnWidth) << heat.kernel;
  std::cout << "   mean  worst\n";
  for (const Result& row : heats.front().results) {
    print_name("  " + row.name);
    std::cout << std::setprecision(1);
    for (const Heat& heat : heats) std::cout << std::setw(kColumnWidth) << heat.time_of(row.name);
    const Summary summary = summary_of(heats, row.name);
    std::cout << std::setprecision(2) << std::setw(7) << summary.geometric_mean << std::setw(7)
              << summary.worst << '\n';
  }
  for (const Heat& heat : heats) {
    const auto tuned = std::ranges::find(heat.results, kTuned, &Result::name);
    std::cout << "  tuning chose, for " << heat.kernel << ": " << tuned->placement << '\n';
  }
  std::cout << std::flush;
}

void print_heat(const std::string& title, const Heat& heat) {
  std::cout << '\n';
  print_name(title);
  std::cout << "       time us  noise  x kernel  speed-up\n";
  for (const Result& row : heat.results) {
    const double time = row.timing.median_us;
    std::cout << "  ";
    print_name(row.name);
    std::cout << std::setprecision(1) << std::setw(kColumnWidth) << time << std::setprecision(0)
              << std::setw(6) << 100 * row.timing.noise << '%' << std::setprecision(2)
              << std::setw(10) << time / heat.time_of(kKernelAlone) << std::setw(10)
              << heat.speed_up_of(row.name) << "  " << row.placement << row.form << '\n';
  }
  std::cout << std::flush;
}

tools::Json json_of(const Heat& heat) {
  tools::Json rows = tools::Json::array();
  for (const Result& result : heat.results) {
    tools::Json row{{"name", result.name},
                    {"median_us", result.timing.median_us},
                    {"noise", result.timing.noise}};
    if (!result.placement.empty()) row["placement"] = result.placement;
    if (!result.form.empty()) row["form"] = result.form;
    rows.push_back(std::move(row));
  }
  return rows;
}

tools::Json summaries_json(const std::vector<Heat>& heats) {
  tools::Json rows = tools::Json::array();
  for (const Result& result : heats.front().results) {
    const Summary summary = summary_of(heats, result.name);
    rows.push_back({{"name", result.name},
                    {"geometric_mean", summary.geometric_mean},
                    {"worst", summary.worst},
                    {"worst_kernel", summary.worst_kernel}});
  }
  return rows;
}

}  // namespace zcopy::bench
