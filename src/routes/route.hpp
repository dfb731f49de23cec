// A route is one way in which memory can reach a device. Each has a file in this folder, with a
// function that judges a request and one that serves it, and a line in the list in route.cpp.
#pragma once

#include <optional>

#include "driver/probe.hpp"
#include "memory/host_memory.hpp"

namespace zcopy::core {

// What routes need of a workspace.
struct Site {
  cl_context context;
  const Device& device;
  Probe& probe;
  PinnedPool& pinned;
  Counters& counters;
};

// What a route would give. With no placement, it cannot serve the request.
struct Verdict {
  std::optional<zcopy_placement> placement;
  std::string reason;
};

// What a request gets.
struct Choice {
  zcopy_route route = ZCOPY_ROUTE_AUTO;
  zcopy_placement placement = ZCOPY_IN_PLACE;
  std::string reason;
};

using MemoryPtr = std::unique_ptr<Memory>;

struct Route {
  const char* name;
  // The sources that it serves on this device; zero if the device lacks it.
  unsigned (*sources)(const Device&);
  Verdict (*judge)(const Site&, const Request&);
  MemoryPtr (*create)(const Site&, const Request&, zcopy_placement);
  // Whether new memory is a host block of zcopy's, which the request then gets as `host`.
  bool wraps = false;
};

// Null for ZCOPY_ROUTE_AUTO and unknown values.
const Route* find_route(zcopy_route id);

template <unsigned kSources>
unsigned always(const Device& /*device*/) {
  return kSources;
}

// In place if the memory is aligned as kernels may assume, and otherwise no placement.
Verdict in_place_if_aligned(const Site& site, const Request& request, std::string reason);

// The same, if that way of wrapping was also measured to share the kind of pages that it is in.
Verdict in_place_if_shared(const Site& site, const Request& request, const Probe::Way& way,
                           std::string reason);
Probe::Way plain_wrapping(const Site& site, cl_mem_flags access);

// For a route that imports the whole of something: throws if that has fewer bytes than requested.
Mem at_least(Mem mem, const Request& request);

// For a route whose memory the driver allocates: in place or mirrored, as measured.
Verdict measured_allocation(const Site& site, zcopy_route id);
template <zcopy_route kId>
Verdict measured(const Site& site, const Request& /*request*/) {
  return measured_allocation(site, kId);
}

// Reasons that several routes give.
inline constexpr const char* kMeasuredInPlace =
    "the driver was measured to use such memory directly";
inline constexpr const char* kNoMapping =
    "the descriptor cannot be mapped, and no extension imports it";
inline constexpr const char* kDeviceMemory =
    "it is device memory, which the driver moves only when mapped";
inline constexpr const char* kCoherent =
    "the host and the device share these addresses, with no maps";

}  // namespace zcopy::core
