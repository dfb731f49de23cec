"""zcopy.Weights."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from zcopy import _checks, _native
from zcopy._arrays import as_array, held_in_place
from zcopy._buffer import Buffer
from zcopy._errors import BadValue, Error
from zcopy._opencl import pyopencl
from zcopy._values import Placement
from zcopy._workspace import Workspace, native_workspace

if TYPE_CHECKING:
    import pyopencl as cl

_NUMPY_TYPES = {np.dtype(code).name for code in "?bBhHiIqQefdFD"}
_STAND_INS = {"bfloat16": "uint16", "float8": "uint8"}
# In the order of the C constants.
_CACHE_OUTCOMES = ("unused", "read", "written", "rewritten", "failed")


@dataclass(frozen=True)
class StoredTensor:
    """A tensor as its file has it. The shape is row-major, which is the reverse of GGUF's order."""

    name: str
    type: str
    shape: tuple[int, ...]
    nbytes: int


@dataclass(frozen=True)
class CacheUse:
    """What a load did with the cache: "unused", "read", "written", "rewritten" or "failed"."""

    outcome: str
    reason: str


def _stored(fields: tuple[bytes, str, list[int], int]) -> StoredTensor:
    name, stated, shape, nbytes = fields
    return StoredTensor(name.decode(errors="surrogateescape"), stated, tuple(shape), nbytes)


def _given_tensor(
    function: object, what: str, check_result: Callable[[Any], object]
) -> Callable[..., object] | None:
    """The function as the native module calls it."""
    if function is None:
        return None
    call = _checks.function(function, what)
    return lambda fields, *rest: check_result(call(_stored(fields), *rest))


def _checked_size(result: object) -> int:
    return _checks.size(result, "the result of prepared_bytes")


def _checked_nothing(result: object) -> None:
    if result is not None:
        raise BadValue("prepare_on_host returned a value; write the result into its last argument")


def _checked_event(result: object) -> object:
    if result is not None and not isinstance(result, pyopencl().Event):
        raise _checks.wrong_type(result, "the result of prepare_on_device", "an event or None")
    return result


def _progress_function(progress: object) -> Callable[..., object] | None:
    if isinstance(progress, bool):
        return _native.progress_bar if progress else None
    return None if progress is None else _checks.function(progress, "progress")


def _cache_options(cache: object) -> tuple[bool, bytes]:
    if cache is None or isinstance(cache, bool | np.bool_):
        return bool(cache), b""
    folder = _checks.path(cache)
    if not folder:
        raise BadValue("the cache's folder is empty text; name one, or pass True")
    return True, folder


def _open_files(sources: object) -> tuple[list[object], list[object]]:
    """A descriptor or an array for each file, and what keeps those arrays' memory."""
    files: list[object] = []
    kept: list[object] = []
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        if isinstance(source, str | bytes | os.PathLike):
            raise _checks.wrong_type(source, "a file in the list", "open files, or one path alone")
        if isinstance(source, int | np.integer) or hasattr(source, "fileno"):
            try:
                files.append(_checks.descriptor(source, "the descriptor"))
            except io.UnsupportedOperation:
                wanted = "a file on a disk, or a memoryview of its bytes"
                raise _checks.wrong_type(source, "the file", wanted) from None
        else:
            array = as_array(source, writable=False)
            files.append(array)
            kept.append(held_in_place(source, array))
    return files, kept


def _buffer_of(native: _native.Buffer, tensor: StoredTensor | None) -> Buffer:
    """It has plain bytes unless it holds a whole tensor as that is stored."""
    shape: tuple[int, ...] = (native.size(),)
    dtype = np.dtype(np.uint8)
    if tensor is not None:
        stated = (
            tensor.type
            if tensor.type in _NUMPY_TYPES
            else _STAND_INS.get(tensor.type.partition("_")[0])
        )
        if stated and math.prod(tensor.shape) * np.dtype(stated).itemsize == tensor.nbytes:
            shape, dtype = tensor.shape, np.dtype(stated)
    return Buffer(native, shape, dtype, read_only=True, owns_memory=True)


