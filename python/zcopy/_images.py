"""The OpenCL image that an array's shape and type stand for."""

from typing import Any

import numpy as np

from zcopy import _checks
from zcopy._errors import BadValue

# CL_R, CL_RG and CL_RGBA.
_ORDERS = {(): 0x10B0, (1,): 0x10B0, (2,): 0x10B2, (4,): 0x10B5}
# For each type: what kernels read as it is, and what they read as a float up to 1.
_TYPES = {
    "int8": (0x10D7, 0x10D0),
    "int16": (0x10D8, 0x10D1),
    "int32": (0x10D9, None),
    "uint8": (0x10DA, 0x10D2),
    "uint16": (0x10DB, 0x10D3),
    "uint32": (0x10DC, None),
    "float16": (0x10DD, None),
    "float32": (0x10DE, None),
}


def image_layout(
    shape: tuple[int, ...], dtype: np.dtype[Any], normalized: bool
) -> tuple[int, int, int, int]:
    """The channel order, the channel type, the width and the height."""
    normalized = _checks.flag(normalized, "normalized")
    if len(shape) < 2 or shape[2:] not in _ORDERS:
        raise BadValue(
            f"OpenCL has no image of shape {shape}; give rows, columns and 1, 2 or 4 channels",
            "ZCOPY_ERROR_UNSUPPORTED",
        )
    channel = _TYPES.get(dtype.name, (None, None))[normalized]
    if channel is None:
        kinds = ", ".join(name for name, codes in _TYPES.items() if codes[normalized])
        raise BadValue(
            f"OpenCL has no {'normalized ' * normalized}image of {dtype}; use one of {kinds}",
            "ZCOPY_ERROR_UNSUPPORTED",
        )
    return _ORDERS[shape[2:]], channel, shape[1], shape[0]


def image_strides(shape: tuple[int, ...], dtype: np.dtype[Any], pitch: int) -> tuple[int, ...]:
    return pitch, *np.empty((1, *shape[2:]), dtype).strides
