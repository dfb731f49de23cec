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

    `run[name]` is a name's argument for kernels, until the run ends, or None for an empty array.
    Ctrl-C or a cancellation leaves it in flight, as `end_async` does.
    """

    __iter__ = None  # Otherwise Python would iterate by asking for the names 0, 1, 2.
    __slots__ = ()

    def mem_handle(self, name: str) -> int:
        """A name's cl_mem as an address, with no PyOpenCL. Retain it to keep it past the run."""
        return self._mem_address(name)

    def strided(self, name: str) -> Strided:
        """`run[name]` with an offset and a pitch, for an array whether or not its rows are apart."""
        arguments = self.kernel_args(name)
        if len(arguments) != len(Strided._fields):
            raise BadType(f"{name!r} is not one array; give the kernel *run.kernel_args(name)")
        return Strided(*arguments)

    def kernel_args(self, name: str) -> tuple[Any, ...]:
        """Those three arguments for each plane of a `Frame` or of PyAV's VideoFrame, in one tuple.

        A frame that has `as_images` gives one image for each plane.
        """
        if (arguments := self._rows(name)) is not None:
            return arguments
        bound = self._io.given(name)
        if isinstance(bound, Frame):
            return bound._kernel_args(keeps_frame=False)
        mem = self[name]
        pitch = math.prod(bound.shape[row_axis(bound.shape) + 1 :]) * bound.dtype.itemsize
        if pitch >= 2**31:
            raise BadValue(
                f"a row of {name!r} has more bytes than a kernel's int can count; bind fewer",
                "ZCOPY_ERROR_TOO_LARGE",
            )
        return mem, np.int32(0), np.int32(pitch)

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
        if (ring := self._ring) is not None and ring.pending():
            await _asyncio.oldest_step_ended(ring.ios()[0].workspace, ring, only_if_full=True)
        return self.__enter__()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if not self._is_open or (self._ring is not None and kind is None):
            return self.__exit__(kind, None, None)
        if _asyncio.is_interruption(kind):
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
        return self.__exit__(kind, None, None)

    def __repr__(self) -> str:
        return f"<zcopy.Run of {self._io.names()}>" if self._is_open else "<zcopy.Run, not open>"
