"""zcopy.Weights."""

import os
from collections.abc import Iterator, Mapping

import numpy as np

from zcopy import _checks, _native
from zcopy._buffer import Buffer
from zcopy._values import Placement, buffer_options
from zcopy._workspace import Workspace, native_workspace

_NUMPY_TYPES = {np.dtype(code).name for code in "?bBhHiIqQefdFD"}


class Weights(Mapping[str, Buffer]):
    """The tensors of a safetensors or GGUF file, or of TVM's parameter files, by name.

    Each is a read-only `Buffer`. Where the device can, they are views of the file's own pages;
    `placement` says so, or says why not. `types` and `shapes` are as the file states them. If
    NumPy lacks a type, the buffer has unsigned integers of the same size, or for packed types plain bytes.
    """

    def __init__(
        self,
        workspace: Workspace,
        path: str | os.PathLike[str],
        *,
        kernel_alignment: int = 0,
        require_in_place: bool = False,
    ) -> None:
        options = buffer_options(
            kernel_alignment=kernel_alignment, require_in_place=require_in_place
        )
        self._native, placement, tensors = _native.open_weights(
            native_workspace(workspace), _checks.path(path), options
        )
        self.placement = Placement(*placement)
        self.types: dict[str, str] = {}
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._buffers: dict[str, Buffer] = {}
        for raw_name, stated, shape, native in tensors:
            name = raw_name.decode(errors="surrogateescape")
            self.types[name], self.shapes[name] = stated, tuple(shape)
            if stated in _NUMPY_TYPES:
                dtype = stated
            elif stated == "bfloat16" or stated.startswith("float8"):
                dtype = "uint16" if stated == "bfloat16" else "uint8"
            else:
                dtype, shape = "uint8", [native.size()]
            self._buffers[name] = Buffer(
                native, tuple(shape), np.dtype(dtype), read_only=True, owns_memory=True
            )

    def __getitem__(self, name: str) -> Buffer:
        return self._buffers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._buffers)

    def __len__(self) -> int:
        return len(self._buffers)

    def __repr__(self) -> str:
        nbytes = sum(buffer.nbytes for buffer in self._buffers.values())
        return f"<zcopy.Weights of {len(self)} tensors and {nbytes} bytes, {self.placement}>"
