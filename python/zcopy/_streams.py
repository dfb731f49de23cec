"""zcopy.Stream and zcopy.Pool."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from zcopy import _native
from zcopy._arrays import ShapeLike, as_array, layout
from zcopy._buffer import Buffer
from zcopy._errors import Error
from zcopy._io import Io
from zcopy._opencl import RawHandle, event_from, handle_of, queue_from
from zcopy._values import PoolUsage, size
from zcopy._workspace import Workspace

if TYPE_CHECKING:
    import pyopencl as cl


def buffer_or_array(memory: object, *, writable: bool) -> Buffer | NDArray[Any]:
    if not isinstance(memory, Buffer):
        return as_array(memory, writable=writable)
    if writable and memory._read_only:
        raise Error("the buffer's memory is read-only, and would be written; pass another")
    return memory


def native_of(memory: Buffer | NDArray[Any]) -> object:
    return memory._native if isinstance(memory, Buffer) else memory


class Stream:
    """An in-order queue: a new one, or `queue`. Work on different streams may overlap."""

    def __init__(self, workspace: Workspace, queue: cl.CommandQueue | RawHandle = None) -> None:
        if queue is None:
            self._native = _native.Stream(workspace._native)
        else:
            self._native = _native.Stream.adopt(workspace._native, handle_of(queue, "CommandQueue"))

    @cached_property
    def queue(self) -> cl.CommandQueue:
        """The queue on which to launch kernels."""
        return queue_from(self.queue_handle)

    @property
    def queue_handle(self) -> int:
        """The same as an address, with no PyOpenCL."""
        return self._native.queue()

    def take(self, user: Buffer | Io) -> None:
        """Orders a buffer's later maps, copies and release, or an io's runs, on this stream.

        The stream's later work comes after all that is now on the buffer's last stream.
        """
        if isinstance(user, Io):
            self._native.take_io(user._native)
        else:
            self._native.take_buffer(user._native)

    def join(self, *events: cl.Event) -> cl.Event:
        """Makes later work wait for the events, and gives one for those and all earlier work."""
        return event_from(self._native.join([handle_of(event, "Event") for event in events]))

    def copy(self, to: object, source: object) -> cl.Event:
        """Copies between buffers or arrays of one size. It waits if either is an array."""
        target = buffer_or_array(to, writable=True)
        given = buffer_or_array(source, writable=False)
        if target.nbytes != given.nbytes:
            raise Error(
                f"the source has {given.nbytes} bytes and the target {target.nbytes}; "
                "pass a view or a slice of the larger",
                "ZCOPY_ERROR_OUT_OF_RANGE",
            )
        return event_from(self._native.copy(native_of(target), native_of(given), given.nbytes))

    def wait(self) -> None:
        """Waits for the stream's earlier work."""
        self._native.wait()


class Pool:
    """Device memory that is allocated and freed in a stream's order, with no waits.

    `limit_bytes` is the most that it may hold, and 0 means no limit.
    """

    def __init__(self, workspace: Workspace, limit_bytes: int = 0) -> None:
        self._native = _native.Pool(workspace._native, size(limit_bytes, "limit_bytes"))

    def allocate(self, stream: Stream, shape: ShapeLike, dtype: DTypeLike = np.float32) -> Buffer:
        """A buffer for the stream's later work. Released or dropped, it is free after that work."""
        extents, element, nbytes = layout(shape, dtype)
        native = self._native.allocate(stream._native, nbytes)
        return Buffer(native, extents, element, owns_memory=True)

    def trim(self, keep_bytes: int = 0) -> None:
        """Gives free memory back to the driver."""
        self._native.trim(size(keep_bytes, "keep_bytes"))

    def usage(self) -> PoolUsage:
        return PoolUsage(*self._native.usage())
