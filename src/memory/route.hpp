// A route: one way to share memory, as a function that judges a request and one that serves it.
#pragma once

#include <zcopy/import.h>

#include <bit>
#include <memory>
#include <optional>
#include <string>

#include "memory/host_block.hpp"
#include "memory/memory.hpp"
#include "memory/pinned.hpp"
#include "memory/probe.hpp"

namespace zcopy::core {

// What the caller asks of a placement.
struct Policy {
  size_t kernel_alignment = 0;  // Zero: the device's base alignment.
  bool require_in_place = false;
  bool force_staging = false;
  zcopy_use use = ZCOPY_USE_GENERAL;
  zcopy_route route = ZCOPY_ROUTE_AUTO;
};

struct ImageLayout {
  cl_image_format format;
  size_t width;
  size_t height;
  size_t pixel_bytes;
  size_t row_pitch;
  bool last_row_is_padded = false;

  size_t row_bytes() const { return width * pixel_bytes; }
  bool is_aligned(const void* host) const {
    return (address_of(host) | row_pitch) % std::bit_ceil(pixel_bytes) == 0;
  }
  size_t bytes() const { return (height - 1) * row_pitch + row_bytes(); }
};

// Where a request's bytes come from, as bits.
enum Source : unsigned {
  kNew = 1,
  kHostMemory = 2,
  kImage = 4,
  kDescriptor = 8,
  kHardwareBuffer = 16,
  kClMem = 32,
};

// A device buffer that one staging after another may use.
struct Scratch {
  Mem mem;
  size_t bytes = 0;
};

struct Request {
  Source source = kHostMemory;
  // For a descriptor this is its mapping, or null if it cannot be mapped.
  std::byte* host = nullptr;
  size_t bytes = 0;
  zcopy_access device_access = ZCOPY_READ_WRITE;
  Policy policy{};
  // False if the bytes now at `host` need not reach the device.
  bool has_contents = true;
  bool host_is_read_only = false;
  // The buffer must have a fixed host address, unless it is only the device's.
  bool needs_address = false;
  // If set, the memory cannot be shared, for this reason.
  const char* unshareable = nullptr;
  // What must live until the driver has let go: the memory at `host`, if it is zcopy's.
  std::shared_ptr<void> keep{};

  // Set for memory that is likely to be used only once.
  std::shared_ptr<Scratch> scratch{};

  std::optional<ImageLayout> image{};
  zcopy_external_memory external{};
  size_t external_bytes = 0;  // All that the descriptor has.
  cl_mem adopted = nullptr;
};

// What a route would give. With no placement, it cannot serve the request.
struct Verdict {
  std::optional<zcopy_placement> placement;
  std::string reason;
};

struct Site {
  cl_context context;
  const Device& device;
  Probe& probe;
  PinnedPool& pinned;
};

struct Route {
  zcopy_route id;
  // The sources that it serves on this device; zero if the device lacks it.
  unsigned (*sources)(const Device&);
  Verdict (*judge)(const Site&, const Request&);
  std::unique_ptr<Memory> (*create)(const Site&, const Request&, zcopy_placement);
  // Whether new memory is a host block of zcopy's, which the request then gets as `host`.
  bool wraps;
};

// Null for ZCOPY_ROUTE_AUTO and unknown values.
const Route* find_route(zcopy_route id);

// In place if the memory is aligned as kernels may assume, and otherwise no placement.
Verdict in_place_if_aligned(const Site& site, const Request& request, std::string reason);

// For a route whose memory the driver allocates: in place or mirrored, as measured.
Verdict measured_allocation(const Site& site, const Route& route);

extern const Route kUseHostPtrRoute, kStagedRoute, kIntelForceHostRoute;
extern const Route kAllocHostPtrRoute, kDeviceRoute, kNvHostRoute, kAdoptedRoute;
extern const Route kSvmCoarseRoute, kSvmFineRoute, kSvmBufferRoute, kSvmSystemRoute, kIntelUsmRoute;
extern const Route kArmImportRoute, kKhrDmaBufRoute, kQcomHostPtrRoute;

}  // namespace zcopy::core
