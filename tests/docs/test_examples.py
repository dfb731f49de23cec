"""The README and the docs: their code is in a sample that CI runs, and their commands work."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# The starts of the commands that something else runs.
RUN_ELSEWHERE = (
    # This test is running inside it.
    "scripts/test",
    # scripts/install-python installs this extra.
    'pip install ".[tvm-sample]" ',
    # tests/runtimes runs these three, and compares their scores with ONNX Runtime's.
    "python samples/python/export_resnet.py resnet ",
    "build/dev/bin/sample_classify resnet video.mp4",
    "python samples/python/classify.py resnet video.mp4",
)
# How the tests must differ from a user.
CHANGES = {
    # They have no GPU, and CTest runs the whole of this suite.
    "=gpu ZCOPY_TEST_PLACEMENT=mirrored": "=pocl GTEST_FILTER='*Placements*'",
    # A busy machine could reach the default limit, and a step would then count as hung.
    "zcopy selftest": "zcopy selftest --step-seconds 600",
    # The times are not looked at.
    "tvm_sentences.py": "tvm_sentences.py --runs 1",
}
FOR_PIP = {
    "PIP_CONSTRAINT": "scripts/pins/pip.txt",
    # Newer versions of pip take an isolated build's constraints from this one.
    "PIP_BUILD_CONSTRAINT": "scripts/pins/pip.txt",
    # In the usual folder, an isolated build would make scripts/install-python start anew.
    "SKBUILD_BUILD_DIR": "build/wheel-isolated",
    # No compiler cache knows an isolated build's paths, and nothing runs what it makes.
    "SKBUILD_CMAKE_BUILD_TYPE": "None",
}


def blocks(*languages):
    for page in PAGES:
        for language, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M):
            # Nothing here can run the steps for Android, and that page says so.
            known = ("c", "cpp", "python", "sh", "console", "text", "mermaid")
            assert language in known or page.name == "android.md", page
            if language in languages:
                yield pytest.param(text, id=page.name)


def squeezed(text):
    return "".join(text.split())


@pytest.mark.parametrize("code", blocks("c", "cpp", "python"))
def test_code_is_quoted_from_a_sample(code):
    samples = [
        file for file in (ROOT / "samples").rglob("*") if file.suffix in (".c", ".cpp", ".py")
    ]
    assert any(squeezed(code) in squeezed(file.read_text()) for file in samples)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_function_names_exist(page):
    text = page.read_text()
    for target in re.findall(r"(?<!\[&)\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    headers = "".join(file.read_text() for file in (ROOT / "include").rglob("*.h"))
    assert set(re.findall(r"`(zcopy_\w+)[`(]", text)) <= set(re.findall(r"zcopy_\w+", headers))


def scratch_python(folder):
    """It sees the packages in build/python, but installs elsewhere, as other tests use those."""
    subprocess.run(
        [ROOT / "build/python/bin/python", "-m", "venv", "--without-pip", folder], check=True
    )
    (packages,) = ROOT.glob("build/python/lib/*/site-packages")
    (folder / packages.relative_to(ROOT / "build/python") / "shared.pth").write_text(str(packages))
    return folder / "bin/python"


@pytest.fixture
def shell(build, tmp_path):
    """Runs a line as a user who has the files that the docs name."""
    signature = "kernel void k(global const float* a, {}global float* out)"
    body = " { out[get_global_id(0)] = a[get_global_id(0)]; }"
    (tmp_path / "kernel.cl").write_text(signature.format("") + body)
    (tmp_path / "add.cl").write_text(signature.format("global const float* b, ") + body)
    for name in ("a.npy", "b.npy"):
        np.save(tmp_path / name, np.ones(8, np.float32))
    (tmp_path / "your-program").symlink_to(build / "bin/sample_minimal")
    header = b'{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}'
    (tmp_path / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + b"1")
    path = f"{build}/bin:{ROOT}/build/python/bin:{os.environ['PATH']}"

    def run(line, env=None):
        for old, new in (CHANGES | {"~": str(tmp_path)}).items():
            line = line.replace(old, new)
        folder = ROOT if line.startswith(("cmake", "pip")) else tmp_path
        line = re.sub(r"(?<!\S)(scripts|samples|build)/", rf"{ROOT}/\1/", line)
        if line.startswith("pip"):
            line = f"{scratch_python(tmp_path / 'venv')} -m {line}"
        environment = os.environ | FOR_PIP | {"PATH": path, "PWD": str(folder)} | (env or {})
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(line, shell=True, cwd=folder, env=environment, **options)

    return run


@pytest.mark.parametrize("commands", blocks("sh"))
def test_commands_work(shell, commands):
    for line in commands.splitlines():
        if not line.startswith(RUN_ELSEWHERE):
            result = shell(line)
            assert result.returncode == 0, f"{line}\n{result.stdout}"


@pytest.mark.parametrize("session", blocks("text"))
def test_output_is_as_shown(shell, session, slow_clock):
    command, *shown = session.splitlines()
    printed = shell(command.removeprefix("$ "), slow_clock).stdout.splitlines()
    assert [line for line in shown if line not in printed] == []


def test_every_quirk_is_described():
    table = (ROOT / "src/driver/quirks.cpp").read_text()
    section = (ROOT / "docs/drivers.md").read_text().split("## Quirks")[1]
    described = re.findall(r"^\| `([a-z-]+)` \|", section, re.M)
    assert sorted(described) == sorted(re.findall(r'QuirkEntry\{\s*"([a-z-]+)"', table))
