"""The layer gets into a program however that finds OpenCL, or the command says that it did not."""

import json
import os
import shutil
import subprocess

import pytest

WITHOUT_LAYERS = ("env", "-u", "OPENCL_LAYERS")
PYTHON_PROGRAM = """\
import numpy as np, pyopencl as cl, zcopy
workspace = zcopy.Workspace()
context = cl.Context.from_int_ptr(workspace.context.int_ptr)
queue = cl.CommandQueue(context)
y = zcopy.empty(8192, np.int32)
y[:] = 0
out = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=y)
source = "kernel void one(global int* y) { y[get_global_id(0)] = 1; }"
cl.Program(context, source).build().one(queue, y.shape, None, out).wait()
def total():
    return y.sum()
print(total())
"""
THROUGH_CTYPES = """\
import ctypes, numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
out = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
kernel = cl.Program(context, "kernel void one(global int* y) { *y = 1; }").build().one
kernel.set_arg(0, out)
handles = (ctypes.c_void_p(item.int_ptr) for item in (queue, kernel))
assert ctypes.CDLL("libOpenCL.so.1").clEnqueueTask(*handles, 0, None, None) == 0
cl.enqueue_copy(queue, np.empty(1, np.int32), out)
"""


@pytest.mark.parametrize("case", ["stale_read", "launch_through_dlopen"])
def test_loader_without_layers(check, cases, case):
    report = check(*WITHOUT_LAYERS, cases, case, "faulty", status=3)[1]
    assert [finding["kind"] for finding in report["findings"]] == ["stale-read"]
    assert (report["launches"], report["objects"]) == (1, 2)


def test_layer_without_preloading(check, cases):
    options = ["--no-preload"]
    report = check(cases, "stale_read", "faulty", status=3, options=options)[1]
    assert (report["launches"], report["objects"]) == (1, 2)
    result, _ = check(*WITHOUT_LAYERS, cases, "stale_read", "faulty", status=4, options=options)
    assert "try without --no-preload" in result.stderr


@pytest.mark.parametrize("prefix", [(), WITHOUT_LAYERS])
def test_python_with_two_loaders_names_its_line(check, source, tmp_path, prefix):
    (tmp_path / "user.py").write_text(PYTHON_PROGRAM)
    program = (*prefix, source / "build/python/bin/python", "user.py")
    report = check(*program, status=3, options=["--traps"])[1]
    (finding,) = report["findings"]
    assert (finding["kind"], finding["kernel"]) == ("stale-read", "one")
    assert finding["location"] == {"file": str(tmp_path / "user.py"), "line": 11}
    assert "<module> (user.py:7)" in finding["object"]["created"]


@pytest.mark.parametrize("prefix", [(), WITHOUT_LAYERS])
def test_launch_through_a_second_loader_is_seen(check, source, prefix):
    report = check(*prefix, source / "build/python/bin/python", "-c", THROUGH_CTYPES)[1]
    assert report["checked_launches"] == 1


def test_installation_with_separators_in_its_path(build, cases, tmp_path):
    prefix = tmp_path / "my tools: 1"
    (prefix / "bin").mkdir(parents=True)
    shutil.copy(build / "bin/zcopy", prefix / "bin")
    shutil.copytree(build / "lib", prefix / "lib", ignore=shutil.ignore_patterns("*.a"))
    for words in ((), WITHOUT_LAYERS):
        command = [prefix / "bin/zcopy", "check", "--json", "--", *words, cases]
        result = subprocess.run(
            [*command, "stale_read", "faulty"], capture_output=True, check=False
        )
        assert (result.returncode, json.loads(result.stderr)["launches"]) == (3, 1)


@pytest.mark.parametrize("command", ["check", "advise"])
def test_layer_that_did_not_load_is_an_error(zcopy, command):
    assert "did not load" in zcopy(command, "--", "true", status=4).stderr
    assert "cannot run" in zcopy(command, "--", "./missing", status=127).stderr
    assert "no program" in zcopy(command, status=1).stderr


def test_seeing_no_launch_is_no_pass(check, build):
    result, report = check(build / "bin/advise_cases", "unchanged_behaviour", "after", status=4)
    assert report["layer_loaded"]
    assert "saw 0 launches (0 checked) and 2 memory objects" in result.stderr


def test_layer_works_by_itself(build, cases):
    layer = next(build.glob("lib*/libzcopy_check.so"))
    environment = {**os.environ, "OPENCL_LAYERS": str(layer)}
    result = subprocess.run(
        [cases, "map_once", "faulty"], env=environment, capture_output=True, text=True, check=True
    )
    assert result.stderr.count("use-while-mapped") == 1
    assert "3 times" in result.stderr
