// Pages and caches on Linux and Android.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdlib>

#include "base/error.hpp"
#include "system/linux/mapping.hpp"

namespace zcopy::core {
namespace {

using enum Pages::Backing;

Pages::Backing backing_named(std::string_view name, bool is_shared) {
  const auto starts = [&](std::string_view start) { return name.starts_with(start); };
  if (!starts("/") && !starts("anon_inode:")) return is_shared ? kShared : kAnonymous;
  if (starts("/memfd:") || starts("/dev/shm/") || starts("/dev/zero") || starts("/dev/ashmem") ||
      starts("/SYSV")) {
    return kShared;
  }
  return starts("/dmabuf") || starts("/dev/") || starts("anon_inode:") ? kDevice : kFile;
}

struct Mapping {
  size_t end;
  Pages pages;
  bool is_shared;
};

// The mappings that hold the range, in order, up to the first address that has none.
std::vector<Mapping> mappings_over(Range addresses) {
  std::vector<Mapping> found;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> maps(open_file("/proc/self/maps", "r"),
                                                             std::fclose);
  size_t described = addresses.offset;
  std::array<char, 4400> line{};
  while (maps && described < addresses.end() &&
         std::fgets(line.data(), line.size(), maps.get()) != nullptr) {
    char* rest = nullptr;
    const uintptr_t start = std::strtoul(line.data(), &rest, 16);
    const uintptr_t end = std::strtoul(rest + 1, &rest, 16);
    if (end <= described) continue;
    if (start > described) break;
    std::array<char, 5> rights{};
    int name = 0;
    std::sscanf(rest, " %4s %*s %*s %*s %n", rights.data(), &name);
    const bool is_shared = rights[3] == 's';
    found.push_back({end, {backing_named(rest + name, is_shared), rights[1] == 'w'}, is_shared});
    described = end;
  }
  return found;
}

// A mapping for the driver, and what changes its first byte.
struct MappedSample final : SamplePage {
  std::byte* address() const override { return static_cast<std::byte*>(mapping.get()); }

  void mark(std::byte value) override {
    std::byte* target = other_view ? static_cast<std::byte*>(other_view.get()) : address();
    constexpr int kBoth = PROT_READ | PROT_WRITE;
    if (replaces ? mmap(target, page_size(), kBoth, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                        0) == MAP_FAILED
                 : mprotect(target, page_size(), kBoth) != 0) {
      throw std::bad_alloc();
    }
    *target = value;
    clean_cache_line(target);
  }

