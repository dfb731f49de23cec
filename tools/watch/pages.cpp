#include "watch/pages.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>

namespace zcopy::watch {
namespace {

// Linux writes these files as they are read, so stopping early saves the rest. With a larger buffer
// than the default, it would already count the pages of the area after the last that is wanted.
template <size_t BufferBytes = 384, class Take>
void read_lines(const char* path, Take goes_on) {
  std::array<char, BufferBytes> buffer{};
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path, "re"), std::fclose);
  if (file) std::setvbuf(file.get(), buffer.data(), _IOFBF, buffer.size());
  std::array<char, 4352> line{};
  while (file && std::fgets(line.data(), line.size(), file.get()) != nullptr &&
         goes_on(line.data())) {
  }
}

void* map_pages(size_t bytes) {
  return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

bool notes_a_touch() {
  void* page = map_pages(page_size());
  if (page == MAP_FAILED) return false;
  const Span pages{address_of(page), address_of(page) + page_size()};
  const auto shows = [&](bool is_touched) {
    return std::ranges::any_of(marked_areas(pages.end), [&](const Area& area) {
      return area.pages.overlaps(pages) && area.is_resident && area.is_touched == is_touched;
    });
  };
  auto* byte = static_cast<volatile char*>(page);
  *byte = 1;
  set_mark(pages, Mark::kFirst);
  clear_touches(/*in_files=*/false);
  const bool works = shows(false) && *byte == 1 && shows(true);
  munmap(page, page_size());
  return works;
}

}  // namespace

bool set_mark(Span addresses, Mark mark) {
  constexpr std::array kAdvice{MADV_NORMAL, MADV_RANDOM, MADV_SEQUENTIAL};
  const size_t begin = addresses.begin - addresses.begin % page_size();
  return madvise(pointer_to(begin), addresses.end - begin, kAdvice.at(static_cast<size_t>(mark))) ==
         0;
}

std::vector<Area> marked_areas(size_t end) {
  std::vector<Area> areas;
  Area area{};
  read_lines("/proc/self/smaps", [&](const char* text) {
    const std::string_view line = text;
    const auto is_nonzero = [&] {
      return std::strtoul(text + line.find(':') + 1, nullptr, 10) > 0;
    };
    // Each area starts with its addresses, and the names of its figures with a capital.
    if (line[0] < 'A' || line[0] > 'Z') {
      std::sscanf(text, "%zx-%zx", &area.pages.begin, &area.pages.end);
    } else if (line.starts_with("Rss:")) {
      area.is_resident = is_nonzero();
    } else if (line.starts_with("Referenced:")) {
      area.is_touched = is_nonzero();
      if (area.pages.end == end) {
        areas.push_back(area);
        return false;
      }
    } else if (line.starts_with("VmFlags:")) {
      area.is_shared = line.find(" ms") != line.npos;
      if (line.find(" rr") != line.npos || line.find(" sr") != line.npos) areas.push_back(area);
    }
    return area.pages.begin < end;
  });
  return areas;
}

bool clear_touches_of(const Spans& pages) {
  for (const Span span : pages) madvise(pointer_to(span.begin), span.bytes(), MADV_COLD);
  Spans cleared;
  for (const Area& area : marked_areas(pages.hull().end)) {
    if (!area.is_touched) cleared.add(area.pages);
  }
  return cleared.covers(pages);
}

// Linux clears its notes without flushing the processors' address caches, through which a page
// could then be read unnoticed. Dropping more than a few dozen pages flushes them whole.
void clear_touches(bool in_files) {
  std::ofstream("/proc/self/clear_refs") << (in_files ? 1 : 2);
  const size_t bytes = 256 * page_size();
  void* scratch = map_pages(bytes);
  if (scratch == MAP_FAILED) return;
  for (const size_t end : {size_t{0}, bytes - 1}) static_cast<volatile char*>(scratch)[end] = 1;
  munmap(scratch, bytes);
}

bool touches_are_noted() {
  static const bool noted = notes_a_touch();
  return noted;
}

Backing backing_of(const Spans& addresses) {
  Backing all;
  // A line starts like "7f12a000-7f12c000 rw-p 00000000 08:01 1234", which ends with the inode.
  read_lines("/proc/self/maps", [&](const char* line) {
    Span area{};
    char writes = 0, sharing = 0;
    size_t inode = 0;
    std::sscanf(line, "%zx-%zx %*c%c%*c%c %*s %*s %zu", &area.begin, &area.end, &writes, &sharing,
                &inode);
    if (sharing == 'p' && inode == 0) all.anonymous.add(area);
    if (sharing == 'p' && writes == 'w') all.own.add(area);
    return area.end < addresses.hull().end;
  });
  return {addresses & all.anonymous, addresses & all.own};
}

FileArea file_area_at(size_t address) {
  FileArea found{};
  read_lines<4096>("/proc/self/maps", [&](const char* line) {
    Span area{};
    std::sscanf(line, "%zx-%zx", &area.begin, &area.end);
    if (area.end <= address) return true;
    const char* slash = std::strchr(line, '/');
    const std::string_view path = slash != nullptr ? slash : "";
    const bool is_special =
        path.starts_with("/dev/") || path.starts_with("/memfd:") || path.starts_with("/SYSV");
    if (area.begin <= address) found = {area, !path.empty() && !is_special};
    return false;
  });
  return found;
}

double share_of_absent_pages(Span addresses) {
  std::array<unsigned char, 256> is_present{};
  const Span pages = pages_within(addresses);
  const size_t all = pages.bytes() / page_size();
  const size_t count = std::min(all, is_present.size());
  const size_t first = pages.begin + (all - count) / 2 * page_size();
  if (count == 0 || mincore(pointer_to(first), count * page_size(), is_present.data()) != 0)
    return 0;
  const auto absent = std::count_if(is_present.begin(), is_present.begin() + count,
                                    [](unsigned char bits) { return (bits & 1) == 0; });
  return static_cast<double>(absent) / static_cast<double>(count);
}

Residence read_residence() {
  Residence residence;
  read_lines<4096>("/proc/self/status", [&](const char* text) {
    const std::string_view line = text;
    const auto bytes = [&] { return std::strtoull(text + line.find(':') + 1, nullptr, 10) << 10; };
    if (line.starts_with("VmHWM:")) residence.peak_bytes = bytes();
    if (line.starts_with("VmRSS:")) residence.bytes = bytes();
    if (line.starts_with("RssFile:")) residence.file_bytes = bytes();
    return !line.starts_with("RssFile:");
  });
  return residence;
}

}  // namespace zcopy::watch
