// What the tests need of the operating system.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace zcopy::test {

size_t page_bytes();
// For whole pages.
void set_writable(void* pages, size_t bytes, bool writable);

// False if that cannot be told.
bool other_threads_sleep();
// Returns once the other threads have done all that they can, so that what has not happened by
// then is waiting for the caller. A test that is right passes however early this returns.
void let_other_threads_run();

// A descriptor of memory, which the imitated drivers take for a dma-buf.
int open_memory();
int open_for_reading(const std::string& path);
void close_descriptor(int fd);
void write_at(int fd, uint64_t offset, const std::vector<uint8_t>& bytes);
std::vector<uint8_t> read_start(int fd, size_t count);

}  // namespace zcopy::test
