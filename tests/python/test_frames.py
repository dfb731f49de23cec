"""Frames, PyAV's pictures, image views, imports and fences."""

import gc
import mmap
import os
import select
import tempfile

import av
import numpy as np
import pyopencl as cl
import pytest
import zcopy
from numpy.testing import assert_array_equal
from test_io import COMPLETE, N, aligned, ramp

SOURCE = """
kernel void read_rows(global const uchar* plane, int offset, int pitch, global uchar* rows) {
  const int x = get_global_id(0), y = get_global_id(1);
  rows[y * get_global_size(0) + x] = plane[offset + y * pitch + x];
}
kernel void invert(global uchar* plane, int offset, int pitch) {
  plane[offset + (int)get_global_id(1) * pitch + (int)get_global_id(0)] ^= 255;
}
kernel void read_image(read_only image2d_t image, global uchar4* pixels) {
  const int2 at = (int2)(get_global_id(0), get_global_id(1));
  pixels[at.y * get_global_size(0) + at.x] = convert_uchar4_sat_rte(255 * read_imagef(image, at));
}"""


@pytest.fixture(scope="module")
def kernels(workspace):
    program = cl.Program(workspace.context, SOURCE).build()
    return {kernel.function_name: kernel for kernel in program.all_kernels()}


@pytest.fixture
def io(workspace):
    with zcopy.Io(workspace) as made:
        yield made


@pytest.fixture
def check_planes(workspace, kernels, io):
    """Binds a frame, and checks that a kernel reads these rows in its planes."""

    def check(frame, expected, **run_options):
        io.set_input("frame", frame)
        seen = [np.zeros(plane.shape, np.uint8) for plane in expected]
        for index, rows in enumerate(seen):
            io.set_output(f"rows {index}", rows)
        with io.run(**run_options) as run:
            arguments = run.kernel_args("frame")
            assert len(arguments) == 3 * len(expected)
            for index, rows in enumerate(seen):
                plane = arguments[3 * index : 3 * index + 3]
                target = run[f"rows {index}"]
                kernels["read_rows"](workspace.queue, rows.shape[::-1], None, *plane, target)
        for index, (rows, wanted) in enumerate(zip(seen, expected, strict=True)):
            io.unbind(f"rows {index}")
            assert_array_equal(rows, wanted)

    return check


