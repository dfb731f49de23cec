"""Stock tinygrad on zcopy's memory. This uses tinygrad's internals, as they are in 0.14.0."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import zcopy
from numpy.typing import NDArray
from tinygrad import Device, Tensor, TinyJit, UOp, dtypes
from tinygrad.device import Buffer
from tinygrad.runtime.autogen import opencl

# tinygrad's kernels use vectors of up to four elements.
workspace = zcopy.Workspace(queue=Device["CL"].queue, kernel_alignment=32)


class SharedBuffer(Buffer):  # type: ignore[misc]
    """tinygrad's buffer over one of zcopy's, which it keeps alive."""

    def __init__(self, shared: zcopy.Buffer) -> None:
        super().__init__("CL", math.prod(shared.shape), getattr(dtypes, shared.dtype.name))
        self.shared = shared
        mem = ctypes.cast(shared.mem_handle, opencl.cl_mem)
        # With an external pointer, tinygrad releases the handle in the end, and never recycles it.
        opencl.clRetainMemObject(mem)
        self.allocate(opaque=mem, external_ptr=1)

    def ensure_allocated(self) -> Any:
        """tinygrad calls this before each kernel or copy that uses the buffer."""
        ownership = self.shared.ownership
        if ownership.is_bound and not ownership.open_runs:
            raise zcopy.Error(
                "the tensor is made from a bound array, which is the host's between runs; "
                "realise it inside the run",
                "ZCOPY_ERROR_WRONG_OWNER",
            )
        return self


def as_tensor(buffer: zcopy.Buffer) -> Any:
    """A tensor over the buffer. It and all lazy tensors made from it keep the buffer alive."""
    return Tensor(UOp.from_buffer(SharedBuffer(buffer))).reshape(buffer.shape)


def bind(
    model: Callable[..., Any], inputs: list[NDArray[Any]], output: NDArray[Any]
) -> Callable[[], None]:
    """Gives a step that reads the inputs and writes the output, in place where the device can."""
    io = zcopy.Io(workspace)
    buffers = [workspace.wrap(array, "read") for array in inputs] + [workspace.wrap(output)]
    for index, buffer in enumerate(buffers):
        (io.set_input if index < len(inputs) else io.set_output)(str(index), buffer)
    tensors = [as_tensor(buffer) for buffer in buffers]
    # Tensors are lazy, and must be realised before the run ends.
    launch = TinyJit(lambda *all: all[-1].assign(model(*all[:-1])).realize())

    def step() -> None:
        with io.run():
            launch(*tensors)

    return step
