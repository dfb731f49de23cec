"""Your memory behind TVM's OpenCL tensors."""

import ctypes
from array import array as PackedList
from typing import Any

import numpy as np
import tvm
import tvm_ffi
from numpy.typing import NDArray

from zcopy import Buffer, Error, _checks, _dlpack, _torch
from zcopy._arrays import as_array
from zcopy.tvm._arguments import c_integer, check_type
from zcopy.tvm._devices import opencl_device

_get = tvm_ffi.get_global_func("zcopy.get_native_ptr")
_set = tvm_ffi.get_global_func("zcopy.set_native_ptr")
_as_tensor = tvm_ffi.get_global_func("zcopy.as_tensor")


def as_tensor(
    buffer: Buffer,
    device: Any = None,
    *,
    shape: tuple[int, ...] | None = None,
    dtype: str | None = None,
) -> Any:
    """A TVM tensor over a buffer of `zcopy.tvm.workspace(device)`, which it keeps alive.

    Your kernels and a model's can so pass data on the device: launch yours on that workspace's
    queue. `shape` and `dtype` replace the buffer's, as for a type that NumPy lacks.
    """
    check_type(buffer, Buffer, "a zcopy.Buffer")
    extents = buffer.shape if shape is None else shape
    return _as_tensor(
        ctypes.c_void_p(buffer.int_ptr),
        tvm_ffi.Shape(tuple(c_integer(extent, "an extent", bits=64) for extent in extents)),
        buffer.dtype.name if dtype is None else _checks.text(dtype, "the dtype"),
        opencl_device(device).index,
        buffer._native,
    )


def typed_array(source: object, *, writable: bool) -> tuple[NDArray[Any], str]:
    """Its memory, and TVM's name for its type, which NumPy may lack."""
    array = as_array(source, writable=writable)
    if (
        array.dtype.kind == "u"
        and not isinstance(source, np.ndarray)
        and hasattr(source, "__dlpack__")
    ):
        return array, str(tvm_ffi.from_dlpack(source).dtype)
    return array, array.dtype.name


def to_device(value: Any, device: Any) -> Any:
    """Copies arrays, also inside tuples. TVM's tensors, and other values, stay as they are."""
    if isinstance(value, tuple | list):
        return [to_device(field, device) for field in value]
    if isinstance(value, Buffer):
        return as_tensor(value, device)
    if isinstance(value, tvm_ffi.Tensor):
        return value
    if isinstance(value, np.ndarray | np.generic):
        value = np.asarray(value, value.dtype.newbyteorder("="), order="C")
    elif not hasattr(value, "__dlpack__") and not isinstance(value, memoryview | PackedList):
        return value
    memory, dtype = typed_array(value, writable=False)
    return tvm.runtime.tensor(memory.view(dtype), device)


def get_native_ptr(tensor: Any) -> NDArray[Any]:
    """The tensor's memory as an array, current after earlier work. `.ctypes.data` is its address.

    The memory is yours until TVM next uses the tensor, and again after each `device.sync()`.
    """
    check_type(tensor, tvm_ffi.Tensor, "a tensor of TVM's")
    shape, dtype = tuple(tensor.shape), np.dtype(str(tensor.dtype))
    if 0 in shape:
        return np.empty(shape, dtype)
    array: NDArray[Any] = np.ndarray(shape, dtype, _dlpack.view_of(_get(tensor)))
    return array


def set_native_ptr(tensor: Any, array: object) -> None:
    """Makes an array the memory and the contents of a tensor from `tvm.runtime.empty`.

    The tensor keeps the array alive, and the array is yours as for `get_native_ptr`.
    """
    check_type(tensor, tvm_ffi.Tensor, "a tensor of TVM's")
    memory, dtype = typed_array(array, writable=True)
    if memory.shape != tuple(tensor.shape) or dtype != str(tensor.dtype):
        raise Error(
            f"the tensor is {tensor.dtype} of shape {tuple(tensor.shape)}, but the array is "
            f"{dtype} of shape {memory.shape}; pass an array that matches"
        )
    if memory.size:
        if _torch.is_tensor(array):
            _torch.pin(array, memory)
        _set(tensor, tvm_ffi.from_dlpack(np.asarray(memory).reshape(-1).view(np.uint8)))
