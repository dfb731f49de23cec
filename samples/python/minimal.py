"""The smallest Python program: a kernel reads one of your arrays and writes another."""

import pyopencl as cl
import zcopy

workspace = zcopy.Workspace()
source = """kernel void twice(global const float* x, global float* y) {
              y[get_global_id(0)] = 2 * x[get_global_id(0)];
            }"""
twice = cl.Program(workspace.context, source).build().twice

x, y = zcopy.empty(1024, "float32"), zcopy.empty(1024, "float32")
io = zcopy.Io(workspace)
io.set_input("x", x)
io.set_output("y", y)

x[:] = 21
with io.run() as run:
    twice(workspace.queue, y.shape, None, run["x"], run["y"])
print(workspace.device_name, y[0], io.placement("y"))
assert (y == 42).all()
