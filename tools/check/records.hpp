// The report that is made from the checker's records.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>

#include "watch/records.hpp"

namespace zcopy::checker {

using namespace watch;

inline constexpr const char* kThoroughVariable = "ZCOPY_CHECK_THOROUGH";
inline constexpr const char* kNoTrapsVariable = "ZCOPY_CHECK_NO_TRAPS";

struct KindText {
  const char* id;
  const char* fix;
};

// In the order of enum Kind.
inline constexpr std::array<KindText, 24> kKinds{{
    {"use-while-mapped", "Unmap the object before the command, and map it again afterwards."},
    {"write-outside-map",
     "Map, write, then unmap; or publish the bytes with clEnqueueWriteBuffer on that same "
     "pointer."},
    {"write-through-read-map", "Map with CL_MAP_WRITE if the host writes."},
    {"stale-read",
     "After the kernel, map the object with CL_MAP_READ or call clEnqueueReadBuffer, and read once "
     "that has ended."},
    {"unmap-without-map", "Unmap once for each map, with the pointer that the map returned."},
    {"overlapping-write-maps",
     "Unmap the first region before mapping the second, or map once for both."},
    {"overlapping-buffers",
     "Release the first object before making the second, or use sub-buffers of one buffer."},
    {"misaligned-pointer",
     "Allocate the memory aligned for the argument's type, with aligned_alloc or "
     "zcopy_host_allocate."},
    {"write-source-changed",
     "Wait for the write's event before changing or freeing its source, or make the write "
     "blocking."},
    {"out-of-bounds-write",
     "Compare each index with the length in the kernel, or make the object large enough."},
    {"forbidden-access", "Create the object with CL_MEM_READ_WRITE, or change the kernel."},
    {"uninitialized-read",
     "Write or fill the bytes first. A new object holds zeros only by chance."},
    {"race", "Put the earlier command's event in the later one's wait list, or wait between them."},
    {"early-read", "Wait for the read's event before using its target, or make the read blocking."},
    {"unmapped-access", "Use the pointer only between a map and its unmap."},
    {"freed-in-use", "Wait for the command's event, or call clFinish, before freeing the memory."},
    {"kernel-crash",
     "Check the kernel's indices, and that it reads nothing unwritten. Oclgrind can name the "
     "line."},
    {"never-fetched", "If the host needs these results, map or read the object before using them."},
    {"shared-host-bytes", "Use neither in a command until the other is released."},
    {"still-mapped", "Unmap once for each map."},
    {"leaked", "Call clReleaseMemObject."},
    {"needless-download",
     "Map with CL_MAP_WRITE_INVALIDATE_REGION if the host rewrites the region."},
    {"needless-upload", "Map with CL_MAP_READ if the host only reads."},
    {"check-skipped", "A fault there would have gone unseen."},
}};

// In the order of enum Flow.
inline constexpr std::array<const char*, 6> kFlows{"map_down", "unmap_up", "read",
                                                   "write",    "copy_in",  "copy_out"};

// In the order of enum Seen.
inline constexpr std::array<const char*, 3> kSeen{"launches", "rehearsals", "objects"};

// Adds up the records of any number of processes.
class Report {
 public:
  void add(Json record);
  // Makes findings of what was suspected when the program crashed.
  void convict();
  void suppress(const std::function<bool(const Json&)>& matches);

  bool loaded() const { return processes_ > 0; }
  bool saw_work() const { return seen_.at("launches") > 0 && seen_.at("objects") > 0; }
  bool has_findings() const { return !findings_.rows.empty(); }

  Json json() const;
  // If findings were shown as they happened, only their counts are given.
  std::string text(bool findings_shown = false) const;
  static std::string entry_text(const Json& entry);

 private:
  size_t processes_ = 0;
  std::map<std::string, uint64_t> seen_{{kSeen[0], 0}, {kSeen[1], 0}, {kSeen[2], 0}};
  std::map<std::string, Json> suspicions_;
  Json suppressed_ = Json::array();
  Table findings_;
  Table notes_;
  Table traffic_;
};

}  // namespace zcopy::checker
