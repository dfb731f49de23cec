// What the checker has found in this process. All of it is thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "check/stack.hpp"

namespace zcopy::check {

// Findings come first, in the order of their bits in zcopy/check.h. The rest are notes.
enum class Kind {
  kUseWhileMapped,
  kWriteOutsideMap,
  kWriteThroughReadMap,
  kStaleRead,
  kUnmapWithoutMap,
  kOverlappingWriteMaps,
  kOverlappingBuffers,
  kMisalignedPointer,
  kWriteSourceChanged,
  kNeverFetched,
  kSharedHostBytes,
  kStillMapped,
  kLeaked,
  kNeedlessDownload,
  kNeedlessUpload,
  kCheckSkipped,
};

enum class Flow { kMapDown, kUnmapUp, kRead, kWrite, kCopyIn, kCopyOut };

// A memory object, as a report names it.
struct Subject {
  const char* type;
  size_t bytes;
  uint64_t flags;
  Stack created;
  std::shared_ptr<const Subject> parent;
  std::atomic<unsigned> ignored{0};

  bool ignores(Kind kind) const;
};

// The command that met the object, and for a kernel the argument.
struct Use {
  std::string command{};
  std::string kernel{};
  std::string argument{};
};

// Records that the layer is loaded.
void open_journal();

void report(Kind kind, const Subject& subject, const Use& use, const std::string& what,
            const Stack& where = Stack::here());
void count(const Subject& subject, Flow flow, size_t bytes);

// Writes the counts and the summary.
void close_journal();

}  // namespace zcopy::check
