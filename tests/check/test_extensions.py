"""Command buffers, USM, and functions that the checker does not know."""

import pytest


@pytest.fixture(params=["pocl-cpu", "intel-opencl-rt"])
def newer_driver(request, source):
    prefix = source / "build/drivers" / request.param
    if not prefix.exists():
        pytest.skip("scripts/install-drivers has not run")
    return {
        "ZCOPY_DEVICE": "0",
        "OCL_ICD_VENDORS": str(prefix / "etc/OpenCL/vendors"),
        "LD_PRELOAD": str(prefix / "lib/libstdc++.so.6"),
    }


@pytest.mark.parametrize(
    ("case", "kind"),
    [
        ("overrun_in_command_buffer", "out-of-bounds-write"),
        ("usm_overrun", "out-of-bounds-write"),
        ("usm_unwritten", "uninitialized-read"),
    ],
)
def test_fault_through_an_extension(expect_finding, newer_driver, case, kind):
    expect_finding(case, kind, env=newer_driver)


def test_command_buffer_of_an_older_version_counts_each_launch(expect_finding):
    report = expect_finding("overrun_in_command_buffer", "out-of-bounds-write")
    assert (report["launches"], report["findings"][0]["count"]) == (2, 2)


@pytest.fixture
def with_more_functions(mirror):
    return {**mirror, "ZCOPY_TEST_DRIVER": "plain"}


@pytest.mark.parametrize("case", ["race_in_queue_of_extension", "race_with_acquire"])
def test_race_through_an_extension(expect_finding, with_more_functions, case):
    expect_finding(case, "race", env=with_more_functions)


def test_unknown_call_is_a_gap_and_hides_no_race(check, cases, with_more_functions):
    for version, status, kinds in (("fixed", 5, []), ("faulty", 3, ["race"])):
        program = (cases, "race_around_unknown_call", version)
        report = check(*program, status=status, env=with_more_functions)[1]
        assert [gap["name"] for gap in report["gaps"]] == ["clEnqueueMysteryTEST"]
        assert [finding["kind"] for finding in report["findings"]] == kinds


def test_recorded_launch_is_a_gap_and_no_fault(check, zcopy, cases, with_more_functions):
    program = (cases, "recorded_launch", "fixed")
    report = check(*program, status=5, env=with_more_functions)[1]
    assert report["findings"] == []
    assert sorted(gap["name"] for gap in report["gaps"]) == ["add", "clEnqueueRecordingTEST"]
    zcopy("advise", "--trace", "trace.json", "--", *program, env=with_more_functions)