def noise(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def memory_file(contents):
    """It stands in for a dma-buf, as the tests in a virtual machine use real ones."""
    with tempfile.TemporaryFile(dir="/dev/shm") as file:
        file.write(contents.tobytes())
        return os.dup(file.fileno())


@pytest.mark.parametrize("rows", [np.s_[:], np.s_[::-1]])
def test_planes_are_arrays_with_their_own_pitches(workspace, check_planes, rows):
    luma, u, v = noise((30, 64), 1), noise((15, 40), 2), noise((15, 25), 3)
    planes = [luma[rows, 3:53], u[rows, :25], v[rows]]
    frame = zcopy.Frame(workspace, "I420", 50, 30, planes, crop=(4, 2, 21, 9))
    assert (frame.format, frame.width, frame.height) == ("I420", 21, 9)
    for seed in (1, 5):
        whole = noise((30, 64), seed)[rows], noise((15, 40), 2)[rows], noise((15, 25), 3)[rows]
        check_planes(frame, [whole[0][2:11, 7:28], whole[1][1:6, 2:13], whole[2][1:6, 2:13]])
        # Once it is bound, it is its producer's between runs.
        luma[:] = noise((30, 64), 5)


@pytest.mark.parametrize("kind", ["array", "bytes", "buffer", "descriptor"])
def test_one_piece_of_memory_has_all_planes(workspace, check_planes, placement, kind):
    array = zcopy.empty((48, 256), np.uint8)
    array[:] = noise((48, 256))
    plane = array
    if kind == "descriptor":
        plane = zcopy.Plane(memory_file(array), pitch=256)
    elif kind != "array":
        plane = zcopy.Plane(workspace.wrap(array) if kind == "buffer" else array.ravel(), 0, 256)
    with zcopy.Frame(workspace, "NV12", 200, 32, [plane]) as frame:
        if kind == "descriptor":
            os.close(plane.memory)
        else:
            assert frame.placement.in_place == (placement == "in place")
        expected = [noise((48, 256))[:32, :200], noise((48, 256))[32:, :200]]
        with frame.map("read") as planes:
            for seen, wanted in zip(planes, expected, strict=True):
                assert_array_equal(seen, wanted)
        check_planes(frame, expected)
    assert "released" in repr(frame)


@pytest.mark.parametrize("kind", ["array", "descriptor"])
def test_writes_stay_inside_the_crop(workspace, kernels, io, kind):
    array = noise((20, 64))
    plane = array
    if kind == "descriptor":
        plane = zcopy.Plane(memory_file(array), pitch=64)
        array = np.ndarray((20, 64), np.uint8, mmap.mmap(plane.memory, array.nbytes))
    crop = {"crop": (8, 3, 10, 5), "device_access": "read-write"}
    with zcopy.Frame(workspace, "GREY", 60, 20, [plane], **crop) as frame:
        with frame.map() as (rows,):
            rows[0] = 1
            with pytest.raises(zcopy.Error, match="is mapped"):
                frame.release()
        assert not rows.flags.writeable
        kernels["invert"](workspace.queue, (10, 2), None, *frame.kernel_args())
        io.set_inout("frame", frame)
        with io.run() as run:
            kernels["invert"](workspace.queue, (10, 5), None, *run.kernel_args("frame"))
    expected = noise((20, 64))
    expected[3, 8:18] = 1
    expected[5:8, 8:18] ^= 255
    assert_array_equal(array, expected)
    if kind == "descriptor":
        os.close(plane.memory)


def test_map_of_a_frame_counts_as_one_of_its_buffer(workspace):
    buffer = workspace.wrap(noise(64))
    frame = zcopy.Frame(workspace, "GREY", 8, 8, [buffer], device_access="read-write")
    with frame.map():
        for call in (buffer.release, buffer.map().__enter__):
            with pytest.raises(zcopy.Error, match="is mapped"):
                call()
    with buffer.map(), pytest.raises(zcopy.Error, match="is mapped"):
        frame.map().__enter__()
    buffer.release()


@pytest.mark.parametrize(
    ("arguments", "options", "text"),
    [
        (("NV12", 8, 8, [noise((8, 8))]), {}, "plane 1 needs bytes"),
        (("GREY", 9, 8, [noise((8, 8))]), {}, "pitch of 8"),
        (("GREY", 9, 4, [noise((8, 16))[:, :8]]), {}, "between the rows"),
        (("I420", 8, 4, [noise((8, 16))[:, :8]]), {}, "between the rows"),
        (("GREY", 4, 4, [noise((4, 4)), noise((4, 4))]), {}, "has 1 planes"),
        (("GREY", 4, 4, [noise((4, 4)).T]), {}, "not dense"),
        (("RGB", 4, 4, [noise((4, 4, 4))]), {}, "pixels have 4 bytes"),
        (("GREY", 4, 4, [np.zeros((4, 4), np.float32)]), {}, "pixels have 4 bytes"),
        (("GREY", 4, 4, noise((4, 4))), {}, "a list"),
        (("nv12", 4, 4, [noise((6, 4))]), {}, "'NV12'"),
        (("NV12", 4, 4, [noise((6, 4))]), {"crop": (1, 0, 2, 2)}, "even"),
        (("NV12", 4, 4, [noise((6, 4))]), {"crop": (-2, 0, 2, 2)}, "crop is -2"),
        (("GREY", 4, 4, [zcopy.Plane(2**32 + 1)]), {}, "descriptor is 4294967297"),
        (("GREY", 4, 4, [bytes(16)]), {"device_access": "write"}, "read-only"),
        (("GREY", 4, 4, [bytes(16)]), {"modifier": 1 << 56 | 1}, "LINEAR"),
    ],
)
def test_layout_that_would_be_misread_is_refused(workspace, arguments, options, text):
    with pytest.raises(zcopy.Error, match=text):
        zcopy.Frame(workspace, *arguments, **options)


# The bytes in a row and the rows of each plane, for 51 by 31 pixels.
PLANES = {
    "gray": [(51, 31)],
    "yuv420p": [(51, 31), (26, 16), (26, 16)],
    "nv12": [(51, 31), (52, 16)],
    "p010le": [(102, 31), (104, 16)],
    "yuyv422": [(104, 31)],
    "rgb24": [(153, 31)],
    "bgra": [(204, 31)],
    "yuv422p10le": [(102, 31), (52, 31), (52, 31)],
    "yuva444p": 4 * [(51, 31)],
    "pal8": [(51, 31), (1024, 1)],
}


def picture_of(name):
    """A picture of noise, also in its padding, and the rows of its planes."""
    picture, expected = av.VideoFrame(51, 31, name), []
    for seed, (plane, (row_bytes, rows)) in enumerate(
        zip(picture.planes, PLANES[name], strict=True)
    ):
        plane.update(noise(plane.buffer_size, seed))
        expected.append(noise(plane.buffer_size, seed).reshape(rows, -1)[:, :row_bytes])
    return picture, expected


@pytest.mark.parametrize("name", PLANES)
def test_picture_binds_as_it_is_or_as_a_frame(workspace, io, check_planes, name):
    picture, expected = picture_of(name)
    check_planes(picture, expected)
    io.unbind("frame")
    check_planes(zcopy.Frame.from_av(workspace, picture), expected)


def test_picture_may_be_cropped_or_flipped(workspace, check_planes):
    picture, (luma, chroma) = picture_of("nv12")
    frame = zcopy.Frame.from_av(workspace, picture, crop=(10, 4, 20, 8))
    del picture
    gc.collect()
    check_planes(frame, [luma[4:12, 10:30], chroma[2:6, 10:30]])
    rgba = noise((6, 5, 4))
    flipped = av.VideoFrame.from_bytes(rgba.tobytes(), 5, 6, "rgba", flip_vertical=True)
    check_planes(flipped, [rgba[::-1].reshape(6, 20)])


def test_name_takes_pictures_of_any_planes_and_arrays_in_turn(io, check_planes):
    for name in ("yuv420p", "gray", "yuva444p", "nv12"):
        check_planes(*picture_of(name))
    with io.run() as run, pytest.raises(zcopy.Error, match="kernel_args"):
        run["frame"]
    check_planes(noise((4, 9)), [noise((4, 9))])
    assert repr(io) == "<zcopy.Io of ['frame']>"


def test_decoded_pictures_reach_kernels_with_no_copy(workspace, kernels, io, placement):
    encoder = av.CodecContext.create("mpeg4", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 1920, 1080, "yuv420p", 1
    ramps = (np.arange(1620)[:, None] // 8 + np.arange(1920) // 16).astype(np.uint8)
    sources = [av.VideoFrame.from_ndarray(ramps + 9 * step, "yuv420p") for step in range(3)]
    packets = [packet for source in [*sources, None] for packet in encoder.encode(source)]
    decoder = av.CodecContext.create("mpeg4", "r")
    corner = workspace.allocate((8, 960), np.uint8)
    for picture in (picture for packet in packets for picture in decoder.decode(packet)):
        before = workspace.counters()
        io.set_input("frame", picture)
        with io.run() as run:
            plane = run.kernel_args("frame")[6:]
            kernels["read_rows"](workspace.queue, (960, 8), None, *plane, corner.mem)
        after = workspace.counters()
        moved = (
            after.bytes_uploaded - before.bytes_uploaded + after.bytes_copied - before.bytes_copied
        )
        assert (moved == 0) == io.placement("frame").in_place == (placement == "in place")
        with corner.map("read") as seen:
            assert_array_equal(seen, picture.to_ndarray()[1350:].reshape(540, 960)[:8])


@pytest.mark.parametrize("kind", ["frame", "view"])
def test_images_of_a_frame_and_of_a_buffer(workspace, kernels, io, kind):
    array = zcopy.empty((9, 64, 4), np.uint8)
    array[:] = noise((9, 64, 4))
    if kind == "frame":
        image = zcopy.Frame(workspace, "RGBA", 64, 9, [array], crop=(0, 2, 50, 6), as_images=True)
    else:
        image = workspace.wrap(array).view_image(512, (6, 50, 4), pitch=256, normalized=True)
    pixels = np.zeros((6, 50, 4), np.uint8)
    io.set_input("image", image)
    io.set_output("pixels", pixels)
    for seed in (0, 1):
        with io.run() as run:
            (mem,) = run.kernel_args("image") if kind == "frame" else (run["image"],)
            kernels["read_image"](workspace.queue, (50, 6), None, mem, run["pixels"])
        assert_array_equal(pixels, noise((9, 64, 4), seed)[2:8, :50])
        array[:] = noise((9, 64, 4), 1)


def test_import_is_its_producers_between_runs_and_can_be_exported(workspace, io, add):
    fd = memory_file(ramp())
    buffer = workspace.import_memory(fd, N, np.int32)
    os.close(fd)
    io.set_inout("x", buffer)
    exported = buffer.export()
    producers = np.ndarray(N, np.int32, mmap.mmap(exported, 4 * N))
    os.close(exported)
    for first in (5, 50):
        producers[:] = ramp(first)
        with io.run() as run:
            add(run["x"], run["x"], N, 1)
        assert_array_equal(producers, ramp(first + 1))
    with pytest.raises(zcopy.Error, match="no such heap"):
        workspace.allocate_dma_buf(N, heap="no such heap")


def test_fences_pass_both_ways(workspace, io, add):
    x, y, ready = aligned(), aligned(), os.eventfd(0)
    io.set_input("x", x)
    io.set_output("y", y)
    produced = workspace.import_fence(ready)
    assert produced.command_execution_status != COMPLETE
    x[:] = ramp(30)
    os.eventfd_write(ready, 1)
    gate = cl.UserEvent(workspace.context)
    with io.run(wait_for=[produced]) as run:
        add(run["x"], run["y"], N, 1)
        run.wait_for(gate)
        consumed = workspace.export_fence(gate)
        assert select.select([consumed.fd], [], [], 0)[0] == []
        gate.set_status(COMPLETE)
    assert select.select([consumed.fd], [], [], 120)[0] == [consumed.fd]
    assert_array_equal(y, ramp(31))
    os.close(ready)
    os.close(consumed.fd)


@pytest.mark.parametrize("loop", ["run", "ring"])
def test_failed_producer_fails_the_start(workspace, io, loop):
    failed = cl.UserEvent(workspace.context)
    failed.set_status(-5)
    begin = io.run if loop == "run" else zcopy.Ring(workspace).submit
    with pytest.raises(zcopy.Error) as raised, begin(wait_for=[failed]):
        pass
    assert raised.value.status == "ZCOPY_ERROR_COMMAND_FAILED"
