"""The package starts with no OpenCL, and shares PyOpenCL's loader."""

import os
import subprocess
import sys


def python(program, **environment):
    command = [sys.executable, "-c", program]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_with_no_opencl_it_imports_and_says_what_to_install(no_opencl):
    program = """
import sys
sys.modules["pyopencl"] = None
import zcopy
try:
    zcopy.Workspace()
except zcopy.Error as error:
    print(error)
"""
    assert "install ocl-icd-libopencl1" in python(program, **no_opencl)


def test_the_process_has_one_loader():
    program = """
import zcopy
zcopy.Workspace().context.devices
print(len({line.split()[-1] for line in open("/proc/self/maps") if "/libOpenCL" in line}))
"""
    assert python(program) == "1\n"
