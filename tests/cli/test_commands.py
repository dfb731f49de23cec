"""`zcopy probe`, `zcopy bench` and the built-in example."""

import json
import os
import statistics
import subprocess

import pytest


def placements(zcopy, **options):
    (device,) = json.loads(zcopy("probe", "--json", **options).stdout)["devices"]
    return {row["kind"]: row["placement"] for row in device["memory"] + device["routes"]}


def test_probe_tells_drivers_apart(zcopy, mirror):
    in_place = placements(zcopy)
    assert in_place["page-aligned"] == in_place["malloc, kernel_alignment 16"] == "in place"
    assert in_place["malloc"] == "staged"
    assert (in_place["alloc-host-ptr"], in_place["nv-host"]) == ("in place", "absent")
    assert placements(zcopy, env=mirror)["alloc-host-ptr"] == "mirrored"
    assert placements(zcopy, env=mirror)["malloc"] == "mirrored"
    assert "set kernel_alignment to 16" in zcopy("probe").stdout


@pytest.mark.parametrize("selector", ["0", "CPU", " portable computing "])
def test_device_selectors(zcopy, selector):
    assert zcopy("probe", "--device", selector).stdout.startswith("0: ")
    assert zcopy("probe", env={"ZCOPY_DEVICE": selector}).stdout.startswith("0: ")


KERNELS = ["pointwise", "stencil", "transpose", "gather", "histogram", "convolution", "product"]


def test_example_checks_its_result(zcopy):
    output = zcopy("run").stdout
    assert "all correct" in output
    assert "frame in place, tensor in place" in output
    for kernel in KERNELS:
        assert f"tuning chose, for {kernel}: " in output


def test_bench_reports_every_contender(zcopy):
    arguments = ["--json", "--size", "4KiB,8196", "--seconds", "0", "--every-mix"]
    report = json.loads(zcopy("bench", *arguments).stdout)
    assert [size["bytes"] for size in report["sizes"]] == [4096, 8196]
    size = report["sizes"][0]
    names = {row["name"] for row in size["contenders"]}
    assert {"kernel alone", "write and read", "zcopy wrapped"} <= names
    assert [kernel["name"] for kernel in size["kernels"]] == KERNELS

    times = [{row["name"]: row["median_us"] for row in k["contenders"]} for k in size["kernels"]]
    assert "zcopy, the best mix" in times[0]
    speed_ups = [time["write and read"] / time["zcopy tuned"] for time in times]
    (summary,) = (row for row in size["speed_ups"] if row["name"] == "zcopy tuned")
    assert summary["geometric_mean"] == pytest.approx(statistics.geometric_mean(speed_ups))
    assert summary["worst"] == pytest.approx(min(speed_ups))
    assert summary["worst_kernel"] == KERNELS[speed_ups.index(min(speed_ups))]


def test_bench_refuses_what_it_cannot_run(zcopy):
    assert "multiple of 4" in zcopy("bench", "--size", "3", status=1).stderr
    assert "stencil" in zcopy("bench", "--kernel", "blur", status=2).stderr
    assert "only up to 4 MiB" in zcopy("bench", "--kernel", "product", "--size", "8MiB").stderr


def test_bench_notices_wrong_results(zcopy, mirror):
    arguments = ["bench", "--size", "4KiB", "--seconds", "0", "--kernel", "transpose"]
    assert "zcopy tuned" in zcopy(*arguments, env=mirror).stdout
    faulty = {**mirror, "ZCOPY_TEST_DRIVER": "drops-write-backs"}
    assert "instead of" in zcopy(*arguments, env=faulty, status=1).stderr


def test_no_driver(zcopy, tmp_path):
    error = zcopy("run", env={"OCL_ICD_VENDORS": str(tmp_path)}, status=1).stderr
    assert "no OpenCL driver is installed" in error
    assert "pocl-opencl-icd" in error


def test_bad_environment_and_usage(zcopy):
    assert "1 or 0" in zcopy("run", env={"ZCOPY_FORCE_STAGING": "maybe"}, status=1).stderr
    assert "probe" in zcopy(status=2).stderr
    assert "source" in zcopy("run", "--input", "a.npy", status=2).stderr


def test_trace_has_a_track_for_each_stream(build, mirror, tmp_path):
    environment = {**os.environ, **mirror, "ZCOPY_TRACE": str(tmp_path / "trace.json")}
    subprocess.run([build / "bin/sample_pipeline"], env=environment, check=True)
    spans = [e for e in json.loads((tmp_path / "trace.json").read_text()) if e["ph"] == "X"]
    assert {"upload", "kernel", "download", "wait"} <= {span["name"] for span in spans}
    assert len({span["tid"] for span in spans if span["name"] == "kernel"}) == 1 + 3
    assert sum(span["args"]["bytes"] for span in spans if span["name"] == "upload") == 4 * 32 << 20


def test_trace_that_cannot_be_written_is_an_error(zcopy):
    assert "ZCOPY_TRACE" in zcopy("run", env={"ZCOPY_TRACE": "no/such/folder"}, status=1).stderr


def test_probe_lists_the_quirks_in_force(zcopy):
    def quirks(**environment):
        (device,) = json.loads(zcopy("probe", "--json", env=environment).stdout)["devices"]
        return {quirk["name"] for quirk in device["quirks"]}

    assert quirks() ^ quirks(ZCOPY_QUIRKS="-greedy-finish, +early-map-events") == {
        "greedy-finish",
        "early-map-events",
    }
    assert "free-self-copy" in zcopy("probe").stdout
    assert "ZCOPY_QUIRKS" in zcopy("run", env={"ZCOPY_QUIRKS": "+fast"}, status=1).stderr


@pytest.mark.parametrize("command", ["probe", "run", "bench"])
def test_no_opencl_library(zcopy, no_opencl, command):
    assert command in zcopy("--help", env=no_opencl).stdout
    assert "install ocl-icd-libopencl1" in zcopy(command, env=no_opencl, status=1).stderr
