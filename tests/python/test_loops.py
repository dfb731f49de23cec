"""Binding again, and rings."""

import gc
import mmap
import time
import weakref

import numpy as np
import pyopencl as cl
import pytest
import zcopy
from waiting import eventually

COUNT = 1024


def step(io, add, x, y, value):
    """Checks one run, and returns the output's cl_mem."""
    x[...] = value
    io.set_input("x", x)
    io.set_output("y", y)
    with io.run() as run:
        add(run["x"], run["y"], COUNT, 1)
        used = cl.Buffer.from_int_ptr(run["y"].int_ptr)
    assert (y == value + 1).all()
    return used


def is_last_reference(mem):
    """A driver's thread lets go of a command's buffers a moment after the command has ended."""
    return eventually(lambda: mem.reference_count == 1)


def test_arrays_and_views_that_come_back_keep_their_memory(workspace, add, placement):
    xs = [zcopy.empty(COUNT, "int32") for _ in range(4)]
    ys = zcopy.empty((4, COUNT), "int32")
    io = zcopy.Io(workspace)
    used = [step(io, add, xs[i % 4], ys[i % 4], i) for i in range(12)]
    assert used == used[:4] * 3
    assert io.placement("y").kind == placement


@pytest.mark.parametrize("make", [zcopy.empty, np.empty])
def test_a_dropped_array_is_let_go(workspace, add, make):
    x, y, other = (make(COUNT, "int32") for _ in range(3))
    io = zcopy.Io(workspace)
    mem, watch = step(io, add, x, y, 1), weakref.ref(y)
    step(io, add, x, other, 2)
    assert mem.reference_count > 1
    del y
    gc.collect(0)
    assert is_last_reference(mem)
    del mem
    assert eventually(lambda: watch() is None)


def test_loop_of_new_arrays_keeps_few_of_them(workspace, add):
    io, watches = zcopy.Io(workspace), []
    gc.disable()
    try:
        for value in range(10):
            y = np.empty(COUNT, "int32")
            watches.append(weakref.ref(y))
            step(io, add, np.empty(COUNT, "int32"), y, value)
    finally:
        gc.enable()
    assert [watch() is None for watch in watches[:8]] == [True] * 8


def test_an_array_that_does_not_own_its_memory_is_not_remembered(workspace, add):
    x, other = zcopy.empty(COUNT, "int32"), zcopy.empty(COUNT, "int32")
    y = np.ndarray(COUNT, "int32", mmap.mmap(-1, 4 * COUNT))
    io = zcopy.Io(workspace)
    first = step(io, add, x, y, 1)
    step(io, add, x, other, 2)
    assert is_last_reference(first)


def test_a_refused_array_is_not_remembered(workspace):
    io, array = zcopy.Io(workspace), np.zeros(4)
    io.set_input("x", zcopy.empty(4))
    with pytest.raises(zcopy.Error, match="direction"):
        io.set_output("x", array)
    assert weakref.getweakrefcount(array) == 0


def test_arrays_may_outlive_their_io_and_be_resized(workspace, add):
    x, y = np.zeros(COUNT, "int32"), np.zeros(COUNT, "int32")
    with zcopy.Io(workspace) as io:
        step(io, add, x, y, 1)
    x.resize(2 * COUNT, refcheck=False)
    io = zcopy.Io(workspace)
    step(io, add, x[:COUNT], y, 2)
    del io
    y.resize(1, refcheck=False)
    assert y[0] == 3


def bound_ring(workspace, callback=None):
    ring = zcopy.Ring(workspace, 2, callback)
    arrays = zcopy.empty((2, 2, COUNT), "int32")
    for slot in ring.slots:
        slot.io.set_input("x", arrays[0, slot.index])
        slot.io.set_output("y", arrays[1, slot.index])
    return ring, arrays[0], arrays[1]


