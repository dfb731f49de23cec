"""Buffers and maps, and sharing objects with PyOpenCL."""

import gc
import weakref

import numpy as np
import pyopencl as cl
import pytest
import zcopy
from test_io import N, aligned, ramp


def test_wrapped_array_is_current_in_maps_and_after_release(workspace, add, placement):
    x = aligned()
    with workspace.wrap(x) as buffer:
        assert buffer.placement.kind == placement
        add(buffer.mem, buffer.mem, N, 1)
        with buffer.map() as values:
            assert values.ctypes.data == x.ctypes.data
            assert (values == ramp(1)).all()
            values += 10
        add(buffer.mem, buffer.mem, N, 100)
    assert (x == ramp(111)).all()
    with pytest.raises(zcopy.Error, match="released"):
        _ = buffer.mem


@pytest.mark.parametrize("use", ["general", "streamed", "read-back", "reused", "intermediate"])
def test_allocated_buffers_map_with_their_shape(workspace, add, use):
    buffer = workspace.allocate((32, 32), np.int32, use=use)
    with buffer.map("overwrite") as values:
        values[:] = ramp().reshape(32, 32)
    add(buffer.mem, buffer.mem, N, 2)
    with buffer.view(128, 32).map("read") as row:
        assert (row == np.arange(34, 66)).all()
        assert not row.flags.writeable


def test_map_closes_after_an_exception_and_blocks_release(workspace):
    buffer = workspace.allocate(N)
    before = workspace.counters()
    with pytest.raises(zcopy.Error, match="is mapped"), buffer.map():
        buffer.release()
    assert workspace.counters().unmaps == before.unmaps + 1


def test_buffer_keeps_its_array_alive(workspace):
    x = ramp()
    alive = weakref.ref(x)
    buffer = workspace.wrap(x)
    del x
    gc.collect()
    assert alive() is not None
    buffer.release()
    assert alive() is None


def test_handle_of_a_dropped_buffer_stays_valid(workspace):
    x, seen = aligned(), ramp(9)
    cl.enqueue_copy(workspace.queue, seen, workspace.wrap(x, "read").mem)
    assert (seen == ramp()).all()


def test_open_map_of_a_view_blocks_the_parents_release(workspace):
    buffer = workspace.wrap(aligned())
    with buffer.view(0, 4).map(), pytest.raises(zcopy.Error, match="is mapped"):
        buffer.release()


def test_read_only_array_is_never_written(workspace):
    frozen = ramp().tobytes()
    with pytest.raises(zcopy.Error, match="read-only"):
        workspace.wrap(frozen)
    with pytest.raises(zcopy.Error, match="read-only"), workspace.wrap(frozen, "read").map():
        pass
    with pytest.raises(zcopy.Error, match="'read-write'"):
        workspace.wrap(ramp(), "rw")


def test_bound_buffer_moves_only_its_used_bytes(workspace, add):
    x, y = aligned(), aligned()
    io = zcopy.Io(workspace)
    io.set_input("x", workspace.wrap(x, "read"), used_bytes=64)
    io.set_output("y", y[:16])
    x[:] = ramp(40)
    before = workspace.counters().bytes_uploaded
    with io.run() as run:
        add(run["x"], run["y"], 16, 1)
    assert (y[:16] == ramp(41)[:16]).all()
    assert workspace.counters().bytes_uploaded - before == (0 if io.placement("x").in_place else 64)


def test_pyopencl_objects_pass_in_and_out(workspace, add):
    queue = cl.CommandQueue(workspace.context)
    adopted = zcopy.Workspace(queue=queue)
    assert (adopted.queue, adopted.context) == (queue, workspace.context)
    assert zcopy.Workspace(workspace.device).device == adopted.device

    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    mem = cl.Buffer(workspace.context, flags, hostbuf=ramp())
    buffer = adopted.adopt(mem)
    assert buffer.mem == mem
    added = add(mem, mem, N, 3)
    with buffer.view(0, N, np.int32).map("read", wait_for=[added]) as values:
        assert (values == ramp(3)).all()
    with pytest.raises(TypeError, match="pyopencl.CommandQueue"):
        zcopy.Workspace(queue=workspace.context)


def test_require_in_place_names_the_fix(placement):
    strict = zcopy.Workspace(require_in_place=True)
    with pytest.raises(zcopy.Error, match="require_in_place") as caught:
        strict.wrap(aligned()[1:])
    assert caught.value.status == "ZCOPY_ERROR_NOT_IN_PLACE"
    assert zcopy.Workspace(kernel_alignment=4).wrap(aligned()[1:]).placement.kind == placement
