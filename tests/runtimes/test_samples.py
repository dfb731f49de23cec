"""The samples that run pretrained models, against ONNX Runtime, in place and mirrored."""

import os
import re
import shutil
import signal
import subprocess
import sys
import wave

import av
import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

WIDTH, HEIGHT, FRAMES, SIDE = 322, 182, 2, 224


def output(*command, env=None):
    result = subprocess.run(command, capture_output=True, env=os.environ | (env or {}))
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
    return result.stdout


@pytest.fixture(params=["in place", "mirrored"])
def driver(request):
    return request.param, request.getfixturevalue("mirror") if request.param == "mirrored" else {}


@pytest.fixture(scope="module")
def resnet(source, build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    output(sys.executable, source / "samples/python/export_resnet.py", folder)
    weights = {
        name: one for name, one in load_file(folder / "model.safetensors").items() if one.ndim
    }
    output(build / "bin/zcopy", "align", folder / "model.safetensors", folder / "model.safetensors")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    return folder, lambda image: session.run(None, weights | {"image": image})[0][0]


def resized(plane):
    """The middle square of the frame, by linear interpolation along each axis."""
    for axis, size in enumerate((HEIGHT, WIDTH)):
        count = plane.shape[axis]
        centres = 0.5 + ((np.arange(SIDE) + 0.5) / SIDE - 0.5) * min(WIDTH, HEIGHT) / size
        plane = np.apply_along_axis(
            lambda line, at: np.interp(at, np.arange(len(line)), line),
            axis,
            plane,
            centres * count - 0.5,
        )
    return plane


def image_of(frame):
    luma, chroma = frame[: WIDTH * HEIGHT], frame[WIDTH * HEIGHT :].reshape(2, HEIGHT // 2, -1)
    return image_of_planes(luma.reshape(HEIGHT, WIDTH), *chroma)


def image_of_planes(luma, *chroma):
    y = (resized(luma) - 16) / 219
    u, v = ((resized(plane) - 128) / 224 for plane in chroma)
    rgb = np.clip([y + 1.402 * v, y - 0.344136 * u - 0.714136 * v, y + 1.772 * u], 0, 1)
    normal = (rgb.T - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return normal.T[None].astype(np.float32, order="C")


def test_video_gets_onnx_runtimes_scores(build, resnet, driver, tmp_path):
    (folder, reference), (placement, environment) = resnet, driver
    clip, scores = tmp_path / "clip.mp4", tmp_path / "scores.txt"
    scene = f"testsrc2=size={WIDTH}x{HEIGHT}:rate=1:duration={FRAMES}"
    output("ffmpeg", "-f", "lavfi", "-i", scene, clip)
    frames = np.frombuffer(output("ffmpeg", "-i", clip, "-f", "rawvideo", "-"), np.uint8)
    expected = [reference(image_of(frame)) for frame in frames.reshape(FRAMES, -1)]
    printed = output(build / "bin/sample_classify", folder, clip, scores, env=environment).decode()
    np.testing.assert_allclose(np.loadtxt(scores), expected, atol=2e-3)
    assert (folder / "labels.txt").read_text().splitlines()[expected[0].argmax()] in printed
    assert ("weights in place" in printed) == (placement == "in place")
    # Only the scores ever come to the host.
    assert f" {0 if placement == 'in place' else FRAMES * 4000} downloaded" in printed


@pytest.fixture
def classify(source, tmp_path):
    """The command of the Python sample, copied out of the checkout as a user would."""
    for name in ("classify.py", "preprocess.py", "v4l2_camera.py", "video_file.py"):
        shutil.copy(source / "samples/python" / name, tmp_path)
    return sys.executable, tmp_path / "classify.py"


def write_video(path, count, codec="mpeg4", pixels="yuv420p"):
    """Each frame has other blocks of random colours."""
    random = np.random.default_rng(0)
    with av.open(path, "w") as video:
        stream = video.add_stream(codec, width=WIDTH, height=HEIGHT, pix_fmt=pixels)
        for _ in range(count):
            blocks = random.integers(256, size=(HEIGHT // 14, WIDTH // 14, 3), dtype=np.uint8)
            rgb = blocks.repeat(14, axis=0).repeat(14, axis=1)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        video.mux(stream.encode())
    return path


def test_python_sample_is_under_60_lines(source):
    assert len((source / "samples/python/classify.py").read_text().splitlines()) < 60


def test_python_sample_gets_onnx_runtimes_scores(classify, resnet, driver, tmp_path):
    (folder, reference), (_, environment) = resnet, driver
    slots = int(re.search(r"SLOTS = (\d+)", classify[1].read_text())[1])
    clip, scores = write_video(tmp_path / "clip.mp4", slots + 1), tmp_path / "scores.txt"
    with av.open(clip) as video:
        expected = [reference(image_of(frame.to_ndarray().ravel())) for frame in video.decode()]
    printed = output(*classify, folder, clip, scores, env=environment).decode()
    np.testing.assert_allclose(np.loadtxt(scores), expected, atol=2e-3)
    labels = (folder / "labels.txt").read_text().splitlines()
    assert [line.rstrip() for line in printed.split("\r")[1:]] == [
        f"frame {step}: {labels[one.argmax()][:60]}".rstrip() for step, one in enumerate(expected)
    ]


@pytest.mark.parametrize("pixels", ["nv12", "yuyv422"])
def test_python_samples_kernel_reads_a_cameras_formats(source, monkeypatch, pixels):
    monkeypatch.syspath_prepend(source / "samples/python")
    import zcopy
    from preprocess import Preprocess

    random = np.random.default_rng(0)
    if pixels == "nv12":
        rows = random.integers(256, size=(HEIGHT * 3 // 2, WIDTH), dtype=np.uint8)
        planes = rows[:HEIGHT], rows[HEIGHT:, 0::2], rows[HEIGHT:, 1::2]
    else:
        rows = random.integers(256, size=(HEIGHT, WIDTH, 2), dtype=np.uint8)
        planes = rows[:, :, 0], rows[:, 0::2, 1], rows[:, 1::2, 1]
    picture = av.VideoFrame.from_ndarray(rows, pixels)
    workspace, image = zcopy.Workspace(), zcopy.empty((1, 3, SIDE, SIDE))
    io = zcopy.Io(workspace)
    io.set_input("frame", picture)
    io.set_output("image", image)
    with io.run() as run:
        Preprocess(workspace)(workspace.queue, picture, run.kernel_args("frame"), run["image"])
    np.testing.assert_allclose(image, image_of_planes(*planes), atol=2e-3)


@pytest.mark.parametrize(
    ("model", "video", "message"),
    [
        ("missing", "clip.mp4", "'missing' holds no model; write one with export_resnet.py"),
        (None, "missing.mp4", "'missing.mp4' cannot be opened .No such file.*; name a video"),
        (None, "sound.wav", "'sound.wav' has no video stream; name a video"),
        (None, "/dev/null", "'/dev/null' is not a camera .*; name a camera"),
        (None, "yuv444p.mkv", "yuv444p.*; .*yuv420p"),
        (None, "gray.mkv", "gray.*; .*yuv420p"),
    ],
)
def test_python_sample_explains_bad_input(classify, resnet, tmp_path, model, video, message):
    for pixels in ("yuv444p", "gray"):
        write_video(tmp_path / f"{pixels}.mkv", 1, "ffv1", pixels)
    with wave.open(str(tmp_path / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    command = [*classify, model or resnet[0], video]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert re.fullmatch(f".*{message}.*\n", result.stderr), result.stderr


def test_ctrl_c_ends_the_python_sample(classify, resnet, tmp_path):
    count, scores = 200, tmp_path / "scores.txt"
    command = [*classify, resnet[0], write_video(tmp_path / "clip.mp4", count), scores]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell's background jobs, and so their children, ignore the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as sample:
        assert sample.stdout.read(8) == b"\rframe 0"
        sample.send_signal(signal.SIGINT)
        _, errors = sample.communicate()
    assert (sample.returncode, errors) == (0, b"")
    assert 1 <= len(scores.read_text().splitlines()) < count


def test_benchmarks_contenders_get_onnx_runtimes_scores(source, build, resnet):
    folder, _ = resnet
    output(sys.executable, source / "benchmarks/real_work/resnet_examples.py", folder)
    printed = output(build / "bin/zcopy_real_work", "--verify-only", "resnet", folder)
    assert re.search(rb"zcopy, HostVector, tuned +verified", printed)


def test_installed_component_runs_a_model_with_no_python(source, build, resnet, mirror, tmp_path):
    folder, reference = resnet
    output("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    project = source / "tests/runtimes/consumer"
    output(
        "cmake", "-S", project, "-B", tmp_path, "-GNinja", f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix"
    )
    output("cmake", "--build", tmp_path)
    assert b"python3." not in re.sub(rb"=> \S+", b"", output("ldd", tmp_path / "app"))
    printed = output(
        tmp_path / "app", folder / "model.so", folder / "model.safetensors", env=mirror
    )
    best, placement = printed.decode().strip().split(", ")
    assert float(best) == pytest.approx(
        reference(np.full((1, 3, SIDE, SIDE), 0.5, np.float32)).max(), abs=2e-3
    )
    assert placement == "mirrored"


def test_cpp_interface(source, build, driver, tmp_path):
    export = "import sys, tvm_models; tvm_models.build_double().export_library(sys.argv[1])"
    output(
        sys.executable,
        "-c",
        export,
        tmp_path / "double.so",
        env={"PYTHONPATH": str(source / "tests/python")},
    )
    settings = {"ZCOPY_TEST_MODEL": str(tmp_path / "double.so"), "ZCOPY_TEST_PLACEMENT": driver[0]}
    output(build / "bin/tvm_tests", env=driver[1] | settings)


def test_tinygrad_gets_onnx_runtimes_embeddings(source, build, driver, tmp_path):
    placement, environment = driver
    published = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    output(build / "bin/zcopy", "align", published, tmp_path / "aligned")
    sample = source / "samples/python/tinygrad_sentences.py"
    printed = output(
        sys.executable, sample, "--weights", tmp_path / "aligned", env=environment
    ).decode()
    assert (
        ("weights in place" in printed)
        == (" 0 bytes downloaded" in printed)
        == (placement == "in place")
    )


def test_tinygrads_smallest_program(source, mirror):
    sample = source / "samples/python/tinygrad_minimal.py"
    assert output(sys.executable, sample, env=mirror).endswith(b" 42.0\n")
