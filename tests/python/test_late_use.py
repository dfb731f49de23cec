"""Handles that outlive what they came from, and memory that is its user's again."""

import gc
import mmap
import tempfile
import weakref
from multiprocessing.shared_memory import SharedMemory

import numpy as np
import pyopencl as cl
import pytest
import zcopy
from numpy.testing import assert_array_equal
from test_io import N, aligned, ramp
from waiting import eventually

# The C library gives a block of this many elements back to the system as it is freed.
LARGE = 9 << 20


def in_mapping():
    """An array whose pages are unmapped as it goes."""
    array = np.ndarray(N, np.int32, mmap.mmap(-1, 4 * N))
    array[:] = ramp()
    return array


def from_wrap(workspace, array, take):
    return take(workspace.wrap(array).mem)


def from_released_wrap(workspace, array, take):
    with workspace.wrap(array) as buffer:
        return take(buffer.mem)


def from_run(workspace, array, take):
    with zcopy.Io(workspace) as io:
        io.set_inout("x", array)
        with io.run() as run:
            return take(run["x"])


def from_bound_buffer(workspace, array, take):
    return from_run(workspace, workspace.wrap(array), take)


def from_ring(workspace, array, take):
    with zcopy.Ring(workspace) as ring:
        ring.take().io.set_inout("x", array)
        with ring.submit() as run:
            return take(run["x"])


def from_frame(workspace, array, take):
    with zcopy.Frame(workspace, "RGBA", N, 1, [array], device_access="read-write") as frame:
        return take(frame.kernel_args()[0])


def from_raw_handle(workspace, array, take):
    with workspace.wrap(array) as buffer:
        return take(cl.Buffer.from_int_ptr(buffer.mem_handle))


LENDERS = [
    from_wrap,
    from_released_wrap,
    from_run,
    from_bound_buffer,
    from_ring,
    from_frame,
    from_raw_handle,
]
HANDLES = {"itself": lambda mem: mem, "sub-buffer": lambda mem: mem.get_sub_region(0, 4 * N)}


def use(workspace, add, handle):
    """Writes and reads through the handle, and checks the result."""
    source = cl.Buffer(workspace.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=ramp())
    add(source, handle, N, 7)
    seen = ramp()
    cl.enqueue_copy(workspace.queue, seen, handle)
    assert_array_equal(seen, ramp(7))


def is_freed(watch):
    """A driver may destroy a cl_mem a moment after its last release."""
    return eventually(lambda: watch() is None)


@pytest.mark.parametrize("handle", HANDLES)
@pytest.mark.parametrize("lender", LENDERS)
def test_memory_lives_as_long_as_any_handle(workspace, add, lender, handle):
    array = in_mapping()
    watch = weakref.ref(array.base)
    kept = lender(workspace, array, HANDLES[handle])
    del array
    gc.collect()
    use(workspace, add, kept)
    del kept
    assert is_freed(watch)


@pytest.mark.parametrize("handle", HANDLES)
@pytest.mark.parametrize("make", [np.empty, zcopy.empty])
def test_remembered_array_may_go_before_its_handle(workspace, add, make, handle):
    own = zcopy.Workspace(queue=workspace.queue, kernel_alignment=4)
    io, array = zcopy.Io(own), make(LARGE, np.int32)[:N]
    io.set_output("y", array)
    with io.run() as run:
        kept = HANDLES[handle](run["y"])
        use(workspace, add, kept)
    io.set_output("y", aligned())
    del array
    gc.collect()
    use(workspace, add, kept)


def test_view_and_chunk_outlive_their_memorys_owner(workspace, add):
    kept = []
    with workspace.wrap(np.ndarray(2 * N, np.int32, mmap.mmap(-1, 8 * N))) as buffer:
        kept += [buffer.view(4 * N, N).mem, buffer.view(2 * N, N).mem]
    zcopy.Pipeline(workspace).run(lambda chunk: kept.extend(chunk.mems), inouts=[in_mapping()])
    gc.collect()
    for handle in kept:
        use(workspace, add, handle)


@pytest.mark.parametrize("handle", HANDLES)
@pytest.mark.parametrize("kind", ["allocated", "imported"])
def test_memory_of_zcopys_lives_as_long_as_any_handle(workspace, add, kind, handle):
    with tempfile.TemporaryFile(dir="/dev/shm") as file:
        file.truncate(4 * N)
        make = workspace.allocate if kind == "allocated" else workspace.import_memory
        buffer = make(*(() if kind == "allocated" else (file.fileno(),)), N, np.int32)
    kept = HANDLES[handle](buffer.mem)
    buffer.release()
    use(workspace, add, kept)


def test_array_of_a_map_outlives_its_import(workspace):
    with tempfile.TemporaryFile(dir="/dev/shm") as file:
        ramp().tofile(file)
        with workspace.import_memory(file.fileno(), N, np.int32) as buffer, buffer.map() as values:
            part = values[1:]
    assert_array_equal(part, ramp()[1:])


def test_sub_buffer_of_a_file_outlives_its_buffer(workspace, add, tmp_path):
    ramp(3).tofile(tmp_path / "file")
    kept = workspace.open_file(tmp_path / "file").mem.get_sub_region(0, 4 * N)
    gc.collect()
    y = aligned()
    with workspace.wrap(y) as result:
        add(kept, result.mem, N, 1)
    assert_array_equal(y, ramp(4))


