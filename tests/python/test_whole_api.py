"""Files, images, streams, pools, the pipeline, several devices, raw handles and NumPy's allocator."""

import ctypes
import mmap
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
import zcopy
from numpy.testing import assert_array_equal
from test_io import N, aligned, ramp
from waiting import eventually


def read(buffer):
    with buffer.map("read") as array:
        return array.copy()


def test_file_reaches_a_kernel(workspace, add, tmp_path):
    path = tmp_path / "é.bin"
    path.write_bytes(bytes(4096) + ramp(3).tobytes())
    buffer, result = (
        workspace.open_file(path, 4096, dtype=np.int32),
        workspace.allocate(N, np.int32),
    )
    add(buffer.mem, result.mem, N, 1)
    assert_array_equal(read(result), ramp(4))
    assert_array_equal(read(workspace.open_file(path, 4100, (2, 2), np.int32)), [[4, 5], [6, 7]])
    with pytest.raises(zcopy.Error, match="read-only"):
        buffer.map()
    with pytest.raises(zcopy.Error, match="not whole int32"):
        workspace.open_file(path, 1, dtype=np.int32)
    with pytest.raises(zcopy.Error, match="absent"):
        workspace.open_file(tmp_path / "absent")


def test_crop_is_an_image_and_its_neighbours_stay(workspace):
    source = """kernel void twice(read_only image2d_t from, write_only image2d_t to) {
                  const int2 at = (int2)(get_global_id(0), get_global_id(1));
                  write_imageui(to, at, 2 * read_imageui(from, at));
                }"""
    twice = cl.Program(workspace.context, source).build().twice
    given = workspace.allocate_image((3, 5, 4), np.uint8)
    with given.map("overwrite") as pixels:
        pixels[...] = np.arange(60).reshape(3, 5, 4)
    whole, expected = np.full((4, 9, 4), 255, np.uint8), np.full((4, 9, 4), 255)
    expected[1:, 2:7] = 2 * np.arange(60).reshape(3, 5, 4)
    with workspace.wrap_image(whole[1:, 2:7]) as target:
        twice(workspace.queue, (5, 3), None, given.mem, target.mem)
        assert_array_equal(read(target), expected[1:, 2:7])
    assert_array_equal(whole, expected)
    for bad, text in (
        (whole[..., :3], "1, 2 or 4"),
        (whole[::-1], "top-down"),
        (np.zeros((2, 2)), "float64"),
    ):
        with pytest.raises(zcopy.Error, match=text):
            workspace.wrap_image(bad)


def test_streams_order_a_pools_buffers(workspace, add):
    first, second, pool = zcopy.Stream(workspace), zcopy.Stream(workspace), zcopy.Pool(workspace)
    y = aligned()
    for amount in range(3):
        with pool.allocate(first, N, np.int32) as buffer:
            first.copy(buffer, ramp(amount))
            add(buffer.mem, buffer.mem, N, 1, first.queue)
            second.take(buffer)
            second.join(add(buffer.mem, buffer.mem, N, 10, second.queue))
            second.copy(y, buffer)
        assert_array_equal(y, ramp(amount + 11))
    assert (pool.usage().reuses, pool.usage().bytes_in_use) == (2, 0)
    pool.trim()
    assert pool.usage().bytes_held == 0
    with pytest.raises(zcopy.Error, match="4 bytes and the target 4096"):
        first.copy(y, ramp()[:1])
    with pytest.raises(zcopy.Error, match="limit"):
        zcopy.Pool(workspace, 16).allocate(first, N)


