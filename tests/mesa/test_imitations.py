"""Mesa's real drivers for AMD's and Qualcomm's GPUs, over drm-shim, beside their imitations."""

import json
import os
import subprocess

import pytest

DEVICES = {"radeonsi": "(radeonsi, rembrandt", "freedreno": "FD740"}
ACCEPTED = "ZCOPY_OK"


@pytest.fixture(scope="module", params=DEVICES)
def driver(request):
    return request.param


@pytest.fixture(scope="module")
def on_real(source, build):
    def run(driver, program, *arguments, **env):
        launcher = [source / "tests/support/under-mesa", "sid", driver]
        return subprocess.run(
            [*launcher, build / "bin" / program, *arguments],
            env={**os.environ, "ZCOPY_DEVICE": "gpu", **env},
            capture_output=True,
            text=True,
            check=False,
        )

    return run


@pytest.fixture(scope="module")
def real(on_real, driver):
    result = on_real(driver, "driver_facts")
    assert result.returncode == 0, result.stderr
    facts = json.loads(result.stdout)
    assert DEVICES[driver] in facts["device"] and "imitated" not in facts["device"]
    return facts


@pytest.fixture(scope="module")
def imitated(build, mirror, driver):
    env = {**os.environ, **mirror, "ZCOPY_TEST_DRIVER": driver, "ZCOPY_DEVICE": "imitated"}
    return json.loads(subprocess.check_output([build / "bin/driver_facts"], env=env))


def accepted(facts):
    return {
        (route, memory)
        for route, answers in facts["requests"].items()
        for memory, answer in answers.items()
        if answer == ACCEPTED
    }


@pytest.mark.parametrize("subject", ["claims", "quirks", "treatments"])
def test_imitation_agrees(real, imitated, subject):
    assert imitated[subject] == real[subject]


def test_real_driver_accepts_what_zcopy_asks_of_its_imitation(real, imitated):
    assert {("auto", memory) for memory in ("new", "pages", "a file", "a dma-buf")} < accepted(real)
    assert accepted(imitated) <= accepted(real)
    # Where kernels run, zcopy learns which pages the driver would copy, and does not wrap those.
    assert {route for route, _ in accepted(real) - accepted(imitated)} <= {"use-host-ptr"}


def test_the_rest_is_refused_as_unsupported(real):
    answers = {answer for route in real["requests"].values() for answer in route.values()}
    assert answers == {ACCEPTED, "ZCOPY_ERROR_UNSUPPORTED"}


def test_nothing_is_called_in_place_where_no_kernel_has_shown_it(on_real, driver):
    result = on_real(driver, "zcopy", "probe")
    assert result.returncode == 0, result.stderr
    rows = result.stdout.split("quirks in force")[0].splitlines()
    placements = {row[33:46].strip() for row in rows if row.startswith("    ")}
    assert "mirrored" in placements and not placements & {"in place", "failed"}


def test_run_fails_once_the_gpu_has_been_reset(on_real):
    result = on_real("freedreno", "sample_minimal_c", ZCOPY_TEST_GPU_FAULTS="1")
    assert "zcopy_io_end: a kernel or another command failed" in result.stderr
    assert "y[21]" not in result.stdout


@pytest.mark.parametrize(("tests", "switch"), [("*Linear*", "notiling"), ("*Tiled*", "")])
def test_pictures_of_the_real_vaapi_driver(on_real, tests, switch):
    env = {"ZCOPY_DEVICE": "llvmpipe", "AMD_DEBUG": switch}
    result = on_real("radeonsi", "vaapi_tests", f"--gtest_filter={tests}", **env)
    assert result.returncode == 0 and "[       OK ]" in result.stdout, result.stdout + result.stderr
