"""zcopy.Io and its runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from zcopy import _native, _torch
from zcopy._arrays import lasting_owner, memory_of, row_axis, rows_of
from zcopy._buffer import Buffer
from zcopy._errors import Error
from zcopy._opencl import handle_of
from zcopy._values import Placement, Trial, Tuning, access_code, placement_code, size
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
        # The direction and tensor of each name whose memory can move, and a test for that.
        self._movable: dict[str, tuple[int, object, Callable[[], bool]]] = {}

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
        if self._movable:
            self._follow_moves(but=name)
        elif used_bytes is None and self._native.bind_known(name, direction, memory):
            return
        self._bind_now(name, direction, memory, used_bytes)

    def _bind_now(self, name: str, direction: int, memory: object, used_bytes: int | None) -> None:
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
        if type(memory) is not np.ndarray and _torch.is_tensor(memory):
            self._movable[name] = direction, memory, _torch.watch(memory)
        elif self._movable:
            self._movable.pop(name, None)

    def _follow_moves(self, but: str | None = None) -> None:
        for name, (direction, tensor, has_moved) in list(self._movable.items()):
            if name != but and has_moved():
                self._bind_now(name, direction, tensor, None)

    def unbind(self, name: str) -> None:
        owner = lasting_owner(self._native.bound(name))
        self._native.unbind(name)
        if owner is not None:
            self._native.forget(owner)
        self._movable.pop(name, None)

    def placement(self, name: str) -> Placement:
        """Whether a name's memory is copied, and why."""
        self._follow_moves()
        return Placement(*self._native.placement(name))

    def run(self) -> Run:
        """A `with` block that lends all bound memory to the device."""
        return Run(self._native, self._follow_moves if self._movable else None, None)

    def tune(self, step: Callable[[Run], object], *, max_seconds: float | None = None) -> Tuning:
        """Keeps the placements under which `with io.run() as run: step(run)` is fastest.

        It calls `step` many times, and the bound arrays have their present values again afterwards.
        A mix under which `step` raises is dropped; under the io's present one, the exception is
        passed on. After `max_seconds` no further mix is tried.
        """
        if max_seconds is not None and not 0 < max_seconds <= 1e6:
            raise Error(f"max_seconds is {max_seconds}; give a number from 0 to a million, or None")
        self._follow_moves()
        run = Run(self._native, None, None)
        milliseconds = math.ceil(1000 * (max_seconds or 0))
        kept, *trials = _native.tune(
            self._native, lambda: run._call_in_open_run(step), milliseconds
        )
        return Tuning(*kept, trials=tuple(Trial(*trial) for trial in trials))

    def set_placements(self, placements: Mapping[str, str | None]) -> None:
        """Gives bound names the placements of an earlier `Tuning`, where their memory allows them.

        With None for a placement, zcopy chooses again.
        """
        self._follow_moves()
        codes = {name: placement_code(placement) for name, placement in placements.items()}
        for name in codes:
            self.placement(name)  # An unknown name is refused before any other has changed.
        for name, code in codes.items():
            _native.set_placement(self._native, name, code)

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
        self._movable.clear()

    def __enter__(self) -> Io:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


class Strided(NamedTuple):
    """Three arguments for a kernel. Row `y` starts `offset + y * pitch` bytes into `mem`."""

    mem: cl.Buffer | None
    offset: np.int32
    pitch: np.int32


class Run(_native.Run):
    """One run. Leaving its block waits once, and every output is then current."""

    __iter__ = None  # Otherwise Python would iterate by asking for the names 0, 1, 2.
    __slots__ = ()

    def __getitem__(self, name: str) -> cl.Buffer | None:
        """A name's argument for kernels. Using it after the run raises. An empty array's is None."""
        return self._lend(self._io.mem(name, False))

    def mem_handle(self, name: str) -> int:
        """The same cl_mem as an address, with no PyOpenCL. Nothing guards its use after the run."""
        return self._io.mem(name, False)

    def strided(self, name: str) -> Strided:
        """The same with an offset and a pitch, for an array whether or not its rows are apart."""
        mem = self._lend(self._io.mem(name, True))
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
        for event in events:
            self._wait_for(event, handle_of(event, "Event"))

    def end_async(self) -> cl.Event:
        """Ends the run without waiting. The memory is yours after the event, or after `Io.wait`."""
        return self._end_async()
