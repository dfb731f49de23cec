"""The tinygrad sample's tensors, in place and mirrored. Each program has a process of its own."""

import os
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

START = """
import gc, weakref
import numpy as np, pytest, zcopy
from tinygrad_memory import as_tensor, bind, workspace
"""


@pytest.fixture(params=["in place", "mirrored"])
def run(request, source, mirror, tmp_path):
    folders = [str(source / "samples/python"), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}
    if request.param == "mirrored":
        environment |= mirror

    def run(program):
        command = [sys.executable, "-c", START + program]
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert (result.returncode, result.stderr) == (0, "")

    return run


def test_tensor_that_is_realised_after_its_run_raises(run):
    run("""
x, y, late = zcopy.empty(1024), zcopy.empty(1024), []

def model(tensor):
    late.extend([2 * tensor, tensor, tensor[512:]])
    return tensor + 1

step = bind(model, [x], y)
# The first step runs as written, the second is recorded, and the third is replayed.
for value in (0, 1, 2):
    x[:] = value
    step()
    assert (y == value + 1).all()
    x[:] = 21
    for tensor in late:
        with pytest.raises(zcopy.Error, match="realise it inside the run"):
            print(tensor.numpy())
    late.clear()
""")


def test_tensors_keep_their_weights_alive(run, zcopy, tmp_path):
    save_file({"w": np.full(1 << 18, 21, np.float32)}, tmp_path / "saved")
    zcopy("align", "saved", "weights")
    run("""
doubled = 2 * as_tensor(zcopy.Weights(workspace, "weights")["w"])
gc.collect()
assert (doubled.numpy() == 42).all()
""")


def test_tensor_keeps_its_buffer_alive_and_no_longer(run):
    run("""
array = zcopy.empty(1 << 18)
array[:] = 21
doubled = 2 * as_tensor(workspace.wrap(array, "read"))
array = weakref.ref(array)
gc.collect()
assert array() is not None
assert (doubled.numpy() == 42).all()
del doubled
gc.collect()
assert array() is None
""")
