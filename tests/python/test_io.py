"""Binding arrays, and runs."""

import array
import gc
import mmap
import subprocess
import sys
import weakref

import numpy as np
import pyopencl as cl
import pytest
import zcopy
from waiting import during_next_wait

N = 1024
COMPLETE = cl.command_execution_status.COMPLETE


def ramp(first=0):
    return np.arange(first, first + N, dtype=np.int32)


def aligned(first=0):
    made = zcopy.empty(N, np.int32)
    made[:] = ramp(first)
    return made


class OnlyDlpack:
    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()


class OldDlpack(OnlyDlpack):
    def __dlpack__(self, stream=None):
        return self.inner.__dlpack__()


@pytest.fixture
def io(workspace):
    with zcopy.Io(workspace) as made:
        yield made


def run_add(io, add, amount=1):
    with io.run() as run:
        add(run["x"], run["y"], N, amount)


def test_every_run_is_fresh_and_truthfully_counted(workspace, io, add, placement):
    x, y = aligned(), aligned()
    io.set_input("x", x)
    io.set_output("y", y)
    before = workspace.counters()
    for first in (5, 50, 500):
        x[:] = ramp(first)
        run_add(io, add)
        assert (y == ramp(first + 1)).all()
    assert io.placement("y").kind == placement
    moved = workspace.counters().bytes_downloaded - before.bytes_downloaded
    assert moved == (0 if io.placement("y").in_place else 3 * y.nbytes)


def as_mmap(values):
    memory = mmap.mmap(-1, values.nbytes)
    memory.write(values.tobytes())
    return memory, lambda: np.frombuffer(memory, np.int32)


def as_torch(values):
    tensor = pytest.importorskip("torch").tensor(values)
    return tensor, tensor.numpy


def viewed(memory):
    return memory, lambda: np.frombuffer(memory, np.int32)


KINDS = {
    "numpy": lambda values: (values, lambda: values),
    "matrix": lambda values: (values.reshape(32, 32), lambda: values),
    "bytearray": lambda values: viewed(bytearray(values)),
    "array": lambda values: viewed(array.array("i", values)),
    "dlpack": lambda values: (OnlyDlpack(values), lambda: values),
    "old dlpack": lambda values: (OldDlpack(values), lambda: values),
    "records": lambda values: (values.view("i2,i2"), lambda: values),
    "mmap": as_mmap,
    "torch": as_torch,
}


@pytest.mark.parametrize("kind", KINDS)
def test_any_memory_binds_both_ways(io, add, kind):
    (x, see_x), (y, see_y) = KINDS[kind](ramp(3)), KINDS[kind](ramp())
    io.set_input("x", x)
    io.set_output("y", y)
    run_add(io, add)
    see_x()[:] = ramp(70)
    run_add(io, add)
    assert (see_y() == ramp(71)).all()


def test_tensor_of_a_type_that_numpy_lacks_binds(io, add):
    torch = pytest.importorskip("torch")
    x, y = torch.tensor(ramp()).view(torch.bfloat16), aligned()
    io.set_input("x", x)
    io.set_output("y", y)
    run_add(io, add)
    assert (y == ramp(1)).all()


def test_read_only_memory_is_an_input_but_no_output(io, add, tmp_path):
    np.save(tmp_path / "x.npy", ramp(9))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    y = aligned()
    io.set_output("y", y)
    for source in (mapped, ramp(9).tobytes(), OnlyDlpack(mapped)):
        y[:] = 0
        io.set_input("x", source)
        run_add(io, add)
        assert (y == ramp(10)).all()
        with pytest.raises(zcopy.Error, match="read-only"):
            io.set_output("y", source)


@pytest.mark.parametrize(
    ("bad", "text"),
    [
        (np.zeros(2 * N, np.int32)[::2], "ascontiguousarray"),
        (np.zeros(N, np.int32)[::-1], "ascontiguousarray"),
        (np.zeros((32, 32), np.int32).T, "ascontiguousarray"),
        (np.broadcast_to(np.int32(1), N), "ascontiguousarray"),
        (OnlyDlpack(np.zeros((32, 32), np.int32).T), "ascontiguousarray"),
        (memoryview(bytes(8 * N))[::2], "ascontiguousarray"),
        (np.zeros(N, ">i4"), "byte order"),
        (np.zeros(N, object), "Python objects"),
        ([1, 2, 3], "list has no memory"),
    ],
)
def test_memory_that_would_be_misread_is_refused_and_the_old_binding_kept(io, add, bad, text):
    y = aligned()
    io.set_input("x", aligned(4))
    io.set_output("y", y)
    with pytest.raises(zcopy.Error, match=text):
        io.set_input("x", bad)
    run_add(io, add)
    assert (y == ramp(5)).all()


def test_bound_arrays_live_until_they_are_replaced(workspace):
    io = zcopy.Io(workspace)
    arrays = [ramp(), ramp(), ramp()]
    alive = [weakref.ref(one) for one in arrays]
    for name in "abc":
        io.set_input(name, arrays.pop(0))
    gc.collect()
    assert all(one() is not None for one in alive)
    io.set_input("a", ramp())
    io.unbind("b")
    assert [one() is not None for one in alive] == [False, False, True]
    del io
    assert alive[2]() is None


