"""Fixtures for the Python package, which must be installed."""

import os
import signal

import numpy as np
import pyopencl as cl
import pytest
import zcopy


def pytest_configure():
    # A shell starts a job in the background with Ctrl-C ignored, and Python then leaves it so.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"Device: {zcopy.Workspace().device_name}")


@pytest.fixture(scope="session")
def placement():
    """What page-aligned memory must get in this configuration."""
    return os.environ["ZCOPY_TEST_PLACEMENT"]


@pytest.fixture(scope="session")
def workspace():
    return zcopy.Workspace()


@pytest.fixture(scope="session")
def add(workspace):
    """Launches out[i] = in[i] + amount."""
    source = """kernel void add(global const int* in, global int* out, int amount) {
                  out[get_global_id(0)] = in[get_global_id(0)] + amount;
                }"""
    kernel = cl.Program(workspace.context, source).build().add

    def launch(source, target, count, amount, queue=workspace.queue, wait_for=None):
        return kernel(queue, (count,), None, source, target, np.int32(amount), wait_for=wait_for)

    return launch
