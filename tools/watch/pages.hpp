// What Linux tells of a process's pages. It notes which were touched, by the process's own code and
// by system calls, so no page has to be protected.
#pragma once

#include "watch/spans.hpp"

namespace zcopy::watch {

// Sandboxes and emulators keep no such notes.
bool touches_are_noted();

// Linux reports on runs of pages that differ from their neighbours. A mark is advice on reading
// ahead, which makes that difference. A program can notice it only in mremap, which refuses a
// range whose parts differ.
enum class Mark { kNone, kFirst, kSecond };
bool set_mark(Span addresses, Mark mark);

struct Area {
  Span pages;
  bool is_touched;
  bool is_resident;
  bool is_shared;
};

// Its time grows with the memory that it passes, so it stops at `end`, which a marked area must end
// at. That last area's `is_shared` is not known.
std::vector<Area> marked_areas(size_t end = SIZE_MAX);
// For marked pages. It is quick, and returns false if Linux passed over some, as it does those that
// another process shares.
bool clear_touches_of(const Spans& pages);
// For all of the process's pages. Leaving out those of files saves most of the time.
void clear_touches(bool in_files = true);

struct Backing {
  Spans anonymous;  // In no file, and not shared.
  Spans own;        // Writable, and not shared.
};

Backing backing_of(const Spans& addresses);

struct FileArea {
  Span addresses;
  bool is_file;  // Of a file system, and no device or shared memory.
};

// The mapping that holds the address.
FileArea file_area_at(size_t address);

// How many of the pages the system has yet to provide, from 0 to 1. It looks at some of them.
double share_of_absent_pages(Span addresses);

// The process's resident memory.
struct Residence {
  uint64_t bytes = 0;
  uint64_t file_bytes = 0;
  uint64_t peak_bytes = 0;
};

Residence read_residence();

}  // namespace zcopy::watch
