// The host's memory whose bytes an object also has, from a transfer until either is freed.
#pragma once

#include "advise/objects.hpp"

namespace zcopy::advise {

struct HostCopy {
  Span addresses;
  Account* account;  // Of the transfer.
  Object* object;
  size_t place;  // In the object.
  bool is_download;

  // These two serve to tell whether the host has changed a download.
  uint64_t waits_before = 0;
  std::optional<size_t> hash{};
};

// One that holds all of these addresses, or null.
HostCopy* find_copy(Span addresses);
// It replaces those of the same addresses, and that of the same place in the object.
void add_copy(const HostCopy& copy);
void pass_copies_on(Object& from, Object& to);
void forget_copies_of(Object& object);
// For memory that is about to be freed.
void forget_copies_at(Span freed);

// Whether the address is in a mapping of a file. Hold no Mutex.
bool is_in_file(size_t address);

}  // namespace zcopy::advise