def test_old_handles_do_not_disturb_new_buffers(workspace, add):
    x, kept = in_mapping(), []
    for lender in 2 * LENDERS:
        kept.append(lender(workspace, x, HANDLES["itself"]))
        x += 10
        with workspace.wrap(x) as buffer:
            add(buffer.mem, buffer.mem, N, 1)
            # The older of them go while the device has the memory.
            del kept[:-2]
    assert_array_equal(x, ramp(11 * 2 * len(LENDERS)))


@pytest.fixture
def shared():
    memory = SharedMemory(create=True, size=4 * N)
    yield memory
    memory.unlink()


def hold_by_binding(workspace, add, array):
    io = zcopy.Io(workspace)
    io.set_inout("x", array)
    with io.run() as run:
        add(run["x"], run["x"], N, 1)
    return lambda: io.unbind("x")


def hold_by_wrapping(workspace, add, array):
    buffer = workspace.wrap(array, kernel_alignment=4)
    view = buffer.view(0, N)
    add(buffer.mem, view.mem, N, 1)
    return lambda: (buffer.release(), view)


def hold_by_a_frame(workspace, add, array):
    frame = zcopy.Frame(workspace, "RGBA", N, 1, [array], device_access="read-write")
    add(frame.kernel_args()[0], frame.kernel_args()[0], N, 1)
    return frame.release


HOLDERS = [hold_by_binding, hold_by_wrapping, hold_by_a_frame]


def succeeds(action, error):
    try:
        action()
    except error:
        return False
    return True


@pytest.mark.parametrize("hold", HOLDERS)
def test_shared_memory_stays_open_until_it_is_let_go(workspace, add, shared, hold):
    array = np.ndarray(N, np.int32, shared.buf)
    array[:] = ramp()
    let_go = hold(workspace, add, array)
    with pytest.raises(BufferError):
        shared.close()
    let_go()
    assert_array_equal(array, ramp(1))
    assert eventually(lambda: succeeds(shared.close, BufferError))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("hold", HOLDERS)
def test_shared_memory_may_go_out_of_scope(workspace, add, hold):
    shared = SharedMemory(create=True, size=4 * N)
    shared.unlink()
    array = np.ndarray(N, np.int32, shared.buf)
    array[:] = ramp()
    let_go = hold(workspace, add, array)
    del shared
    let_go()
    assert_array_equal(array, ramp(1))


@pytest.mark.parametrize("hold", HOLDERS)
def test_array_can_be_resized_only_once_it_is_let_go(workspace, add, hold):
    array = ramp()
    let_go = hold(workspace, add, array)
    with pytest.raises(ValueError, match="cannot resize"):
        array.resize(2 * N, refcheck=False)
    let_go()
    assert eventually(lambda: succeeds(lambda: array.resize(2 * N, refcheck=False), ValueError))
    assert_array_equal(array[:N], ramp(1))


@pytest.mark.parametrize("hold", HOLDERS)
def test_bytearray_can_grow_only_once_it_is_let_go(workspace, add, hold):
    memory = bytearray(ramp())
    let_go = hold(workspace, add, np.ndarray(N, np.int32, memory))
    with pytest.raises(BufferError):
        memory.extend(bytes(4))
    let_go()
    assert eventually(lambda: succeeds(lambda: memory.extend(bytes(4)), BufferError))
    assert_array_equal(np.frombuffer(memory, np.int32)[:N], ramp(1))


def test_array_cannot_be_resized_while_any_name_has_it(workspace):
    array, first, second = ramp(), zcopy.Io(workspace), zcopy.Io(workspace)
    first.set_input("x", array)
    second.set_input("x", array[:4])
    second.set_input("y", array[4:])
    for let_go in (first.release, lambda: second.unbind("x")):
        let_go()
        with pytest.raises(ValueError, match="cannot resize"):
            array.resize(2 * N, refcheck=False)


def test_input_of_many_runs_in_flight_is_freed(workspace, add, placement):
    """Intel's CPU runtime never destroys the cl_mem of such an array."""
    array, gate = in_mapping(), cl.UserEvent(workspace.context)
    watch = weakref.ref(array.base)
    # Elsewhere a run may wait for the one before it.
    held_back = [gate] if placement == "in place" else None
    with zcopy.Ring(workspace, 4) as ring:
        for slot in ring.slots:
            slot.io.set_input("x", array)
            slot.io.set_output("y", aligned())
        for slot in ring.slots:
            with ring.submit() as run:
                add(run["x"], run["y"], N, 1, slot.queue, held_back)
        gate.set_status(cl.command_execution_status.COMPLETE)
    del array
    assert is_freed(watch)


def test_array_over_closed_memory_is_refused(workspace):
    memory = mmap.mmap(-1, 4 * N)
    array = np.ndarray(N, np.int32, memory)
    memory.close()
    with pytest.raises(zcopy.Error, match="has gone"):
        zcopy.Io(workspace).set_input("x", array)
    del array


def test_array_of_two_ios_goes_when_it_is_dropped(workspace, add):
    array = aligned()
    watch = weakref.ref(array.base)
    ios = zcopy.Io(workspace), zcopy.Io(workspace)
    # A memoryview is not remembered, but the first io has made its memory last.
    for io, given in zip(ios, (array, memoryview(array)), strict=True):
        io.set_inout("x", given)
        with io.run() as run:
            add(run["x"], run["x"], N, 1)
    for io in reversed(ios):
        io.set_inout("x", aligned())
    assert_array_equal(array, ramp(2))
    del array, given
    assert is_freed(watch)
