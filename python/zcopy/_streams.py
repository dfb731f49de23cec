"""zcopy.Stream and zcopy.Pool."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from zcopy import _asyncio, _checks, _native
from zcopy._arrays import ShapeLike, layout
from zcopy._buffer import Buffer
from zcopy._copies import sides_of
from zcopy._io import Io
from zcopy._opencl import RawHandle, event_from, handle_of, queue_from
from zcopy._values import PoolUsage
from zcopy._workspace import Workspace, native_workspace

if TYPE_CHECKING:
    import pyopencl as cl


class Stream:
    """An in-order queue: a new one, or `queue`. Work on different streams may overlap."""

    def __init__(self, workspace: Workspace, queue: cl.CommandQueue | RawHandle = None) -> None:
        self._workspace = native_workspace(workspace)
        self._waiter = _native.Waiter(self._workspace)
        self._device_name = workspace.device_name
        if queue is None:
            self._native = _native.Stream(self._workspace)
        else:
            self._native = _native.Stream.adopt(self._workspace, handle_of(queue, "CommandQueue"))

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
            user._queue = None
        elif isinstance(user, Buffer):
            self._native.take_buffer(user._native)
        else:
            raise _checks.wrong_type(user, "the argument", "a zcopy.Buffer or a zcopy.Io")

    def join(self, *events: cl.Event) -> cl.Event:
        """Makes later work wait for the events, and gives one for those and all earlier work."""
        return event_from(self._native.join([handle_of(event, "Event") for event in events]))

    def copy(self, to: object, source: object) -> cl.Event:
        """`Workspace.copy` on this stream. It waits only if either side is an array."""
        return event_from(self._native.copy(*sides_of(to, source)))

    def wait(self) -> None:
        """Waits for the stream's earlier work."""
        self._native.wait(self._waiter)

    async def wait_async(self) -> None:
        """The same, while the event loop goes on."""
        marker = self._native.marker()
        await _asyncio.ended(self._workspace, marker.address())
        # Other tasks may have enqueued more by now, and that is waited for only to report a failure.
        if not marker.address() or _native.has_failed(marker.address()):
            self.wait()

    def __repr__(self) -> str:
        return f"<zcopy.Stream on {self._device_name}, queue {self.queue_handle:#x}>"


class Pool:
    """Device memory that is allocated and freed in a stream's order, with no waits.

    `limit_bytes` is the most that it may hold, and 0 means no limit.
    """

    def __init__(self, workspace: Workspace, limit_bytes: int = 0) -> None:
        self._native = _native.Pool(
            native_workspace(workspace), _checks.size(limit_bytes, "limit_bytes")
        )

    def allocate(self, stream: Stream, shape: ShapeLike, dtype: DTypeLike = np.float32) -> Buffer:
        """A buffer for the stream's later work. Released or dropped, it is free after that work."""
        extents, element, nbytes = layout(shape, dtype)
        native = self._native.allocate(
            _checks.instance(stream, Stream, "the stream")._native, nbytes
        )
        return Buffer(native, extents, element, owns_memory=True)

    def trim(self, keep_bytes: int = 0) -> None:
        """Gives free memory back to the driver."""
        self._native.trim(_checks.size(keep_bytes, "keep_bytes"))

    def usage(self) -> PoolUsage:
        """How much the pool holds, and how often it has reused a block."""
        return PoolUsage(*self._native.usage())

    def __repr__(self) -> str:
        usage = self.usage()
        return f"<zcopy.Pool of {usage.bytes_held} bytes, {usage.bytes_in_use} in use>"