class Weights(Mapping[str, Buffer]):
    """The tensors of a model in safetensors, GGUF or TVM's parameter files, by name.

    `path` names a file, a part of a split GGUF file, an index or a model's folder. It may also be an open
    file, its descriptor or its mapping, or a list of those for a model in several files.

    Each tensor is a read-only `Buffer`. Where the device can, they are views of a file's own pages;
    `placement` says so, or says why not. `types` and `shapes` are as the file states them. If NumPy
    lacks a type, the buffer has unsigned integers of the same size. Packed types, and the tensors
    named in `prepared`, have plain bytes.

    `cache` is True or a folder. It keeps prepared and misaligned tensors for later loads, in up to
    `cache_limit` bytes, and the attribute `cache` says what came of that.

    To get tensors in your own layout, name it with `layout_key`, and give one of two functions:
    `prepare_on_host(tensor, stored, result)` gets a `StoredTensor` and two arrays of bytes, and
    `prepare_on_device(tensor, stored, result)` gets two PyOpenCL buffers, launches kernels on the
    workspace's queue, and returns the last event. `prepared_bytes(tensor)` gives the result's size,
    or zero to leave that tensor as it is. By default each is prepared, at its stored size.

    With `allow_pieces`, a tensor over the device's limit for one buffer is only in `pieces`, which
    has each tensor's buffers in order. `progress(stage, done_bytes, all_bytes)` follows long work, and
    True draws a bar on a terminal.
    """

    def __init__(
        self,
        workspace: Workspace,
        path: object,
        *,
        kernel_alignment: int = 0,
        require_in_place: bool = False,
        allow_pieces: bool = False,
        cache: bool | str | os.PathLike[str] | None = False,
        cache_limit: int = 0,
        layout_key: str = "",
        prepared_bytes: Callable[[StoredTensor], int] | None = None,
        prepare_on_host: (
            Callable[[StoredTensor, NDArray[np.uint8], NDArray[np.uint8]], None] | None
        ) = None,
        prepare_on_device: (
            Callable[[StoredTensor, cl.Buffer, cl.Buffer], cl.Event | None] | None
        ) = None,
        progress: bool | Callable[[str, int, int], object] | None = None,
    ) -> None:
        options = (
            _checks.size(kernel_alignment, "kernel_alignment"),
            _checks.flag(require_in_place, "require_in_place"),
            _checks.flag(allow_pieces, "allow_pieces"),
            *_cache_options(cache),
            _checks.size(cache_limit, "cache_limit"),
            _checks.text(layout_key, "layout_key"),
        )
        functions = (
            _given_tensor(prepared_bytes, "prepared_bytes", _checked_size),
            _given_tensor(prepare_on_host, "prepare_on_host", _checked_nothing),
            _given_tensor(prepare_on_device, "prepare_on_device", _checked_event),
            _progress_function(progress),
        )
        device = native_workspace(workspace)
        if isinstance(path, str | bytes | os.PathLike):
            self._native = _native.Weights.open_path(device, _checks.path(path), options, functions)
        else:
            files, kept = _open_files(path)
            self._native = _native.Weights.open_files(device, files, kept, options, functions)

        self.placement = Placement(*self._native.placement())
        outcome, reason = self._native.cache()
        self.cache = CacheUse(_CACHE_OUTCOMES[outcome], reason)
        self.types: dict[str, str] = {}
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.prepared: set[str] = set()
        self.pieces: dict[str, tuple[Buffer, ...]] = {}
        for fields, is_prepared, pieces in self._native.tensors():
            tensor = _stored(fields)
            self.types[tensor.name], self.shapes[tensor.name] = tensor.type, tensor.shape
            if is_prepared:
                self.prepared.add(tensor.name)
            whole = tensor if len(pieces) == 1 and not is_prepared else None
            self.pieces[tensor.name] = tuple(_buffer_of(piece, whole) for piece in pieces)

    def __getitem__(self, name: str) -> Buffer:
        first, *others = self.pieces[name]
        if others:
            raise Error(
                f"the tensor {name!r} is in several pieces; take them from `pieces`",
                "ZCOPY_ERROR_TOO_LARGE",
            )
        return first

    def __contains__(self, name: object) -> bool:
        return name in self.pieces

    def __iter__(self) -> Iterator[str]:
        return iter(self.pieces)

    def __len__(self) -> int:
        return len(self.pieces)

    def __repr__(self) -> str:
        nbytes = sum(piece.nbytes for pieces in self.pieces.values() for piece in pieces)
        return f"<zcopy.Weights of {len(self)} tensors and {nbytes} bytes, {self.placement}>"
