"""zcopy.Workspace."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import DTypeLike

from zcopy import _native, _torch
from zcopy._arrays import ShapeLike, as_array, layout, memory_of
from zcopy._buffer import Buffer
from zcopy._errors import Error
from zcopy._images import image_layout, image_strides
from zcopy._opencl import RawHandle, handle_of, is_raw, pyopencl, queue_from, share_loader
from zcopy._values import Access, Counters, Use, access_code, size, use_code

if TYPE_CHECKING:
    import pyopencl as cl


def devices() -> list[cl.Device]:
    """Every OpenCL device, in the order in which an index picks one."""
    share_loader()
    return [pyopencl().Device.from_int_ptr(handle) for handle in _native.devices()]


def encoded_path(path: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise Error("the path has a zero byte; check it", "ZCOPY_ERROR_FILE")
    return encoded


class Workspace:
    """One OpenCL device, context and queue. Any number of threads may use it.

    `device` is an index, a type ("gpu"), a part of a name, or a pyopencl.Device. By default it is
    $ZCOPY_DEVICE, or else a GPU if there is one. Pass `queue` instead to work on a
    pyopencl.CommandQueue of your own, or on another library's queue as a ctypes pointer.

    `kernel_alignment` is the alignment in bytes that your kernels need: 16 for float4, which puts
    plain NumPy arrays in place. `require_in_place` turns every copy into an error. `quirks`
    switches workarounds for drivers, as in "+nested-sub-buffers,-free-self-copy". `copy_threads`
    limits the threads that share a large copy, and 1 starts none.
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
    ) -> None:
        if device is not None and queue is not None:
            raise Error("a queue has its own device; pass either, not both")
        if not is_raw(queue):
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

    @classmethod
    def _borrow(cls, handle: int) -> Workspace:
        """For a zcopy_workspace that lasts as long as the process."""
        workspace = cls.__new__(cls)
        workspace._native = _native.Workspace.borrow(handle)
        return workspace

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

    def counters(self) -> Counters:
        return Counters(*self._native.counters())

    def wrap(
        self,
        array: object,
        device_access: Access = "read-write",
        *,
        use: Use = "general",
        kernel_alignment: int = 0,
        require_in_place: bool = False,
    ) -> Buffer:
        """A buffer over an array's own memory. It keeps the array alive.

        The memory is now the device's: reach it through `Buffer.map`, or bind the buffer. A
        read-only array needs `device_access="read"`. `use` is as for `allocate`.
        """
        access = access_code(device_access)
        memory = as_array(array, writable=device_access != "read")
        if _torch.is_tensor(array):
            _torch.pin(array, memory)
        options = _native.BufferOptions(
            use_code(use), size(kernel_alignment, "kernel_alignment"), require_in_place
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
        """A buffer with memory of its own, by the route that suits `use`.

        "streamed" and "read-back" promise that kernels go through the bytes once and in order. On
        a discrete GPU that saves up to a third of a step, and a false promise can cost 30 steps.
        """
        extents, element, nbytes = layout(shape, dtype)
        options = _native.BufferOptions(use_code(use), 0, require_in_place)
        native = _native.Buffer.allocate(self._native, nbytes, access_code(device_access), options)
        return Buffer(native, extents, element, owns_memory=True)

    def open_file(
        self,
        path: str | os.PathLike[str],
        offset: int = 0,
        shape: ShapeLike | None = None,
        dtype: DTypeLike = np.uint8,
        *,
        kernel_alignment: int = 0,
        require_in_place: bool = False,
    ) -> Buffer:
        """A read-only buffer of a file's bytes from `offset` on; with no shape, to its end.

        In place, it is the file's own pages. The file must not change while the buffer lives.
        """
        name, start = encoded_path(path), size(offset, "the offset")
        options = _native.BufferOptions(
            use_code("general"), size(kernel_alignment, "kernel_alignment"), require_in_place
        )
        extents, element, nbytes = layout(1 if shape is None else shape, dtype)
        native = _native.Buffer.open_file(
            self._native, name, start, _native.REST_OF_FILE if shape is None else nbytes, options
        )
        if shape is None:
            if not nbytes or native.size() % nbytes:
                raise Error(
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
            raise Error(
                f"the array has strides {memory.strides}, so its rows are not dense and top-down; "
                "pass numpy.ascontiguousarray(array), which copies it",
                "ZCOPY_ERROR_UNSUPPORTED",
            )
        if _torch.is_tensor(array):
            _torch.pin(array, memory)
        options = _native.BufferOptions(use_code("general"), 0, False)
        native = _native.Buffer.image(self._native, memory, access, options, *form, pitch)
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
        options = _native.BufferOptions(use_code("general"), 0, False)
        access = access_code(device_access)
        native = _native.Buffer.image(self._native, None, access, options, *form, 0)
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

    def __repr__(self) -> str:
        return f"<zcopy.Workspace on {self.device_name}>"
