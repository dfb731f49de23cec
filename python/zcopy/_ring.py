"""zcopy.Ring: several steps in flight."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from zcopy._errors import Error
from zcopy._io import Io, Run
from zcopy._streams import Stream
from zcopy._workspace import Workspace

if TYPE_CHECKING:
    import pyopencl as cl

_MOST_SLOTS = 64


class Slot:
    """An io on a queue of its own. `step` is the number of the step that it was last taken for."""

    def __init__(self, workspace: Workspace, index: int) -> None:
        self.index = index
        self.step = 0
        self.io = Io(workspace)
        stream = Stream(workspace)
        stream.take(self.io)
        self.queue: cl.CommandQueue = stream.queue


class Ring:
    """Keeps a few steps in flight, so that one step's transfers overlap another's kernels.

    For each step, `take` a slot, fill or bind its inputs, and launch on its queue inside
    `with ring.submit() as run`. Steps end in order: `collect` them, or give a callback, which gets
    each slot and that step's error or None. One thread at a time may use it, and runs the callback.
    """

    def __init__(
        self,
        workspace: Workspace,
        slots: int = 3,
        callback: Callable[[Slot, Error | None], object] | None = None,
    ) -> None:
        if not 1 <= operator.index(slots) <= _MOST_SLOTS:
            raise Error(f"a ring cannot have {slots} slots; ask for 1 to {_MOST_SLOTS}")
        self.slots = tuple(Slot(workspace, index) for index in range(slots))
        self._callback = callback
        self._in_callback = False
        self._collected = 0
        # For each pending step: its failure so far, if any, and its events. Its run adds that.
        self._steps: list[list[Any]] = []

    @property
    def pending(self) -> int:
        """How many steps have been submitted and not yet collected."""
        return len(self._steps)

    def take(self) -> Slot:
        """The slot of the next step. If all are pending, the oldest first goes to the callback."""
        self._require_no_callback()
        if self.pending == len(self.slots):
            if self._callback is None:
                raise Error(
                    "every slot is pending; collect a step first, or give the ring a callback",
                    "ZCOPY_ERROR_IN_RUN",
                )
            self._pass_on(self._callback)
        step = self._collected + len(self._steps)
        slot = self.slots[step % len(self.slots)]
        slot.step = step
        return slot

    def submit(self) -> Run:
        """A run of the slot that `take` gives. Leaving its block submits it, unless that raises."""
        io = self.take().io
        return _Step(io._native, io._follow_moves if io._movable else None, self._steps)

    def collect(self) -> Slot:
        """Waits for the oldest pending step, and gives its slot or raises its failure."""
        slot, failure = self._end_oldest()
        if failure is not None:
            raise failure
        return slot

    def wait(self) -> None:
        """Collects every pending step. With no callback, it then raises the first failure."""
        first = None
        while self.pending:
            if self._callback is not None:
                self._pass_on(self._callback)
            else:
                _, failure = self._end_oldest()
                first = first or failure
        if first is not None:
            raise first

    def release(self) -> None:
        """Lets go of all that is bound. Pending steps do not reach the callback."""
        for slot in self.slots:
            slot.io.release()
        self._steps.clear()

    def __enter__(self) -> Ring:
        return self

    def __exit__(self, raised: object, *_: object) -> None:
        try:
            if raised is None:
                self.wait()
        finally:
            self.release()

    def _require_no_callback(self) -> None:
        if self._in_callback:
            raise Error(
                "the ring is inside its callback; use it after that has returned",
                "ZCOPY_ERROR_IN_RUN",
            )

    def _pass_on(self, callback: Callable[[Slot, Error | None], object]) -> None:
        slot, failure = self._end_oldest()
        try:
            self._in_callback = True
            callback(slot, failure)
        finally:
            self._in_callback = False

    def _end_oldest(self) -> tuple[Slot, Error | None]:
        self._require_no_callback()
        if not self.pending:
            raise Error("no step is pending; submit one first", "ZCOPY_ERROR_NOT_IN_RUN")
        slot = self.slots[self._collected % len(self.slots)]
        events = self._steps[0]
        failure = events[0] if isinstance(events[0], Error) else None
        try:
            slot.io.wait()
        except Error as error:
            failure = failure or error
        # A driver need not pass an event's failure on to the commands that wait for it.
        for event in events:
            if failure is None and (code := event.command_execution_status) < 0:
                failure = Error(
                    f"a command ended with error {code}; mend it and run again",
                    "ZCOPY_ERROR_COMMAND_FAILED",
                    code,
                )
        del self._steps[0]
        self._collected += 1
        if failure is not None:
            message = f"step {slot.step} failed: {failure}"
            failure = Error(message, failure.status, failure.opencl_error)
        return slot, failure


class _Step(Run):
    __slots__ = ()

    def end_async(self) -> cl.Event:
        raise Error("a ring ends its runs itself; leave the `with` block")
