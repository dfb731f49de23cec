"""The plug-in's workspace behind each of TVM's OpenCL devices, as a zcopy.Workspace."""

import ctypes
from typing import Any

import tvm
import tvm_ffi

from zcopy import Error, Workspace
from zcopy.tvm._arguments import check_type

_workspace_address = tvm_ffi.get_global_func("zcopy.workspace_address")
_set_workspace = tvm_ffi.get_global_func("zcopy.set_workspace")

# By the device's index and the workspace's address. This keeps the user's own alive for good.
_workspaces: dict[tuple[int, int], Workspace] = {}


def opencl_device(device: Any) -> Any:
    """A tvm.opencl(i) as it is, or tvm.opencl(0) for None."""
    if device is None:
        return tvm.opencl(0)
    check_type(device, tvm_ffi.Device, "a device such as tvm.opencl()")
    if device != tvm.opencl(device.index):
        raise Error(f"{device!r} is not an OpenCL device; pass tvm.opencl()")
    return device


def workspace(device: Any = None) -> Workspace:
    """The workspace of a tvm.opencl(i), with its context, queue and counters."""
    index = opencl_device(device).index
    address = _workspace_address(index)
    if (index, address) in _workspaces:
        return _workspaces[index, address]
    # Another thread may have got here too.
    return _workspaces.setdefault((index, address), Workspace._borrow(address))


def set_workspace(workspace: Workspace, device: Any = None) -> None:
    """Puts a tvm.opencl(i) on your own workspace, whose queue must be in order, before first use."""
    check_type(workspace, Workspace, "a zcopy.Workspace")
    index, address = opencl_device(device).index, workspace.int_ptr
    # It is kept first, so that Ctrl-C cannot leave the plug-in with one that nothing keeps.
    _workspaces.setdefault((index, address), workspace)
    try:
        _set_workspace(index, ctypes.c_void_p(address))
    except Error:
        _workspaces.pop((index, address), None)
        raise
