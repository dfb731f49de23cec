// `zcopy check`: runs a program under the checking layer, and reports what that found.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "check/records.hpp"
#include "cli/commands.hpp"
#include "common/text.hpp"

namespace zcopy::cli {
namespace {

namespace fs = std::filesystem;
using tools::refuse;

constexpr int kFindings = 3;
constexpr int kNotLoaded = 4;
constexpr int kCannotRun = 127;

std::atomic<pid_t> running_child{0};

class LogFile {
 public:
  LogFile() : path_(fs::absolute(fs::temp_directory_path()) / "zcopy-check-XXXXXX") {
    const int fd = mkstemp(path_.data());
    if (fd < 0) refuse("cannot create ", path_, "; set TMPDIR to a writable folder");
    close(fd);
  }
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;
  ~LogFile() { unlink(path_.c_str()); }

  const char* path() const { return path_.c_str(); }

  check::Report read() const {
    check::Report report;
    std::ifstream file(path_);
    // A process that is killed may leave half a line.
    for (std::string line; std::getline(file, line);) {
      if (auto record = tools::Json::parse(line, nullptr, false); record.is_object())
        report.add(std::move(record));
    }
    return report;
  }

 private:
  std::string path_;
};

// The loader calls the last layer first, and the checker must see the program's own calls.
void add_layer() {
  const std::string layer =
      (fs::read_symlink("/proc/self/exe").parent_path() / ZCOPY_CHECK_LAYER).lexically_normal();
  if (!fs::exists(layer))
    refuse("the checking layer is missing from ", layer, "; install zcopy again");
  if (layer.find(':') != std::string::npos) {
    refuse("the loader cannot load ", layer, " because of the colon; install zcopy elsewhere");
  }
  const char* present = std::getenv("OPENCL_LAYERS");
  const std::string layers = present != nullptr ? present : "";
  if (layers.find(fs::path(layer).filename()) != std::string::npos) return;
  setenv("OPENCL_LAYERS", (layers.empty() ? layer : layers + ":" + layer).c_str(), 1);
}

// Returns the exit status as a shell would.
int run_program(std::vector<std::string> words) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, argv[0], nullptr, nullptr, argv.data(), environ)) {
    std::cerr << "zcopy check: cannot run '" << words[0] << "' (" << std::strerror(error)
              << "); give the path of an executable file\n";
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
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  std::cerr << "zcopy check: the program was killed: " << strsignal(WTERMSIG(status)) << '\n';
  return 128 + WTERMSIG(status);
}

}  // namespace

int run_check(const CheckArguments& arguments) {
  if (!arguments.device.empty()) setenv("ZCOPY_DEVICE", arguments.device.c_str(), 1);
  if (arguments.program.empty())
    refuse("there is no program; write: zcopy check -- PROGRAM ARGS...");
  const bool to_file = !arguments.json_path.empty();
  if (to_file && !std::ofstream(arguments.json_path, std::ios::app)) {
    refuse(arguments.json_path, ": it cannot be written; name a file in a writable folder");
  }
  add_layer();
  const LogFile log;
  setenv(check::kLogVariable, log.path(), 1);
  if (arguments.thorough) setenv(check::kThoroughVariable, "1", 1);
  if (arguments.no_traps) setenv(check::kNoTrapsVariable, "1", 1);

  const int program_status = run_program(arguments.program);
  const check::Report report = log.read();
  int status = program_status;
  if (status == 0 && !report.loaded()) status = kNotLoaded;
  if (status == 0 && report.has_findings()) status = kFindings;

  tools::Json json{
      {"program", arguments.program}, {"program_status", program_status}, {"status", status}};
  json.update(report.json());
  if (to_file && !(std::ofstream(arguments.json_path) << tools::json_text(json) << std::endl)) {
    refuse(arguments.json_path, ": it could not be written; check the disk");
  }
  if (arguments.json && !to_file) {
    std::cerr << tools::json_text(json) << '\n';
  } else if (report.loaded()) {
    std::cerr << report.text();
  } else if (program_status != kCannotRun) {
    std::cerr
        << "zcopy check: the layer did not load, so nothing was checked; the program must use "
           "OpenCL, through a loader that supports layers (ocl-icd 2.3 or the Khronos loader)\n";
  }
  return status;
}

}  // namespace zcopy::cli
