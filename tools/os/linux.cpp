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
#include <cstdio>
#include <cstring>
#include <optional>
#include <random>

#include "common/text.hpp"
#include "os/draft.hpp"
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

void say(std::string_view message) {
  [[maybe_unused]] const auto written = write(STDERR_FILENO, message.data(), message.size());
}

// A signal that is ignored, as under nohup, stays so. Returns the earlier action.
struct sigaction catch_signal(int signal, void (*handler)(int)) {
  struct sigaction old {};
  sigaction(signal, nullptr, &old);
  if (old.sa_handler == SIG_IGN) return old;
  struct sigaction action {};
  action.sa_handler = handler;
  sigfillset(&action.sa_mask);
  sigaction(signal, &action, nullptr);
  return old;
}

// The list only grows, so that a handler on any thread may walk it.
struct TemporaryName {
  std::string path;
  const TemporaryName* next;
};
std::atomic<const TemporaryName*> temporary_names;

void remove_temporary_names() {
  for (const TemporaryName* name = temporary_names; name != nullptr; name = name->next)
    unlink(name->path.c_str());
}

void remove_names_and_die(int signal) {
  remove_temporary_names();
  std::signal(signal, SIG_DFL);
  raise(signal);
}

// A name that no file has yet. Whatever gets it is removed if the process is ended, but for
// SIGKILL.
std::string temporary_name_beside(const std::filesystem::path& place) {
  // A driver's compiler may call exit.
  if (temporary_names == nullptr) std::atexit(remove_temporary_names);
  std::random_device random;
  std::string path = place.parent_path() / tools::text(".zcopy-", std::hex, random(), random());
  temporary_names = new TemporaryName{path, temporary_names};
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM, SIGHUP, SIGQUIT,
                           SIGPIPE, SIGALRM, SIGXCPU, SIGUSR1, SIGUSR2}) {
    catch_signal(signal, remove_names_and_die);
  }
  return path;
}

std::string link_to(int fd) { return tools::text("/proc/self/fd/", fd); }

// Returns -1 if the file system has no such files, or if it could not be given a name later.
int open_unnamed(const std::filesystem::path& folder, mode_t mode) {
  if (access("/proc/self/fd", F_OK) != 0) return -1;
  return open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
}

// Doing this first makes a full disk an error, not a signal in the middle of the kernel.
void reserve(int fd, size_t bytes) {
  const int error = posix_fallocate(fd, 0, static_cast<off_t>(bytes));
  if (error == EFBIG) {
    refuse("a file of ", bytes,
           " bytes is too large here; raise `ulimit -f`, or use another file system");
  }
  if (error != 0)
    refuse("there is no room for ", bytes, " bytes (", std::strerror(error), "); free some space");
}

void explain_and_exit(int signal) {
  // Several of the driver's threads may crash at once; the first one ends the process.
  static std::atomic_flag is_ending;
  while (is_ending.test_and_set()) pause();
  remove_temporary_names();
  const bool crashed =
      signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGABRT;
  say(crashed ? kCrashed : kInterrupted);
  _exit(crashed ? 1 : 128 + signal);
}

struct Guard {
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

struct Draft::State {
  std::filesystem::path place;
  Descriptor file{-1};
  std::string temporary;  // Empty while the file has no name.
  Mapping mapping;

  ~State() {
    if (!temporary.empty()) unlink(temporary.c_str());
  }
};

Draft::Draft(const std::filesystem::path& place, size_t bytes) : state_(std::make_unique<State>()) {
  state_->place = place;
  const std::optional<Rights> rights = rights_to_keep(place);
  const mode_t mode = rights ? 0600 : 0666;
  int& fd = state_->file.fd;
  fd = open_unnamed(place.parent_path(), mode);
  if (fd < 0) {
    state_->temporary = temporary_name_beside(place);
    fd = open(state_->temporary.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
  }
  if (fd < 0)
    refuse("it cannot be created (", std::strerror(errno), "); name a file in a writable folder");
  if (rights) give_rights(fd, *rights);
  reserve(fd, bytes);
  state_->mapping = map_file(fd, bytes, PROT_READ | PROT_WRITE, MAP_SHARED);
}

Draft::~Draft() = default;

char* Draft::data() const { return state_->mapping.get(); }

void Draft::write_to_disk() const {
  if (msync(data(), state_->mapping.get_deleter().bytes, MS_SYNC) != 0)
    refuse("it cannot be written (", std::strerror(errno), "); check the disk");
}

void Draft::take_place() {
  state_->mapping.reset();
  const auto link_as = [&](const char* name) {
    return linkat(AT_FDCWD, link_to(state_->file.fd).c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) ==
           0;
  };
  const auto fail = [] {
    refuse("it cannot be given its name (", std::strerror(errno), "); check its folder");
  };
  if (state_->temporary.empty()) {
    if (link_as(state_->place.c_str())) return;
    // A link cannot replace a file.
    state_->temporary = temporary_name_beside(state_->place);
    if (!link_as(state_->temporary.c_str())) fail();
  }
  if (rename(state_->temporary.c_str(), state_->place.c_str()) != 0) fail();
}

void prepare_process() {
  // Otherwise the next file to be opened would get the stream's number, and its text. A program
  // that we start finds the stream closed, as we did.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
  // Unlike SIG_IGN, a handler is not passed on to a program that we start.
  catch_signal(SIGXFSZ, [](int) {});
}

std::shared_ptr<void> mute_standard_output() {
  const Descriptor sink(open("/dev/null", O_WRONLY | O_CLOEXEC));
  const auto kept = std::make_shared<Descriptor>(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  if (sink.fd < 0 || kept->fd < 0) return nullptr;
  std::fflush(stdout);
  dup2(sink.fd, STDOUT_FILENO);
  return {nullptr, [kept](void*) {
            std::fflush(stdout);
            dup2(kept->fd, STDOUT_FILENO);
          }};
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

std::shared_ptr<void> guard_against_crashes() {
  auto guard = std::make_shared<Guard>();
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM, SIGHUP})
    guard->replaced.emplace_back(signal, catch_signal(signal, explain_and_exit));
  return guard;
}

}  // namespace zcopy::os
