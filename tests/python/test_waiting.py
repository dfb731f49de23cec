"""Waits that Ctrl-C ends, and that asyncio awaits. A user event stands for a long kernel."""

import asyncio
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pyopencl as cl
import pytest
import zcopy
from numpy.testing import assert_array_equal
from test_io import COMPLETE, N, aligned, ramp
from waiting import HANG_SECONDS, during_next_wait


@pytest.fixture
def gate(workspace):
    """A user event. If a test hangs before it has set it, a timer does."""
    event = cl.UserEvent(workspace.context)

    def open_if_shut():
        if event.command_execution_status > COMPLETE:
            event.set_status(COMPLETE)

    timer = threading.Timer(HANG_SECONDS, open_if_shut)
    timer.start()
    yield event
    timer.cancel()
    open_if_shut()


def is_shut(gate):
    return gate.command_execution_status > COMPLETE


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def bind(io, array):
    io.set_inout("x", array)
    return array


MEMORY = {"aligned": aligned, "staged": lambda: np.arange(-1, N, dtype=np.int32)[1:]}


@pytest.mark.parametrize("memory", MEMORY)
@pytest.mark.parametrize("held_by", ["kernel", "event"])
def test_ctrl_c_leaves_a_run_in_flight(workspace, add, gate, memory, held_by):
    io = zcopy.Io(workspace)
    x = bind(io, MEMORY[memory]())
    # Short runs first, as in a loop whose kernel suddenly takes long.
    for _ in range(20):
        with io.run() as run:
            add(run["x"], run["x"], N, 1)
    # Only a run that follows those within two milliseconds is left to the driver.
    time.sleep(0.003)
    with pytest.raises(KeyboardInterrupt), during_next_wait(ctrl_c) as arm, io, io.run() as run:
        add(run["x"], run["x"], N, 1, wait_for=[gate] if held_by == "kernel" else None)
        run.wait_for(*([gate] if held_by == "event" else []))
        arm()
    assert is_shut(gate)
    gate.set_status(COMPLETE)
    io.wait()
    assert_array_equal(x, ramp(21))


@pytest.mark.parametrize("call", ["wait", "unbind", "release", "stream"])
def test_ctrl_c_ends_a_wait_for_a_run_in_flight(workspace, add, gate, call):
    io, stream = zcopy.Io(workspace), zcopy.Stream(workspace)
    stream.take(io)
    x = bind(io, aligned())
    with io.run() as run:
        add(run["x"], run["x"], N, 1, stream.queue, [gate])
        run.end_async()
    calls = {"wait": io.wait, "unbind": lambda: io.unbind("x"), "release": io.release}
    with pytest.raises(KeyboardInterrupt), during_next_wait(ctrl_c) as arm:
        arm()
        calls.get(call, stream.wait)()
    assert is_shut(gate)
    gate.set_status(COMPLETE)
    io.wait()
    assert_array_equal(x, ramp(1))


def ring_of_two(workspace, callback=None):
    ring = zcopy.Ring(workspace, 2, callback)
    return ring, [bind(slot.io, aligned(100 * slot.index)) for slot in ring.slots]


def submit(ring, add, after=None):
    queue = ring.take().queue
    with ring.submit() as run:
        add(run["x"], run["x"], N, 1, queue, after)


@pytest.mark.parametrize("call", ["take", "collect", "wait"])
def test_ctrl_c_loses_no_step_of_a_ring(workspace, add, gate, call):
    seen = []
    ring, arrays = ring_of_two(workspace, lambda slot, error: seen.append((slot.step, error)))
    submit(ring, add, [gate])
    submit(ring, add, [gate])
    with pytest.raises(KeyboardInterrupt), during_next_wait(ctrl_c) as arm, ring:
        arm()
        getattr(ring, call)()
    assert is_shut(gate) and ring.pending == 2
    gate.set_status(COMPLETE)
    ring.wait()
    assert seen == [(0, None), (1, None)]
    assert_array_equal(arrays, [ramp(1), ramp(101)])


def test_ctrl_c_ends_a_rings_wait_between_its_callbacks(workspace, add, gate):
    with pytest.raises(KeyboardInterrupt), during_next_wait(ctrl_c) as arm:
        seen = []
        ring, _ = ring_of_two(workspace, lambda slot, error: (seen.append(slot.step), arm()))
        first = cl.UserEvent(workspace.context)
        submit(ring, add, [first])
        submit(ring, add, [gate])
        first.set_status(COMPLETE)
        ring.wait()
    assert is_shut(gate) and (seen, ring.pending) == ([0], 1)
    gate.set_status(COMPLETE)


