#include "support/system.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "common/text.hpp"

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#endif

namespace zcopy::test {

#ifdef _WIN32
size_t page_bytes() { return 4096; }

void set_writable(void* pages, size_t bytes, bool writable) {
  DWORD before = 0;
  if (VirtualProtect(pages, bytes, writable ? PAGE_READWRITE : PAGE_READONLY, &before) == 0)
    tools::refuse("VirtualProtect failed");
}

int open_memory() {
  return open(_tempnam(nullptr, "zcopy"), O_CREAT | O_RDWR | O_BINARY | O_TEMPORARY, 0600);
}
#else
size_t page_bytes() { return sysconf(_SC_PAGESIZE); }

void set_writable(void* pages, size_t bytes, bool writable) {
  if (mprotect(pages, bytes, PROT_READ | (writable ? PROT_WRITE : 0)) != 0)
    tools::refuse("mprotect failed");
}

int open_memory() { return memfd_create("zcopy-test", 0); }
#endif

int open_for_reading(const std::string& path) { return open(path.c_str(), O_RDONLY); }

void close_descriptor(int fd) { close(fd); }

void write_at(int fd, uint64_t offset, const std::vector<uint8_t>& bytes) {
  if (lseek(fd, static_cast<off_t>(offset), SEEK_SET) < 0 ||
      write(fd, bytes.data(), bytes.size()) != std::ssize(bytes))
    tools::refuse("a write failed");
}

std::vector<uint8_t> read_start(int fd, size_t count) {
  std::vector<uint8_t> bytes(count);
  if (lseek(fd, 0, SEEK_SET) < 0 || read(fd, bytes.data(), count) != std::ssize(bytes))
    tools::refuse("a read failed");
  return bytes;
}

}  // namespace zcopy::test
