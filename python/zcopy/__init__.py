"""OpenCL kernels on memory that you already own.

Bind arrays and frames to an `Io` and launch kernels inside `with io.run()`, or wrap them as a
`Buffer` and reach them inside `with buffer.map()`. `zcopy.tvm` puts TVM's OpenCL device on zcopy.
"""

from zcopy import _native
from zcopy._arrays import empty, numpy_allocator
from zcopy._buffer import Buffer
from zcopy._errors import Error
from zcopy._frame import Frame, PixelFormat, Plane
from zcopy._io import Io
from zcopy._pipeline import Chunk, Pipeline
from zcopy._process import devices, opencl_source, selftest, set_log_callback
from zcopy._ring import Ring, Slot
from zcopy._run import Run, Strided
from zcopy._streams import Pool, Stream
from zcopy._values import (
    Access,
    Action,
    Counters,
    ExternalKind,
    Fence,
    MemoryKind,
    Ownership,
    Placement,
    PoolUsage,
    Trial,
    Tuning,
    Use,
)
from zcopy._weights import CacheUse, StoredTensor, Weights
from zcopy._workspace import Workspace

__version__ = _native.version()
__all__ = [
    "Access",
    "Action",
    "Buffer",
    "CacheUse",
    "Chunk",
    "Counters",
    "Error",
    "ExternalKind",
    "Fence",
    "Frame",
    "Io",
    "MemoryKind",
    "Ownership",
    "Pipeline",
    "PixelFormat",
    "Placement",
    "Plane",
    "Pool",
    "PoolUsage",
    "Ring",
    "Run",
    "Slot",
    "StoredTensor",
    "Stream",
    "Strided",
    "Trial",
    "Tuning",
    "Use",
    "Weights",
    "Workspace",
    "devices",
    "empty",
    "numpy_allocator",
    "opencl_source",
    "selftest",
    "set_log_callback",
]
