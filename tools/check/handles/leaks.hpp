// Counts the program's references to objects other than memory, and reports what it never released.
#pragma once

#include "check/report/journal.hpp"
#include "watch/watch.hpp"

namespace zcopy::checker {

// These are thread-safe. A null handle, or one that was not counted as made, is passed over.
void count_made(void* handle, const char* type, const Stack& where);
void count_retained(void* handle);
// Returns whether that was the program's last reference.
bool count_released(void* handle);

template <class Handle>
Handle made(Handle handle, const char* type) {
  if (handle != nullptr) count_made(handle, type, Stack::here());
  return handle;
}

// For the kinds of object that the checker has no other interest in, and all retains.
void install_leak_hooks(cl_icd_dispatch& table);

// Also for memory. Needs State::mutex.
void report_leaks();

}  // namespace zcopy::checker
