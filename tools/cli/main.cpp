// The command line of the zcopy command.
#include <CLI/CLI.hpp>
#include <iostream>

#include "bench/options.hpp"
#include "cli/commands.hpp"
#include "cli/standard_output.hpp"
#include "common/opencl.hpp"
#include "common/text.hpp"
#include "manual/completion.hpp"
#include "manual/man_page.hpp"
#include "os/os.hpp"

namespace zcopy::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kUsage = 2;

// Turns a size such as 1.5GiB into bytes. CLI11 alone takes no fraction, and takes -1 for the most.
std::string size_in_bytes(const std::string& size) {
  const size_t digits = std::min(size.find_first_not_of("0123456789."), size.size());
  const std::string refusal = "'" + size + "' is no size; write one like 4096, 300MiB or 1.5GiB";
  long double number = 0;
  if (!CLI::detail::lexical_cast(size.substr(0, digits), number))
    throw CLI::ValidationError(refusal);
  // CLI11 turns one of the unit into its bytes, in place.
  std::string unit = "1" + size.substr(digits);
  const std::string complaint = CLI::AsSizeValue(false)(unit);
  if (!complaint.empty() || number * std::stoull(unit) >= 0x1p63L)
    throw CLI::ValidationError(refusal);
  return std::to_string(static_cast<uint64_t>(number * std::stoull(unit)));
}

CLI::App* add_run(CLI::App& app, RunArguments& arguments) {
  CLI::App* run = app.add_subcommand(
      "run", "Run a kernel on .npy files in place; with no arguments, a built-in example");
  CLI::Option* source =
      run->add_option("source", arguments.source, "A file of OpenCL C")->type_name("FILE");
  const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
    return run->add_option(name, value, help)->type_name(type)->needs(source);
  };
  add("-i,--input", arguments.inputs, "A.npy", "Arrays that the kernel reads");
  add("-o,--output", arguments.outputs, "OUT.npy", "Arrays that the kernel writes");
  add("--inout", arguments.inouts, "Y.npy", "Arrays that the kernel reads and updates");
  add("--output-type", arguments.output_types, "TYPE",
      "Such as float32, once for all outputs or once for each [the first input's]")
      ->allow_extra_args(false);
  add("--output-shape", arguments.output_shapes, "N,N,...",
      "Once for all outputs or once for each [the first input's]")
      ->allow_extra_args(false);
  add("--scalar", arguments.scalars, "VALUE",
      "The next plain parameter: a number, a vector like 1,2,3, or for a sampler nearest or linear")
      ->allow_extra_args(false);
  add("--local-bytes", arguments.local_bytes, "N", "The size for the next pointer to local memory")
      ->allow_extra_args(false);
  add("--integer-images", arguments.integer_images, "HOW",
      "Whether 8-bit and 16-bit images hold floats up to 1 [as the source reads them]")
      ->check(CLI::IsMember({"normalized", "raw"}));
  add("--order", arguments.order, "N,N,...",
      "The array for each pointer or image, counting inputs, outputs and inouts from 0 [0,1,...]");
  add("--global", arguments.global, "N[,N[,N]]",
      "Work-items [one per element of the first output]");
  add("--local", arguments.local, "N[,N[,N]]", "The work-group size [the driver's choice]");
  add("-k,--kernel", arguments.kernel, "NAME", "The kernel, if the file has several");
  add("--build-options", arguments.build_options, "TEXT",
      "For the compiler, as in --build-options=\"-DN=4\"");
  run->add_flag("--tune", arguments.tune,
                "First time the kernel under each placement of its arrays")
      ->needs(source);
  run->add_flag("--no-bounds-check", arguments.no_bounds_check,
                "Do not first try whether the kernel stays inside its arrays")
      ->needs(source);
  add("--placements", arguments.placements, "P,P,...",
      "For the inputs, outputs and inouts in turn, as --tune prints them [zcopy's choice]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"in-place", "mirrored", "staged"}));
  return run;
}

void add_watch_options(CLI::App& command, WatchArguments& arguments) {
  command.add_option("program", arguments.program, "After --, the program and its arguments");
  command
      .add_option("--json", arguments.json_path,
                  "Write the report as JSON to FILE, or with no FILE to standard error")
      ->type_name("[FILE]")
      ->expected(0, 1);
  command.add_option("--html", arguments.html_path, "Also write the report to FILE as a page")
      ->type_name("FILE");
  command.add_flag("--no-preload", arguments.no_preload,
                   "Leave LD_PRELOAD alone; the program's loader must then support layers");
}

