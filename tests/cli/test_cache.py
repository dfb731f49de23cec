"""`zcopy cache`, and the bar that it and `zcopy align` draw."""

import json
import os
import pty
import struct
import subprocess

import pytest

BYTES = 3 << 20


@pytest.fixture
def model(tmp_path):
    """Its tensor starts at an odd offset, and its name would clear a terminal."""
    header = json.dumps({"w": {"dtype": "U8", "shape": [BYTES], "data_offsets": [0, BYTES]}})
    path = tmp_path / "m\x1b[2J\n.safetensors"
    path.write_bytes(struct.pack("<Q", 101) + header.encode().ljust(101) + bytes(BYTES))
    return path


def test_prepare_list_and_clear(zcopy, model, tmp_path):
    home = {"XDG_CACHE_HOME": str(tmp_path / "caches")}
    folder = tmp_path / "caches/zcopy/weights"
    assert zcopy("cache", "list", env=home).stdout == f"0 files, 0 B, in {folder}\n"
    first = zcopy("cache", "prepare", model, env=home)
    assert ("cache: wrote" in first.stdout, first.stderr) == (True, "")
    assert "1 tensors: in place" in first.stdout
    assert "cache: read" in zcopy("cache", "prepare", model, "--folder", folder).stdout

    listing = zcopy("cache", "list", env=home).stdout
    assert r"m\x1b[2J\n.safetensors" in listing
    assert listing.endswith(f"1 file, 3 MiB, in {folder}\n")
    (entry,) = json.loads(zcopy("cache", "list", "--json", env=home).stdout)["entries"]
    assert (entry["model"], entry["bytes"]) == (str(model), os.path.getsize(entry["file"]))
    os.truncate(entry["file"], 10)
    assert "It is damaged" in zcopy("cache", "list", env=home).stdout

    others = ["0" * 32 + ".7.partial", "notes.prepared", f"zcopy-{'0' * 32}.txt"]
    for name in (*others, f"zcopy-{'0' * 32}.7.partial"):
        (folder / name).touch()
    assert "removed 1 file" in zcopy("cache", "clear", env=home).stdout
    assert sorted(file.name for file in folder.iterdir()) == others


def test_failures(zcopy, model):
    small = zcopy("cache", "prepare", model, "--folder", "c", "--limit", "1MiB", status=1)
    assert "its limit is 1048576" in small.stderr
    assert "--folder" in zcopy("cache", "list", "--folder", model, status=1).stderr
    nowhere = {"HOME": "", "XDG_CACHE_HOME": ""}
    assert "--folder" in zcopy("cache", "list", env=nowhere, status=1).stderr
    assert "takes no model" in zcopy("cache", "clear", model, status=2).stderr
    zcopy("cache", "prepare", status=2)


@pytest.mark.parametrize(
    ("stage", "words"),
    [("preparing", "cache prepare MODEL --folder c"), ("aligning", "align MODEL copy")],
)
def test_bar_on_a_terminal(build, model, tmp_path, stage, words):
    terminal, its_other_end = pty.openpty()
    command = [build / "bin/zcopy", *(model if word == "MODEL" else word for word in words.split())]
    subprocess.run(command, cwd=tmp_path, stderr=its_other_end, check=True)
    os.write(its_other_end, b"END")
    drawn = b""
    while not drawn.endswith(b"END"):
        drawn += os.read(terminal, 4096)
    *lines, last, _ = drawn.decode().split("\r")
    assert f"{stage:9} [{'':30}]   0%" in lines
    assert any(line.startswith(stage) and line.endswith(" 33%") for line in lines)
    assert last.isspace()
