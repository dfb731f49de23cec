// What a caller wants a buffer to be made of.
#pragma once

#include <zcopy/import.h>

#include <bit>
#include <memory>
#include <optional>
#include <tuple>
#include <variant>
#include <vector>

#include "base/layout.hpp"
#include "memory/mapped_descriptor.hpp"
#include "memory/pinned.hpp"
#include "system/host_block.hpp"

namespace zcopy::core {

// What the caller asks of a placement.
struct Policy {
  size_t kernel_alignment = 0;  // Zero: the device's base alignment.
  bool require_in_place = false;
  bool force_staging = false;
  zcopy_use use = ZCOPY_USE_GENERAL;
  zcopy_route route = ZCOPY_ROUTE_AUTO;
  // What tuning found, or the user set, for a bound pointer. It holds where the memory allows it.
  std::optional<zcopy_placement> preferred{};

  bool operator==(const Policy&) const = default;
};

// A device buffer that one staging after another may use, and perhaps pinned memory as large.
struct Scratch {
  Mem mem;
  size_t bytes = 0;
  PinnedPool::Lease block{};
};

struct NewMemory {
  bool needs_address = false;  // It must have a fixed host address, unless it is only the device's.
};

struct HostMemory {
  std::shared_ptr<Scratch> scratch;  // Set for memory that is likely to be used only once.
};

// Host memory whose cl_mem is to be an image. The request's one layout describes it.
struct HostImage {};

struct DescriptorMemory {
  std::shared_ptr<MappedDescriptor> mapped;
  zcopy_external_kind kind;
  bool uncached;
  size_t total_bytes;

  int fd() const { return mapped->descriptor.get(); }
};

struct HardwareBuffer {
  void* handle;
};

struct OpaqueMemory {
  int fd;
};

struct AdoptedMem {
  cl_mem mem;
};

using Source = std::variant<NewMemory, HostMemory, HostImage, DescriptorMemory, HardwareBuffer,
                            AdoptedMem, OpaqueMemory>;

// Sets of sources, with one bit for each type of the variant.
constexpr unsigned kNew = 1, kHostMemory = 2, kImage = 4, kDescriptor = 8, kHardwareBuffer = 16,
                   kClMem = 32, kOpaque = 64;
template <unsigned kBit>
using SourceOf = std::variant_alternative_t<std::countr_zero(kBit), Source>;
static_assert(std::is_same_v<std::tuple<SourceOf<kNew>, SourceOf<kHostMemory>, SourceOf<kImage>,
                                        SourceOf<kDescriptor>, SourceOf<kHardwareBuffer>,
                                        SourceOf<kClMem>, SourceOf<kOpaque>>,
                             std::tuple<NewMemory, HostMemory, HostImage, DescriptorMemory,
                                        HardwareBuffer, AdoptedMem, OpaqueMemory>>);

struct Request {
  Source source;
  // Where the bytes are now. Null if there are none yet, or if the host cannot reach them.
  std::byte* host = nullptr;
  size_t bytes = 0;
  zcopy_access device_access = ZCOPY_READ_WRITE;
  Policy policy{};
  // False if the bytes now at `host` need not reach the device.
  bool has_contents = false;
  bool host_is_read_only = false;
  bool host_is_own = false;       // zcopy has allocated `host`, for this buffer alone.
  bool host_is_own_file = false;  // `host` is a mapping of a file that zcopy has made for it.
  // If set, the driver must not be given `host`, for this reason.
  const char* unshareable = nullptr;
  // Another address of the same bytes, which the driver may be given instead.
  std::shared_ptr<void> alias{};
  // What must live until the driver has let go: the memory at `host`, if it is zcopy's.
  std::shared_ptr<void> keep{};
  // If there are any, the bytes outside them are somebody else's, and must never be written.
  Layouts layouts{};

  bool is(unsigned sources) const { return (sources >> source.index() & 1U) != 0; }
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&source);
  }
  // Whether what the device writes comes back row by row, and not in one piece.
  bool skips_gaps() const { return writes(device_access) && !layouts.empty(); }
  // Null unless the cl_mem is to be an image.
  const Layout* image() const { return is(kImage) ? &layouts.front() : nullptr; }
  // Whether memory made for this request, at the same addresses, is laid out as the other needs.
  bool has_layout_for(const Request& other) const {
    if (policy.kernel_alignment != other.policy.kernel_alignment) return false;
    // Reading the bytes between rows does no harm.
    return !writes(other.device_access) || !writes(device_access) || layouts == other.layouts;
  }
  Scratch* scratch() const { return is(kHostMemory) ? as<HostMemory>()->scratch.get() : nullptr; }
  bool is_new() const { return is(kNew) || host_is_own; }
  CpuAccess cpu_access(bool writing) const {
    return is(kDescriptor) && host != nullptr ? as<DescriptorMemory>()->mapped->cpu_access(writing)
                                              : nullptr;
  }
  // The size, rounded up to a multiple that divides a page, if the bytes after it are zcopy's own
  // padding.
  size_t padded_to(size_t multiple) const {
    const size_t padded = round_up(bytes, multiple);
    if (padded == bytes || is(kNew)) return padded;
    return padded - bytes <= spare_bytes_after(addresses()) ? padded : bytes;
  }
  Range addresses() const { return {address_of(host), host != nullptr ? bytes : 0}; }
};

}  // namespace zcopy::core
