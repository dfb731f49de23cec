// The entry points of zcopy/fence.h.
#include "api/boundary.hpp"

using namespace zcopy::core;

zcopy_status zcopy_fence_import(zcopy_workspace* workspace, int fd, cl_event* out_event) {
  return guarded(__func__, out_event,
                 [&] { return core_of(workspace)->fences().import_fence(fd).detach(); });
}

zcopy_status zcopy_fence_export(zcopy_workspace* workspace, cl_event event, int* out_fd,
                                int* out_is_sync_file) {
  if (out_fd != nullptr) *out_fd = -1;
  if (out_is_sync_file != nullptr) *out_is_sync_file = 0;
  return guarded(__func__, [&] {
    int& fd = required(out_fd, "out_fd");
    auto fence = core_of(workspace)->fences().export_fence(non_null(event, "the event"));
    fd = fence.first.detach();
    if (out_is_sync_file != nullptr) *out_is_sync_file = fence.second ? 1 : 0;
  });
}
