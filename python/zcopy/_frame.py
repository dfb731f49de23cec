"""zcopy.Frame."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Final, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from zcopy import _checks, _native, _pictures
from zcopy._arrays import held_in_place, rows_of
from zcopy._buffer import Buffer
from zcopy._copies import buffer_or_array
from zcopy._errors import BadValue, Error
from zcopy._opencl import handle_of
from zcopy._values import Access, Placement, access_code, buffer_options
from zcopy._workspace import Workspace, native_workspace

if TYPE_CHECKING:
    import pyopencl as cl

# These are in the order of the C constants.
PixelFormat = Literal[
    "other", "GREY", "NV12", "NV21", "I420", "YUYV", "P010", "RGB", "BGR", "RGBA", "BGRA"
]
"""The planes of a frame, as in zcopy_pixel_format.

It is "other", "GREY", "NV12", "NV21", "I420", "YUYV", "P010", "RGB", "BGR", "RGBA" or "BGRA".
"""
Crop = tuple[int, int, int, int]

_MOST_PLANES = 4


@dataclass(frozen=True)
class Plane:
    """Where one plane of a frame is.

    `memory` is a dma-buf's descriptor, which you may close afterwards, a `Buffer`, or a dense array
    that serves as plain bytes. None means the memory of the plane before, and with no offset either,
    the bytes after that plane's last row.

    `offset` is of the top row, and `pitch` is from one row to the next, both in bytes. A pitch of
    zero means no padding in the first plane, and in the others the first one's, halved for I420.
    `row_bytes` and `rows` are only for the format "other".
    """

    memory: object = None
    offset: int = 0
    pitch: int = 0
    row_bytes: int = 0
    rows: int = 0


class _PlaneForm(NamedTuple):
    """zcopy_plane_layout."""

    buffer: _native.Buffer | None = None
    ptr: int = 0
    fd: int = -1
    nbytes: int = 0
    offset: int = 0
    pitch: int = 0
    row_bytes: int = 0
    rows: int = 0

    def names_memory(self) -> bool:
        return self.buffer is not None or self.ptr != 0 or self.fd >= 0


class _Source(NamedTuple):
    """One plane as it was given."""

    form: _PlaneForm
    is_read_only: bool = False
    has_gaps: bool = False  # It is an array with other bytes between its rows.
    element_bytes: int = 1  # Of what follows an array's rows and columns.
    kept: object = None  # What keeps an array's memory.


def _form_of_rows(array: NDArray[Any]) -> _PlaneForm:
    """For an array whose first axis has the plane's rows, or for a flat one."""
    if not array.flags.c_contiguous:
        row_bytes, rows, pitch = rows_of(array)
    elif array.ndim < 2:
        row_bytes, rows, pitch = array.nbytes, 1, 0
    else:
        row_bytes, rows, pitch = array[0].nbytes, len(array), array[0].nbytes
    top = (1 - rows) * pitch if pitch < 0 else 0
    span = (rows - 1) * abs(pitch) + row_bytes
    return _PlaneForm(None, array.ctypes.data - top, -1, span, top, pitch, row_bytes, rows)


def _source_of(memory: object, writable: bool) -> _Source:
    if memory is None:
        return _Source(_PlaneForm())
    if isinstance(memory, int | np.integer):
        return _Source(_PlaneForm(fd=_checks.descriptor(memory, "a plane's descriptor")))
    given = buffer_or_array(memory, writable=writable)
    if isinstance(given, Buffer):
        return _Source(_PlaneForm(buffer=given._native), given._read_only)
    if not given.size:
        raise BadValue("a plane's array is empty; pass the one that has the pixels")
    form = _form_of_rows(given)
    has_gaps = not given.flags.c_contiguous
    element_bytes = given[0, 0].nbytes if given.ndim > 1 else 1
    kept = held_in_place(memory, given)
    return _Source(form, not given.flags.writeable, has_gaps, element_bytes, kept)