  std::shared_ptr<void> mapping;
  std::shared_ptr<void> other_view;
  bool replaces = false;
};

// A file of one page with no name, on a disk if there is one.
int unnamed_file() {
  for (const char* folder :
       {static_cast<const char*>(std::getenv("TMPDIR")), "/var/tmp", "/tmp", "/data/local/tmp"}) {
    std::string path = concat(folder != nullptr ? folder : "", "/zcopy-XXXXXX");
    const int fd = folder != nullptr ? mkostemp(path.data(), O_CLOEXEC) : -1;
    if (fd < 0) continue;
    unlink(path.c_str());
    const std::string zeros(page_size(), '\0');
    if (write(fd, zeros.data(), zeros.size()) == std::ssize(zeros)) return fd;
    close(fd);
  }
  return -1;
}

}  // namespace

size_t page_size() {
  static const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

size_t host_cache_line() {
  size_t line = 0;
#if defined(__aarch64__)
  // The granule in which a cache writes back, which covers the lines of every level and core.
  uint64_t cache_type = 0;
  asm("mrs %0, ctr_el0" : "=r"(cache_type));
  line = size_t{4} << std::max(cache_type >> 24 & 15, cache_type >> 16 & 15);
#elif defined(_SC_LEVEL1_DCACHE_LINESIZE)
  static const long reported = sysconf(_SC_LEVEL1_DCACHE_LINESIZE);
  line = static_cast<size_t>(std::max(0L, reported));
#endif
  return std::max<size_t>(line, 64);
}

void clean_cache_line([[maybe_unused]] const void* address) {
#if defined(__aarch64__)
  asm volatile("dc cvac, %0; dsb sy" : : "r"(address) : "memory");
#elif defined(__x86_64__)
  asm volatile("clflush (%0); mfence" : : "r"(address) : "memory");
#endif
}

// It asks for no huge pages; scatter_pages says why.
std::byte* allocate_pages(size_t bytes) {
  void* pages = nullptr;
  if (posix_memalign(&pages, page_size(), bytes) != 0) return nullptr;
  return static_cast<std::byte*>(pages);
}

void free_pages(std::byte* pages) { std::free(pages); }

std::shared_ptr<void> reserve_addresses(size_t bytes) {
  auto reserved =
      own_mapping(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), bytes, 0);
  if (!reserved) throw std::bad_alloc();
  return reserved;
}

// The mapping is shared, so no byte is lost.
void unload_file_pages(Range addresses) {
  const size_t start = addresses.offset / page_size() * page_size();
  madvise(const_cast<void*>(pointer_to(start)), addresses.end() - start, MADV_DONTNEED);
}

std::vector<Pages> pages_in(Range addresses) {
  std::vector<Pages> kinds;
  size_t described = addresses.offset;
  for (const Mapping& mapping : mappings_over(addresses)) {
    if (std::ranges::count(kinds, mapping.pages) == 0) kinds.push_back(mapping.pages);
    described = mapping.end;
  }
  if (described < addresses.end()) kinds.push_back({kDevice});
  return kinds;
}

std::shared_ptr<void> map_again(Range addresses) {
  const std::vector<Mapping> mappings = mappings_over(addresses);
  if (mappings.empty()) return nullptr;
  const Mapping& mapping = mappings.front();
  if (mapping.end < addresses.end() || !mapping.is_shared || mapping.pages.backing == kDevice)
    return nullptr;
  const size_t skipped = addresses.offset % page_size();
  void* first_page = const_cast<void*>(pointer_to(addresses.offset - skipped));
  const size_t bytes = skipped + addresses.bytes;
  // With an old size of zero, mremap leaves a shared mapping alone and maps its pages again.
  return own_mapping(mremap(first_page, 0, bytes, MREMAP_MAYMOVE), bytes, skipped);
}

std::unique_ptr<SamplePage> SamplePage::make(Pages kind, bool may_replace, int fd) {
  auto sample = std::make_unique<MappedSample>();
  const auto map = [&](bool writable, int flags, int file) {
    return own_mapping(
        mmap(nullptr, page_size(), PROT_READ | (writable ? PROT_WRITE : 0), flags, file, 0),
        page_size());
  };
  sample->replaces = may_replace && (kind.backing == kFile || kind.backing == kDevice);
  if (kind.backing == kAnonymous) {
    sample->mapping = map(true, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    // Until it is written, it is the system's page of zeros.
    if (sample->mapping) sample->mark({});
    if (sample->mapping && !kind.writable) mprotect(sample->address(), page_size(), PROT_READ);
  } else if (kind.backing == kDevice) {
    if (may_replace) sample->mapping = map(kind.writable, MAP_SHARED, fd);
  } else {
    const int file = kind.backing == kShared ? Descriptor::in_memory(page_size()).detach()
                     : may_replace           ? open("/proc/self/exe", O_RDONLY | O_CLOEXEC)
                                             : unnamed_file();
    if (!sample->replaces) sample->other_view = map(true, MAP_SHARED, file);
    if (sample->replaces || sample->other_view)
      sample->mapping = map(kind.writable, sample->replaces ? MAP_PRIVATE : MAP_SHARED, file);
    close(file);
  }
  return sample->mapping ? std::move(sample) : nullptr;
}

}  // namespace zcopy::core
