"""Runtimes with signal handlers of their own run under the checker, and their faults are found."""

import os
import subprocess

import pytest


@pytest.fixture(params=["java", "go"])
def program(request, build, source, tmp_path, monkeypatch):
    folder = source / "tests/check/languages"
    libraries = str(next(build.glob("lib*/libstep.so")).parent)
    monkeypatch.setenv("LD_LIBRARY_PATH", libraries)
    if request.param == "java":
        return ["java", folder / "Steps.java"]
    env = {**os.environ, "LIBRARY_PATH": libraries, "GOCACHE": str(build / "go")}
    subprocess.run(["go", "build", "-o", tmp_path, folder / "steps.go"], env=env, check=True)
    return [tmp_path / "steps"]


def test_program_passes_and_its_stale_read_is_found(check, program):
    # PoCL otherwise installs handlers of its own, which neither runtime takes, even alone.
    env = {"POCL_SIGFPE_HANDLER": "0"}
    result, report = check(*program, "fixed", env=env)
    assert (result.stdout, report["checked_launches"]) == ("5 100\n", 5)
    report = check(*program, "faulty", status=3, env=env)[1]
    assert [finding["kind"] for finding in report["findings"]] == ["stale-read"]
