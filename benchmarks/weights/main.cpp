// Loads a quantised GGUF model with and without zcopy's cache. Each load has a new process, so it
// pays for all that a first use costs.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdio>

#include "loads.hpp"
#include "made_up.hpp"

namespace zcopy::bench {
namespace {

namespace fs = std::filesystem;

struct Sample {
  double load_ms;
  double with_pass_ms;  // With a first reading of every weight, which maps the pages of a file.
  double private_mib;
  uint32_t sum;
  std::array<char, 128> device;
};

struct Way {
  const char* name;
  std::function<LoadedModel(Runtime&)> load;
  std::vector<Sample> samples{};

  double median(double Sample::*field) const {
    std::vector<double> values;
    values.reserve(samples.size());
    for (const Sample& sample : samples) values.push_back(sample.*field);
    std::ranges::sort(values);
    return values[values.size() / 2];
  }
  double ms() const { return median(&Sample::load_ms); }
};

double private_mib() {
  std::ifstream status("/proc/self/status");
  double kib = 0;
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("RssAnon:") || line.starts_with("RssShmem:"))
      kib += std::stod(line.substr(line.find(':') + 1));
  }
  return kib / 1024;
}

Sample measure(Runtime& runtime, const Way& way) {
  const double before = private_mib();
  const auto start = std::chrono::steady_clock::now();
  const auto milliseconds = [&] {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
  };
  Sample sample{};
  const LoadedModel model = way.load(runtime);
  sample.load_ms = milliseconds();
  sample.sum = read_all(runtime, model);
  sample.with_pass_ms = milliseconds();
  sample.private_mib = private_mib() - before;
  std::snprintf(sample.device.data(), sample.device.size(), "%s", runtime.workspace.device_name());
  return sample;
}

Sample measure_in_child(const std::string& model, const std::string& cache, const Way& way) {
  static auto* const shared = static_cast<Sample*>(
      mmap(nullptr, sizeof(Sample), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  if (fork() == 0) {
    try {
      Runtime runtime(model, cache);
      *shared = measure(runtime, way);
      _exit(0);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      _exit(1);
    }
  }
  int status = 1;
  wait(&status);
  if (status != 0) tools::refuse(way.name, " failed");
  return *shared;
}

void require_same_bytes(const Way& way, const Way& plain) {
  for (const Sample& sample : way.samples) {
    if (sample.sum != plain.samples[0].sum) tools::refuse(way.name, " gives other bytes");
  }
}

void compare(const std::string& model, const std::string& cache, int rounds) {
  const auto by_zcopy = [](bool repacks, zcopy_cache_outcome outcome) {
    return [=](Runtime& runtime) { return load_by_zcopy(runtime, repacks, outcome); };
  };
  Way writes{"plain writes, as stored", [](Runtime& on) { return load_plainly(on, false); }};
  Way repacks{"plain writes and repacking", [](Runtime& on) { return load_plainly(on, true); }};
  Way disk{"writing a file of that size", [](Runtime& on) {
             write_plain_file(on);
             return LoadedModel();
           }};
  Way stored{"zcopy, as stored, no cache", by_zcopy(false, ZCOPY_CACHE_UNUSED)};
  Way uncached{"zcopy, repacked, no cache", by_zcopy(true, ZCOPY_CACHE_UNUSED)};
  Way first{"zcopy, repacked, first load", by_zcopy(true, ZCOPY_CACHE_WRITTEN)};
  Way later{"zcopy, repacked, later load", by_zcopy(true, ZCOPY_CACHE_READ)};
  const std::array ways{&writes, &repacks, &disk, &stored, &uncached, &first, &later};

  // A round that is not counted fills the page cache and the driver's cache of kernels.
  for (int round = 0; round <= rounds; ++round) {
    fs::remove_all(cache);
    fs::create_directory(cache);
    for (Way* way : ways) {
      const Sample sample = measure_in_child(model, cache, *way);
      if (round > 0) way->samples.push_back(sample);
    }
  }
  require_same_bytes(stored, writes);
  for (const Way* way : {&uncached, &first, &later}) require_same_bytes(*way, repacks);

  const double mib = static_cast<double>(fs::file_size(model)) / (1 << 20);
  std::printf("%s, a file of %.0f MiB, medians of %d\n%-30s%12s%18s%14s\n",
              later.samples[0].device.data(), mib, rounds, "", "load, ms", "and a pass, ms",
              "private, MiB");
  for (const Way* way : ways) {
    std::printf("%-30s%12.1f%18.1f%14.1f\n", way->name, way->ms(),
                way->median(&Sample::with_pass_ms), way->median(&Sample::private_mib));
  }
  std::printf("A later load takes %.2f%% of the file as private memory.\n",
              100 * later.median(&Sample::private_mib) / mib);
  std::printf(
      "It is %.1f times as fast as writing and repacking, and %.1f times as plain writes.\n",
      repacks.ms() / later.ms(), writes.ms() / later.ms());
  std::printf("The first, less the file's write, takes %.2f of the faster load with no cache.\n",
              (first.ms() - disk.ms()) / std::min(repacks.ms(), uncached.ms()));
}

}  // namespace
}  // namespace zcopy::bench

int main(int argc, char** argv) {
  CLI::App app("Times the loading of a quantised model");
  std::string model;
  uint64_t made_up_bytes = 0;
  uint64_t width = 4096;
  int rounds = 5;
  std::string folder = ".";
  CLI::App* source = app.add_option_group("The model")->require_option(1);
  source->add_option("model", model, "A GGUF file with Q4_0 or Q8_0 matrices");
  source->add_option("--made-up", made_up_bytes, "The size of a model to make up, such as 4GiB")
      ->transform(CLI::AsSizeValue(false));
  app.add_option("--width", width, "Of the made-up model's layers [4096]")
      ->check(CLI::IsMember({256, 1024, 4096}));
  app.add_option("--rounds", rounds, "[5]")->check(CLI::Range(1, 1000));
  app.add_option("--folder", folder, "For the files that it writes and removes again [.]");
  CLI11_PARSE(app, argc, argv);

  std::string scratch = folder + "/zcopy-loads-XXXXXX";
  int status = 0;
  try {
    if (mkdtemp(scratch.data()) == nullptr) zcopy::tools::refuse(folder, " cannot be written");
    if (model.empty()) {
      model = scratch + "/model.gguf";
      zcopy::bench::write_made_up_model(model, made_up_bytes, width);
    }
    zcopy::bench::compare(model, scratch + "/cache", rounds);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    status = 1;
  }
  std::filesystem::remove_all(scratch);
  return status;
}
