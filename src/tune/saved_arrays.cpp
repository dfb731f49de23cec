#include "tune/saved_arrays.hpp"

#include <cstring>

namespace zcopy::core {
namespace {

// Calls `visit(address, bytes)` for each row, inside a map if the rows are a buffer's.
template <class Visit>
void for_each_row(Buffer* buffer, const Layouts& all, zcopy_access access, Visit visit) {
  size_t first = 0;
  if (buffer != nullptr) first = address_of(buffer->map({0, buffer->size()}, access, {}, nullptr));
  for (const Layout& layout : all) {
    for (size_t i = 0; i < layout.rows && layout.row_bytes > 0; ++i)
      visit(const_cast<void*>(pointer_to(first + layout.row(i).offset)), layout.row_bytes);
  }
  if (buffer != nullptr) buffer->unmap({}, nullptr);
}

// Whether the names may have bytes in common. In doubt they do.
bool may_overlap(const Io::Name& one, const Io::Name& other) {
  const auto addresses_of = [](const Io::Name& name) {
    std::vector<Range> addresses{name.host_rows.span()};
    for (const Buffer::Ptr& buffer : name.buffers)
      addresses.push_back(buffer->allocation().addresses());
    return addresses;
  };
  for (const Range& mine : addresses_of(one)) {
    for (const Range& theirs : addresses_of(other)) {
      if (mine.overlaps(theirs)) return true;
    }
  }
  // Device memory has no addresses.
  for (const Buffer::Ptr& mine : one.buffers) {
    for (const Buffer::Ptr& theirs : other.buffers) {
      if (&mine->storage() == &theirs->storage()) return true;
    }
  }
  return false;
}

}  // namespace

SavedArrays::SavedArrays(const std::vector<Io::Name>& names) {
  for (const Io::Name& name : names) {
    if (!writes(name.direction)) continue;
    const bool is_read = std::ranges::any_of(names, [&](const Io::Name& other) {
      return reads(other.direction) && may_overlap(name, other);
    });
    if (name.buffers.empty()) save({nullptr, {name.host_rows}, is_read});
    for (const Buffer::Ptr& buffer : name.buffers) save({buffer, buffer->layouts(), is_read});
  }
}

void SavedArrays::save(Array array) {
  size_t total = 0;
  for (const Layout& layout : array.rows) total += layout.bytes();
  array.bytes.resize(total);
  std::byte* next = array.bytes.data();
  for_each_row(array.buffer.get(), array.rows, ZCOPY_READ, [&](const void* row, size_t bytes) {
    std::memcpy(next, row, bytes);
    next += bytes;
  });
  arrays_.push_back(std::move(array));
}

void SavedArrays::restore(const Array& array) {
  const std::byte* next = array.bytes.data();
  for_each_row(array.buffer.get(), array.rows, ZCOPY_WRITE, [&](void* row, size_t bytes) {
    std::memcpy(row, next, bytes);
    next += bytes;
  });
}

void SavedArrays::restore_inputs() const {
  for (const Array& array : arrays_) {
    if (array.is_read) restore(array);
  }
}

void SavedArrays::restore_all() const {
  FirstFailure failure;
  for (const Array& array : arrays_) failure.attempt([&] { restore(array); });
  failure.rethrow();
}

}  // namespace zcopy::core
