"""The planes of PyAV's VideoFrame as arrays. PyAV is never imported."""

import functools
import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zcopy import _native
from zcopy._errors import BadValue

# FFmpeg's names for the formats that zcopy knows.
FORMATS = {
    "gray": "GREY",
    "nv12": "NV12",
    "nv21": "NV21",
    "yuv420p": "I420",
    "yuvj420p": "I420",
    "yuyv422": "YUYV",
    "p010le": "P010",
    "rgb24": "RGB",
    "bgr24": "BGR",
    "rgba": "RGBA",
    "bgra": "BGRA",
}
_PALETTE_BYTES = 1024


def is_picture(source: object) -> bool:
    av = sys.modules.get("av")
    return av is not None and isinstance(source, av.VideoFrame)


@functools.lru_cache(maxsize=64)
def _row_bytes(name: str, width: int) -> tuple[int, ...]:
    form = sys.modules["av"].VideoFormat(name, width, 1)
    if not form.components:
        raise BadValue(
            f"the picture is a handle of {name!r}, in a device's memory; have the decoder download it",
            "ZCOPY_ERROR_UNSUPPORTED",
        )
    if form.has_palette:
        return width, _PALETTE_BYTES
    if not form.is_planar:
        # Pixels that share their chroma are stored together.
        together = 4 // form.chroma_width(4)
        stored_pixels = math.ceil(width / together) * together
        return (math.ceil(stored_pixels * form.padded_bits_per_pixel / 8),)
    rows = [0] * (1 + max(component.plane for component in form.components))
    for component in form.components:
        rows[component.plane] += component.width * math.ceil(component.bits / 8)
    return tuple(rows)


def rows_of(picture: Any, *, writable: bool) -> tuple[object, list[tuple[int, int, int, int]]]:
    """What keeps the picture's memory, and each plane's top row, row bytes, rows and pitch."""
    row_bytes = _row_bytes(picture.format.name, picture.width)
    planes = picture.planes
    if not planes or not picture.width or not picture.height:
        raise BadValue("the VideoFrame has no picture; pass one that a decoder has returned")
    if writable and memoryview(planes[0]).readonly:
        raise BadValue("the picture is read-only, and kernels would write it; pass another")
    # make_writable() may give the picture other memory. DLPack takes a reference to the present one,
    # for the formats that it knows.
    try:
        reference = planes[0].__dlpack__()
    except (AttributeError, NotImplementedError, TypeError):
        reference = None
    rows = [
        (plane.buffer_ptr, width, plane.height, plane.line_size if plane.height > 1 else width)
        for plane, width in zip(planes, row_bytes, strict=True)
    ]
    return (picture, reference), rows


def planes_of(picture: Any, *, writable: bool) -> list[NDArray[np.uint8]]:
    """The rows of each plane as an array, which keeps the picture's memory."""
    kept, all_rows = rows_of(picture, writable=writable)
    arrays = []
    for plane, (_, row_bytes, rows, pitch) in zip(picture.planes, all_rows, strict=True):
        top = (1 - rows) * pitch if pitch < 0 else 0
        array: NDArray[np.uint8] = np.ndarray((rows, row_bytes), np.uint8, plane, top, (pitch, 1))
        arrays.append(_native.array_keeping(array, kept))
    return arrays
