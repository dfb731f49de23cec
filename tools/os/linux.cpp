#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "common/text.hpp"
#include "os/os.hpp"

namespace zcopy::os {
namespace {

using tools::refuse;

struct Descriptor {
  explicit Descriptor(int opened) : fd(opened) {}
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd >= 0) close(fd);
  }
  int fd;
};

Mapping map_file(int fd, size_t bytes, int protection, int flags) {
  if (bytes == 0) return nullptr;
  void* address = mmap(nullptr, bytes, protection, flags, fd, 0);
  if (address == MAP_FAILED)
    refuse("it cannot be mapped (", std::strerror(errno), "); keep it on an ordinary disk");
  return {static_cast<char*>(address), Unmap{bytes}};
}

// Those of the file that is replaced, or else what a new file would get.
mode_t permissions_for(const std::filesystem::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    const mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
  }
  if (!S_ISREG(status.st_mode)) refuse("it is not a regular file; name a file to write");
  if (access(path.c_str(), W_OK) != 0) refuse("it is write-protected; name another file");
  return status.st_mode & 0777;
}

std::atomic<const std::vector<const char*>*> guarded_paths;

void clean_up(int signal) {
  // Several of the driver's threads may crash at once; the first one ends the process.
  const auto* paths = guarded_paths.exchange(nullptr);
  while (paths == nullptr) pause();
  for (const char* path : *paths) unlink(path);
  const bool crashed =
      signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGABRT;
  const std::string_view message = crashed ? kCrashed : kInterrupted;
  [[maybe_unused]] const auto written = write(STDERR_FILENO, message.data(), message.size());
  _exit(crashed ? 1 : 128 + signal);
}

struct Guard {
  std::vector<const char*> unfinished;
  std::vector<std::pair<int, struct sigaction>> replaced;

  ~Guard() {
    for (const auto& [signal, old] : replaced) sigaction(signal, &old, nullptr);
  }
};

}  // namespace

void Unmap::operator()(char* address) const { munmap(address, bytes); }

Mapping map_privately(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (file.fd < 0 || fstat(file.fd, &status) != 0)
    refuse("it cannot be opened (", std::strerror(errno), "); check the path");
  if (!S_ISREG(status.st_mode))
    refuse("it is not a regular file; save it to one, and give that path");
  return map_file(file.fd, static_cast<size_t>(status.st_size), PROT_READ, MAP_PRIVATE);
}

void allow_writes(const Mapping& mapping) {
  if (mprotect(mapping.get(), mapping.get_deleter().bytes, PROT_READ | PROT_WRITE) != 0)
    refuse("there is no memory for a private copy of an input; declare its parameter const");
}

Mapping map_zeros(size_t bytes) {
  return map_file(-1, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
}

Mapping create_beside(const std::filesystem::path& path, size_t bytes, std::string& temporary) {
  const mode_t permissions = permissions_for(path);
  std::string name = path.parent_path() / ".zcopy-XXXXXX";
  const Descriptor file(mkstemp(name.data()));
  if (file.fd < 0)
    refuse("it cannot be created (", std::strerror(errno), "); name a file in a writable folder");
  temporary = std::move(name);
  fchmod(file.fd, permissions);
  // Reserving the blocks now makes a full disk an error, not a signal in the middle of the kernel.
  if (const int error = posix_fallocate(file.fd, 0, static_cast<off_t>(bytes)))
    refuse("there is no room for ", bytes, " bytes (", std::strerror(error), "); free some space");
  return map_file(file.fd, bytes, PROT_READ | PROT_WRITE, MAP_SHARED);
}

void write_to_disk(const Mapping& mapping) {
  if (msync(mapping.get(), mapping.get_deleter().bytes, MS_SYNC) != 0)
    refuse("it cannot be written (", std::strerror(errno), "); check the disk");
}

std::vector<std::string> arguments(int argc, char** argv) { return {argv, argv + argc}; }

int run_self(const std::vector<std::string>& words) {
  std::string self = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<char*> argv{self.data()};
  for (const std::string& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  pid_t child = 0;
  if (const int error = posix_spawn(&child, argv[0], nullptr, nullptr, argv.data(), environ))
    refuse("a second process cannot be started (", std::strerror(error), "); end some others");
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

std::shared_ptr<void> guard_against_crashes(std::vector<const char*> unfinished) {
  auto guard = std::make_shared<Guard>();
  guard->unfinished = std::move(unfinished);
  guarded_paths = &guard->unfinished;
  struct sigaction action {};
  action.sa_handler = clean_up;
  sigfillset(&action.sa_mask);
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction old {};
    sigaction(signal, nullptr, &old);
    if (old.sa_handler == SIG_IGN) continue;
    guard->replaced.emplace_back(signal, old);
    sigaction(signal, &action, nullptr);
  }
  return guard;
}

}  // namespace zcopy::os
