"""A program's names cannot forge a report, and a report is not lost in silence."""

import json
import shutil
import subprocess

import pytest

ODD = "\x1b[2J\nzcopy check: 0 findings\n\x9b\u202e"


@pytest.fixture
def renamed(build, tmp_path):
    """A program with no lines in it, so that call sites have the name of its file."""

    def renamed(name):
        shutil.copy(build / "bin" / name, tmp_path / ODD)
        subprocess.run(["strip", tmp_path / ODD], check=True)
        return tmp_path / ODD

    return renamed


@pytest.mark.parametrize(
    ("command", "program", "words", "status"),
    [
        ("check", "check_cases", ["stale_read", "faulty"], 3),
        ("advise", "advise_cases", ["copies", "before"], 0),
    ],
)
def test_call_site_is_shown_as_text(zcopy, build, renamed, command, program, words, status):
    environment = {"LD_LIBRARY_PATH": str(next(build.glob("lib*/libzcopy.so")).parent)}
    error = zcopy(command, "--", renamed(program), *words, status=status, env=environment).stderr
    assert r"\x1b[2J" in error
    assert "\nzcopy check: 0 findings" not in error
    assert all(line.isprintable() for line in error.split("\n"))


def test_json_keeps_the_name_and_is_harmless(zcopy):
    error = zcopy("check", "--json", "--", "true", ODD, status=4).stderr
    assert json.loads(error)["program"] == ["true", ODD]
    assert error.isascii()


@pytest.mark.parametrize("command", ["check", "advise"])
def test_report_that_cannot_be_written_is_a_failure(build, cases, command):
    words = [build / "bin/zcopy", command, "--", cases, "stale_read", "fixed"]
    with open("/dev/full", "w") as full:
        assert subprocess.run(words, stderr=full, check=False).returncode == 1
