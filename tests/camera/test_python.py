"""Python on a real Linux kernel: the camera of samples/python/classify.py, and dma-buf heaps.

scripts/test-camera runs this in a virtual machine, where both cameras are vivid's.
"""

import fcntl
import mmap
import os
import signal
import struct
from contextlib import closing
from itertools import islice

import numpy as np
import pyopencl as cl
import pytest
import v4l2_camera as v4l2
import zcopy
from preprocess import SIDE, Preprocess

SINGLE_PLANAR, MULTI_PLANAR = "/dev/video0", "/dev/video1"
SLOTS = 2
S_CTRL = v4l2.request_code(v4l2.READ | v4l2.WRITE, 28, 8)
# vivid's own controls.
TEST_PATTERN, OSD_TEXT_MODE, INJECT_BUFFER_ERROR = 0xF0F000, 0xF0F001, 0xF0F042
COLOUR_SQUARES, NO_TEXT = 4, 2


def set_control(path, control, value):
    with open(path, "rb", buffering=0) as device:
        fcntl.ioctl(device, S_CTRL, struct.pack("Ii", control, value))


@pytest.fixture(scope="module", autouse=True)
def still_picture():
    """Both cameras show the same picture in every frame. It varies along both axes."""
    for path in (SINGLE_PLANAR, MULTI_PLANAR):
        set_control(path, TEST_PATTERN, COLOUR_SQUARES)
        set_control(path, OSD_TEXT_MODE, NO_TEXT)


@pytest.fixture(scope="module")
def workspace():
    return zcopy.Workspace()


@pytest.fixture(scope="module")
def preprocess(workspace):
    return Preprocess(workspace)


@pytest.fixture
def after_ioctl(monkeypatch):
    """Has a function see, or change, each of the driver's answers to one request."""

    def watch(watched, function):
        ioctl = fcntl.ioctl

        def wrapper(device, request, argument):
            ioctl(device, request, argument)
            if request == watched:
                function(argument)

        monkeypatch.setattr(fcntl, "ioctl", wrapper)

    return watch


def frame_through_read(workspace, fourcc, pixels):
    """A frame of the single-planar camera, by no part of the code under test but its structs."""
    with open(SINGLE_PLANAR, "r+b", buffering=0) as device:
        form = v4l2.Format(v4l2.BUF_TYPE_VIDEO_CAPTURE)
        fcntl.ioctl(device, v4l2.G_FMT, form)
        pix = form.fmt.pix
        pix.pixelformat, pix.bytesperline = int.from_bytes(fourcc, "little"), 0
        fcntl.ioctl(device, v4l2.S_FMT, form)
        memory = np.frombuffer(device.read(pix.sizeimage), np.uint8)
    return zcopy.Frame(workspace, pixels, pix.width, pix.height, [zcopy.Plane(memory)])


def images_of(workspace, preprocess, frames, give_back):
    """The loop of classify.py, without the model."""
    images = [zcopy.empty((3, SIDE, SIDE)) for _ in range(SLOTS)]
    results = []

    def keep(slot, error):
        give_back()
        assert error is None
        results.append(images[slot.index].copy())
        images[slot.index].fill(np.nan)

    with zcopy.Ring(workspace, SLOTS, keep) as ring:
        for frame in frames:
            slot = ring.take()
            slot.io.set_input("frame", frame)
            slot.io.set_output("image", images[slot.index])
            with ring.submit() as run:
                preprocess(slot.queue, frame, run.kernel_args("frame"), run["image"])
    return results


@pytest.mark.parametrize(
    ("path", "fourcc", "fourcc_to_read"),
    [
        (SINGLE_PLANAR, b"NV12", b"NV12"),
        (SINGLE_PLANAR, b"YU12", b"YU12"),
        (MULTI_PLANAR, b"NM12", b"NV12"),
        (MULTI_PLANAR, b"YM12", b"YU12"),
        (MULTI_PLANAR, b"YUYV", b"YUYV"),
    ],
)
def test_ring_sees_what_read_gives(
    workspace, preprocess, monkeypatch, after_ioctl, path, fourcc, fourcc_to_read
):
    pixels = v4l2.FORMATS[fourcc]
    reference = frame_through_read(workspace, fourcc_to_read, pixels)
    (expected,) = images_of(workspace, preprocess, [reference], lambda: None)
    assert expected.std(axis=1).min() > 0 and expected.std(axis=2).max() > 0

    # The camera lacks the first of these.
    monkeypatch.setattr(v4l2, "FORMATS", {b"MJPG": "none", fourcc: pixels})
    filled, exported = [], []
    after_ioctl(v4l2.DQBUF, filled.append)
    after_ioctl(v4l2.EXPBUF, lambda buffer: exported.append((buffer.index, buffer.plane)))
    with closing(v4l2.Camera(workspace, path, SLOTS)) as camera:
        images = images_of(workspace, preprocess, islice(camera, 7), camera.give_back_oldest)
        assert next(iter(camera)).placement.kind == "in place"
    assert [np.array_equal(image, expected) for image in images] == [True] * 7
    assert len(set(exported)) == len(exported) > 0
    assert len({buffer.index for buffer in filled}) < 7


