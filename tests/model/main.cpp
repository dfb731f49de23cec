// Plays seeded sequences of calls against an oracle. A failure may be a crash or a hang, so the
// sequences run in child processes, and the parent shrinks the first that fails.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <future>

#include "model/world.hpp"

namespace zcopy::model {
namespace {

struct Options {
  uint32_t first = 0;
  uint32_t count = 1000;
  std::vector<std::string> without;
  std::string replay;
  int64_t patience = test::kHang.count();
  bool in_process = false;
  bool verbose = false;
};

Sequence sequence_for(uint32_t seed, const Options& options) {
  std::vector<Kind> kinds = World::kinds();
  std::erase_if(kinds,
                [&](const Kind& k) { return std::ranges::count(options.without, k.name) > 0; });
  return generate(seed, kinds);
}

// The model makes no command fail, so zcopy has nothing to log.
void fail_on_log(zcopy_status status, const char* message, void* /*user_data*/) {
  std::cout << "FAILED: zcopy logged status " << status << ": " << message << std::endl;
  std::_Exit(1);
}

// Ends the process if the sequence fails or hangs.
void play(const Sequence& sequence, const Options& options, std::ostream* log) {
  const std::chrono::seconds patience(options.patience);
  auto playing = std::async(std::launch::async, World::play, sequence, patience, log);
  try {
    // A single call that blocks gets to its limit first, and can say which it is.
    if (playing.wait_for(2 * patience) != std::future_status::ready) tools::refuse("it hangs");
    playing.get();
    if (test::layer() != nullptr && test::layer()->violations > 0)
      tools::refuse("zcopy made a call that the imitated driver forbids");
  } catch (const cl::Error& error) {
    std::cout << "FAILED: " << error.what() << ": " << zcopy_opencl_error_name(error.err())
              << std::endl;
    std::_Exit(1);
  } catch (const std::exception& error) {
    std::cout << "FAILED: " << error.what() << std::endl;
    std::_Exit(1);
  }
}

// Returns whether the command passed, and hands over each line that it prints.
bool run(const std::string& command, const std::function<void(const std::string&)>& take) {
  std::FILE* output = popen((command + " 2>&1").c_str(), "r");
  if (output == nullptr) tools::refuse("cannot run ", command);
  std::array<char, 4096> line{};
  while (std::fgets(line.data(), line.size(), output) != nullptr) take(line.data());
  return pclose(output) == 0;
}

int supervise(const std::string& self, const Options& options) {
  std::string command = text(self, " --in-process --first ", options.first, " --count ",
                             options.count, " --patience ", options.patience);
  for (const std::string& kind : options.without) command += " --without " + kind;
  std::optional<uint32_t> seed;
  const auto print = [](const std::string& line) { std::cout << line << std::flush; };
  if (run(command, [&](const std::string& line) {
        if (!line.starts_with("seed ")) return print(line);
        seed = std::stoul(line.substr(5));
      })) {
    return 0;
  }
  if (!seed) return 1;
  std::cout << "seed " << *seed << " failed; shrinking it" << std::endl;
  // The verdict stands, so a short patience can at worst shrink it to steps that pass.
  const auto replay = [&](const Sequence& steps) {
    return self + " --patience 3 --replay " + to_text(steps);
  };
  const Sequence shortest = shrink(sequence_for(*seed, options), [&](const Sequence& steps) {
    return !run(replay(steps), [](const std::string&) {});
  });
  std::cout << replay(shortest) << std::endl;
  run(replay(shortest), print);
  return 1;
}

}  // namespace
}  // namespace zcopy::model

int main(int argc, char** argv) {
  using namespace zcopy::model;
  Options options;
  CLI::App app("Plays seeded sequences of zcopy's calls, and shrinks one that fails");
  app.add_option("--first", options.first, "The first seed [0]");
  app.add_option("--count", options.count, "How many sequences to play [1000]");
  app.add_option("--without", options.without, "Kinds of step to leave out")->delimiter(',');
  app.add_option("--replay", options.replay, "Play these steps, and show each call");
  app.add_option("--patience", options.patience,
                 text("Seconds after which a call counts as blocked [", options.patience, "]"));
  app.add_flag("--in-process", options.in_process, "Start no process, and so shrink nothing");
  app.add_flag("--verbose", options.verbose, "With --in-process, show each call");
  CLI11_PARSE(app, argc, argv);
  if (options.replay.empty() && !options.in_process) return supervise(argv[0], options);

  std::cout << "device: " << zcopy::test::checked_device_name() << std::endl;
  zcopy_set_log_callback(fail_on_log, nullptr);
  if (!options.replay.empty()) {
    play(from_text(options.replay), options, &std::cout);
    return 0;
  }
  for (uint32_t seed = options.first; seed - options.first < options.count; ++seed) {
    std::cout << "seed " << seed << std::endl;
    play(sequence_for(seed, options), options, options.verbose ? &std::cout : nullptr);
  }
  std::cout << options.count << " sequences passed" << std::endl;
}
