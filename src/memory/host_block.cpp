#include "memory/host_block.hpp"

#include <unistd.h>

#include <algorithm>

#include "opencl/error.hpp"

namespace zcopy::core {

size_t page_size() {
  static const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

HostBlock allocate_host_block(size_t bytes) {
  void* block = nullptr;
  if (bytes > SIZE_MAX / 2 ||
      posix_memalign(&block, page_size(), round_up(std::max<size_t>(bytes, 1), page_size())) != 0) {
    fail(ZCOPY_ERROR_OUT_OF_MEMORY, "the host cannot allocate ", bytes,
         " bytes; free memory or ask for less");
  }
  return HostBlock(static_cast<std::byte*>(block));
}

}  // namespace zcopy::core