def test_pipeline_covers_every_item_and_passes_an_exception_on(workspace, add):
    x, y = ramp().reshape(-1, 32), np.zeros((N // 32, 32), np.int32)
    pipeline, chunks = zcopy.Pipeline(workspace, chunk_items=12), []

    def enqueue(chunk):
        chunks.append(chunk)
        add(*chunk.mems, 32 * chunk.items, 2, chunk.queue)

    with pytest.raises(ZeroDivisionError):
        pipeline.run(lambda chunk: 1 / 0, inputs=[x], outputs=[y])
    pipeline.run(enqueue, inputs=[x], outputs=[y])
    assert_array_equal(y.ravel(), ramp(2))
    assert sum(chunk.items for chunk in chunks) == len(x) > chunks[0].items
    with pytest.raises(zcopy.Error, match="one length"):
        pipeline.run(enqueue, inputs=[x], outputs=[y[1:]])


def test_buffer_moves_to_another_context(workspace, add):
    assert workspace.device in zcopy.devices()
    other = zcopy.Workspace(workspace.device)
    buffer = other.wrap(aligned(4))
    assert buffer.mem.context == other.context
    assert buffer.move_to(workspace) in ("shared", "bounced")
    add(buffer.mem, buffer.mem, N, 1)
    assert_array_equal(read(buffer), ramp(5))


def test_raw_handles_are_pyopencls(workspace):
    adopted = zcopy.Workspace(queue=ctypes.c_void_p(workspace.queue_handle))
    assert (adopted.context_handle, adopted.device_handle) == (
        workspace.context.int_ptr,
        workspace.device.int_ptr,
    )
    mem = cl.Buffer(workspace.context, cl.mem_flags.READ_WRITE, 64)
    io = zcopy.Io(adopted)
    io.set_input("x", buffer := adopted.adopt(ctypes.c_void_p(mem.int_ptr)))
    with io.run() as run:
        assert run.mem_handle("x") == buffer.mem_handle == mem.int_ptr


def test_raw_handles_need_no_pyopencl():
    program = (
        "import sys; sys.modules['pyopencl'] = None; import zcopy; w = zcopy.Workspace();"
        "io = zcopy.Io(w); io.set_output('y', zcopy.empty(9))\n"
        "with io.run() as run: print(all([run.mem_handle('y'), w.allocate(9).mem_handle]))"
    )
    assert subprocess.check_output([sys.executable, "-c", program]) == b"True\n"


def test_numpys_results_are_born_aligned(workspace, add, placement):
    with zcopy.numpy_allocator():
        for _ in range(2):
            x, zeros = ramp() + 3, np.zeros(N, np.int32)
            assert not zeros.any()
            zeros += 1
            del zeros
        grown = np.arange(4)
        grown.resize(N, refcheck=False)
    assert x.ctypes.data % mmap.PAGESIZE == grown.ctypes.data % mmap.PAGESIZE == 0
    assert grown[:5].tolist() == [0, 1, 2, 3, 0]
    assert any(one.ctypes.data % mmap.PAGESIZE for one in [ramp() for _ in range(4)])
    io = zcopy.Io(workspace)
    io.set_inout("x", x)
    with io.run() as run:
        add(run["x"], run["x"], N, 1)
    assert_array_equal(x, ramp(4))
    assert io.placement("x").kind == placement


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


@pytest.mark.parametrize(("count", "mebibytes"), [(1, 512), (64, 8)])
def test_zeros_take_no_memory_until_they_are_written(count, mebibytes):
    before = resident_bytes()
    with zcopy.numpy_allocator():
        arrays = [np.zeros(mebibytes << 20, np.uint8) for _ in range(count)]
    assert resident_bytes() - before < 64 << 20
    assert arrays[0].ctypes.data % mmap.PAGESIZE == 0
    arrays[0][5] = 1
    arrays[0].resize(16, refcheck=False)
    assert arrays[0].tolist() == [0] * 5 + [1] + [0] * 10


def test_placement_is_foretold(workspace, placement):
    assert workspace.query_placement(aligned()).kind == placement
    assert workspace.query_placement("ordinary").kind == placement
    assert not workspace.query_placement(aligned()[1:]).in_place
    assert workspace.query_transfer(workspace) == "shared"


def test_every_route_that_allocates_reaches_a_kernel(workspace):
    source = "kernel void next(global int* x) { ++x[get_global_id(0)]; }"
    program, used = cl.Program(workspace.context, source).build(), []
    for route in workspace.routes:
        try:
            buffer = workspace.allocate(N, np.int32, route=route)
        except zcopy.Error:
            continue  # Some only import.
        with buffer.map("overwrite") as values:
            values[:] = ramp()
        kernel = cl.Kernel(program, "next")
        buffer.set_kernel_arg(kernel, 0)
        cl.enqueue_nd_range_kernel(workspace.queue, kernel, (N,), None)
        assert_array_equal(read(buffer), ramp(1))
        used.append(buffer.route)
    assert {"use-host-ptr", "staged", "device"} <= set(used)


def test_arena_has_one_address_and_ranges_at_any_offset(workspace, add):
    arena = workspace.allocate(N, np.int32, fixed_address=True)
    with arena.map("overwrite") as values:
        values[:] = ramp()
        assert values.ctypes.data == arena.host_address
    assert arena.view(12, 5).mem_offset == (arena.mem, 12)
    io = zcopy.Io(workspace)
    io.set_inout("range", arena, offset=12, used_bytes=20)
    before = workspace.counters().bytes_uploaded
    with io.run():
        pass
    assert workspace.counters().bytes_uploaded - before == (0 if arena.placement.in_place else 20)


def test_copies_and_transfers_take_buffers_and_crops(workspace):
    whole, expected = np.full((8, 10), -1, np.int32), np.full((8, 10), -1)
    expected[2:6, 3:7] = ramp().reshape(32, 32)[:4, :4]
    first, second = (one.allocate(16, np.int32) for one in (workspace, zcopy.Workspace()))
    workspace.copy(first, ramp().reshape(32, 32)[:4, :4])
    assert first.transfer_to(second) in ("shared", "bounced")
    workspace.copy(whole[2:6, 3:7], second)
    assert_array_equal(whole, expected)


def test_buffer_takes_a_new_backing(workspace, add):
    old, new = aligned(), aligned(50)
    with workspace.wrap(old) as buffer:
        add(buffer.mem, buffer.mem, N, 1)
        buffer.set_backing(new)
        add(buffer.mem, buffer.mem, N, 2)
        with pytest.raises(zcopy.Error, match="read-only"):
            buffer.set_backing(bytes(4))
    assert_array_equal([old, new], [ramp(1), ramp(52)])


def test_file_that_is_open_keeps_its_bytes(workspace, tmp_path):
    ramp().tofile(tmp_path / "file")
    with open(tmp_path / "file", "rb") as file:
        (tmp_path / "file").unlink()
        buffer = workspace.open_file(file.fileno(), dtype=np.int32)
    assert_array_equal(read(buffer), ramp())


def test_failure_that_no_call_can_raise_reaches_the_log(workspace):
    logged = []
    zcopy.set_log_callback(logged.append)
    gate, io = cl.UserEvent(workspace.context), zcopy.Io(workspace)
    with io.run() as run:
        run.wait_for(gate)
        run.end_async()
    gate.set_status(-5)
    del io, run
    assert eventually(lambda: logged)
    zcopy.set_log_callback(None)
    assert logged[0].status == "ZCOPY_ERROR_COMMAND_FAILED"


def test_selftest_refuses_a_file_that_is_no_report(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(zcopy.Error, match="notes"):
        zcopy.selftest(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"
    assert "OpenCL" in zcopy.opencl_source()
