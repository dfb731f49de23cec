"""`zcopy selftest`, on drivers that work and on drivers that do not."""

import getpass
import platform
import re

# A busy machine could reach the default limit, and a step would then count as hung.
SELFTEST = ("selftest", "--step-seconds", "600")


def steps(report):
    return dict(line.split(": ", 1) for line in report.splitlines()[1:])


def test_report_has_each_placement_and_nothing_personal(zcopy, mirror, tmp_path):
    report = zcopy(*SELFTEST, "--report", "my report.txt").stdout
    assert (tmp_path / "my report.txt").read_text() == report
    assert report.startswith("zcopy selftest, format 1\n")
    assert steps(report)["aligned memory"] == "ok, in place, use-host-ptr"
    assert steps(report)["misaligned memory"] == "ok, staged, staged"
    assert re.match(r"\d+\.\d\d times", steps(report)["speed of use-host-ptr"])
    for private in (getpass.getuser(), platform.node(), "/tmp", "/home"):
        assert not re.search(rf"(?<![\w-]){re.escape(private)}\b", report)
    mirrored = steps(zcopy(*SELFTEST, env=mirror).stdout)
    assert mirrored["aligned memory"] == "ok, mirrored, use-host-ptr"


def test_dropped_write_back_fails(zcopy, mirror):
    environment = {**mirror, "ZCOPY_TEST_DRIVER": "drops-write-backs"}
    report = steps(zcopy(*SELFTEST, env=environment, status=1).stdout)
    assert report["aligned memory"].startswith("FAILED")
    assert report["result"].startswith("failed")


def test_it_goes_on_after_a_crash(zcopy, mirror):
    environment = {**mirror, "ZCOPY_TEST_DRIVER": "crashes"}
    report = steps(zcopy(*SELFTEST, env=environment, status=1).stdout)
    assert report["new memory by svm-coarse"] == "FAILED, the process crashed"
    assert report["new memory by device"].startswith("ok")
    assert report["result"].startswith("failed")


def test_it_ends_although_the_driver_hangs(zcopy, mirror):
    environment = {**mirror, "ZCOPY_TEST_DRIVER": "hangs"}
    # If load makes an earlier step miss this limit too, the report still has these words.
    report = zcopy("selftest", "--step-seconds", "2", env=environment, status=1).stdout
    assert "hung" in report
    assert steps(report)["result"].startswith("failed")


def test_no_opencl_is_a_failure_that_says_what_to_install(zcopy, no_opencl):
    assert "install ocl-icd-libopencl1" in zcopy("selftest", env=no_opencl, status=1).stdout


def test_report_replaces_only_an_earlier_report(zcopy, no_opencl, tmp_path):
    (tmp_path / "notes").write_text("my notes")
    result = zcopy("selftest", "--report", "notes", env=no_opencl, status=1)
    assert (tmp_path / "notes").read_text() == "my notes"
    assert (result.stdout, "would be lost" in result.stderr) == ("", True)
    (tmp_path / "report").write_text("zcopy selftest, format 1\nresult: passed\n")
    result = zcopy("selftest", "--report", "report", env=no_opencl, status=1)
    assert (tmp_path / "report").read_text() == result.stdout
