// A library to preload. With ZCOPY_TEST_NO_TMPFILE no file system has files without names. With
// ZCOPY_TEST_SIGNAL_AT_<step> that signal comes as a new file is reserved, synced or renamed.
// With ZCOPY_TEST_FULL_AT the disk is full for any pwrite past that offset.
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <cstring>

namespace {

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

void signal_if_set(const char* variable) {
  if (const char* number = std::getenv(variable)) std::raise(std::atoi(number));
}

}  // namespace

extern "C" int open64(const char* path, int flags, ...) {
  const bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
  if (is_unnamed && std::getenv("ZCOPY_TEST_NO_TMPFILE") != nullptr) {
    errno = EOPNOTSUPP;
    return -1;
  }
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = is_unnamed || (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return next<decltype(open64)>("open64")(path, flags, mode);
}

extern "C" int posix_fallocate64(int fd, off64_t offset, off64_t bytes) {
  signal_if_set("ZCOPY_TEST_SIGNAL_AT_RESERVE");
  return next<decltype(posix_fallocate64)>("posix_fallocate64")(fd, offset, bytes);
}

extern "C" ssize_t pwrite64(int fd, const void* from, size_t bytes, off64_t offset) {
  const char* full_at = std::getenv("ZCOPY_TEST_FULL_AT");
  if (full_at != nullptr && offset > std::atoll(full_at)) {
    errno = ENOSPC;
    return -1;
  }
  return next<decltype(pwrite64)>("pwrite64")(fd, from, bytes, offset);
}

extern "C" int msync(void* address, size_t bytes, int flags) {
  signal_if_set("ZCOPY_TEST_SIGNAL_AT_SYNC");
  return next<decltype(msync)>("msync")(address, bytes, flags);
}

extern "C" int rename(const char* from, const char* to) {
  // The driver renames files in its cache.
  if (std::strstr(from, "/.zcopy-") != nullptr) signal_if_set("ZCOPY_TEST_SIGNAL_AT_RENAME");
  return next<decltype(rename)>("rename")(from, to);
}
