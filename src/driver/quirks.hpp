// What drivers do beside or against the specification. quirks.cpp says which driver has which.
#pragma once

#include <bitset>
#include <span>
#include <string_view>

namespace zcopy::core {

struct Device;

// In the order of the table.
enum class Quirk {
  kFreeSelfCopy,
  kLazyAllocation,
  kSubBufferRace,
  kNestedSubBuffers,
  kEarlyMapEvents,
  kGreedyFinish,
  kMiscountedMaps,
  kMapsCountOnce,
  kEagerWrites,
  kPinsByAddress,
  kBlockingRelease,
  kTouchingMaps,
  kStaleMapRecords,
  kLateMapRecords,
  kCudaHostMemory,
  kSlowWraps,
  kEarlyFinish,
  kImagesIgnoreOffsets,
  kCallbackDeadlock,
  kFatalUserEvents,
  kPendingMaps,
  kSilentFinish,
  kSharedKernelState,
};

struct QuirkEntry {
  const char* name;  // Users switch quirks by name, so a name never changes or goes.
  bool (*applies)(const Device&);
  const char* reason;
};

std::span<const QuirkEntry> quirk_table();

// Those of the table that apply, changed by $ZCOPY_QUIRKS and then by `switches`.
std::bitset<32> quirks_of(const Device& device, const char* switches);

}  // namespace zcopy::core
