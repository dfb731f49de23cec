"""Another library's tensor as a NumPy array, through DLPack."""

from typing import Any

from numpy.typing import NDArray

from zcopy import _native
from zcopy._errors import BadValue

# DLPack's device types for the CPU, and for CUDA's and ROCm's pinned host memory.
_HOST_DEVICES = (1, 3, 11)


def _capsule_of(tensor: Any) -> object:
    try:
        # Unless it is told not to, a producer may hand out a copy.
        return tensor.__dlpack__(max_version=(1, 0), copy=False)
    except TypeError:
        # One from before DLPack 1 lacks those arguments.
        return tensor.__dlpack__()


def view_of(tensor: Any) -> NDArray[Any]:
    """The tensor's very memory. A type that NumPy lacks becomes unsigned integers of its size."""
    try:
        is_on_host = tensor.__dlpack_device__()[0] in _HOST_DEVICES
        capsule = _capsule_of(tensor) if is_on_host else None
    except (BufferError, RuntimeError, ValueError) as error:
        raise BadValue(
            f"the tensor's library will not share its memory ({error}); pass a plain, dense tensor",
            "ZCOPY_ERROR_UNSUPPORTED",
        ) from error
    if capsule is None:
        raise BadValue(
            "the tensor is not in host memory; move it to the CPU", "ZCOPY_ERROR_UNSUPPORTED"
        )
    return _native.from_capsule(capsule)
