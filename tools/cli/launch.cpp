#include "cli/launch.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <iostream>

#include "cli/listener.hpp"
#include "cli/report_file.hpp"
#include "common/text.hpp"
#include "watch/preload.hpp"
#include "watch/records.hpp"

namespace zcopy::cli {
namespace {

namespace fs = std::filesystem;
using tools::refuse;

std::atomic<pid_t> running_child{0};

std::string installed_library(const char* name) {
  std::string path = (fs::read_symlink("/proc/self/exe").parent_path() / ZCOPY_BIN_TO_LIB / name)
                         .lexically_normal();
  if (!fs::exists(path)) refuse("the layer is missing from ", path, "; install zcopy again");
  // The lists of libraries have no way to quote their separators.
  if (path.find_first_of(": ") == std::string::npos) return path;
  return tools::text("/proc/", getpid(), "/fd/", open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

void append_to_list(Variables& variables, const char* name, const std::string& item) {
  std::string& list = variables[name];
  if ((":" + list + ":").find(":" + item + ":") == std::string::npos)
    list += list.empty() ? item : ":" + item;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

int run_program(const char* command, std::vector<std::string> words, const Variables& variables) {
  std::vector<std::string> environment;
  for (const auto& [name, value] : variables) environment.push_back(tools::text(name, '=', value));
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, words[0].c_str(), nullptr, nullptr,
                                     pointers_to(words).data(), pointers_to(environment).data())) {
    std::cerr << "zcopy " << command << ": cannot run '" << tools::printable(words[0]) << "' ("
              << std::strerror(error) << "); give the path of an executable file\n";
    return kCannotRun;
  }
  // The terminal sends the first two to the program as well. The report follows in any case.
  running_child = child;
  for (const int signal : {SIGINT, SIGQUIT}) std::signal(signal, SIG_IGN);
  for (const int signal : {SIGTERM, SIGHUP})
    std::signal(signal, [](int got) { kill(running_child, got); });
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP}) std::signal(signal, SIG_DFL);
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  std::cerr << "zcopy " << command << ": the program was killed: " << strsignal(WTERMSIG(status))
            << '\n';
  return 128 + WTERMSIG(status);
}

}  // namespace

Ending run_watched(const char* command, const WatchArguments& arguments,
                   const std::string& other_report, Variables variables,
                   const std::function<void(tools::Json)>& take) {
  if (arguments.program.empty())
    refuse("there is no program; write: zcopy ", command, " -- PROGRAM ARGS...");
  reserve_reports({arguments.json_path, arguments.html_path, other_report});
  Listener listener(take);
  variables[watch::kLogVariable] = listener.address();
  if (!arguments.device.empty()) variables["ZCOPY_DEVICE"] = arguments.device;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const std::string name = text.substr(0, text.find('='));
    if (name != text && name != watch::kAdviseVariable)
      variables.try_emplace(name, text.substr(name.size() + 1));
  }
  // The loader calls the last layer first, and ours must see the program's own calls.
  append_to_list(variables, "OPENCL_LAYERS", installed_library("libzcopy_check.so"));
  if (!arguments.no_preload) {
    append_to_list(variables, "LD_PRELOAD", installed_library("libzcopy_preload.so"));
    // AddressSanitizer otherwise insists on being the first library.
    append_to_list(variables, "ASAN_OPTIONS", "verify_asan_link_order=0");
  }

  const int status = run_program(command, arguments.program, variables);
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return {status, listener.stop(), static_cast<uint64_t>(usage.ru_maxrss) << 10};
}

void write_json(const std::string& path, const tools::Json& json) {
  if (!path.empty()) write_report(path, tools::json_text(json) + '\n');
}

void print_report(const char* command, const WatchArguments& arguments, const tools::Json& json,
                  const std::string& text) {
  if (arguments.json && arguments.json_path.empty()) {
    std::cerr << tools::json_text(json) << '\n';
  } else if (!text.empty()) {
    std::cerr << text;
  } else if (json.at("program_status") != kCannotRun) {
    std::cerr << "zcopy " << command
              << ": the layer did not load, so it saw 0 launches and 0 memory objects. The program "
                 "made no OpenCL call, is linked statically, or clears its environment"
              << (arguments.no_preload ? ", or its loader has no layers; try without --no-preload"
                                       : "")
              << '\n';
  }
  // Files come last, so that the findings are shown even if one is refused.
  write_json(arguments.json_path, json);
}

}  // namespace zcopy::cli