def test_handles_kept_after_a_run_do_not_outlive_their_binding(io, add):
    x, kept = aligned(), []
    for amount in (1, 2, 3):
        io.set_input("x", x)
        io.set_output("y", x)
        with io.run() as run:
            kept.append(run["x"])
            add(kept[-1], run["y"], N, amount)
    assert (x == ramp(6)).all()


def test_errors_carry_the_message_and_status(io):
    io.set_input("x", ramp())
    with (
        pytest.raises(zcopy.Error, match="nothing is bound as 'é'.*'x'") as caught,
        io.run() as run,
    ):
        run["é"]
    assert caught.value.status == "ZCOPY_ERROR_UNKNOWN_NAME"
    with pytest.raises(zcopy.Error, match="not open"):
        run["x"]
    with io.run(), pytest.raises(zcopy.Error, match="a run has begun"):
        io.set_input("x", ramp())
    with pytest.raises(zcopy.Error, match="no such device"):
        zcopy.Workspace("no such device")
    io.release()
    with pytest.raises(zcopy.Error, match="released"):
        io.wait()


def test_waiting_lets_other_threads_run_but_not_release(workspace, io, add):
    y = aligned()
    io.set_input("x", aligned())
    io.set_output("y", y)
    gate, refusals = cl.UserEvent(workspace.context), []

    def interfere():
        try:
            io.release()
        except zcopy.Error as error:
            refusals.append(str(error))
        gate.set_status(COMPLETE)

    with during_next_wait(interfere) as arm, io.run() as run:
        add(run["x"], run["y"], N, 1, wait_for=[gate])
        arm()
    assert (y == ramp(1)).all()
    assert "another thread" in refusals[0]


def test_events_pass_both_ways(workspace, io, add):
    y = aligned()
    io.set_input("x", aligned())
    io.set_output("y", y)
    second, gate = cl.CommandQueue(workspace.context), cl.UserEvent(workspace.context)
    with io.run() as run:
        begun = cl.enqueue_marker(workspace.queue)
        run.wait_for(add(run["x"], run["y"], N, 7, second, [begun, gate]))
        done = run.end_async()
    assert done.command_execution_status != COMPLETE
    gate.set_status(COMPLETE)
    done.wait()
    assert (y == ramp(7)).all()


def test_empty_arrays_bind(io):
    io.set_output("y", zcopy.empty((0, 3)))
    with io.run() as run:
        assert run["y"] is None


@pytest.mark.parametrize("shape", [(), 5, (2, 3), np.int64(4), (0, 2)])
def test_empty_is_like_numpys_but_aligned(shape):
    made = zcopy.empty(shape, "float16")
    assert (made.shape, made.dtype) == (np.empty(shape).shape, np.float16)
    assert made.flags.writeable
    assert made.ctypes.data % mmap.PAGESIZE == 0


@pytest.mark.parametrize(("shape", "text"), [(-1, "negative"), ((2**40, 2**40), "too large")])
def test_empty_refuses_bad_shapes(shape, text):
    with pytest.raises(zcopy.Error, match=text):
        zcopy.empty(shape)


def test_exit_with_live_objects_is_silent():
    program = (
        "import zcopy, builtins; w = zcopy.Workspace(); io = zcopy.Io(w);"
        "io.set_output('y', zcopy.empty(9)); b = w.allocate(9); m = b.map(); m.__enter__();"
        "builtins.kept = (io.run().__enter__(), m)"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert result.stdout + result.stderr == b""


def test_readme_example_runs(source, placement):
    example = (source / "README.md").read_text().split("```python\n")[1].split("```")[0]
    printed = subprocess.check_output([sys.executable, "-c", example], text=True)
    assert printed.endswith(f" 42.0 {placement}\n")


def test_inout_is_updated(workspace, add):
    y = aligned(5)
    io = zcopy.Io(workspace)
    io.set_inout("y", y)
    for first in (7, 900):
        y[:] = ramp(first)
        with io.run() as run:
            add(run["y"], run["y"], N, 1)
        np.testing.assert_array_equal(y, ramp(first + 1))


def test_ownership_can_be_asked_and_given_back(workspace, add):
    y = aligned()
    buffer = workspace.wrap(y)
    assert buffer.refusal("kernel-write") is None
    zcopy.Io(workspace).set_input("x", buffer)
    assert buffer.ownership == zcopy.Ownership("host", is_bound=True, open_maps=0, open_runs=0)
    assert buffer.refusal("kernel-write").status == "ZCOPY_ERROR_NOT_IN_RUN"
    y[:] = ramp(40)
    buffer.unbind()
    add(buffer.mem, buffer.mem, N, 1)
    with buffer.map("read") as seen:
        assert "unmap" in str(buffer.refusal("bind"))
        np.testing.assert_array_equal(seen, ramp(41))


def test_quirks_can_be_switched():
    assert "nested-sub-buffers" in zcopy.Workspace(quirks="+nested-sub-buffers").quirks
    assert "greedy-finish" not in zcopy.Workspace(quirks="-greedy-finish").quirks
