"""The workspace behind each of TVM's OpenCL devices."""

import ctypes
import threading
from typing import Any

import tvm
import tvm_ffi

from zcopy import Error, Workspace, _native

# TVM's kernels take pointers to scalars, and reach vectors through vload and vstore.
_KERNEL_ALIGNMENT = 8

_workspaces: dict[int, Workspace] = {}
_lock = threading.Lock()


def opencl_device(device: Any) -> Any:
    """A tvm.opencl(i) as it is, or tvm.opencl(0) for None."""
    if device is None:
        return tvm.opencl(0)
    if not isinstance(device, tvm_ffi.Device) or device != tvm.opencl(device.index):
        raise Error(f"{device!r} is not an OpenCL device; pass tvm.opencl()")
    return device


def _open(index: int) -> Workspace:
    # Device 0 is the one that zcopy would choose, and the others follow in zcopy's order.
    devices, first = _native.devices(), _native.default_device()
    order = sorted(range(len(devices)), key=lambda position: devices[position] != first)
    if not 0 <= index < len(order):
        raise Error(
            f"there is no opencl:{index} among {len(order)} devices; use a lower index",
            "ZCOPY_ERROR_NO_DEVICE",
        )
    return Workspace(order[index], kernel_alignment=_KERNEL_ALIGNMENT)


def workspace(device: Any = None) -> Workspace:
    """The workspace of a tvm.opencl(i), with its context, queue and counters."""
    index = opencl_device(device).index
    with _lock:
        if index not in _workspaces:
            _workspaces[index] = _open(index)
        return _workspaces[index]


def set_workspace(workspace: Workspace, device: Any = None) -> None:
    """Puts a tvm.opencl(i) on your own workspace, whose queue must be in order, before first use."""
    index = opencl_device(device).index
    with _lock:
        if _workspaces.setdefault(index, workspace) is not workspace:
            raise Error(f"opencl:{index} is already in use; set its workspace before TVM uses it")


tvm_ffi.register_global_func(
    "zcopy.workspace",
    lambda index: ctypes.c_void_p(workspace(tvm.opencl(index)).int_ptr),
    override=True,
)
