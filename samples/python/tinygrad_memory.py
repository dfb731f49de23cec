"""Stock tinygrad on zcopy's memory. This uses tinygrad's internals, as they are in 0.14.0."""

import ctypes
from collections.abc import Callable
from typing import Any

import zcopy
from numpy.typing import NDArray
from tinygrad import Device, Tensor, TinyJit, dtypes
from tinygrad.runtime.autogen import opencl

# tinygrad's kernels use vectors of up to four elements.
workspace = zcopy.Workspace(queue=Device["CL"].queue, kernel_alignment=32)


def as_tensor(buffer: zcopy.Buffer) -> Any:
    """The buffer must outlive the tensor."""
    tensor = Tensor.empty(buffer.shape, dtype=getattr(dtypes, buffer.dtype.name), device="CL")
    mem = ctypes.cast(buffer.mem_handle, opencl.cl_mem)
    # With an external pointer, tinygrad releases the handle in the end, and never recycles it.
    opencl.clRetainMemObject(mem)
    tensor.uop.buffer.allocate(opaque=mem, external_ptr=1)
    return tensor


def bind(
    model: Callable[..., Any], inputs: list[NDArray[Any]], output: NDArray[Any]
) -> Callable[[], None]:
    """Gives a step that reads the inputs and writes the output, in place where the device can."""
    io = zcopy.Io(workspace)
    buffers = [workspace.wrap(array, "read") for array in inputs] + [workspace.wrap(output)]
    for index, buffer in enumerate(buffers):
        (io.set_input if index < len(inputs) else io.set_output)(str(index), buffer)
    tensors = [as_tensor(buffer) for buffer in buffers]
    # Tensors are lazy. One that is realised after the run has ended would use stale bytes.
    launch = TinyJit(lambda *all: all[-1].assign(model(*all[:-1])).realize())

    def step() -> None:
        with io.run():
            launch(*tensors)

    return step
