"""zcopy.Buffer."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Final

import numpy as np
from numpy.typing import DTypeLike, NDArray

from zcopy import _native
from zcopy._arrays import ShapeLike, layout
from zcopy._errors import Error
from zcopy._opencl import handle_of
from zcopy._values import Access, Action, Ownership, Placement, access_code, action_code, size

if TYPE_CHECKING:
    import pyopencl as cl

    from zcopy._workspace import Workspace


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
        strides: tuple[int, ...] | None = None,
    ) -> None:
        self.shape: Final = shape
        self.dtype: Final = dtype
        self.nbytes: Final = native.size()
        self._handle: _native.Buffer | None = native
        self._read_only = read_only
        self._owns_memory = owns_memory
        self._mem: cl.Buffer | None = None
        self._strides = strides

    @property
    def _native(self) -> _native.Buffer:
        if self._handle is None:
            raise Error("the buffer has been released; make a new one", "ZCOPY_ERROR_RELEASED")
        return self._handle

    @property
    def mem(self) -> cl.Buffer | None:
        """The argument for kernels, until the buffer is released. Using it later raises.

        It is a pyopencl.Image for an image, and None for an empty buffer.
        """
        if self._handle is None or self._mem is None or type(self._mem) is _native.ExpiredMemory:
            self._mem = _native.lend(self._native) if self.mem_handle else None
        return self._mem

    @property
    def mem_handle(self) -> int:
        """The same cl_mem as an address, with no PyOpenCL. Nothing guards its use after the release."""
        handle = self._native.mem()
        if not handle and self.nbytes:
            raise Error(
                "the view has no cl_mem; keep its parent, and use an offset that is a multiple "
                "of the device's base alignment",
                "ZCOPY_ERROR_UNSUPPORTED",
            )
        return handle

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
        return Buffer(native, extents, element, read_only=self._read_only)

    def map(
        self, host_access: Access = "read-write", *, wait_for: Iterable[cl.Event] = ()
    ) -> AbstractContextManager[NDArray[Any]]:
        """Hands the buffer to the host as an array, after the queue's earlier work and `wait_for`.

        Use the array only inside the `with` block: afterwards it is read-only, and stale or empty.
        "read" uploads nothing at the end, and "overwrite" downloads nothing at the start.
        """
        access = access_code(host_access)
        if self._read_only and host_access != "read":
            raise Error("the buffer's memory is read-only; map it with 'read'")
        events = list(wait_for)
        handles = [handle_of(event, "Event") for event in events]
        form = {"shape": self.shape, "dtype": self.dtype, "strides": self._strides}
        return _native.Map(self._native, access, events, handles, form)

    def move_to(self, workspace: Workspace) -> str:
        """Makes the buffer another workspace's, on any device, with its contents.

        It says how the bytes went: "shared", "migrated" or "bounced". Between contexts, views and
        an earlier `mem` are of no more use.
        """
        return self._native.move_to(workspace._native)

    def release(self) -> None:
        """For a wrapped array, waits for kernels and leaves the device's last results in it.

        Releasing a view leaves its parent as it is. Allocated memory is freed once no view, binding
        or array refers to it.
        """
        if (native := self._handle) is None:
            return
        if native.is_mapped():
            raise Error(
                "the buffer, its parent or a view is mapped; leave the map's block first",
                "ZCOPY_ERROR_MAPPED",
            )
        # Memory of its own has nothing to write back, and stays until no array refers to it.
        native.end_loans() if self._owns_memory else native.release()
        self._handle = self._mem = None

    def __enter__(self) -> Buffer:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __repr__(self) -> str:
        return f"<zcopy.Buffer of shape {self.shape} and type {self.dtype}>"