CLI::App* add_advise(CLI::App& app, AdviseArguments& arguments) {
  CLI::App* advise = app.add_subcommand(
      "advise", "Show where any OpenCL program's memory and copies go: advise -- PROGRAM ARGS");
  add_watch_options(*advise, arguments);
  advise
      ->add_option("--trace", arguments.trace_path, "Write a trace of every command, for Perfetto")
      ->type_name("FILE");
  const auto add_limit = [&](const char* name, std::optional<uint64_t>& limit, const char* help) {
    advise->add_option(name, limit, help)->transform(size_in_bytes)->type_name("SIZE");
  };
  add_limit("--max-host-memory", arguments.max_host_memory, "Fail if the host's peak is higher");
  add_limit("--max-device-memory", arguments.max_device_memory,
            "Fail if memory objects take more at once");
  add_limit("--max-bytes-moved", arguments.max_bytes_moved, "Fail if transfers move more in all");
  return advise;
}

CLI::App* add_check(CLI::App& app, CheckArguments& arguments) {
  CLI::App* check = app.add_subcommand(
      "check", "Find the memory faults of any OpenCL program: check -- PROGRAM ARGS");
  add_watch_options(*check, arguments);
  check->add_option("--sarif", arguments.sarif_path, "Also write the report to FILE as SARIF")
      ->type_name("FILE");
  check
      ->add_option("--suppress", arguments.suppression_paths,
                   "A file of findings to leave out, with a kind and a call site on each line")
      ->type_name("FILE")
      ->allow_extra_args(false);
  const auto add_list = [&](const char* name, std::vector<std::string>& list, const char* word,
                            const char* help) {
    check->add_option(name, list, help)->type_name(word)->delimiter(',')->allow_extra_args(false);
  };
  add_list("--accept-gap", arguments.accepted_gaps, "NAME",
           "Pass although this kernel or call went unchecked");
  add_list("--kernel", arguments.kernels, "NAME", "Instrument only these kernels");
  add_list("--kind", arguments.kinds, "KIND", "Look only for these kinds of finding");
  add_list("--skip", arguments.skipped_kinds, "KIND", "Do not look for these kinds of finding");
  check->add_flag(
      "--traps,!--no-traps", arguments.traps,
      "Protect pages, to name the line of a stale read; some programs cannot take that");
  return check;
}

CLI::App* add_selftest(CLI::App& app, SelftestArguments& arguments) {
  CLI::App* selftest = app.add_subcommand(
      "selftest", "Check and time every route on this device, and print a report to share");
  selftest->add_option("--report", arguments.report, "Also write the report to FILE")
      ->type_name("FILE");
  selftest->add_option("--step-seconds", arguments.step_seconds, "When a step counts as hung [15]")
      ->type_name("N")
      ->check(CLI::Range(0, 86400));
  selftest->add_option("--resume", arguments.resume)->group("");
  return selftest;
}

CLI::App* add_cache(CLI::App& app, CacheArguments& arguments) {
  CLI::App* command = app.add_subcommand(
      "cache", "List or clear the cache of weights, or put a model's misaligned tensors in it");
  command->add_option("action", arguments.action, "What to do")
      ->required()
      ->check(CLI::IsMember({"list", "clear", "prepare"}));
  command->add_option("model", arguments.model, "To prepare: a file, an index or a folder")
      ->type_name("PATH");
  command->add_option("--folder", arguments.folder, "The cache [zcopy/weights, in $XDG_CACHE_HOME]")
      ->type_name("FOLDER")
      ->check([](const std::string& name) { return name.empty() ? "the name is empty" : ""; });
  command->add_flag("--json", arguments.json, "To list: print JSON");
  command->add_option("--limit", arguments.limit, "To prepare: the cache's largest size [32GiB]")
      ->transform(size_in_bytes);
  command->add_option("--kernel-alignment", arguments.kernel_alignment,
                      "To prepare: that of the program which will load the model");
  command->callback([&arguments] {
    if (arguments.action == "prepare" && arguments.model.empty()) throw CLI::RequiredError("model");
    // `clear MODEL` must not look as if it spared the others.
    if (arguments.action != "prepare" && !arguments.model.empty())
      throw CLI::ValidationError(arguments.action, "it takes no model; for a folder, use --folder");
  });
  return command;
}

