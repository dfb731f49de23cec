"""zcopy.Workspace."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast, get_args

import numpy as np
from numpy.typing import DTypeLike

from zcopy import _checks, _native
from zcopy._arrays import ShapeLike, as_array, held_in_place, layout, memory_of
from zcopy._buffer import Buffer
from zcopy._copies import sides_of
from zcopy._errors import BadValue
from zcopy._images import image_layout, image_strides
from zcopy._opencl import (
    RawHandle,
    event_from,
    handle_of,
    is_raw,
    pyopencl,
    queue_from,
    share_loader,
)
from zcopy._values import (
    ROUTES,
    Access,
    Counters,
    ExternalKind,
    Fence,
    MemoryKind,
    Placement,
    Use,
    access_code,
    buffer_options,
    external_code,
)

if TYPE_CHECKING:
    import pyopencl as cl


def native_workspace(workspace: object) -> _native.Workspace:
    return _checks.instance(workspace, Workspace, "the workspace")._native


class Workspace:
    """One OpenCL device, context and queue. Any number of threads may use it.

    `device` is an index, a type ("gpu"), a part of a name, or a pyopencl.Device. By default it is
    $ZCOPY_DEVICE, or else a GPU if there is one. Pass `queue` instead to work on a
    pyopencl.CommandQueue of your own, or on another library's queue as a ctypes pointer.

    `kernel_alignment` is the alignment in bytes that your kernels need: 16 for float4, which puts
    plain NumPy arrays in place. `require_in_place` turns every copy into an error. `quirks`
    switches workarounds for drivers, as in "+nested-sub-buffers,-free-self-copy". `copy_threads`
    limits the threads that share a large copy, and 1 starts none. `pinned_budget` is the most
    host memory that may be pinned for staging, by default 64 MiB.
    """

    def __init__(
        self,
        device: int | str | cl.Device | None = None,
        *,
        queue: cl.CommandQueue | RawHandle = None,
        kernel_alignment: int = 0,
        require_in_place: bool = False,
        force_staging: bool = False,
        quirks: str = "",
        copy_threads: int = 0,
        pinned_budget: int = 0,
    ) -> None:
        if device is not None and queue is not None:
            raise BadValue("a queue has its own device; pass either, not both")
        if not is_raw(queue):
            share_loader()
        selector, device_handle = "", 0
        if isinstance(device, str):
            selector = _checks.text(device, "the device")
        elif isinstance(device, int | np.integer):
            selector = str(_checks.size(device, "the device's index"))
        elif device is not None:
            device_handle = handle_of(device, "Device")
        self._native = _native.Workspace.open(
            0 if queue is None else handle_of(queue, "CommandQueue"),
            selector,
            device_handle,
            _checks.size(kernel_alignment, "kernel_alignment"),
            _checks.flag(require_in_place, "require_in_place"),
            _checks.flag(force_staging, "force_staging"),
            _checks.text(quirks, "quirks"),
            _checks.size(copy_threads, "copy_threads"),
            _checks.size(pinned_budget, "pinned_budget"),
        )

    @classmethod
    def _borrow(cls, handle: int) -> Workspace:
        """For a zcopy_workspace that lasts as long as the process."""
        workspace = cls.__new__(cls)
        workspace._native = _native.Workspace.borrow(handle)
        return workspace

    @property
    def device_name(self) -> str:
        """The device's name, as its driver gives it."""
        return self._native.device_name()

    @cached_property
    def device(self) -> cl.Device:
        """The device, as a PyOpenCL object."""
        return cast("cl.Device", pyopencl().Device.from_int_ptr(self._native.device()))

    @cached_property
    def context(self) -> cl.Context:
        """The context, as a PyOpenCL object, in which to build your programs."""
        return cast("cl.Context", pyopencl().Context.from_int_ptr(self._native.context()))

    @cached_property
    def queue(self) -> cl.CommandQueue:
        """The queue on which to launch kernels."""
        return queue_from(self.queue_handle)

    @property
    def device_handle(self) -> int:
        """The cl_device_id as an address, with no PyOpenCL."""
        return self._native.device()

    @property
    def context_handle(self) -> int:
        """The same for the cl_context, which lasts as long as this object."""
        return self._native.context()

    @property
    def queue_handle(self) -> int:
        """The same for the cl_command_queue."""
        return self._native.queue()

    @property
    def int_ptr(self) -> int:
        """The address of the zcopy_workspace, for C code. It lasts as long as this object."""
        return self._native.handle()

    @property
    def quirks(self) -> dict[str, str]:
        """The workarounds that are in force for this driver, each with its reason."""
        return self._native.quirks()

    @property
    def routes(self) -> tuple[str, ...]:
        """The routes that the device offers for at least one kind of memory."""
        return tuple(name for code, name in enumerate(ROUTES, 1) if self._native.has_route(code))

    def query_placement(
        self,
        memory: MemoryKind | object,
        device_access: Access = "read-write",
        *,
        use: Use = "general",
        kernel_alignment: int = 0,
    ) -> Placement:
        """What `wrap` would give an array, or whole pages of a `MemoryKind` that you lack yet."""
        access, options = access_code(device_access), buffer_options(use, None, kernel_alignment)
        if isinstance(memory, str):
            kind = _checks.choice(memory, get_args(MemoryKind), "the kind of memory")
            return Placement(*self._native.placement_of_kind(kind, access, options))
        array = as_array(memory, writable=device_access != "read")
        return Placement(*self._native.placement_of_array(array, access, options))

    def query_transfer(self, to: Workspace) -> str:
        """What `Buffer.move_to` would say of page-aligned wrapped memory."""
        return native_workspace(to).transfer_from(self._native)

    def counters(self) -> Counters:
        """The totals since the workspace was made."""
        return Counters(*self._native.counters())

    def wrap(
        self,
        array: object,
        device_access: Access = "read-write",
        *,
        use: Use = "general",
        kernel_alignment: int = 0,
        require_in_place: bool = False,
        route: str | None = None,
    ) -> Buffer:
        """A buffer over an array's own memory. It keeps the array alive and open.

        The memory is now the device's: reach it through `Buffer.map`, or bind the buffer. A
        read-only array needs `device_access="read"`. `use` and `route` are as for `allocate`.
        """
        access = access_code(device_access)
        memory = as_array(array, writable=device_access != "read")
        options = buffer_options(use, route, kernel_alignment, require_in_place)
        kept = held_in_place(array, memory)
        native = _native.Buffer.wrap(self._native, memory, kept, access, options)
        return Buffer(native, memory.shape, memory.dtype, read_only=not memory.flags.writeable)

    def allocate(
        self,
        shape: ShapeLike,
        dtype: DTypeLike = np.float32,
        device_access: Access = "read-write",
        *,
        use: Use = "general",
        require_in_place: bool = False,
        route: str | None = None,
        fixed_address: bool = False,
    ) -> Buffer:
        """A buffer with memory of its own, by the route that suits `use`.

        "streamed" and "read-back" promise that kernels go through the bytes once and in order. On
        a discrete GPU that saves up to a third of a step, and a false promise can cost 30 steps.
        `route` forces one of `routes`. With `fixed_address` it has a `host_address` on every device.
        """
        extents, element, nbytes = layout(shape, dtype)
        options = buffer_options(use, route, 0, require_in_place, fixed_address)
        native = _native.Buffer.allocate(self._native, nbytes, access_code(device_access), options)
        return Buffer(native, extents, element, owns_memory=True)

    def open_file(
        self,
        path: str | os.PathLike[str] | int,
        offset: int = 0,
        shape: ShapeLike | None = None,
        dtype: DTypeLike = np.uint8,
        *,
        kernel_alignment: int = 0,
        require_in_place: bool = False,
    ) -> Buffer:
        """A read-only buffer of a file's bytes from `offset` on; with no shape, to its end.

        In place, it is the file's own pages. The file must not change while the buffer lives. `path`
        may be the descriptor of an open file, which you may close afterwards.
        """
        start = _checks.size(offset, "the offset")
        options = buffer_options("general", None, kernel_alignment, require_in_place)
        extents, element, nbytes = layout(1 if shape is None else shape, dtype)
        rest = start, _native.REST_OF_FILE if shape is None else nbytes, options
        if isinstance(path, int | np.integer):
            fd = _checks.descriptor(path, "the descriptor")
            native = _native.Buffer.open_descriptor(self._native, fd, *rest)
        else:
            native = _native.Buffer.open_file(self._native, _checks.path(path), *rest)
        if shape is None:
            if not nbytes or native.size() % nbytes:
                raise BadValue(
                    f"the file's {native.size()} bytes are not whole {element}; give a shape"
                )
            extents = (native.size() // nbytes, *extents[1:])
        return Buffer(native, extents, element, read_only=True, owns_memory=True)

    def wrap_image(
        self, array: object, device_access: Access = "read-write", *, normalized: bool = False
    ) -> Buffer:
        """Like `wrap`, for a buffer whose `mem` is a 2D image. The array's rows may be apart.

        The axes are rows, columns and, unless there is one channel, 2 or 4 channels. With
        `normalized`, kernels read integers as floats up to 1.
        """
        access = access_code(device_access)
        memory = memory_of(array, writable=device_access != "read")
        form = image_layout(memory.shape, memory.dtype, normalized)
        pitch = memory.strides[0] if len(memory) > 1 else memory.nbytes
        if not memory[:1].flags.c_contiguous or pitch < memory[:1].nbytes:
            raise BadValue(
                f"the array has strides {memory.strides}, so its rows are not dense and top-down; "
                "pass numpy.ascontiguousarray(array), which copies it",
                "ZCOPY_ERROR_UNSUPPORTED",
            )
        kept = held_in_place(array, memory)
        native = _native.Buffer.wrap_image(
            self._native, memory, kept, (*form, pitch), access, buffer_options()
        )
        strides = image_strides(memory.shape, memory.dtype, pitch)
        read_only = not memory.flags.writeable
        return Buffer(native, memory.shape, memory.dtype, read_only=read_only, strides=strides)

    def allocate_image(
        self,
        shape: ShapeLike,
        dtype: DTypeLike = np.float32,
        device_access: Access = "read-write",
        *,
        normalized: bool = False,
    ) -> Buffer:
        """An image with memory of its own, whose rows have the padding that the device wants."""
        extents, element, _ = layout(shape, dtype)
        form = image_layout(extents, element, normalized)
        access = access_code(device_access)
        native = _native.Buffer.allocate_image(self._native, (*form, 0), access, buffer_options())
        strides = image_strides(extents, element, native.row_pitch())
        return Buffer(native, extents, element, owns_memory=True, strides=strides)

    def adopt(self, mem: cl.Buffer | RawHandle) -> Buffer:
        """A buffer of bytes over a pyopencl.Buffer of this context, or a cl_mem as a ctypes pointer.

        `Buffer.view` gives it a type.
        """
        native = _native.Buffer.adopt(self._native, handle_of(mem, "MemoryObjectHolder"), mem)
        host: Any = None if is_raw(mem) else mem.hostbuf
        read_only = host is not None and not as_array(host, writable=False).flags.writeable
        return Buffer(native, (native.size(),), np.dtype(np.uint8), read_only=read_only)

    def import_memory(
        self,
        fd: int,
        shape: ShapeLike,
        dtype: DTypeLike = np.uint8,
        device_access: Access = "read-write",
        *,
        kind: ExternalKind = "dma-buf",
        uncached: bool = False,
        require_in_place: bool = False,
    ) -> Buffer:
        """A buffer over the first bytes of another device's memory. You may close `fd` afterwards.

        Bind it if its producer goes on writing: between runs the memory is then the producer's too.
        """
        extents, element, nbytes = layout(shape, dtype)
        native = _native.Buffer.import_memory(
            self._native,
            external_code(kind),
            _checks.descriptor(fd, "the descriptor"),
            nbytes,
            _checks.flag(uncached, "uncached"),
            access_code(device_access),
            buffer_options(require_in_place=require_in_place),
        )
        return Buffer(native, extents, element)

    def allocate_dma_buf(
        self,
        shape: ShapeLike,
        dtype: DTypeLike = np.uint8,
        device_access: Access = "read-write",
        *,
        heap: str | None = None,
        require_in_place: bool = False,
    ) -> Buffer:
        """A buffer that other devices and processes can use through `Buffer.export`.

        `heap` names a file in /dev/dma_heap, by default "system".
        """
        extents, element, nbytes = layout(shape, dtype)
        name = "system" if heap is None else _checks.text(heap, "the heap")
        options = buffer_options(require_in_place=require_in_place)
        access = access_code(device_access)
        native = _native.Buffer.allocate_dma_buf(self._native, name, nbytes, access, options)
        return Buffer(native, extents, element)

    def import_fence(self, fd: int) -> cl.Event:
        """An event that completes when a sync file or an eventfd signals. You may close `fd`.

        -1 means a fence that has signalled. Give the event to `Io.run` or to any wait list.
        """
        return event_from(self._native.import_fence(_checks.descriptor(fd, "the fence", -1)))

    def export_fence(self, event: cl.Event) -> Fence:
        """A descriptor that signals the event's end, such as that of `Run.end_async`."""
        return Fence(*self._native.export_fence(handle_of(event, "Event")))

    def copy(self, to: object, source: object) -> None:
        """Copies between buffers of any workspaces, or arrays, of one size.

        An array may have other bytes between its rows. It waits if either side is an array.
        """
        _native.copy(self._native, *sides_of(to, source))

    def __repr__(self) -> str:
        return f"<zcopy.Workspace on {self.device_name}>"
