// Buffers of any route, and a kernel launch that works for all of them.
#pragma once

#include "support/fixture.hpp"

namespace zcopy::test {

using Bytes = std::vector<uint8_t>;

Bytes pattern(size_t count, unsigned seed);
Bytes contents(const Buffer& buffer);

// A file in memory, which stands in for a dma-buf.
class MemoryFile {
 public:
  explicit MemoryFile(const Bytes& bytes) { write(bytes); }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close_descriptor(fd); }

  void write(const Bytes& bytes) const { write_at(fd, 0, bytes); }
  Bytes read(size_t count) const { return read_start(fd, count); }
  zcopy_external_memory external(size_t bytes,
                                 zcopy_external_kind kind = ZCOPY_EXTERNAL_DMA_BUF) const;

  int fd = open_memory();
};

// The path of a new file, which is removed when the process exits.
std::string temporary_file(const Bytes& bytes);

// Every route that the device has.
std::vector<zcopy_route> device_routes();

// A read-write buffer of that route with those contents. The size must be a multiple of 128.
Buffer make_buffer(const Workspace& workspace, zcopy_route route, const Bytes& bytes);

// Adds `amount` to each byte of a buffer or a view, and orders later commands after that.
void bump(cl_command_queue queue, const Buffer& buffer, uint8_t amount);
Bytes bumped(Bytes bytes, uint8_t amount, size_t offset = 0, size_t count = SIZE_MAX);

}  // namespace zcopy::test
