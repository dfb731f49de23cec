"""What the commands write to a terminal, and what they do if nothing can be written."""

import json
import os
import struct
import subprocess

import numpy as np
import pytest

# An escape, a line end, DEL, a C1 control, a bidi override, and a byte that is not UTF-8.
ODD = "é\x1b[2J\nzcopy check: 0 findings\x7f\x9b\u202e\udcff"
SHOWN = r"é\x1b[2J\nzcopy check: 0 findings\x7f\u009b\u202e\xff"
KERNEL = "kernel void k(global int* y) { y[get_global_id(0)] = 1; }"


def weights(name, end=1):
    header = json.dumps({name: {"dtype": "U8", "shape": [1], "data_offsets": [0, end]}}).encode()
    return struct.pack("<Q", len(header)) + header + b"1"


def assert_harmless(text):
    assert all(line.isprintable() for line in text.split("\n")), text
    assert "\N{REPLACEMENT CHARACTER}" not in text
    assert "\nzcopy check: 0 findings" not in "\n" + text


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "k.cl").write_text(KERNEL)
    (tmp_path / "m").write_bytes(weights("w"))
    np.save(tmp_path / "y.npy", np.zeros(4, np.int32))


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["run", ODD], 1),
        (["run", "k.cl", "--inout", ODD], 1),
        (["run", "k.cl", "--inout", "y.npy", "--kernel", ODD], 1),
        (["run", "k.cl", "--output", ODD, "--output-type", "int", "--output-shape", "1"], 0),
        (["run", "k.cl", "--placements", ODD], 2),
        (["align", ODD, "copy"], 1),
        (["align", "m", ODD], 0),
        (["probe", ODD], 2),
        (["probe", "--device", ODD], 1),
        (["check", "--suppress", ODD, "--", "true"], 1),
        (["check", "--", ODD], 127),
        (["advise", "--", ODD], 127),
    ],
    ids=ascii,
)
def test_argument_is_shown_as_text(zcopy, arguments, status):
    result = zcopy(*arguments, status=status)
    assert SHOWN in result.stdout + result.stderr
    assert_harmless(result.stdout + result.stderr)


@pytest.mark.parametrize("command", [["probe"], ["probe", "--json"], ["selftest"]])
def test_environment_is_shown_as_text(zcopy, command):
    result = zcopy(*command, env={"ZCOPY_FORCE_STAGING": ODD[:-1]}, status=1)
    assert "[2" in result.stdout + result.stderr
    assert_harmless(result.stdout + result.stderr)


def test_notes_show_paths_as_text(zcopy, tmp_path):
    (tmp_path / ODD).symlink_to("y.npy")
    (tmp_path / "k.cl").write_text("struct s { int x; }; kernel void k(global struct s* y) {}")
    error = zcopy("run", "k.cl", "--inout", ODD).stderr
    assert f"{SHOWN} is not checked" in error
    assert f"{SHOWN} was a link" in error


def test_long_name_of_a_tensor_is_cut_and_the_advice_kept(zcopy, tmp_path):
    (tmp_path / "m").write_bytes(weights("w", end=2))
    advice = zcopy("align", "m", "m", status=1).stderr.rpartition(";")[2]
    (tmp_path / "m").write_bytes(weights(ODD[:-1] + "é" * 10_000, end=2))
    error = zcopy("align", "m", "m", status=1).stderr
    assert_harmless(error)
    assert len(error) < 2000
    assert error.endswith(advice)


def test_compilers_log_keeps_its_lines(zcopy, tmp_path):
    source = '#line 1 "\\033[2J\\nzcopy check: 0 findings\\n"\n#error first\n#error second\n'
    (tmp_path / "k.cl").write_text(source)
    error = zcopy("run", "k.cl", "--inout", "y.npy", status=1).stderr
    assert_harmless(error)
    assert "first\n" in error
    assert "second\n" in error


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["--version"],
        ["probe"],
        ["probe", "--json"],
        ["align", "m", "copy"],
        ["bench", "--json", "--size", "4KiB", "--seconds", "0", "--kernel", "pointwise"],
        ["run", "k.cl", "--inout", "y.npy"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_output_that_cannot_be_written_is_a_failure(build, tmp_path, arguments, redirection):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", build / "bin/zcopy", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, "standard output" in result.stderr) == (1, True)
    # A second try must not update the file twice.
    assert not np.load(tmp_path / "y.npy").any()


def test_no_file_takes_the_place_of_a_closed_stream(zcopy, tmp_path):
    """The struct gets a note, which goes to descriptor 2 while the output is open."""
    (tmp_path / "k.cl").write_text("struct s { int x; }; kernel void k(global struct s* y) {}")
    before = np.load(tmp_path / "y.npy")
    zcopy("run", "k.cl", "--inout", "y.npy", preexec_fn=lambda: os.close(2))
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), before)
