#include "support/system.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <thread>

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

// _tempnam would give two test programs that run side by side the same name.
int open_memory() {
  static std::atomic<unsigned> count{0};
  const auto path = std::filesystem::temp_directory_path() /
                    tools::text("zcopy-", GetCurrentProcessId(), '-', count++);
  return _wopen(path.c_str(), O_CREAT | O_TRUNC | O_RDWR | O_BINARY | O_TEMPORARY, 0600);
}

bool other_threads_sleep() { return false; }

void let_other_threads_run() { Sleep(30); }
#else
size_t page_bytes() { return sysconf(_SC_PAGESIZE); }

void set_writable(void* pages, size_t bytes, bool writable) {
  if (mprotect(pages, bytes, PROT_READ | (writable ? PROT_WRITE : 0)) != 0)
    tools::refuse("mprotect failed");
}

int open_memory() { return memfd_create("zcopy-test", 0); }

bool other_threads_sleep() {
  const std::string self = std::to_string(gettid());
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string line;
    std::getline(std::ifstream(task.path() / "stat"), line);
    // The state follows the thread's name, which is in brackets. A thread may have ended since.
    const bool sleeps = line.empty() || line[line.rfind(')') + 2] == 'S';
    if (!sleeps && task.path().filename() != self) return false;
  }
  return true;
}

// Some drivers' threads spin. For those the limit is processor time, which load does not use up.
void let_other_threads_run() {
  const std::clock_t enough = std::clock() + CLOCKS_PER_SEC / 5;
  // One thread may wake another just as it is looked at, so once is not enough.
  for (int quiet_looks = 0; quiet_looks < 3 && std::clock() < enough;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    quiet_looks = other_threads_sleep() ? quiet_looks + 1 : 0;
  }
}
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
