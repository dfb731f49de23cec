"""Making arrays, and seeing other libraries' memory as one."""

import math
import operator
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, SupportsIndex
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import DTypeLike, NDArray

from zcopy import _native, _torch
from zcopy._errors import Error

ShapeLike = SupportsIndex | Sequence[SupportsIndex]

# DLPack's device types for the CPU, and for CUDA's and ROCm's pinned host memory.
_HOST_DEVICES = (1, 3, 11)

# The memory of each array that `empty` has made, by id.
_BLOCKS: WeakValueDictionary[int, NDArray[Any]] = WeakValueDictionary()


def _check_dtype(dtype: np.dtype[Any]) -> None:
    if dtype.hasobject:
        raise Error("the elements are Python objects, which no kernel can use; pass numbers")
    if not dtype.isnative:
        raise Error(
            f"the elements ({dtype}) are not in this machine's byte order; "
            "convert them with array.astype(array.dtype.newbyteorder('='))"
        )


def layout(shape: ShapeLike, dtype: DTypeLike) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    """A shape and a type as NumPy takes them, made definite, and their size in bytes."""
    given: Any = shape
    extents = tuple(map(operator.index, given if np.iterable(given) else [given]))
    element: np.dtype[Any] = np.dtype(dtype)
    extents, element = extents + element.shape, element.base
    _check_dtype(element)
    if min(extents, default=0) < 0:
        raise Error(f"the shape {extents} has a negative extent; give each axis its length")
    nbytes = math.prod(extents) * element.itemsize
    if nbytes > sys.maxsize:
        raise Error(f"the shape {extents} is too large; check it", "ZCOPY_ERROR_TOO_LARGE")
    return extents, element, nbytes


def empty(shape: ShapeLike, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """A new array in page-aligned memory, which suits every driver that can work in place."""
    extents, element, nbytes = layout(shape, dtype)
    block = _native.host_bytes(nbytes)
    _BLOCKS[id(block)] = block
    return np.ndarray(extents, element, block)


def numpy_allocator() -> AbstractContextManager[None]:
    """A `with` block in which NumPy makes this thread's new arrays as `empty` does.

    Results such as `frame.astype("float32") / 255` then bind with no copy, also after the block.
    Each takes whole pages, so keep code that makes many small arrays outside.
    """
    return _native.NumpyAllocator()


def _view_of(source: Any) -> NDArray[Any]:
    if _torch.is_tensor(source):
        _torch.refuse_lazy(source)
    if hasattr(source, "__dlpack__"):
        if source.__dlpack_device__()[0] not in _HOST_DEVICES:
            raise Error(
                "the tensor is not in host memory; move it to the CPU", "ZCOPY_ERROR_UNSUPPORTED"
            )
        try:
            return _native.from_dlpack(source)
        except TypeError:
            source.__dlpack__()  # The producer's own refusal says more.
            raise
    try:
        return np.asarray(memoryview(source))
    except TypeError:
        raise TypeError(
            f"a {type(source).__name__} has no memory to share; pass a NumPy array, or an object "
            "with DLPack or the buffer protocol"
        ) from None


def memory_of(source: object, *, writable: bool) -> NDArray[Any]:
    """The very memory of `source` as an array. Nothing is copied."""
    array = source if isinstance(source, np.ndarray) else _view_of(source)
    _check_dtype(array.dtype)
    if writable and not array.flags.writeable:
        raise Error("the array is read-only, and kernels would write it; pass a writable one")
    return array


def _not_dense(array: NDArray[Any], what: str) -> Error:
    return Error(
        f"the array of shape {array.shape} has strides {array.strides}, so {what} not dense and "
        "row-major; pass numpy.ascontiguousarray(array), which copies it",
        "ZCOPY_ERROR_UNSUPPORTED",
    )


def as_array(source: object, *, writable: bool) -> NDArray[Any]:
    """The same, for an array that must be dense and row-major."""
    array = memory_of(source, writable=writable)
    if not array.flags.c_contiguous:
        raise _not_dense(array, "it is")
    return array


def row_axis(shape: tuple[int, ...]) -> int:
    """The first axis that has several entries, short of the last, so that a batch of one is none."""
    axis = 0
    while axis < len(shape) - 2 and shape[axis] == 1:
        axis += 1
    return axis


def rows_of(array: NDArray[Any]) -> tuple[int, int, int]:
    """The bytes in a row, the number of rows and their pitch, of an array that is not dense."""
    axis = row_axis(array.shape)
    if array.ndim < 2 or not (row := array[(0,) * (axis + 1)]).flags.c_contiguous:
        raise _not_dense(array, "its rows are")
    if abs(array.strides[axis]) < row.nbytes:
        raise _not_dense(array, "its rows overlap, and it is")
    return row.nbytes, array.shape[axis], array.strides[axis]


def lasting_owner(source: object) -> NDArray[Any] | None:
    """An array that keeps the memory of `source` in place for as long as it lives.

    Only an array that owns its memory promises that. A mapping can be closed under an array, and a
    PyTorch tensor's storage can move.
    """
    if not isinstance(source, np.ndarray):
        return None
    base = source.base
    root = base if isinstance(base, np.ndarray) else source
    return root if root.flags.owndata or id(root) in _BLOCKS else None
