// What the checker has found in this process. All of it is thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "watch/stack.hpp"

namespace zcopy::checker {

using namespace watch;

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
  kOutOfBoundsWrite,
  kForbiddenAccess,
  kUninitializedRead,
  kRace,
  kEarlyRead,
  kUnmappedAccess,
  kFreedInUse,
  kKernelCrash,
  kNeverFetched,
  kSharedHostBytes,
  kStillMapped,
  kLeaked,
  kNeedlessDownload,
  kNeedlessUpload,
  kCheckSkipped,
};

enum class Flow { kMapDown, kUnmapUp, kRead, kWrite, kCopyIn, kCopyOut };
enum class Seen { kLaunch, kRehearsal, kObject };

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
  Stack where{};
  std::string kernel{};
  std::string argument{};

  Use at(const Stack& elsewhere) const { return {command, elsewhere, kernel, argument}; }
};

// Records that the layer is loaded.
void open_journal();

// `other` is the second command of a pair, or the one that a host's access conflicts with.
void report(Kind kind, const Subject& subject, const Use& use, const std::string& what,
            const Use& other = {});
// Notes a check that was left out, once for each reason.
void note_skip(const Subject& subject, const Use& use, const char* reason);
void count(const Subject& subject, Flow flow, size_t bytes);
void count(Seen what);

// A finding that stands only if the program crashes while this lives.
class Suspicion {
 public:
  Suspicion(Kind kind, const Subject& subject, const Use& use, const std::string& what);
  Suspicion(const Suspicion&) = delete;
  Suspicion& operator=(const Suspicion&) = delete;
  ~Suspicion();

 private:
  std::string id_;
};

// Writes the counts and the summary.
void close_journal();

}  // namespace zcopy::checker
