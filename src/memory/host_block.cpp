#include "memory/host_block.hpp"

#include <unistd.h>

#include <algorithm>

#include "memory/system.hpp"
#include "opencl/error.hpp"

namespace zcopy::core {

size_t page_size() {
  static const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

HostBlock allocate_host_block(size_t bytes) {
  // Huge pages make pinning cheaper and transfers faster, and waste little from this size on.
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool is_large = bytes >= 2 * kHugePage;
  const size_t padded = round_up(std::max<size_t>(bytes, 1), page_size());
  void* block = nullptr;
  if (bytes > SIZE_MAX / 2 ||
      posix_memalign(&block, is_large ? kHugePage : page_size(), padded) != 0) {
    fail(ZCOPY_ERROR_OUT_OF_MEMORY, "the host cannot allocate ", bytes,
         " bytes; free memory or ask for less");
  }
  if (is_large) prefer_huge_pages(block, padded);
  return HostBlock(static_cast<std::byte*>(block));
}

}  // namespace zcopy::core
