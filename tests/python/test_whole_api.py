"""Files, images, streams, pools, the pipeline, several devices, raw handles and NumPy's allocator."""

import ctypes
import mmap
import subprocess
import sys

import numpy as np
import pyopencl as cl
import pytest
import zcopy
from numpy.testing import assert_array_equal
from test_io import N, aligned, ramp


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
    assert not isinstance(chunks[0].mems[0], cl.Buffer)
    with pytest.raises(zcopy.Error, match="one length"):
        pipeline.run(enqueue, inputs=[x], outputs=[y[1:]])


def test_buffer_moves_to_another_context(workspace, add):
    assert workspace.device in zcopy.devices()
    other = zcopy.Workspace(workspace.device)
    buffer = other.wrap(aligned(4))
    old = buffer.mem
    assert buffer.move_to(workspace) in ("shared", "bounced")
    add(buffer.mem, buffer.mem, N, 1)
    assert_array_equal(read(buffer), ramp(5))
    assert not isinstance(old, cl.Buffer)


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
