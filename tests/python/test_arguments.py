"""Wrong types and values, values that C would cut, and what objects say of themselves."""

import io
import pickle

import numpy as np
import pytest
import zcopy
from numpy.testing import assert_array_equal
from test_io import N, OnlyDlpack, aligned, ramp

WRONG_TYPES = [
    lambda w: zcopy.Workspace(1.5),
    lambda w: zcopy.Workspace(quirks=None),
    lambda w: zcopy.Workspace(force_staging="no"),
    lambda w: zcopy.Workspace(kernel_alignment=16.0),
    lambda w: zcopy.Io(w.context),
    lambda w: zcopy.Io(w).set_input(0, ramp()),
    lambda w: zcopy.Io(w).set_input(None, ramp()),
    lambda w: zcopy.Io(w).set_input("x", None),
    lambda w: zcopy.Io(w).set_input("x", w.allocate(4), used_bytes=4.0),
    lambda w: zcopy.Io(w).unbind(b"x"),
    lambda w: zcopy.Io(w).run(wait_for=[3]),
    lambda w: zcopy.Io(w).tune(None),
    lambda w: zcopy.Io(w).tune(print, max_seconds="1"),
    lambda w: zcopy.Io(w).set_placements(["x"]),
    lambda w: zcopy.Ring(w, 2.0),
    lambda w: zcopy.Ring(w, 2, "callback"),
    lambda w: zcopy.Stream(w).take(ramp()),
    lambda w: zcopy.Pool(w).allocate(w.queue, 4),
    lambda w: zcopy.Pipeline(w).run(print, inputs=ramp()),
    lambda w: zcopy.Weights(w, None),
    lambda w: zcopy.Weights(w, io.BytesIO()),
    lambda w: zcopy.Frame.from_av(w, ramp()),
    lambda w: zcopy.empty(2.5),
    lambda w: zcopy.empty(4, "float33"),
    lambda w: w.wrap(ramp(), None),
    lambda w: w.allocate(4).view(0.0, 1),
    lambda w: w.allocate(4).map(wait_for=3),
    lambda w: w.allocate(4).move_to(w.device),
    lambda w: w.import_fence("3"),
]
WRONG_VALUES = [
    lambda w: zcopy.Workspace(-1),
    lambda w: zcopy.Workspace(kernel_alignment=3),
    lambda w: zcopy.Workspace(kernel_alignment=2**64 + 16),
    lambda w: zcopy.Io(w).unbind("x"),
    lambda w: zcopy.Io(w).set_input("x", ramp()[::2]),
    lambda w: zcopy.Io(w).set_output("x", bytes(4)),
    lambda w: zcopy.Io(w).set_input("x", w.allocate(4), used_bytes=17),
    lambda w: zcopy.Ring(w, 0),
    lambda w: zcopy.empty((0, 2**62, 2**62)),
    lambda w: w.wrap(ramp(), "rw"),
    lambda w: w.wrap(ramp(), route="fast"),
    lambda w: w.allocate(4).view(10**5000, 1),
    lambda w: w.allocate_image((4, 4, 3)),
    # C would cut each of these to a value that it accepts.
    lambda w: zcopy.Workspace(f"{w.device_name}\0 and more"),
    lambda w: zcopy.Workspace(quirks="\0+nonsense"),
    lambda w: zcopy.Io(w).set_input("x\0y", ramp()),
    lambda w: zcopy.Io(w).set_input("x\udc80", ramp()),
    lambda w: w.open_file(f"{__file__}\0.bin"),
    lambda w: w.open_file(2**32),
    lambda w: w.import_fence(2**32 - 1),
    lambda w: w.allocate_dma_buf(4, heap="system\0"),
]


@pytest.mark.parametrize(
    ("call", "kind"),
    [(call, TypeError) for call in WRONG_TYPES] + [(call, ValueError) for call in WRONG_VALUES],
    ids=lambda value: f"line {value.__code__.co_firstlineno}" if hasattr(value, "__code__") else "",
)
def test_wrong_argument_is_pythons_error_and_zcopys(workspace, call, kind):
    with pytest.raises(kind) as raised:
        call(workspace)
    assert isinstance(raised.value, zcopy.Error)
    again = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(again, kind)
    assert (str(again), again.status) == (str(raised.value), raised.value.status)


def test_other_failures_are_no_value_errors(workspace):
    with pytest.raises(zcopy.Error) as raised:
        zcopy.Ring(workspace).collect()
    assert not isinstance(raised.value, ValueError | TypeError)


@pytest.mark.parametrize("call", ["__getitem__", "mem_handle", "strided", "kernel_args"])
def test_kernel_never_gets_the_array_of_a_shorter_name(workspace, call):
    io = zcopy.Io(workspace)
    io.set_input("x", ramp())
    with io.run() as run, pytest.raises(ValueError, match="zero"):
        getattr(run, call)("x\0y")


class CopiesUnlessTold(OnlyDlpack):
    def __dlpack__(self, *, copy=None, **options):
        return self.inner.__dlpack__(copy=copy is not False, **options)


class AlwaysCopies(OnlyDlpack):
    def __dlpack__(self, *, copy=None, **options):
        return self.inner.__dlpack__(copy=True, **options)


class CannotShare(OnlyDlpack):
    def __dlpack__(self, *, copy=None, **options):
        if copy is False:
            raise BufferError("it would need a copy")
        return self.inner.__dlpack__(copy=True, **options)


def test_output_is_never_a_producers_copy(workspace, add):
    y, io = aligned(), zcopy.Io(workspace)
    io.set_inout("y", CopiesUnlessTold(y))
    for producer in (AlwaysCopies, CannotShare):
        with pytest.raises(zcopy.Error, match="a copy"):
            io.set_inout("y", producer(y))
    with io.run() as run:
        add(run["y"], run["y"], N, 1)
    assert_array_equal(y, ramp(1))


def test_objects_describe_themselves(workspace, placement):
    io, ring, pool = zcopy.Io(workspace), zcopy.Ring(workspace, 2), zcopy.Pool(workspace)
    stream, buffer = zcopy.Stream(workspace), workspace.wrap(aligned())
    io.set_input("x", ramp())
    block = pool.allocate(stream, 4096, np.uint8)
    frame = zcopy.Frame(workspace, "NV12", 4, 2, [bytes(12)])
    with io.run() as run:
        assert repr(run) == "<zcopy.Run of ['x']>"
    expected = {
        workspace: workspace.device_name,
        io: "['x']",
        run: "not open",
        ring: "2 slots, 0 pending",
        ring.slots[1]: "Slot 1",
        pool: f"{block.nbytes} in use",
        stream: workspace.device_name,
        buffer: f"({N},) and type int32, {placement}",
        frame: "4 by 2 in NV12",
        zcopy.Pipeline(workspace, streams=2): "streams 2",
    }
    for thing, text in expected.items():
        assert text in repr(thing)
    for thing in (io, buffer):
        thing.release()
        assert "released" in repr(thing)