async def beside(awaitable, gate):
    """Opens the gate from the event loop, once the awaitable is waiting."""
    task = asyncio.ensure_future(awaitable)
    await asyncio.sleep(0)
    assert is_shut(gate) and not task.done()
    gate.set_status(COMPLETE)
    return await task


@pytest.mark.parametrize("memory", MEMORY)
@pytest.mark.parametrize("held_by", ["kernel", "event"])
def test_run_is_awaited(workspace, add, gate, memory, held_by):
    io = zcopy.Io(workspace)
    x = bind(io, MEMORY[memory]())

    async def step():
        async with io.run() as run:
            add(run["x"], run["x"], N, 1, wait_for=[gate] if held_by == "kernel" else None)
            run.wait_for(*([gate] if held_by == "event" else []))
        return x.copy()

    assert_array_equal(asyncio.run(beside(step(), gate)), ramp(1))


@pytest.mark.parametrize("memory", MEMORY)
def test_cancelled_run_stays_in_flight(workspace, add, gate, memory):
    io = zcopy.Io(workspace)
    x = bind(io, MEMORY[memory]())

    async def step():
        async with io.run() as run:
            add(run["x"], run["x"], N, 1, wait_for=[gate])

    async def main():
        task = asyncio.create_task(step())
        await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await beside(io.wait_async(), gate)

    asyncio.run(main())
    assert_array_equal(x, ramp(1))


def test_awaited_run_raises_its_failure(workspace, gate):
    io = zcopy.Io(workspace)
    bind(io, aligned())

    async def main():
        asyncio.get_running_loop().call_soon(gate.set_status, -5)
        async with io.run() as run:
            run.wait_for(gate)

    with pytest.raises(zcopy.Error) as raised:
        asyncio.run(main())
    assert raised.value.status == "ZCOPY_ERROR_COMMAND_FAILED"


@pytest.mark.parametrize(
    ("call", "passed_on"), [("take_async", [0]), ("collect_async", []), ("wait_async", [0, 1])]
)
def test_rings_steps_are_awaited(workspace, add, gate, call, passed_on):
    seen = []
    ring, arrays = ring_of_two(workspace, lambda slot, error: seen.append(slot.step))

    async def main():
        async with ring:
            submit(ring, add, [gate])
            submit(ring, add, [gate])
            await beside(getattr(ring, call)(), gate)
            assert seen[: len(passed_on)] == passed_on
            assert_array_equal(arrays[0], ramp(1))

    asyncio.run(main())
    assert_array_equal(arrays[1], ramp(101))


def test_full_ring_is_awaited_before_a_step_and_not_after_a_cancellation(workspace, add, gate):
    ring, _ = ring_of_two(workspace, lambda slot, error: None)

    async def third_step():
        async with ring:
            submit(ring, add, [gate])
            submit(ring, add, [gate])
            async with ring.submit():
                pass

    async def main():
        task = asyncio.create_task(third_step())
        await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert is_shut(gate) and ring.pending == 2
    gate.set_status(COMPLETE)


def test_ctrl_c_ends_a_wait_in_a_forked_child():
    program = """
import os, signal, sys, pyopencl as cl, zcopy
if child := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
workspace = zcopy.Workspace()
gate, stream = cl.UserEvent(workspace.context), zcopy.Stream(workspace)
stream.join(gate)
signal.signal(signal.SIGALRM, lambda *_: os._exit(42))
signal.setitimer(signal.ITIMER_REAL, 0.1)
stream.wait()"""
    assert subprocess.run([sys.executable, "-c", program], timeout=HANG_SECONDS).returncode == 42


def test_daemon_thread_does_not_spoil_the_exit():
    program = """
import threading, time, zcopy
def loop():
    while True:
        zcopy.empty(100)
threading.Thread(target=loop, daemon=True).start()
time.sleep(0.05)"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


def test_stream_is_awaited(workspace, add, gate):
    stream, buffer = zcopy.Stream(workspace), workspace.wrap(aligned())
    stream.take(buffer)
    done = add(buffer.mem, buffer.mem, N, 1, stream.queue, [gate])
    asyncio.run(beside(stream.wait_async(), gate))
    assert done.command_execution_status == COMPLETE
