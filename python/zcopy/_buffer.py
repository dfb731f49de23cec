"""zcopy.Buffer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Final

import numpy as np
from numpy.typing import DTypeLike, NDArray

from zcopy import _native
from zcopy._arrays import ShapeLike, layout
from zcopy._errors import Error
from zcopy._opencl import buffer_from, handle_of, let_go
from zcopy._values import Access, Action, Ownership, Placement, access_code, action_code, size

if TYPE_CHECKING:
    import pyopencl as cl


class Buffer:
    """Bytes that belong to the host or to the device at any moment. A `Workspace` makes them.

    A buffer is the device's except inside `with buffer.map()`. While bound to an `Io`, it is the
    host's except inside a run. It is released when it is dropped, or at the end of `with buffer`.
    """

    def __init__(
        self,
        native: _native.Buffer,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        *,
        read_only: bool = False,
        owns_memory: bool = False,
    ) -> None:
        self.shape: Final = shape
        self.dtype: Final = dtype
        self.nbytes: Final = native.size()
        self._handle: _native.Buffer | None = native
        self._read_only = read_only
        self._owns_memory = owns_memory
        self._mem: cl.Buffer | None = None
        self._open_maps: list[object] = []  # One list for a buffer and all its views.

    @property
    def _native(self) -> _native.Buffer:
        if self._handle is None:
            raise Error("the buffer has been released; make a new one", "ZCOPY_ERROR_RELEASED")
        return self._handle

    @property
    def mem(self) -> cl.Buffer | None:
        """The argument for kernels, borrowed for as long as this object is kept and not released.

        It is None for an empty buffer, which kernels take as a null pointer.
        """
        if self._mem is None:
            self._mem = buffer_from(self._native.mem())
        if self._mem is None and self.nbytes:
            raise Error(
                "the view has no cl_mem; keep its parent, and use an offset that is a multiple "
                "of the device's base alignment",
                "ZCOPY_ERROR_UNSUPPORTED",
            )
        return self._mem

    @property
    def int_ptr(self) -> int:
        """The address of the zcopy_buffer, for C code. It lasts until the release."""
        return self._native.handle()

    @property
    def placement(self) -> Placement:
        return Placement(*self._native.placement())

    @property
    def ownership(self) -> Ownership:
        return Ownership(*self._native.ownership())

    def refusal(self, action: Action) -> Error | None:
        """The error that the action would meet now, if any. For a kernel it means wrong results."""
        code = action_code(action)
        try:
            self._native.check_action(code)
        except Error as error:
            return error
        return None

    def unbind(self) -> None:
        """Makes a buffer that has been bound the device's again, as it was when it was made."""
        self._native.unbind()

    def view(self, offset: int, shape: ShapeLike, dtype: DTypeLike | None = None) -> Buffer:
        """A buffer of part of this one, from a byte offset on."""
        extents, element, nbytes = layout(shape, self.dtype if dtype is None else dtype)
        native = self._native.view(size(offset, "the offset"), nbytes)
        view = Buffer(native, extents, element, read_only=self._read_only)
        view._open_maps = self._open_maps
        return view

    @contextmanager
    def map(
        self, host_access: Access = "read-write", *, wait_for: Iterable[cl.Event] = ()
    ) -> Iterator[NDArray[Any]]:
        """Hands the buffer to the host as an array, after the queue's earlier work and `wait_for`.

        Use the array only inside the block: afterwards its memory may be gone. "read" uploads
        nothing at the end, and "overwrite" downloads nothing at the start.
        """
        access = access_code(host_access)
        if self._read_only and host_access != "read":
            raise Error("the wrapped array is read-only; map it with 'read'")
        native = self._native
        events = list(wait_for)
        memory = native.map(access, [handle_of(event, "Event") for event in events])
        self._open_maps.append(self)
        try:
            array: NDArray[Any] = np.ndarray(self.shape, self.dtype, memory)
            yield array
            array.flags.writeable = False
        finally:
            self._open_maps.remove(self)
            native.unmap()

    def release(self) -> None:
        """For a wrapped array, waits for kernels and leaves the device's last results in it.

        Releasing a view leaves its parent as it is. Allocated memory is freed once no view, binding
        or array refers to it.
        """
        if self._open_maps:
            raise Error(
                "the buffer, its parent or a view is mapped; leave the map's block first",
                "ZCOPY_ERROR_MAPPED",
            )
        mem, self._mem = self._mem, None
        let_go(mem)
        # Memory of its own has nothing to write back, and stays until no array refers to it.
        if self._handle is not None and not self._owns_memory:
            self._handle.release()
        self._handle = None

    def __enter__(self) -> Buffer:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __repr__(self) -> str:
        return f"<zcopy.Buffer of shape {self.shape} and type {self.dtype}>"
