"""Arrays with other bytes between their rows."""

import numpy as np
import pyopencl as cl
import pytest
import zcopy

CROPS = {
    "left": np.s_[:, :24],
    "middle": np.s_[3:17, 5:30],
    "bottom-up": np.s_[::-1],
    "bottom-up crop": np.s_[15:2:-1, 7:20],
    "every third row": np.s_[::3],
    "whole rows": np.s_[4:9],
    "one row": np.s_[4:5, 3:11],
    "batch of one": np.s_[None, 2:12, 1:9],
}


@pytest.fixture(scope="module")
def invert(workspace):
    source = """kernel void invert(global const uchar* a, int a_offset, int a_pitch,
                                   global uchar* b, int b_offset, int b_pitch) {
                  const int x = get_global_id(0), y = get_global_id(1);
                  b[b_offset + y * b_pitch + x] = ~a[a_offset + y * a_pitch + x];
                }"""
    kernel = cl.Program(workspace.context, source).build().invert

    def launch(run, source, target, shape):
        size = (shape[-2] * shape[-1], shape[-3])
        kernel(workspace.queue, size, None, *run.strided(source), *run.strided(target))

    return launch


def picture(seed):
    made = zcopy.empty((20, 40, 3), np.uint8)
    made[:] = np.random.default_rng(seed).integers(0, 256, made.shape)
    return made


@pytest.mark.parametrize("crop", CROPS.values(), ids=CROPS)
def test_a_crop_is_read_and_written_and_nothing_beside_it(workspace, invert, crop):
    source, target = picture(1), picture(2)
    with zcopy.Io(workspace) as io:
        for seed in (3, 4):
            source[:] = picture(seed)
            expected = target.copy()
            expected[crop] = ~source[crop]
            io.set_input("a", source[crop])
            io.set_output("b", target[crop])
            with io.run() as run:
                invert(run, "a", "b", source[crop].shape)
            assert (target == expected).all()


def test_a_crop_is_updated_where_it_is(workspace, invert, placement):
    frame = picture(1)
    expected = frame.copy()
    expected[:, :24] = ~frame[:, :24]
    with zcopy.Io(workspace) as io:
        io.set_inout("a", frame[:, :24])
        with io.run() as run:
            invert(run, "a", "a", (20, 24, 3))
        assert io.placement("a").in_place == (placement == "in place")
    assert (frame == expected).all()


def test_a_buffer_has_the_pitch_of_its_shape(workspace):
    with zcopy.Io(workspace) as io:
        io.set_input("a", workspace.allocate((5, 7), np.float32))
        with io.run() as run:
            assert run.strided("a")[1:] == (0, 28)


def test_a_kernel_that_takes_no_pitch_is_refused_until_the_array_is_dense(workspace):
    frame = picture(1)
    with zcopy.Io(workspace) as io:
        io.set_input("a", frame[:, :24])
        with io.run() as run, pytest.raises(zcopy.Error, match="run.strided"):
            run["a"]
        io.set_input("a", frame)
        with io.run() as run:
            assert run["a"].size == frame.nbytes


@pytest.mark.parametrize(
    ("bad", "text"),
    [
        (np.zeros((8, 8))[:, ::2], "its rows are not dense"),
        (np.zeros((8, 8, 3))[..., ::-1], "its rows are not dense"),
        (np.broadcast_to(np.zeros(8), (4, 8)), "its rows overlap"),
        (np.lib.stride_tricks.sliding_window_view(np.zeros(8), 3), "its rows overlap"),
    ],
)
def test_rows_that_a_pitch_cannot_describe_are_refused(workspace, bad, text):
    with pytest.raises(zcopy.Error, match=text):
        zcopy.Io(workspace).set_input("a", bad)
