"""The video sample, on files that ffmpeg makes."""

import re
import subprocess

import numpy as np
import pytest


def ffmpeg(*arguments):
    command = ["ffmpeg", "-v", "error", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "a clip: é.mp4"
    source = "testsrc2=size=322x182:duration=1,fade=in:0:25"
    ffmpeg("-f", "lavfi", "-i", source, "-movflags", "+faststart", f"file:{path}")
    return path


def play(build, path):
    return subprocess.run([build / "bin/sample_video", path], capture_output=True, text=True)


def test_every_frame_has_the_brightness_that_ffmpeg_decodes(build, clip):
    pixels = np.frombuffer(ffmpeg("-i", f"file:{clip}", "-f", "rawvideo", "-"), np.uint8)
    expected = pixels.reshape(25, -1)[:, : 322 * 182].mean(axis=1)
    result = play(build, clip)
    seen = [float(value) for value in re.findall(r"frame \d+: (\S+)", result.stdout)]
    assert seen == pytest.approx(expected, abs=1e-3)
    assert ": 0 bytes uploaded" in result.stdout
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("share", "message"), [(0.7, "is cut short"), (0.999, "is cut short"), (0, "cannot be opened")]
)
def test_truncated_video_says_so(build, clip, tmp_path, share, message):
    whole = clip.read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: int(len(whole) * share)])
    result = play(build, tmp_path / "cut.mp4")
    assert result.returncode == 1
    assert message in result.stderr


def test_benchmark_checks_every_entrants_bytes(build, tmp_path):
    if not (build / "bin/zcopy_video").exists():
        pytest.skip("a sanitizer's build has no benchmarks")
    ffmpeg("-f", "lavfi", "-i", "testsrc2=size=64x32:duration=1", tmp_path / "clip.mp4")
    command = [build / "bin/zcopy_video", tmp_path / "clip.mp4", "--seconds", "0"]
    assert subprocess.check_output(command, text=True).count("zcopy, three in flight") == 2
