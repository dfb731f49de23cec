// The workspace behind each of TVM's OpenCL devices.
#include <algorithm>

#include "device.hpp"

namespace zcopy::tvm_plugin {
namespace {

// Device 0 is the one that zcopy would choose, and the others follow in zcopy's order.
Workspace open_workspace(int index) {
  std::vector<cl_device_id> order = devices();
  std::stable_partition(order.begin(), order.end(),
                        [first = select_device()](cl_device_id id) { return id == first; });
  if (index < 0 || index >= std::ssize(order)) {
    throw Error(ZCOPY_ERROR_NO_DEVICE, "there is no opencl:" + std::to_string(index) + " among " +
                                           std::to_string(order.size()) +
                                           " devices; use a lower index");
  }
  WorkspaceOptions options;
  options.device_id = order[index];
  // TVM's kernels take pointers to scalars, and reach vectors through vload and vstore.
  options.kernel_alignment = 8;
  // Python may be given this workspace.
  options.retains_handles = 1;
  return Workspace(options);
}

}  // namespace

void open_default(int index) {
  static std::mutex opening;
  const std::scoped_lock lock(opening);
  if (Device::is_open(index)) return;
  Workspace made = open_workspace(index);
  if (Device::open(index, made.get())) made.detach();
}

void open_on(int index, zcopy_workspace* workspace) {
  if (Device::open(index, workspace)) return;
  if (Device::at(index).workspace().get() == workspace) return;
  throw Error(ZCOPY_ERROR_INVALID_ARGUMENT,
              "opencl:" + std::to_string(index) +
                  " is already in use; set its workspace before TVM uses it");
}

TVM_FFI_STATIC_INIT_BLOCK() {
  const auto handle = [](int index) -> void* { return tvm::workspace(index).get(); };
  ffi::Function::SetGlobal("zcopy.workspace", ffi::Function::FromTyped(handle), true);
}

}  // namespace zcopy::tvm_plugin

namespace zcopy::tvm {

const Workspace& workspace(int device) { return tvm_plugin::Device::at(device).workspace(); }

void set_workspace(Workspace workspace, int device) {
  tvm_plugin::open_on(device, workspace.get());
  workspace.detach();
}

}  // namespace zcopy::tvm
