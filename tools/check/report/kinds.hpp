// What the checker can find, and how the command tells it what to look for.
#pragma once

#include <array>

namespace zcopy::checker {

// The kinds that are left out, as bits, in decimal.
inline constexpr const char* kSkippedKindsVariable = "ZCOPY_CHECK_SKIPPED_KINDS";
// If it is set, only kernels that match one of its patterns are instrumented. Spaces part them.
inline constexpr const char* kKernelsVariable = "ZCOPY_CHECK_KERNELS";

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
  kOutOfBoundsRead,
  kReleasedArgument,
  kHostOverrun,
  kIgnoredError,
  kRepeatedLeak,
  kNeverFetched,
  kSharedHostBytes,
  kStillMapped,
  kLeaked,
  kNeedlessDownload,
  kNeedlessUpload,
  kFailedCall,
  kCheckSkipped,  // Nothing reports it. Files of suppressions may name it.
};

constexpr unsigned bit_of(Kind kind) { return 1U << static_cast<unsigned>(kind); }

struct KindText {
  const char* id;
  const char* fix;
};

// In the order of Kind.
inline constexpr std::array<KindText, 30> kKinds{{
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
    {"kernel-crash", "Build the kernel from source, so that the checker can name the line."},
    {"out-of-bounds-read",
     "Compare each index with the length in the kernel, or make the object large enough."},
    {"released-argument",
     "Keep the object until the launch is enqueued. A kernel does not retain it."},
    {"host-overrun", "Make the host's allocation as large as the bytes that the call names."},
    {"ignored-error",
     "Look at what clSetKernelArg returns, and give it a value of the parameter's size."},
    {"repeated-leak", "Release each one, or ask for no event where none is needed."},
    {"never-fetched", "If the host needs these results, map or read the object before using them."},
    {"shared-host-bytes", "Use neither in a command until the other is released."},
    {"still-mapped", "Unmap once for each map."},
    {"leaked", "Release it."},
    {"needless-download",
     "Map with CL_MAP_WRITE_INVALIDATE_REGION if the host rewrites the region."},
    {"needless-upload", "Map with CL_MAP_READ if the host only reads."},
    {"failed-call", "Make sure that the program deals with it."},
    {"check-skipped", "A fault there would have gone unseen."},
}};

}  // namespace zcopy::checker
