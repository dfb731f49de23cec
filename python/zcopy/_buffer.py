"""zcopy.Buffer."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np
from numpy.typing import DTypeLike, NDArray

from zcopy import _checks, _native
from zcopy._arrays import ShapeLike, as_array, held_in_place, layout
from zcopy._errors import BadValue, Error
from zcopy._images import image_layout, image_strides
from zcopy._opencl import events_of, handle_of
from zcopy._values import (
    Access,
    Action,
    Ownership,
    Placement,
    access_code,
    action_code,
    buffer_options,
)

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
        self.shape = shape
        self.dtype = dtype
        self.nbytes = native.size()
        self._handle: _native.Buffer | None = native
        self._read_only = read_only
        self._owns_memory = owns_memory
        self._strides = strides
        self._mem: cl.Buffer | None = None
        # Those among a buffer and its views that have a `_mem`, which keeps the memory alive.
        self._lenders: WeakSet[Buffer] | None = None
        self._is_view = False

    @property
    def _native(self) -> _native.Buffer:
        if self._handle is None:
            raise Error("the buffer has been released; make a new one", "ZCOPY_ERROR_RELEASED")
        return self._handle

    @property
    def mem(self) -> cl.Buffer | None:
        """The argument for kernels, until the buffer is released. It keeps the memory alive.

        It is a pyopencl.Image for an image, and None for an empty buffer.
        """
        if self._mem is None and self.mem_handle:
            self._mem = self._native.mem()
            self._family().add(self)
        return self._mem

    @property
    def mem_handle(self) -> int:
        """The same cl_mem as an address, with no PyOpenCL. Retain it to use it past the release."""
        handle = self._native.mem_address()
        if not handle and self.nbytes:
            raise Error(
                "the buffer has no cl_mem: keep a view's parent, use `mem_offset` for a view at any "
                "offset, `run[name]` for a staged image, or `set_kernel_arg` for a route of pointers",
                "ZCOPY_ERROR_UNSUPPORTED",
            )
        return handle

    @property
    def mem_offset(self) -> tuple[cl.Buffer | None, int]:
        """An argument for kernels, and the byte at which this buffer starts in it, for any view."""
        return self._native.mem_offset()

    def set_kernel_arg(self, kernel: cl.Kernel, index: int) -> None:
        """Sets a buffer of any route as an argument. Keep the buffer until the launch has ended."""
        position = _checks.integer(index, "the index", 0, 2**32 - 1)
        self._native.set_kernel_arg(handle_of(kernel, "Kernel"), position)

    @property
    def host_address(self) -> int | None:
        """The address that every map has, if there is one."""
        return self._native.host_pointer() or None

    @property
    def route(self) -> str:
        """How the memory reaches the device, such as "use-host-ptr"."""
        return self._native.route()

    @property
    def int_ptr(self) -> int:
        """The address of the zcopy_buffer, for C code. It lasts until the release."""
        return self._native.handle()

    @property
    def placement(self) -> Placement:
        """Whether its bytes are copied, and why."""
        return Placement(*self._native.placement())

    @property
    def ownership(self) -> Ownership:
        """Who may use its bytes now."""
        return Ownership(*self._native.ownership())

    def refusal(self, action: Action) -> Error | None:
        """The error that the action would meet now, if any. For a kernel it means wrong results."""
        return self._native.refusal(action_code(action))

    def unbind(self) -> None:
        """Makes a buffer that has been bound the device's again, as it was when it was made."""
        self._native.unbind()

    def view(self, offset: int, shape: ShapeLike, dtype: DTypeLike | None = None) -> Buffer:
        """A buffer of part of this one, from a byte offset on."""
        extents, element, nbytes = layout(shape, self.dtype if dtype is None else dtype)
        native = self._native.view(_checks.size(offset, "the offset"), nbytes)
        return self._as_view(Buffer(native, extents, element, read_only=self._read_only))

    def view_image(
        self,
        offset: int,
        shape: ShapeLike,
        dtype: DTypeLike | None = None,
        *,
        pitch: int = 0,
        normalized: bool = False,
    ) -> Buffer:
        """A view whose `mem` is a 2D image, as from `Workspace.wrap_image`.

        `pitch` is in bytes, and zero means no padding. If the device cannot share the bytes, the
        view is staged, and only a run that it is bound to has its image, as `run[name]`.
        """
        extents, element, _ = layout(shape, self.dtype if dtype is None else dtype)
        form = (*image_layout(extents, element, normalized), _checks.size(pitch, "the pitch"))
        native = self._native.view_image(_checks.size(offset, "the offset"), form)
        strides = image_strides(extents, element, native.row_pitch())
        view = Buffer(native, extents, element, read_only=self._read_only, strides=strides)
        return self._as_view(view)

    def map(
        self, host_access: Access = "read-write", *, wait_for: Iterable[cl.Event] = ()
    ) -> AbstractContextManager[NDArray[Any]]:
        """Hands the buffer to the host as an array, after the queue's earlier work and `wait_for`.

        Use the array only inside the `with` block: afterwards it is read-only, and may be stale.
        "read" uploads nothing at the end, and "overwrite" downloads nothing at the start.
        """
        access = access_code(host_access)
        if self._read_only and host_access != "read":
            raise BadValue("the buffer's memory is read-only; map it with 'read'")
        events = events_of(wait_for)
        handles = [handle_of(event, "Event") for event in events]
        form = {"shape": self.shape, "dtype": self.dtype, "strides": self._strides}
        return _native.Map(self._native, access, events, handles, form)

    def move_to(self, workspace: Workspace) -> str:
        """Makes the buffer another workspace's, on any device, with its contents.

        It says how the bytes went: "shared", "migrated" or "bounced". Between contexts, views and
        an earlier `mem` are of no more use.
        """
        from zcopy._workspace import native_workspace  # That module imports this one.

        target = native_workspace(workspace)
        self._drop_handles()
        return self._native.move_to(target)

    def transfer_to(self, target: Buffer) -> str:
        """Copies all of it to the start of a buffer on any device, and says how, as `move_to` does.

        Between images, each row goes to the same row.
        """
        if _checks.instance(target, Buffer, "the target")._read_only:
            raise BadValue("the target's memory is read-only; pass another")
        return self._native.transfer_to(target._native)

    def set_backing(
        self, array: object, *, kernel_alignment: int = 0, require_in_place: bool = False
    ) -> None:
        """Gives the buffer an array as its memory, as if that had been wrapped.

        The old memory is released, and its bytes are not carried over. Bindings follow the buffer,
        but views and an earlier `mem` are of no more use.
        """
        writes = self._native.device_writes()
        memory = as_array(array, writable=writes)
        options = buffer_options(
            kernel_alignment=kernel_alignment, require_in_place=require_in_place
        )
        self._drop_handles()
        self._native.set_backing(memory, held_in_place(array, memory), options)
        self.shape, self.dtype, self.nbytes = memory.shape, memory.dtype, memory.nbytes
        self._read_only, self._owns_memory = not memory.flags.writeable, False

    def export(self) -> int:
        """A new descriptor, yours to close, for a buffer from `allocate_dma_buf` or an import.

        Bind the buffer, so that the other side may use the memory between runs.
        """
        return self._native.export()

    def release(self) -> None:
        """For a wrapped array, waits for kernels and leaves the device's last results in it.

        Releasing a view leaves its parent as it is. Allocated memory is freed once no view, binding,
        `mem` or array refers to it.
        """
        if (native := self._handle) is None:
            return
        if native.is_mapped():
            raise Error(
                "the buffer, its parent or a view is mapped; leave the map's block first",
                "ZCOPY_ERROR_MAPPED",
            )
        self._drop_handles()
        # Memory of its own has nothing to write back, and stays until nothing refers to it.
        if not self._owns_memory:
            native.release()
        self._handle = None

    def _family(self) -> WeakSet[Buffer]:
        if self._lenders is None:
            self._lenders = WeakSet()
        return self._lenders

    def _as_view(self, view: Buffer) -> Buffer:
        view._lenders, view._is_view = self._family(), True
        return view

    def _drop_handles(self) -> None:
        lenders = [self] if self._is_view else list(self._lenders or ())
        for buffer in lenders:
            buffer._mem = None

    def __enter__(self) -> Buffer:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __repr__(self) -> str:
        state = "released" if self._handle is None else self.placement.kind
        return f"<zcopy.Buffer of shape {self.shape} and type {self.dtype}, {state}>"
