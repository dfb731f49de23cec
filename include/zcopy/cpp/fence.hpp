// zcopy/fence.h for C++.
#ifndef ZCOPY_CPP_FENCE_HPP
#define ZCOPY_CPP_FENCE_HPP

#include <zcopy/cpp/workspace.hpp>

namespace zcopy {

inline Event import_fence(const Workspace& workspace, int fd) {
  return Event(detail::result_of<cl_event>(zcopy_fence_import, workspace.get(), fd));
}

// The descriptor is yours to close.
[[nodiscard]] inline int export_fence(const Workspace& workspace, cl_event event,
                                      bool* is_sync_file = nullptr) {
  int fd = -1;
  int is_real = 0;
  check(zcopy_fence_export(workspace.get(), event, &fd, &is_real));
  if (is_sync_file != nullptr) *is_sync_file = is_real != 0;
  return fd;
}

}  // namespace zcopy

#endif
