"""The host memory behind TVM's OpenCL tensors."""

from array import array as PackedList
from typing import Any

import numpy as np
import tvm
import tvm_ffi
from numpy.typing import NDArray

from zcopy import Error, _native
from zcopy._arrays import as_array

_get = tvm_ffi.get_global_func("zcopy.get_native_ptr")
_set = tvm_ffi.get_global_func("zcopy.set_native_ptr")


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
    """Copies arrays, also inside tuples. Tensors on the device, and other values, stay as they are."""
    if isinstance(value, tuple | list):
        return [to_device(field, device) for field in value]
    if isinstance(value, tvm_ffi.Tensor):
        return value if value.device == device else value.copyto(device)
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
    shape, dtype = tuple(tensor.shape), np.dtype(str(tensor.dtype))
    if 0 in shape:
        return np.empty(shape, dtype)
    array: NDArray[Any] = np.ndarray(shape, dtype, _native.from_dlpack(_get(tensor)))
    return array


def set_native_ptr(tensor: Any, array: object) -> None:
    """Makes an array the memory and the contents of a tensor from `tvm.runtime.empty`.

    The tensor keeps the array alive, and the array is yours as for `get_native_ptr`.
    """
    memory, dtype = typed_array(array, writable=True)
    if memory.shape != tuple(tensor.shape) or dtype != str(tensor.dtype):
        raise Error(
            f"the tensor is {tensor.dtype} of shape {tuple(tensor.shape)}, but the array is "
            f"{dtype} of shape {memory.shape}; pass an array that matches"
        )
    if memory.size:
        _set(tensor, tvm_ffi.from_dlpack(np.asarray(memory).reshape(-1).view(np.uint8)))
