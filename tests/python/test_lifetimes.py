"""Things that are dropped in any order, or interrupted at any moment."""

import gc
import itertools
import random
import signal
import weakref

import numpy as np
import pyopencl as cl
import pytest
import zcopy
from numpy.testing import assert_array_equal
from test_io import COMPLETE, N, aligned, ramp
from waiting import during_next_wait


def test_handle_of_a_temporary_keeps_its_memory(workspace, add):
    count = 1 << 20
    result = workspace.allocate(count, np.int32)
    add(
        workspace.wrap(np.arange(count, dtype=np.int32), "read", kernel_alignment=4).mem,
        result.mem,
        count,
        1,
    )
    with result.map("read") as values:
        assert_array_equal(values, np.arange(count) + 1)


@pytest.mark.parametrize("use", ["general", "streamed", "reused", "intermediate"])
def test_array_of_a_map_is_harmless_afterwards(workspace, use):
    with (
        workspace.allocate(1 << 20, np.int32, use=use) as buffer,
        buffer.map("overwrite") as values,
    ):
        values[:] = 3
        part = values[5:]
    gc.collect()
    assert not values.flags.writeable
    assert values.sum() in (0, 3 << 20)
    if values.size:
        part[:] = 4
        assert values[-1] == 4


@pytest.mark.parametrize("use", ["general", "intermediate"])
def test_map_inside_another_loses_no_write(workspace, use):
    buffer = workspace.allocate(N, np.int32, use=use)
    with buffer.map() as outer:
        outer[:] = 1
        with buffer.view(512, 2).map() as inner:
            inner += 6
    with buffer.map("read") as values:
        assert values[127:131].tolist() == [1, 7, 7, 1]


def test_buffer_does_not_move_from_under_an_array(workspace):
    buffer = workspace.allocate(N)
    with buffer.map("overwrite") as values:
        values[:] = 1
    with pytest.raises(zcopy.Error, match="delete that array"):
        buffer.move_to(zcopy.Workspace())
    del values
    buffer.move_to(zcopy.Workspace())


class Attributed(np.ndarray):
    pass


@pytest.mark.parametrize("holder", ["io", "buffer", "ring"])
def test_array_that_refers_to_its_holder_is_collected(workspace, holder):
    array = ramp().view(Attributed)
    if holder == "buffer":
        array.holder = workspace.wrap(array).view(0, 4)
    else:
        array.holder = zcopy.Io(workspace) if holder == "io" else zcopy.Ring(workspace, 1)
        (array.holder if holder == "io" else array.holder.take().io).set_output("y", array)
    alive = weakref.ref(array)
    del array
    gc.collect()
    assert alive() is None


def test_objects_may_go_in_any_order(add, workspace):
    for order in random.Random(1).sample(list(itertools.permutations(range(7))), 40):
        own, y = zcopy.Workspace(queue=workspace.queue), aligned()
        buffer, io = own.wrap(aligned(5), "read"), zcopy.Io(own)
        io.set_input("x", buffer)
        io.set_output("y", y)
        with io.run() as run:
            add(run["x"], run["y"], N, 1)
            objects = [own, buffer, buffer.view(0, 4), buffer.mem, io, run, run.end_async()]
        del own, buffer, io, run
        for index in order:
            objects[index] = None
            gc.collect(0)
        workspace.queue.finish()
        assert_array_equal(y, ramp(6))


@pytest.fixture
def interrupt_in():
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    yield lambda seconds: signal.setitimer(signal.ITIMER_REAL, seconds)
    signal.signal(signal.SIGALRM, earlier)


@pytest.mark.usefixtures("interrupt_in")
def test_interrupt_while_a_map_waits_loses_no_later_write(workspace, add):
    buffer, gate = workspace.wrap(aligned()), cl.UserEvent(workspace.context)
    add(buffer.mem, buffer.mem, N, 1, wait_for=[gate])

    def interrupt():
        signal.raise_signal(signal.SIGALRM)
        gate.set_status(COMPLETE)

    # The traceback is kept, as an interactive session keeps it.
    with pytest.raises(KeyboardInterrupt) as kept, during_next_wait(interrupt) as arm:
        block = buffer.map()
        arm()
        with block:
            pass
    assert buffer.ownership.open_maps == 0, kept
    with buffer.map() as values:
        values[:] = ramp(50)
    add(buffer.mem, buffer.mem, N, 1)
    with buffer.map("read") as values:
        assert_array_equal(values, ramp(51))


@pytest.mark.parametrize("loop", ["run", "map", "ring"])
def test_interrupt_at_any_moment_leaves_all_usable(workspace, add, interrupt_in, loop):
    x, y = aligned(), aligned()
    io, buffer, ring = zcopy.Io(workspace), workspace.wrap(aligned()), zcopy.Ring(workspace, 1)

    def step(amount=None):
        if loop == "map":
            with buffer.map() as values:
                values[:] = ramp(amount or 0)
            return y.__setitem__(..., values)
        ring.wait()
        used = io if loop == "run" else ring.take().io
        used.set_input("x", x)
        used.set_output("y", y)
        with io.run() if loop == "run" else ring.submit() as run:
            mems = run["x"], run["y"]
            if amount is not None:
                add(*mems, N, amount, workspace.queue if loop == "run" else ring.take().queue)
        return ring.wait()

    step(0)
    times, kept = random.Random(2), []
    for amount in range(100):
        try:
            interrupt_in(times.uniform(1e-5, 1e-3))
            while True:
                step()
        except KeyboardInterrupt as interrupt:
            kept.append(interrupt)
        step(amount)
        assert_array_equal(y, ramp(amount))
        assert buffer.ownership.open_maps == 0
