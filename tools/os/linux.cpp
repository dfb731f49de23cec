#include <fcntl.h>
#include <linux/limits.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <optional>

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

// Who may use a file.
struct Rights {
  uid_t owner;
  gid_t group;
  mode_t mode;
  std::string access_list;  // Empty if it has none.
};

// In a file that has this list, the mode's bits for the group are only a limit on its entries.
constexpr const char* kAccessList = "system.posix_acl_access";

// Nothing if there is no file to replace.
std::optional<Rights> rights_to_keep(const std::filesystem::path& path) {
  // These differ for a link, which has an owner of its own but no mode.
  struct stat name {};
  struct stat file {};
  if (lstat(path.c_str(), &name) != 0 || stat(path.c_str(), &file) != 0) return std::nullopt;
  if (!S_ISREG(file.st_mode)) refuse("it is not a regular file; name a file to write");
  if (access(path.c_str(), W_OK) != 0) refuse("it is write-protected; name another file");
  std::string list(XATTR_SIZE_MAX, '\0');
  list.resize(std::max<ssize_t>(getxattr(path.c_str(), kAccessList, list.data(), list.size()), 0));
  const mode_t kept_bits = S_ISLNK(name.st_mode) ? 0777 : 07777;
  return Rights{name.st_uid, name.st_gid, file.st_mode & kept_bits, list};
}

void give_rights(int fd, const Rights& rights) {
  // A file system with no owners, such as FAT, may refuse even a change to the same one.
  struct stat now {};
  fstat(fd, &now);
  const bool differs = now.st_uid != rights.owner || now.st_gid != rights.group;
  if (differs && fchown(fd, rights.owner, rights.group) != 0) {
    refuse("its owner and group cannot be kept (", std::strerror(errno),
           "); name a new file, or run this as its owner or as root");
  }
  const std::string& list = rights.access_list;
  if (list.empty()) {
    // The folder may have passed one on.
    fremovexattr(fd, kAccessList);
  } else if (fsetxattr(fd, kAccessList, list.data(), list.size(), 0) != 0) {
    refuse("its access list cannot be kept (", std::strerror(errno), "); name a new file");
  }
  fchmod(fd, rights.mode);
}

mode_t mode_of_new_files() {
  const mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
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

// Each such name is a link in /proc, or a chain of links that leads through one.
bool names_open_stream(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  // This also rules out a circle of links.
  if (access(path.c_str(), F_OK) != 0) return false;
  for (fs::path link = fs::absolute(path); fs::is_symlink(link);) {
    const fs::path folder = fs::canonical(link.parent_path());
    if (folder.string().starts_with("/proc/")) return true;
    link = folder / fs::read_symlink(link);
  }
  return false;
}

Mapping create_beside(const std::filesystem::path& path, size_t bytes, std::string& temporary) {
  const std::optional<Rights> rights = rights_to_keep(path);
  std::string name = path.parent_path() / ".zcopy-XXXXXX";
  const Descriptor file(mkstemp(name.data()));
  if (file.fd < 0)
    refuse("it cannot be created (", std::strerror(errno), "); name a file in a writable folder");
  temporary = std::move(name);
  if (rights) {
    give_rights(file.fd, *rights);
  } else {
    fchmod(file.fd, mode_of_new_files());
  }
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
