"""zcopy.Ring: several steps in flight."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from zcopy import _asyncio, _checks, _native
from zcopy._errors import Error
from zcopy._io import Io
from zcopy._opencl import queue_from
from zcopy._run import Run
from zcopy._workspace import Workspace, native_workspace

if TYPE_CHECKING:
    import pyopencl as cl

_MOST_SLOTS = 64


class Slot:
    """An io on a queue of its own. A `Ring` makes them."""

    def __init__(self, native: _native.Io, index: int) -> None:
        self.index = index
        self.io = Io._of_slot(native)

    @property
    def step(self) -> int:
        """The number of the step that it was last taken for."""
        return self.io._native.step()

    @property
    def queue(self) -> cl.CommandQueue:
        """The queue on which to launch kernels. `Stream.take` of the io changes it."""
        io = self.io
        if io._queue is None:
            io._queue = queue_from(self.queue_handle)
        return io._queue

    @property
    def queue_handle(self) -> int:
        """The same as an address, with no PyOpenCL."""
        return self.io._native.queue()

    def __repr__(self) -> str:
        return f"<zcopy.Slot {self.index}, of step {self.step}>"


class Ring:
    """Keeps a few steps in flight, so that one step's transfers overlap another's kernels.

    For each step, `take` a slot, fill or bind its inputs, and launch on its queue inside
    `with ring.submit() as run`. Steps end in order: `collect` them, or give a callback, which gets
    each slot and that step's error or None. One thread at a time may use it and its ios, and runs
    the callback.
    """

    def __init__(
        self,
        workspace: Workspace,
        slots: int = 3,
        callback: Callable[[Slot, Error | None], object] | None = None,
    ) -> None:
        made: list[Slot] = []

        # It does not refer to the ring, which can so go as soon as it is dropped.
        def pass_on(index: int, error: Error | None) -> None:
            assert callback is not None
            callback(made[index], error)

        if callback is not None:
            _checks.function(callback, "the callback")
        count = _checks.integer(slots, "the number of slots", 1, _MOST_SLOTS)
        self._workspace = native_workspace(workspace)
        self._native = _native.Ring(self._workspace, count, None if callback is None else pass_on)
        made += (Slot(io, index) for index, io in enumerate(self._native.ios()))
        self.slots = tuple(made)

    @property
    def pending(self) -> int:
        """How many steps have been submitted and not yet collected."""
        return self._native.pending()

    @property
    def int_ptr(self) -> int:
        """The address of the zcopy_ring, for C code. It lasts until the release."""
        return self._native.handle()

    def take(self) -> Slot:
        """The slot of the next step.

        Steps that have ended may first go to the callback. If all slots are pending, it waits for
        the oldest, or with no callback raises.
        """
        return self.slots[self._native.take()]

    def submit(self, *, wait_for: Iterable[cl.Event] | None = None) -> Run:
        """A run of the slot that `take` gives. Leaving its block submits it, unless that raises.

        `wait_for` is as for `Io.run`.
        """
        run = _native.make_run(Run, self._native)
        return run if wait_for is None else run._starting_after(wait_for)

    def collect(self) -> Slot:
        """Waits for the oldest pending step, and gives its slot or raises its failure."""
        return self.slots[self._native.collect()]

    def wait(self) -> None:
        """Collects every pending step. With no callback, it then raises the first failure."""
        self._native.wait()

    async def take_async(self) -> Slot:
        """`take`, while the event loop goes on."""
        await _asyncio.oldest_step_ended(self._workspace, self._native, only_if_full=True)
        return self.take()

    async def collect_async(self) -> Slot:
        """`collect`, while the event loop goes on."""
        await _asyncio.oldest_step_ended(self._workspace, self._native, only_if_full=False)
        return self.collect()

    async def wait_async(self) -> None:
        """`wait`, while the event loop goes on. The callback runs once all steps have ended."""
        await self._all_ended()
        self.wait()

    def release(self) -> None:
        """Lets go of all that is bound. Pending steps do not reach the callback."""
        self._native.release()
        for slot in self.slots:
            slot.io.release()

    def __enter__(self) -> Ring:
        return self

    def __exit__(self, raised: object, *_: object) -> None:
        try:
            if raised is None:
                self.wait()
        except BaseException as error:
            raised = type(error)
            raise
        finally:
            # As for an io, an interruption does not wait for steps in flight.
            if not _asyncio.is_interruption(raised) or not self.pending:
                self.release()

    async def __aenter__(self) -> Ring:
        return self

    async def __aexit__(self, raised: object, *_: object) -> None:
        if not _asyncio.is_interruption(raised):
            await self._all_ended()
        self.__exit__(raised)

    async def _all_ended(self) -> None:
        for slot in self.slots:
            await _asyncio.run_ended(slot.io._native)

    def __repr__(self) -> str:
        return f"<zcopy.Ring of {len(self.slots)} slots, {self.pending} pending>"
