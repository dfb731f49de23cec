// What the tests need of the operating system.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace zcopy::test {

size_t page_bytes();
// For whole pages.
void set_writable(void* pages, size_t bytes, bool writable);

// A descriptor of memory, which the imitated drivers take for a dma-buf.
int open_memory();
int open_for_reading(const std::string& path);
void close_descriptor(int fd);
void write_at(int fd, uint64_t offset, const std::vector<uint8_t>& bytes);
std::vector<uint8_t> read_start(int fd, size_t count);

}  // namespace zcopy::test