def submit(ring, add, x, fails=False):
    slot = ring.take()
    x[slot.index] = 10 * slot.step
    with ring.submit() as run:
        add(run["x"], run["y"], COUNT, 1, queue=slot.queue)
        if fails:
            failed = cl.UserEvent(slot.queue.context)
            failed.set_status(-5)
            run.wait_for(failed)


def test_ring_collects_in_order_and_refuses_when_full(workspace, add):
    ring, x, y = bound_ring(workspace)
    with pytest.raises(zcopy.Error, match="submit one"):
        ring.collect()
    for number in range(6):
        while ring.pending < 2:
            submit(ring, add, x, fails=ring.take().step == 3)
        with pytest.raises(zcopy.Error, match="slots are pending"):
            ring.take()
        if number == 3:
            with pytest.raises(zcopy.Error, match="step 3 failed"):
                ring.collect()
        else:
            slot = ring.collect()
            assert (slot.step, set(y[slot.index])) == (number, {10 * number + 1})


def test_ring_gives_its_callback_each_step_and_each_failure(workspace, add):
    seen = []
    ring, x, y = bound_ring(
        workspace, lambda slot, error: seen.append(error.status if error else y[slot.index, -1])
    )
    with ring:
        for number in range(4):
            submit(ring, add, x, fails=number == 1)
        with pytest.raises(KeyError), ring.submit():
            raise KeyError
    assert seen == [1, "ZCOPY_ERROR_COMMAND_FAILED", 21, 31]


def test_callback_may_not_use_its_ring(workspace, add):
    ring, x, _ = bound_ring(workspace, lambda slot, error: ring.take())
    submit(ring, add, x)
    with pytest.raises(zcopy.Error, match="inside its callback"):
        ring.wait()
    assert ring.take().step == 1


@pytest.mark.parametrize("slots", [0, 65])
def test_ring_refuses_a_bad_size(workspace, slots):
    with pytest.raises(zcopy.Error, match="1 to 64"):
        zcopy.Ring(workspace, slots)


def test_slow_loop_gets_each_step_as_soon_as_it_has_ended(workspace):
    seen = []
    ring = zcopy.Ring(workspace, 4, lambda slot, error: seen.append(slot.step))
    for step in range(6):
        slot = ring.take()
        assert seen == list(range(step))
        slot.io.set_output("y", zcopy.empty(COUNT, "int32"))
        # A ring looks for steps that have ended only in a loop that is slower than this.
        time.sleep(0.001)
        with ring.submit() as run:
            cl.enqueue_fill_buffer(slot.queue, run["y"], np.int32(step), 0, 4 * COUNT)
        slot.io.wait()


def test_slot_follows_its_ios_stream(workspace):
    ring, stream = zcopy.Ring(workspace, 1), zcopy.Stream(workspace)
    assert ring.take().queue != stream.queue
    stream.take(ring.take().io)
    assert ring.take().queue == stream.queue


def test_callback_that_raises_loses_no_other_step(workspace, add):
    seen = []
    ring, x, _ = bound_ring(workspace, lambda slot, error: seen.append(1 // slot.step))
    gate = cl.UserEvent(workspace.context)
    cl.enqueue_barrier(ring.take().queue, [gate])
    submit(ring, add, x)
    submit(ring, add, x)
    gate.set_status(cl.command_execution_status.COMPLETE)
    with pytest.raises(ZeroDivisionError):
        ring.wait()
    assert (seen, ring.pending) == ([], 1)
    ring.wait()
    assert seen == [1]


def test_slots_io_outlives_its_ring_until_that_is_released(workspace, add):
    io = zcopy.Ring(workspace, 1).take().io
    gc.collect()
    x, y = zcopy.empty(COUNT, "int32"), zcopy.empty(COUNT, "int32")
    zcopy.Stream(workspace, workspace.queue).take(io)
    step(io, add, x, y, 3)
    with zcopy.Ring(workspace, 1) as ring:
        array = np.zeros(4)
        ring.take().io.set_input("x", array)
    array.resize(8)
    with pytest.raises(zcopy.Error, match="released"):
        ring.slots[0].io.wait()
