"""zcopy.Run."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from zcopy import _asyncio, _native
from zcopy._arrays import row_axis
from zcopy._errors import BadType, BadValue
from zcopy._frame import Frame
from zcopy._opencl import event_from, events_of, handle_of

if TYPE_CHECKING:
    import pyopencl as cl


class Strided(NamedTuple):
    """Three arguments for a kernel. Row `y` starts `offset + y * pitch` bytes into `mem`."""

    mem: cl.Buffer | None
    offset: np.int32
    pitch: np.int32


class Run(_native.Run):
    """One run, for `with` or `async with`. Leaving its block waits once, and outputs are then current.

    Ctrl-C or a cancellation leaves it in flight, as `end_async` does.
    """

    __iter__ = None  # Otherwise Python would iterate by asking for the names 0, 1, 2.
    __slots__ = ()

    def __getitem__(self, name: str) -> cl.Buffer | None:
        """A name's argument for kernels, until the run ends. An empty array's is None."""
        return self._mem(name, False)

    def mem_handle(self, name: str) -> int:
        """The same cl_mem as an address, with no PyOpenCL. Retain it to keep it past the run."""
        return self._mem_address(name)

    def strided(self, name: str) -> Strided:
        """The same with an offset and a pitch, for an array whether or not its rows are apart."""
        mem = self._mem(name, True)
        bound = self._io.given(name)
        if isinstance(bound, Frame):
            raise BadType(f"{name!r} is a frame; give the kernel *run.kernel_args(name)")
        axis = row_axis(bound.shape)
        if isinstance(bound, np.ndarray) and not bound.flags.c_contiguous:
            pitch = bound.strides[axis]
        else:
            pitch = math.prod(bound.shape[axis + 1 :]) * bound.dtype.itemsize
        offset = (1 - bound.shape[axis]) * pitch if pitch < 0 else 0
        if max(offset, abs(pitch)) >= 2**31:
            raise BadValue(
                f"the rows of {name!r} span more bytes than a kernel's int can count; bind fewer",
                "ZCOPY_ERROR_TOO_LARGE",
            )
        return Strided(mem, np.int32(offset), np.int32(pitch))

    def kernel_args(self, name: str) -> tuple[Any, ...]:
        """Those three arguments for each plane of a `Frame` or of PyAV's VideoFrame, in one tuple.

        A frame that has `as_images` gives one image for each plane.
        """
        io = self._io
        if isinstance(bound := io.given(name), Frame):
            return bound._kernel_args(keeps_frame=False)
        return tuple(argument for plane in io.plane_names(name) for argument in self.strided(plane))

    def wait_for(self, *events: cl.Event) -> None:
        """Makes the run end after these events too, of any queue, and raise if one has failed."""
        for event in events:
            self._end_after(handle_of(event, "Event"))

    def end_async(self) -> cl.Event:
        """Ends the run without waiting. The memory is yours after the event, or after `Io.wait`."""
        return event_from(self._end_async().detach())

    def _starting_after(self, events: Iterable[cl.Event]) -> Run:
        for event in events_of(events):
            self._begin_after(handle_of(event, "Event"))
        return self

    async def __aenter__(self) -> Run:
        return self.__enter__()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if not self._is_open or (self._is_of_ring and kind is None):
            return self.__exit__(kind)
        if kind is not None and not issubclass(kind, Exception):
            return self._leave_in_flight()
        io = self._io
        if self._can_end_before_waiting():
            self._leave_in_flight()
            await _asyncio.run_ended(io)
            return io.wait()
        try:
            for event in self._work():
                await _asyncio.ended(io.workspace, event.address())
                # Some drivers never start what comes after such an event.
                if _native.has_failed(event.address()):
                    break
        except BaseException:
            self._leave_in_flight()
            raise
        return self.__exit__(kind)

    def __repr__(self) -> str:
        return f"<zcopy.Run of {self._io.names()}>" if self._is_open else "<zcopy.Run, not open>"
