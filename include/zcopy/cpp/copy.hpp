// zcopy/copy.h for C++.
#ifndef ZCOPY_CPP_COPY_HPP
#define ZCOPY_CPP_COPY_HPP

#include <zcopy/cpp/buffer.hpp>

namespace zcopy {

// The sides of a copy. Offsets and pitches are in bytes.
inline zcopy_location at(const void* ptr, size_t row_pitch = 0) {
  return zcopy_at_host(ptr, row_pitch);
}
inline zcopy_location at(const Buffer& buffer, size_t offset = 0, size_t row_pitch = 0) {
  return zcopy_at_buffer(buffer.get(), offset, row_pitch);
}

inline void copy(const Workspace& workspace, zcopy_location to, zcopy_location from,
                 size_t row_bytes, size_t rows = 1) {
  check(zcopy_copy(workspace.get(), to, from, row_bytes, rows));
}

[[nodiscard]] inline Event copy_async(const Workspace& workspace, zcopy_location to,
                                      zcopy_location from, size_t row_bytes, size_t rows = 1,
                                      Events after = {}) {
  return Event(detail::result_of<cl_event>(zcopy_copy_async, workspace.get(), to, from, row_bytes,
                                           rows, after.size(), after.data()));
}

}  // namespace zcopy

#endif
