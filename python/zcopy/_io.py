"""zcopy.Io."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from zcopy import _asyncio, _checks, _native
from zcopy._arrays import lasting_owner
from zcopy._binding import INOUT, INPUT, OUTPUT, MovableTensors, bind
from zcopy._run import Run
from zcopy._values import Placement, Trial, Tuning, placement_codes, tuning_milliseconds
from zcopy._workspace import Workspace, native_workspace

if TYPE_CHECKING:
    import pyopencl as cl


class Io:
    """Named inputs and outputs, which are yours except inside `with io.run()`.

    It keeps what is bound alive and open. A NumPy array that it has seen binds again for a lookup,
    and is forgotten soon after you drop it. One thread at a time may use it.
    """

    # For a slot, its queue as a PyOpenCL object, once that has been asked for.
    _queue: cl.CommandQueue | None = None

    def __init__(self, workspace: Workspace) -> None:
        self._native = _native.Io(native_workspace(workspace))
        self._movable = MovableTensors()

    @classmethod
    def _of_slot(cls, native: _native.Io) -> Io:
        io = cls.__new__(cls)
        io._native, io._movable = native, MovableTensors()
        return io

    def set_input(
        self, name: str, array: object, *, used_bytes: int | None = None, offset: int = 0
    ) -> None:
        """Binds an array, a `Buffer`, a `Frame` or PyAV's VideoFrame, which kernels only read.

        An array is any object with DLPack or the buffer protocol. It may have other bytes between
        its rows, as a crop has; kernels then take it as `Run.strided`. Of a `Buffer`, only
        `used_bytes` move, from the byte `offset` on, and kernels get the whole buffer.
        """
        if not self._native.bind_known(name, INPUT, array, used_bytes, offset):
            self._bind(name, INPUT, array, used_bytes, offset)

    def set_output(
        self, name: str, array: object, *, used_bytes: int | None = None, offset: int = 0
    ) -> None:
        """The same for memory that a run overwrites. Its old values do not reach the device."""
        if not self._native.bind_known(name, OUTPUT, array, used_bytes, offset):
            self._bind(name, OUTPUT, array, used_bytes, offset)

    def set_inout(
        self, name: str, array: object, *, used_bytes: int | None = None, offset: int = 0
    ) -> None:
        """The same for memory that kernels read and update, as in `y[i] += x[i]`."""
        if not self._native.bind_known(name, INOUT, array, used_bytes, offset):
            self._bind(name, INOUT, array, used_bytes, offset)

    def _bind(
        self, name: str, direction: int, memory: object, used_bytes: int | None, offset: int
    ) -> None:
        native = self._native
        self._movable.follow(native, but=name)
        bind(native, name, direction, memory, used_bytes, offset)
        self._movable.note(native, name, direction, memory)

    def unbind(self, name: str) -> None:
        """Lets go of a name's memory, which can be resized or closed once no handle of it is left."""
        owner = lasting_owner(self._native.given(name))
        self._native.unbind(name)
        if owner is not None:
            self._native.forget(owner)
        self._movable.note(self._native, name, INPUT, None)

    def placement(self, name: str) -> Placement:
        """Whether a name's memory is copied, and why."""
        self._movable.follow(self._native)
        return Placement(*self._native.placement(name))

    def run(self, *, wait_for: Iterable[cl.Event] | None = None) -> Run:
        """A `with` block that lends all bound memory to the device.

        `wait_for` has events after which the inputs are ready, such as a fence's.
        """
        run = _native.make_run(Run, self._native)
        return run if wait_for is None else run._starting_after(wait_for)

    def tune(self, step: Callable[[Run], object], *, max_seconds: float | None = None) -> Tuning:
        """Keeps the placements under which `with io.run() as run: step(run)` is fastest.

        It calls `step` many times, and the bound arrays have their present values again afterwards.
        A mix under which `step` raises is dropped; under the io's present one, the exception is
        passed on. After `max_seconds` no further mix is tried.
        """
        _checks.function(step, "the step")
        milliseconds = tuning_milliseconds(max_seconds)
        self._movable.follow(self._native)
        run = _native.make_run(Run, self._native)
        kept, *trials = _native.tune(
            self._native, lambda: run._call_in_open_run(step), milliseconds
        )
        return Tuning(*kept, trials=tuple(Trial(*trial) for trial in trials))

    def set_placements(self, placements: Mapping[str, str | None]) -> None:
        """Gives bound names the placements of an earlier `Tuning`, where their memory allows them.

        With None for a placement, zcopy chooses again.
        """
        codes = placement_codes(placements)
        for name in codes:
            self.placement(name)  # An unknown name is refused before any other has changed.
        for name, code in codes.items():
            _native.set_placement(self._native, name, code)

    def wait(self) -> None:
        """Waits for a run that `Run.end_async`, Ctrl-C or a cancellation left in flight."""
        self._native.wait()

    async def wait_async(self) -> None:
        """The same, while the event loop goes on."""
        await _asyncio.run_ended(self._native)
        self.wait()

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

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # A release would hold Ctrl-C up until the run's end. The io then goes when it is dropped.
        if not _asyncio.is_interruption(kind) or self._native.in_flight().has_ended():
            self.release()

    def __repr__(self) -> str:
        if self._native.is_released():
            return "<zcopy.Io, released>"
        return f"<zcopy.Io of {self._native.names()}>"