int dispatch(int argc, char** argv) {
  CLI::App app("OpenCL kernels on memory that you already own", "zcopy");
  app.set_version_flag("--version", zcopy_version());
  app.require_subcommand(1);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return tools::printable(error.what()) + "\nRun with --help for more information.\n";
  });

  RunArguments run_arguments;
  bench::Settings bench_settings;
  bool json = false;
  CLI::App* probe_command =
      app.add_subcommand("probe", "Show what each device really does with each kind of memory");
  probe_command->add_flag("--json", json, "Print JSON");
  CLI::App* run_command = add_run(app, run_arguments);
  CLI::App* bench_command =
      app.add_subcommand("bench", "Time zcopy beside plain OpenCL on this machine");
  bench::add_options(*bench_command, bench_settings);

  CheckArguments check_arguments;
  CLI::App* check_command = add_check(app, check_arguments);
  AdviseArguments advise_arguments;
  CLI::App* advise_command = add_advise(app, advise_arguments);

  SelftestArguments selftest_arguments;
  CLI::App* selftest_command = add_selftest(app, selftest_arguments);

  std::string source;
  std::string target;
  CLI::App* align_command = app.add_subcommand(
      "align", "Copy a file of weights so that kernels can read its tensors in place");
  align_command->add_option("file", source, "Safetensors, GGUF or TVM's parameters")
      ->type_name("FILE")
      ->required();
  align_command->add_option("new-file", target, "The copy, which may replace the file")
      ->type_name("FILE")
      ->required();

  CacheArguments cache_arguments;
  CLI::App* cache_command = add_cache(app, cache_arguments);

  std::string device;
  for (CLI::App* command :
       {&app, probe_command, run_command, bench_command, selftest_command, cache_command}) {
    command
        ->add_option("-d,--device", device,
                     "An index, a type or a part of a name [$ZCOPY_DEVICE, or a GPU if any]")
        ->type_name("DEVICE");
  }

  // The build and the shells' scripts ask for these two. They are no part of the interface.
  const std::string_view request = argc > 1 ? argv[1] : "";
  if (request == "--manual") {
    manual::print_reference(app, std::cout);
    return 0;
  }
  if (request == "--complete") {
    manual::print_completions(app, std::vector<std::string>(argv + 2, argv + argc), std::cout);
    return 0;
  }

  // What follows "check --" or "advise --" is the program's, and must not be interpreted at all.
  char** const end = argv + argc;
  const auto watches = [](std::string_view word) { return word == "check" || word == "advise"; };
  char** const dashes = std::find(std::find_if(argv, end, watches), end, std::string_view("--"));
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::ParseError& error) {
    if (argc == 1) std::cerr << app.help();
    return app.exit(error) == 0 ? 0 : kUsage;
  }
  const auto complete = [&](const CLI::App& command, auto arguments) {
    if (dashes != end) arguments.program.insert(arguments.program.end(), dashes + 1, end);
    arguments.json = command.count("--json") > 0;
    arguments.device = device;
    return arguments;
  };
  // These two report on standard error, and leave standard output to the program.
  const auto unless_lost = [](int status) { return status == 0 && !std::cerr ? kFailure : status; };
  if (*check_command) return unless_lost(run_check(complete(*check_command, check_arguments)));
  if (*advise_command) return unless_lost(run_advise(complete(*advise_command, advise_arguments)));
  if (*selftest_command) return selftest(device, selftest_arguments);
  if (*align_command) return align(source, target);
  if (*cache_command) return cache(device, cache_arguments);
  if (*probe_command) return probe(device, json);
  if (*bench_command) {
    bench::compare(device, bench_settings);
    return 0;
  }
  return run_command->count("source") == 0 ? run_example(device)
                                           : run_kernel(device, run_arguments);
}

// The compiler quotes the source. Its lines are indented, so that none can pass for one of ours.
void print_build_error(const tools::BuildError& error) {
  std::istringstream lines(error.what());
  const char* prefix = "zcopy: ";
  for (std::string line; std::getline(lines, line); prefix = "  ") {
    if (line.ends_with('\r')) line.pop_back();
    std::cerr << prefix << tools::printable(line) << '\n';
  }
}

}  // namespace
}  // namespace zcopy::cli

int main(int argc, char** argv) {
  zcopy::os::prepare_process();
  try {
    std::vector<std::string> words = zcopy::os::arguments(argc, argv);
    std::vector<char*> pointers(words.size());
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
    const int status = zcopy::cli::dispatch(static_cast<int>(pointers.size()), pointers.data());
    zcopy::cli::require_output_written();
    return status;
  } catch (const cl::Error& error) {
    std::cerr << "zcopy: " << error.what() << " failed with "
              << zcopy_opencl_error_name(error.err())
              << "; try another --device, or smaller data\n";
  } catch (const zcopy::tools::BuildError& error) {
    zcopy::cli::print_build_error(error);
  } catch (const std::bad_alloc&) {
    std::cerr << "zcopy: there is no memory left; free some, or raise its limit\n";
  } catch (const std::exception& error) {
    // Messages quote paths and names as they are, and rely on this.
    std::cerr << "zcopy: " << zcopy::tools::printable(error.what()) << '\n';
  }
  return zcopy::cli::kFailure;
}