def test_data_offset_is_honoured_also_when_it_changes(workspace, monkeypatch, after_ioctl):
    def luma(frame):
        with frame.map("read") as planes:
            return planes[0].ravel().copy()

    def start_earlier(buffer):
        buffer.planes[0].data_offset -= 4

    expected = luma(frame_through_read(workspace, b"NV12", "NV12"))
    # vivid puts a header before the luma of NV16M, which is otherwise like that of NV12.
    monkeypatch.setattr(v4l2, "FORMATS", {b"NM16": "NV12"})
    offsets = []
    after_ioctl(v4l2.DQBUF, lambda buffer: offsets.append(buffer.planes[0].data_offset))
    with closing(v4l2.Camera(workspace, MULTI_PLANAR, SLOTS)) as camera:
        for frame in islice(camera, SLOTS + 2):
            assert offsets[-1] > 0
            assert np.array_equal(luma(frame), expected)
            camera.give_back_oldest()
        after_ioctl(v4l2.DQBUF, start_earlier)
        assert np.array_equal(luma(next(iter(camera)))[4:], expected[:-4])


@pytest.mark.parametrize("path", [SINGLE_PLANAR, MULTI_PLANAR])
def test_damaged_buffers_go_straight_back(workspace, after_ioctl, path):
    damaged = []
    after_ioctl(v4l2.DQBUF, lambda buffer: damaged.append(buffer.flags & v4l2.BUF_FLAG_ERROR != 0))
    with closing(v4l2.Camera(workspace, path, SLOTS)) as camera:
        # The camera would run out of buffers if it did not get these back.
        for _ in islice(camera, 100):
            assert not damaged[-1]
            if sum(damaged) > SLOTS + 2:
                return
            set_control(path, INJECT_BUFFER_ERROR, 1)
            camera.give_back_oldest()
    pytest.fail("vivid damaged too few buffers")


def test_separate_fields_are_refused(workspace, after_ioctl):
    after_ioctl(v4l2.S_FMT, lambda form: setattr(form.fmt.pix, "field", v4l2.FIELD_SEQ_TB))
    with pytest.raises(OSError, match="separate fields; name a progressive camera"):
        v4l2.Camera(workspace, SINGLE_PLANAR, SLOTS)


def test_only_the_part_that_the_driver_fills_is_seen(workspace, monkeypatch):
    with frame_through_read(workspace, b"NV12", "NV12").map("read") as planes:
        expected = planes[0][2:22, 4:44].copy()
    ioctl = fcntl.ioctl

    # vivid's webcam always fills the whole buffer.
    def with_selection(device, request, argument):
        if request != v4l2.G_SELECTION:
            return ioctl(device, request, argument)
        argument.left, argument.top, argument.width, argument.height = 4, 2, 40, 20

    monkeypatch.setattr(fcntl, "ioctl", with_selection)
    with (
        closing(v4l2.Camera(workspace, SINGLE_PLANAR, SLOTS)) as camera,
        next(iter(camera)).map("read") as planes,
    ):
        assert np.array_equal(planes[0], expected)


def test_too_few_buffers_are_refused(workspace, after_ioctl):
    after_ioctl(v4l2.REQBUFS, lambda request: setattr(request, "count", SLOTS))
    with pytest.raises(OSError, match="only 2 buffers; use fewer slots"):
        v4l2.Camera(workspace, SINGLE_PLANAR, SLOTS)


def test_camera_with_no_known_format_is_refused(workspace, monkeypatch):
    monkeypatch.setattr(v4l2, "FORMATS", {b"MJPG": "none"})
    with pytest.raises(OSError, match="has none of"):
        v4l2.Camera(workspace, SINGLE_PLANAR, SLOTS)


def test_busy_camera_is_refused(workspace):
    with (
        closing(v4l2.Camera(workspace, SINGLE_PLANAR, SLOTS)),
        pytest.raises(OSError, match="busy.*name a camera that is free"),
    ):
        v4l2.Camera(workspace, SINGLE_PLANAR, SLOTS)


def test_ctrl_c_ends_the_wait_for_a_frame(workspace):
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with closing(v4l2.Camera(workspace, SINGLE_PLANAR, SLOTS)) as camera:
        # With every buffer taken, no frame can come.
        list(islice(camera, SLOTS + 2))
        with pytest.raises(KeyboardInterrupt):
            signal.alarm(1)
            next(iter(camera))
    signal.signal(signal.SIGALRM, handler)


def test_kernel_reads_and_writes_an_imported_dma_buf(workspace):
    source = "kernel void twice(global int* x) { x[get_global_id(0)] *= 2; }"
    twice = cl.Program(workspace.context, source).build().twice
    values = np.arange(2048, dtype=np.int32)
    allocated = workspace.allocate_dma_buf(values.shape, values.dtype)
    with allocated.map("write") as array:
        array[:] = values
    descriptor = allocated.export()
    # The descriptor alone keeps the memory.
    allocated.release()

    io = zcopy.Io(workspace)
    io.set_inout("x", workspace.import_memory(descriptor, values.shape, values.dtype, "read-write"))
    with io.run() as run:
        twice(workspace.queue, values.shape, None, run["x"])
    assert io.placement("x").kind == "in place"
    with mmap.mmap(descriptor, values.nbytes) as pages:
        assert pages[:] == (2 * values).tobytes()
    os.close(descriptor)
