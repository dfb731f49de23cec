"""OpenCL kernels on memory that you already own.

Bind arrays to an `Io` and launch kernels inside `with io.run()`, or wrap them as a `Buffer` and
reach them inside `with buffer.map()`. `zcopy.tvm` puts TVM's OpenCL device on zcopy.
"""

from zcopy import _native
from zcopy._arrays import empty
from zcopy._buffer import Buffer
from zcopy._errors import Error
from zcopy._io import Io, Run, Strided
from zcopy._ring import Ring, Slot
from zcopy._values import Access, Action, Counters, Ownership, Placement, Use
from zcopy._workspace import Workspace

__version__ = _native.version()
__all__ = [
    "Access",
    "Action",
    "Buffer",
    "Counters",
    "Error",
    "Io",
    "Ownership",
    "Placement",
    "Ring",
    "Run",
    "Slot",
    "Strided",
    "Use",
    "Workspace",
    "empty",
]