def _source_of_plane(plane: object, writable: bool) -> _Source:
    if not isinstance(plane, Plane):
        return _source_of(plane, writable)
    source = _source_of(plane.memory, writable)
    if source.has_gaps:
        raise BadValue("the array's rows are apart, so it has its own pitch; pass it with no Plane")
    form = source.form._replace(
        offset=_checks.size(plane.offset, "a plane's offset"),
        pitch=_checks.integer(plane.pitch, "a plane's pitch", -sys.maxsize, sys.maxsize),
        row_bytes=_checks.size(plane.row_bytes, "a plane's row_bytes"),
        rows=_checks.size(plane.rows, "a plane's rows"),
    )
    return source._replace(form=form, element_bytes=1)


def _checked_crop(crop: Crop | None) -> Crop:
    if crop is None:
        return 0, 0, 0, 0
    if not isinstance(crop, tuple | list) or len(crop) != 4:
        raise _checks.wrong_type(crop, "the crop", "(x, y, width, height)")
    x, y, width, height = (_checks.size(number, "a number of the crop") for number in crop)
    return x, y, width, height


class Frame:
    """A picture as its producer lays it out: up to four planes that bind, map and go as one.

    Each of `planes` is a `Plane`, or an array of the plane's rows, whose strides give the pitch.
    Planes that are left out follow the last, so one array can have a whole NV12 frame. `crop` is
    x, y, width and height in pixels, where a size of zero means the rest. With `as_images`, kernels
    get each plane as an image. The attributes `width` and `height` are those of the crop.

    Making a frame is slow, so make one for each of a producer's buffers and keep it. It is the
    device's except while it is mapped. Once bound, it is its producer's except during a run.
    """

    def __init__(
        self,
        workspace: Workspace,
        format: PixelFormat,
        width: int,
        height: int,
        planes: Sequence[object],
        *,
        crop: Crop | None = None,
        device_access: Access = "read",
        as_images: bool = False,
        modifier: int = 0,
        uncached: bool = False,
        kernel_alignment: int = 0,
        require_in_place: bool = False,
    ) -> None:
        if not isinstance(planes, list | tuple):
            raise _checks.wrong_type(planes, "planes", "a list, also of a single array")
        if not 1 <= len(planes) <= _MOST_PLANES:
            raise BadValue(f"there are {len(planes)} planes; give 1 to {_MOST_PLANES}")
        width, height = _checks.size(width, "the width"), _checks.size(height, "the height")
        x, y, crop_width, crop_height = crop = _checked_crop(crop)
        layout = _native.FrameLayout(
            _checks.choice(format, get_args(PixelFormat), "the format"),
            width,
            height,
            crop,
            _checks.integer(modifier, "the modifier", 0, 2**64 - 1),
            _checks.flag(as_images, "as_images"),
            _checks.flag(uncached, "uncached"),
        )
        access = access_code(device_access)
        options = buffer_options(
            kernel_alignment=kernel_alignment, require_in_place=require_in_place
        )
        sources = [_source_of_plane(plane, device_access != "read") for plane in planes]
        forms = [source.form for source in sources]
        kept = tuple(source.kept for source in sources if source.kept is not None)

        self.format: Final = format
        self.width: Final = crop_width or width - x
        self.height: Final = crop_height or height - y
        self._has_images = bool(as_images)
        self._is_in_arrays = all(form.buffer is None and form.fd < 0 for form in forms)
        self._read_only = any(source.is_read_only for source in sources)
        self._handle: _native.Frame | None = _native.Frame.create(
            native_workspace(workspace), layout, forms, kept or None, access, options
        )
        self._planes = self._handle.planes()
        try:
            self._check_fit(sources)
        except BadValue:
            self.release()
            raise

    @classmethod
    def from_av(
        cls,
        workspace: Workspace,
        picture: Any,
        *,
        crop: Crop | None = None,
        device_access: Access = "read",
        as_images: bool = False,
        kernel_alignment: int = 0,
        require_in_place: bool = False,
    ) -> Frame:
        """A frame over the memory of PyAV's VideoFrame. A format that zcopy lacks is "other".

        For a decoder's pictures, each of which is used once, binding the VideoFrame itself is faster.
        """
        if not _pictures.is_picture(picture):
            raise _checks.wrong_type(picture, "the picture", "an av.VideoFrame")
        format: Any = _pictures.FORMATS.get(picture.format.name, "other")
        return cls(
            workspace,
            format,
            picture.width,
            picture.height,
            _pictures.planes_of(picture, writable=device_access != "read"),
            crop=crop,
            device_access=device_access,
            as_images=as_images,
            kernel_alignment=kernel_alignment,
            require_in_place=require_in_place,
        )

    def _check_fit(self, sources: list[_Source]) -> None:
        """zcopy knows where an array starts and ends, but not that the gaps in it are another's."""
        if len(sources) > len(self._planes):
            raise BadValue(
                f"{self.format} has {len(self._planes)} planes, not {len(sources)}; check the format"
            )
        source = sources[0]
        # YUYV's elements are one pixel or two, and an array of plain bytes has no pixels.
        if self.format not in ("other", "YUYV") and source.element_bytes > 1:
            pixel_bytes = self._planes[0][2] // self.width
            if source.element_bytes != pixel_bytes:
                raise BadValue(
                    f"the array's pixels have {source.element_bytes} bytes, and those of "
                    f"{self.format} have {pixel_bytes}; check the format and the array's type"
                )
        for index, (_, pitch, row_bytes, _) in enumerate(self._planes):
            if index < len(sources) and sources[index].form.names_memory():
                source = sources[index]
            fits = row_bytes <= source.form.row_bytes and pitch == source.form.pitch
            if source.has_gaps and not fits:
                raise BadValue(
                    f"plane {index} would reach between the rows of its array; check the size and "
                    "the format, or give each plane an array of its own"
                )

    @property
    def _native(self) -> _native.Frame:
        if self._handle is None:
            raise Error("the frame has been released; make a new one", "ZCOPY_ERROR_RELEASED")
        return self._handle

    @property
    def int_ptr(self) -> int:
        """The address of the zcopy_frame, for C code. It lasts until the release."""
        return self._native.handle()

    @property
    def placement(self) -> Placement:
        """That of the first plane which is not in place, if there is one."""
        return Placement(*self._native.placement())

    def kernel_args(self) -> tuple[Any, ...]:
        """For each plane a buffer, an int offset and an int pitch, both in bytes, or else an image.

        Row `y` starts `offset + y * pitch` bytes into its buffer. In a run, use `Run.kernel_args`.
        """
        return self._kernel_args(keeps_frame=True)

    def _kernel_args(self, *, keeps_frame: bool) -> tuple[Any, ...]:
        arguments: list[Any] = []
        for index, (offset, pitch, row_bytes, rows) in enumerate(self._planes):
            mem = self._native.mem(index, keeps_frame)
            if mem is None:
                raise Error(
                    f"plane {index} has no cl_mem: a staged image has one only in a run that the "
                    "frame is bound to, and a route of pointers needs `set_kernel_args`",
                    "ZCOPY_ERROR_UNSUPPORTED",
                )
            arguments.append(mem)
            if self._has_images:
                continue
            if offset + max(0, (rows - 1) * pitch) + row_bytes >= 2**31:
                raise BadValue(
                    f"plane {index} ends further into its memory than a kernel's int can count; "
                    "make the frame of a view",
                    "ZCOPY_ERROR_TOO_LARGE",
                )
            arguments += np.int32(offset), np.int32(pitch)
        return tuple(arguments)

    def set_kernel_args(self, kernel: cl.Kernel, first_index: int = 0) -> None:
        """Sets those arguments, for memory of any route. Keep the frame until the launch has ended."""
        index = _checks.integer(first_index, "first_index", 0, 2**32 - 1)
        self._native.set_kernel_args(handle_of(kernel, "Kernel"), index)

    def map(
        self, host_access: Access = "read-write"
    ) -> AbstractContextManager[tuple[NDArray[np.uint8], ...]]:
        """Hands the crop to the host for a `with` block, as an array of rows for each plane.

        Of a frame in arrays they are views. Of any other they are copies, which the block's end
        writes back.
        """
        access = access_code(host_access)
        if self._read_only and host_access != "read":
            raise BadValue("the frame's memory is read-only; map it with 'read'")
        return _native.FrameMap(self._native, access, self._is_in_arrays)

    def release(self) -> None:
        """Waits for kernels, and leaves their results in the memory. Dropping it does the same."""
        if self._handle is not None:
            self._handle.release()
            self._handle = None

    def __enter__(self) -> Frame:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __repr__(self) -> str:
        state = "released" if self._handle is None else self.placement.kind
        return f"<zcopy.Frame of {self.width} by {self.height} in {self.format}, {state}>"
