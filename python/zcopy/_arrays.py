"""Making arrays, and seeing other libraries' memory as one."""

import math
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from zcopy import _checks, _dlpack, _native, _torch
from zcopy._errors import BadType, BadValue

ShapeLike = SupportsIndex | Sequence[SupportsIndex]

_MOST_AXES = 64


def _check_dtype(dtype: np.dtype[Any]) -> None:
    if dtype.hasobject:
        raise BadType("the elements are Python objects, which no kernel can use; pass numbers")
    if not dtype.isnative:
        raise BadValue(
            f"the elements ({dtype}) are not in this machine's byte order; "
            "convert them with array.astype(array.dtype.newbyteorder('='))"
        )


def layout(shape: ShapeLike, dtype: DTypeLike) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    """A shape and a type as NumPy takes them, made definite, and their size in bytes."""
    given: Any = shape
    extents = tuple(
        _checks.integer(extent, "an extent of the shape", -sys.maxsize, sys.maxsize)
        for extent in (given if np.iterable(given) else [given])
    )
    try:
        element: np.dtype[Any] = np.dtype(dtype)
    except (TypeError, ValueError):
        raise BadType(f"{dtype!r} is not a dtype; pass one such as 'float32'") from None
    extents, element = extents + element.shape, element.base
    _check_dtype(element)
    if len(extents) > _MOST_AXES:
        raise BadValue(f"the shape has {len(extents)} axes; give up to {_MOST_AXES}")
    if min(extents, default=0) < 0:
        raise BadValue(f"the shape {extents} has a negative extent; give each axis its length")
    nbytes = math.prod(extents) * element.itemsize
    # NumPy cannot make the array of a map if the other extents of an empty shape are too large.
    if math.prod(filter(None, extents)) * element.itemsize > sys.maxsize:
        raise BadValue(f"the shape {extents} is too large; check it", "ZCOPY_ERROR_TOO_LARGE")
    return extents, element, nbytes


def empty(shape: ShapeLike, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """A new array in page-aligned memory, which suits every driver that can work in place."""
    extents, element, nbytes = layout(shape, dtype)
    return np.ndarray(extents, element, _native.host_bytes(nbytes))


def numpy_allocator() -> AbstractContextManager[None]:
    """A `with` block in which NumPy makes this thread's new arrays as `empty` does.

    Results such as `frame.astype("float32") / 255` then bind with no copy, also after the block.
    Each takes whole pages, so keep code that makes many small arrays outside.
    """
    return _native.NumpyAllocator()


def _view_of(source: Any) -> NDArray[Any]:
    if _torch.is_tensor(source):
        return _torch.view_of(source)
    if hasattr(source, "__dlpack__"):
        return _dlpack.view_of(source)
    try:
        return np.asarray(memoryview(source))
    except TypeError:
        raise BadType(
            f"a {type(source).__name__} has no memory to share; pass a NumPy array, or an object "
            "with DLPack or the buffer protocol"
        ) from None
    except ValueError as error:
        raise BadValue(f"the memory cannot be shared ({error}); pass an open one") from None


def _held_open(array: NDArray[Any]) -> NDArray[Any]:
    """The same array, such that what has its memory cannot be closed or resized while it lives.

    An array keeps a mapping or a bytearray alive, but only a memoryview keeps it open.
    """
    root: Any = array
    while (base := getattr(root, "base", None)) is not None:
        root = base
    if isinstance(root, np.ndarray):
        return array
    try:
        return _native.array_keeping(array, (array, memoryview(root)))
    except TypeError:
        return array
    except ValueError as error:
        raise BadValue(f"the array's memory has gone ({error}); pass an open one") from None


def memory_of(source: object, *, writable: bool) -> NDArray[Any]:
    """The very memory of `source` as an array, which keeps it alive and open. Nothing is copied."""
    if isinstance(source, np.ndarray):
        array = source if lasting_owner(source) is not None else _held_open(source)
    else:
        array = _view_of(source)
    _check_dtype(array.dtype)
    if writable and not array.flags.writeable:
        raise BadValue("the array is read-only, and kernels would write it; pass a writable one")
    return array


def not_dense(array: NDArray[Any], what: str) -> BadValue:
    return BadValue(
        f"the array of shape {array.shape} has strides {array.strides}, so {what} not dense and "
        "row-major; pass numpy.ascontiguousarray(array), which copies it",
        "ZCOPY_ERROR_UNSUPPORTED",
    )


def as_array(source: object, *, writable: bool) -> NDArray[Any]:
    """The same, for an array that must be dense and row-major."""
    array = memory_of(source, writable=writable)
    if not array.flags.c_contiguous:
        raise not_dense(array, "it is")
    return array


def held_in_place(source: object, array: NDArray[Any]) -> object:
    """An object that keeps the memory of `source` where it is. `array` is from `memory_of`."""
    if _torch.is_tensor(source):
        _torch.pin(source, array)
    return _native.hold_of(array)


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
        raise not_dense(array, "its rows are")
    if abs(array.strides[axis]) < row.nbytes:
        raise not_dense(array, "its rows overlap, and it is")
    return row.nbytes, array.shape[axis], array.strides[axis]


def lasting_owner(source: object) -> NDArray[Any] | None:
    """The array that owns the memory of `source`, and so keeps it in place for as long as it lives.

    A mapping can be closed under an array, and a PyTorch tensor's storage can move.
    """
    if not isinstance(source, np.ndarray):
        return None
    root = source
    while isinstance(root.base, np.ndarray):
        root = root.base
    return root if root.flags.owndata else None
