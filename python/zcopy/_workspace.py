"""zcopy.Workspace."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import DTypeLike

from zcopy import _native
from zcopy._arrays import ShapeLike, as_array, layout
from zcopy._buffer import Buffer
from zcopy._errors import Error
from zcopy._opencl import handle_of, pyopencl, share_loader
from zcopy._values import Access, Counters, Use, access_code, size, use_code

if TYPE_CHECKING:
    import pyopencl as cl


class Workspace:
    """One OpenCL device, context and queue. Any number of threads may use it.

    `device` is an index, a type ("gpu"), a part of a name, or a pyopencl.Device. By default it is
    $ZCOPY_DEVICE, or else a GPU if there is one. Pass `queue` instead to work on a
    pyopencl.CommandQueue of your own.

    `kernel_alignment` is the alignment in bytes that your kernels need: 16 for float4, which puts
    plain NumPy arrays in place. `require_in_place` turns every copy into an error. `quirks`
    switches workarounds for drivers, as in "+nested-sub-buffers,-free-self-copy". `copy_threads`
    limits the threads that share a large copy, and 1 starts none.
    """

    def __init__(
        self,
        device: int | str | cl.Device | None = None,
        *,
        queue: cl.CommandQueue | None = None,
        kernel_alignment: int = 0,
        require_in_place: bool = False,
        force_staging: bool = False,
        quirks: str = "",
        copy_threads: int = 0,
    ) -> None:
        if device is not None and queue is not None:
            raise Error("a queue has its own device; pass either, not both")
        share_loader()
        selects = isinstance(device, int | np.integer | str)
        self._native = _native.Workspace.open(
            0 if queue is None else handle_of(queue, "CommandQueue"),
            str(device) if selects else "",
            0 if selects or device is None else handle_of(device, "Device"),
            size(kernel_alignment, "kernel_alignment"),
            require_in_place,
            force_staging,
            quirks,
            size(copy_threads, "copy_threads"),
        )

    @property
    def device_name(self) -> str:
        return self._native.device_name()

    @cached_property
    def device(self) -> cl.Device:
        return cast("cl.Device", pyopencl().Device.from_int_ptr(self._native.device()))

    @cached_property
    def context(self) -> cl.Context:
        return cast("cl.Context", pyopencl().Context.from_int_ptr(self._native.context()))

    @cached_property
    def queue(self) -> cl.CommandQueue:
        """The queue on which to launch kernels."""
        return cast("cl.CommandQueue", pyopencl().CommandQueue.from_int_ptr(self._native.queue()))

    @property
    def int_ptr(self) -> int:
        """The address of the zcopy_workspace, for C code. It lasts as long as this object."""
        return self._native.handle()

    @property
    def quirks(self) -> dict[str, str]:
        """The workarounds that are in force for this driver, each with its reason."""
        return self._native.quirks()

    def counters(self) -> Counters:
        return Counters(*self._native.counters())

    def wrap(
        self,
        array: object,
        device_access: Access = "read-write",
        *,
        kernel_alignment: int = 0,
        require_in_place: bool = False,
    ) -> Buffer:
        """A buffer over an array's own memory. It keeps the array alive.

        The memory is now the device's: reach it through `Buffer.map`, or bind the buffer. A
        read-only array needs `device_access="read"`.
        """
        access = access_code(device_access)
        memory = as_array(array, writable=device_access != "read")
        options = _native.BufferOptions(
            use_code("general"), size(kernel_alignment, "kernel_alignment"), require_in_place
        )
        native = _native.Buffer.wrap(self._native, memory, access, options)
        return Buffer(native, memory.shape, memory.dtype, read_only=not memory.flags.writeable)

    def allocate(
        self,
        shape: ShapeLike,
        dtype: DTypeLike = np.float32,
        device_access: Access = "read-write",
        *,
        use: Use = "general",
        require_in_place: bool = False,
    ) -> Buffer:
        """A buffer with memory of its own, by the route that suits `use`."""
        extents, element, nbytes = layout(shape, dtype)
        options = _native.BufferOptions(use_code(use), 0, require_in_place)
        native = _native.Buffer.allocate(self._native, nbytes, access_code(device_access), options)
        return Buffer(native, extents, element, owns_memory=True)

    def adopt(self, mem: cl.Buffer) -> Buffer:
        """A buffer of bytes over a pyopencl.Buffer of this context. `Buffer.view` gives it a type."""
        native = _native.Buffer.adopt(self._native, handle_of(mem, "MemoryObjectHolder"), mem)
        host: Any = mem.hostbuf
        read_only = host is not None and not as_array(host, writable=False).flags.writeable
        return Buffer(native, (native.size(),), np.dtype(np.uint8), read_only=read_only)

    def __repr__(self) -> str:
        return f"<zcopy.Workspace on {self.device_name}>"
