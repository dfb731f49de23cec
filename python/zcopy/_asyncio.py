"""Waiting for OpenCL's events in asyncio, with no thread for each wait."""

import os
import sys

from zcopy import _native

# A driver need not report an event that fails, so it is also asked now and then.
_BETWEEN_QUERIES = 0.05


async def ended(workspace: _native.Workspace, event: int) -> None:
    """Returns once the event has completed or failed. The caller keeps it, and reports a failure."""
    if _native.has_ended(event):
        return
    import asyncio  # It takes long to import, and a program that gets here has done so.

    loop = asyncio.get_running_loop()
    fd, _ = workspace.export_fence(event)
    signalled = loop.create_future()

    def wake() -> None:
        loop.remove_reader(fd)
        signalled.set_result(None)

    try:
        loop.add_reader(fd, wake)
        while not signalled.done() and not _native.has_ended(event):
            await asyncio.wait([signalled], timeout=_BETWEEN_QUERIES)
    finally:
        loop.remove_reader(fd)
        os.close(fd)


async def run_ended(io: _native.Io) -> None:
    """The same for the run that an io has left in flight."""
    event = io.in_flight()
    await ended(io.workspace, event.address())


async def oldest_step_ended(
    workspace: _native.Workspace, ring: _native.Ring, *, only_if_full: bool
) -> None:
    """The same for the step that a ring's `collect`, or with `only_if_full` its `take`, waits for."""
    # Another task may have collected that step meanwhile.
    while not (event := ring.end_of_oldest(only_if_full)).has_ended():
        await ended(workspace, event.address())


def is_interruption(kind: object) -> bool:
    """Whether an exception's type is Ctrl-C's or a cancellation's, which nothing should hold up."""
    asyncio = sys.modules.get("asyncio")
    return kind is KeyboardInterrupt or (asyncio is not None and kind is asyncio.CancelledError)
