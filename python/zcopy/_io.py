"""zcopy.Io and its runs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from zcopy import _native
from zcopy._arrays import lasting_owner, memory_of, row_axis, rows_of
from zcopy._buffer import Buffer
from zcopy._errors import Error
from zcopy._opencl import buffer_from, handle_of, let_go, pyopencl
from zcopy._values import Placement, access_code, size
from zcopy._workspace import Workspace

if TYPE_CHECKING:
    import pyopencl as cl

_INPUT = access_code("read")
_OUTPUT = access_code("overwrite")
_INOUT = access_code("read-write")


class Io:
    """Named inputs and outputs, which are yours except inside `with io.run()`.

    It keeps what is bound alive. A NumPy array that it has seen binds again for a lookup, and is
    forgotten when you drop it. One thread at a time may use it.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._native = _native.Io(workspace._native)

    def set_input(self, name: str, array: object, *, used_bytes: int | None = None) -> None:
        """Binds a `Buffer`, a NumPy array, or any object with DLPack or the buffer protocol.

        Kernels only read it. Of a `Buffer`, only the first `used_bytes` move. An array may have
        other bytes between its rows, as a crop has; kernels then take it as `Run.strided`.
        """
        self._bind(name, _INPUT, array, used_bytes)

    def set_output(self, name: str, array: object, *, used_bytes: int | None = None) -> None:
        """The same for memory that a run overwrites. Its old values do not reach the device."""
        self._bind(name, _OUTPUT, array, used_bytes)

    def set_inout(self, name: str, array: object, *, used_bytes: int | None = None) -> None:
        """The same for memory that kernels read and update, as in `y[i] += x[i]`."""
        self._bind(name, _INOUT, array, used_bytes)

    def _bind(self, name: str, direction: int, memory: object, used_bytes: int | None) -> None:
        if isinstance(memory, Buffer):
            used = memory.nbytes if used_bytes is None else size(used_bytes, "used_bytes")
            self._native.bind_buffer(name, direction, memory._native, used, memory)
        elif used_bytes is None:
            array = memory_of(memory, writable=direction != _INPUT)
            if array.flags.c_contiguous:
                self._native.bind_array(name, direction, array, lasting_owner(memory))
            else:
                rows = rows_of(array)
                self._native.bind_rows(name, direction, array, lasting_owner(memory), *rows)
        else:
            raise Error("used_bytes is for a zcopy.Buffer; of an array, bind a slice")

    def unbind(self, name: str) -> None:
        self._native.unbind(name)

    def placement(self, name: str) -> Placement:
        """Whether a name's memory is copied, and why."""
        return Placement(*self._native.placement(name))

    def run(self) -> Run:
        """A `with` block that lends all bound memory to the device."""
        return Run(self._native)

    def wait(self) -> None:
        """Waits for a run that `Run.end_async` left in flight."""
        self._native.wait()

    @property
    def int_ptr(self) -> int:
        """The address of the zcopy_io, for C code. It lasts until the release."""
        return self._native.handle()

    def release(self) -> None:
        """Lets go of all that is bound. Dropping the object does the same."""
        self._native.release()

    def __enter__(self) -> Io:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


class Strided(NamedTuple):
    """Three arguments for a kernel. Row `y` starts `offset + y * pitch` bytes into `mem`."""

    mem: cl.Buffer | None
    offset: np.int32
    pitch: np.int32


class Run:
    """One run. Leaving its block waits once, and every output is then current."""

    __iter__ = None  # Otherwise Python would iterate by asking for the names 0, 1, 2.
    __slots__ = ("_events", "_io", "_mems", "_open")

    def __init__(self, io: _native.Io) -> None:
        self._io = io
        self._open = False
        self._mems: list[cl.Buffer | None] = []
        self._events: dict[int, cl.Event] = {}

    def __enter__(self) -> Run:
        self._io.begin()
        self._open = True
        return self

    def __getitem__(self, name: str) -> cl.Buffer | None:
        """A name's argument for kernels, borrowed until the run ends. An empty array's is None."""
        self._require_open()
        mem = buffer_from(self._io.mem(name, False))
        self._mems.append(mem)
        return mem

    def strided(self, name: str) -> Strided:
        """The same with an offset and a pitch, for an array whether or not its rows are apart."""
        self._require_open()
        mem = buffer_from(self._io.mem(name, True))
        self._mems.append(mem)
        bound = self._io.bound(name)
        axis = row_axis(bound.shape)
        if isinstance(bound, np.ndarray) and not bound.flags.c_contiguous:
            pitch = bound.strides[axis]
        else:
            pitch = math.prod(bound.shape[axis + 1 :]) * bound.dtype.itemsize
        offset = (1 - bound.shape[axis]) * pitch if pitch < 0 else 0
        if max(offset, abs(pitch)) >= 2**31:
            raise Error(
                f"the rows of {name!r} span more bytes than a kernel's int can count; bind fewer",
                "ZCOPY_ERROR_TOO_LARGE",
            )
        return Strided(mem, np.int32(offset), np.int32(pitch))

    def wait_for(self, *events: cl.Event) -> None:
        """Makes the run end after these events too, of any queue, and raise if one has failed."""
        self._require_open()
        for event in events:
            self._events[handle_of(event, "Event")] = event

    def end_async(self) -> cl.Event:
        """Ends the run without waiting. The memory is yours after the event, or after `Io.wait`."""
        self._require_open()
        try:
            done = self._io.end_async(list(self._events))
        finally:
            self._close()
        return cast("cl.Event", pyopencl().Event.from_int_ptr(done, retain=False))

    def __exit__(self, *_: object) -> None:
        if self._open:
            try:
                self._io.end(list(self._events))
            finally:
                self._close()

    def _require_open(self) -> None:
        if not self._open:
            raise Error("the run is not open; use `with io.run() as run`", "ZCOPY_ERROR_NOT_IN_RUN")

    def _close(self) -> None:
        self._open = False
        self._events.clear()
        while self._mems:
            let_go(self._mems.pop())
