// Files on Linux and Android.
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <chrono>
#include <system_error>
#include <thread>

#include "weights/system/system.hpp"

namespace zcopy::weights {
namespace {

[[noreturn]] void fail_with(int code) { throw std::system_error(code, std::generic_category()); }

int checked(int result) {
  if (result < 0) fail_with(errno);
  return result;
}

struct stat status_of(int fd) {
  struct stat status {};
  checked(fstat(fd, &status));
  return status;
}

void require_regular(int fd) {
  const mode_t mode = status_of(fd).st_mode;
  if (S_ISDIR(mode)) fail_with(EISDIR);
  if (!S_ISREG(mode)) throw std::system_error(ESPIPE, std::generic_category(), "no regular file");
}

int64_t nanoseconds(const timespec& time) {
  // A program can set a time that does not fit, and any number serves for that.
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

std::string link_in_proc(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

// Calls pread or pwrite until all bytes have moved.
template <class Call, class Byte>
void move_all(Call call, int fd, uint64_t position, std::span<Byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t moved = call(fd, bytes.data(), bytes.size(), static_cast<off_t>(position));
    if (moved < 0 && errno == EINTR) continue;
    if (moved < 0) fail_with(errno);
    if (moved == 0) fail_with(ENODATA);
    position += moved;
    bytes = bytes.subspan(moved);
  }
}

}  // namespace

File File::open(const std::filesystem::path& path) {
  // Opening a pipe would otherwise block.
  File file(checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
  require_regular(file.fd_);
  return file;
}

File File::duplicate(int fd) {
  File file(checked(fcntl(fd, F_DUPFD_CLOEXEC, 0)));
  require_regular(file.fd_);
  return file;
}

File File::create(const std::filesystem::path& path) {
  return File(checked(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)));
}

std::optional<File> File::create_unnamed([[maybe_unused]] const std::filesystem::path& folder) {
#ifdef __ANDROID__
  // An app may not make links, so the file could never get a name.
  return std::nullopt;
#else
  File file(::open(folder.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, 0600));
  if (file.fd_ < 0 || access(link_in_proc(file.fd_).c_str(), F_OK) != 0) return std::nullopt;
  return file;
#endif
}

File::~File() {
  if (fd_ >= 0) close(fd_);
}

Stamp File::stamp() const {
  const struct stat status = status_of(fd_);
  return {status.st_dev, status.st_ino, static_cast<uint64_t>(status.st_size),
          nanoseconds(status.st_mtim), nanoseconds(status.st_ctim)};
}

bool File::stamp_shows_writes() const {
  // Times in whole seconds are too coarse, as on FAT, or were fixed when an image was built.
  if (status_of(fd_).st_ctim.tv_nsec == 0) return false;
  // A file system in memory does not notice writes through a mapping.
  struct statfs system {};
  checked(fstatfs(fd_, &system));
  const auto kind = static_cast<uint32_t>(system.f_type);
  return kind != TMPFS_MAGIC && kind != RAMFS_MAGIC && kind != HUGETLBFS_MAGIC;
}

void File::settle() const {
  // A write changes the times as it starts, and holds a lock until it ends. This seek waits for
  // that lock. It has a descriptor of its own, since the caller's position must stay.
  const File own(::open(link_in_proc(fd_).c_str(), O_RDONLY | O_CLOEXEC));
  lseek(own.fd_, 0, SEEK_DATA);
  // A write through a mapping changes the times only if its page was clean. A file system that
  // refuses this call has no dirty pages.
  fdatasync(fd_);
  // Writes within one tick of the kernel's clock get the same time.
  constexpr std::chrono::milliseconds kTwoTicks{20};
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  if (now - std::chrono::nanoseconds(stamp().changed) < kTwoTicks)
    std::this_thread::sleep_for(kTwoTicks);
}

bool File::has_trusted_owner() const {
  const uid_t owner = status_of(fd_).st_uid;
  return owner == geteuid() || owner == 0;
}

void File::read(uint64_t position, std::span<char> to) const { move_all(pread, fd_, position, to); }

void File::reserve(uint64_t bytes) const {
  // Past this limit, the system would end the process with a signal.
  rlimit limit{};
  checked(getrlimit(RLIMIT_FSIZE, &limit));
  if (limit.rlim_cur != RLIM_INFINITY && bytes > limit.rlim_cur) fail_with(EFBIG);
  // A file system that cannot reserve reports a full disk at a write instead.
  if (fallocate(fd_, 0, 0, static_cast<off_t>(bytes)) != 0 && errno == ENOSPC) fail_with(ENOSPC);
}

void File::write(uint64_t position, std::span<const char> from) const {
  move_all(pwrite, fd_, position, from);
#ifndef __ANDROID__
  // The disk then works while the next bytes are made.
  sync_file_range(fd_, static_cast<off_t>(position), std::ssize(from), SYNC_FILE_RANGE_WRITE);
#endif
}

void File::write_to_disk() const { checked(fdatasync(fd_)); }

void File::take_name(const std::filesystem::path& path) const {
  unlink(path.c_str());
  const int result =
      linkat(AT_FDCWD, link_in_proc(fd_).c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW);
  if (result != 0 && errno != EEXIST) fail_with(errno);
}

std::filesystem::path user_cache_folder() {
  // The XDG specification says to ignore a relative path.
  const char* caches = std::getenv("XDG_CACHE_HOME");
  if (caches != nullptr && caches[0] == '/') return caches;
  const char* home = std::getenv("HOME");
  if (home != nullptr && home[0] == '/') return std::filesystem::path(home) / ".cache";
  return {};
}

bool errors_go_to_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace zcopy::weights
