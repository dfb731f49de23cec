"""The V4L2 that classify.py needs: a camera whose buffers are exported as dma-bufs.

The constants and structs are those of linux/videodev2.h, without their prefix.
"""

import ctypes
import errno
import fcntl
import os
from collections import deque
from collections.abc import Iterator
from ctypes import c_int32, c_long, c_uint8, c_uint32, c_ulong, c_void_p

import zcopy

CAP_VIDEO_CAPTURE, CAP_VIDEO_CAPTURE_MPLANE = 0x1, 0x1000
BUF_TYPE_VIDEO_CAPTURE, BUF_TYPE_VIDEO_CAPTURE_MPLANE = 1, 9
BUF_FLAG_ERROR = 0x40
MEMORY_MMAP = 1
MAX_PLANES = 8
FIELD_NONE, FIELD_SEQ_TB, FIELD_SEQ_BT = 1, 5, 6
SEL_TGT_COMPOSE = 0x100

# V4L2's code and zcopy's name, best first. A code with an M has a dma-buf for each plane.
FORMATS: dict[bytes, zcopy.PixelFormat] = {
    b"NM12": "NV12",
    b"NV12": "NV12",
    b"YM12": "I420",
    b"YU12": "I420",
    b"YUYV": "YUYV",
}


def words(*names: str) -> list[tuple[str, type[c_uint32]]]:
    return [(name, c_uint32) for name in names]


class Capability(ctypes.Structure):
    _fields_ = [
        ("driver_card_and_bus_info", c_uint8 * 80),
        *words("version", "capabilities", "device_caps"),
        ("reserved", c_uint32 * 3),
    ]


class PixFormat(ctypes.Structure):
    _fields_ = words("width", "height", "pixelformat", "field", "bytesperline", "sizeimage")


class PlanePixFormat(ctypes.Structure):
    _fields_ = [*words("sizeimage", "bytesperline"), ("reserved", c_uint32 * 3)]


class PixFormatMplane(ctypes.Structure):
    _fields_ = [
        *words("width", "height", "pixelformat", "field", "colorspace"),
        ("plane_fmt", PlanePixFormat * MAX_PLANES),
        ("num_planes", c_uint8),
    ]


class AnyFormat(ctypes.Union):
    _fields_ = [
        ("pix", PixFormat),
        ("pix_mp", PixFormatMplane),
        ("raw_data", c_uint8 * 200),
        ("alignment", c_void_p),  # A member that is left out here holds pointers.
    ]


class Format(ctypes.Structure):
    _fields_ = [("type", c_uint32), ("fmt", AnyFormat)]


class RequestBuffers(ctypes.Structure):
    _fields_ = words("count", "type", "memory", "capabilities", "flags")


class ExportBuffer(ctypes.Structure):
    _fields_ = [
        *words("type", "index", "plane", "flags"),
        ("fd", c_int32),
        ("reserved", c_uint32 * 11),
    ]


class Plane(ctypes.Structure):
    _fields_ = [
        *words("bytesused", "length"),
        ("m", c_ulong),
        ("data_offset", c_uint32),
        ("reserved", c_uint32 * 11),
    ]


class Buffer(ctypes.Structure):
    _fields_ = [
        *words("index", "type", "bytesused", "flags", "field"),
        ("timestamp", c_long * 2),
        ("timecode", c_uint32 * 4),
        *words("sequence", "memory"),
        ("planes", ctypes.POINTER(Plane)),
        *words("length", "reserved2", "request_fd"),
    ]


class Selection(ctypes.Structure):
    _fields_ = [
        *words("type", "target", "flags", "left", "top", "width", "height"),
        ("reserved", c_uint32 * 9),
    ]


WRITE, READ = 1, 2


def request_code(direction: int, number: int, size: int) -> int:
    """Linux's _IOC, as on x86, Arm and RISC-V."""
    return direction << 30 | size << 16 | ord("V") << 8 | number


QUERYCAP = request_code(READ, 0, ctypes.sizeof(Capability))
G_FMT = request_code(READ | WRITE, 4, ctypes.sizeof(Format))
S_FMT = request_code(READ | WRITE, 5, ctypes.sizeof(Format))
REQBUFS = request_code(READ | WRITE, 8, ctypes.sizeof(RequestBuffers))
QBUF = request_code(READ | WRITE, 15, ctypes.sizeof(Buffer))
EXPBUF = request_code(READ | WRITE, 16, ctypes.sizeof(ExportBuffer))
DQBUF = request_code(READ | WRITE, 17, ctypes.sizeof(Buffer))
STREAMON = request_code(WRITE, 18, ctypes.sizeof(c_uint32))
G_SELECTION = request_code(READ | WRITE, 94, ctypes.sizeof(Selection))


class Camera:
    """Gives frames without end, by V4L2's single-planar interface or its multi-planar one.

    The camera leaves a frame alone until you give it back. You may ask for the next while you
    still have `in_flight` others.
    """

    def __init__(self, workspace: zcopy.Workspace, path: str, in_flight: int) -> None:
        self._workspace = workspace
        self._path = path
        # By a buffer's index: the offsets of its planes, and the frame that was made for them.
        self._frames: dict[int, tuple[list[int], zcopy.Frame]] = {}
        self._taken: deque[int] = deque()
        try:
            self._device = os.open(path, os.O_RDWR)
        except OSError as error:
            raise self._refusal(f"cannot be opened ({error.strerror})") from None
        try:
            self._type = self._choose_interface()
            self._format, self._pixels = self._choose_format()
            self._start(in_flight)
        except BaseException:
            self.close()
            raise

    def __iter__(self) -> Iterator[zcopy.Frame]:
        while True:
            buffer = self._exchange(DQBUF)
            if buffer.flags & BUF_FLAG_ERROR:
                self._exchange(QBUF, buffer.index)
                continue
            self._taken.append(buffer.index)
            yield self._frame_of(buffer)

    def give_back_oldest(self) -> None:
        """Lets the camera fill the frame that you have had longest. Its step must have ended."""
        self._exchange(QBUF, self._taken.popleft())

    def close(self) -> None:
        for _, frame in self._frames.values():
            frame.release()
        os.close(self._device)

    def _frame_of(self, buffer: Buffer) -> zcopy.Frame:
        """Importing is slow, so a buffer keeps its frame while its pixels start at the same place.

        The driver says where that is only once it has filled the buffer.
        """
        if self._type == BUF_TYPE_VIDEO_CAPTURE_MPLANE:
            offsets = [plane.data_offset for plane in buffer.planes[: buffer.length]]
        else:
            offsets = [0]
        if buffer.index in self._frames:
            old_offsets, frame = self._frames[buffer.index]
            if offsets == old_offsets:
                return frame
            frame.release()
        frame = self._import(buffer.index, offsets)
        self._frames[buffer.index] = offsets, frame
        return frame

    def _import(self, index: int, offsets: list[int]) -> zcopy.Frame:
        pix, pix_mp = self._format.fmt.pix, self._format.fmt.pix_mp
        planes, descriptors = [], []
        try:
            for plane, offset in enumerate(offsets):
                exported = ExportBuffer(self._type, index, plane, os.O_RDWR | os.O_CLOEXEC)
                self._call(EXPBUF, exported, "cannot export its buffers")
                descriptors.append(exported.fd)
                rows = pix if self._type == BUF_TYPE_VIDEO_CAPTURE else pix_mp.plane_fmt[plane]
                planes.append(zcopy.Plane(exported.fd, offset, rows.bytesperline))
            size = pix.width, pix.height
            return zcopy.Frame(self._workspace, self._pixels, *size, planes, crop=self._filled())
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def _filled(self) -> tuple[int, int, int, int] | None:
        """The part of a buffer that the driver fills, if it tells."""
        part = Selection(self._type, SEL_TGT_COMPOSE)
        try:
            fcntl.ioctl(self._device, G_SELECTION, part)
        except OSError:
            return None
        return part.left, part.top, part.width, part.height

    def _choose_interface(self) -> int:
        capability = Capability()
        self._call(QUERYCAP, capability, "is not a camera")
        if capability.device_caps & CAP_VIDEO_CAPTURE_MPLANE:
            return BUF_TYPE_VIDEO_CAPTURE_MPLANE
        if capability.device_caps & CAP_VIDEO_CAPTURE:
            return BUF_TYPE_VIDEO_CAPTURE
        raise self._refusal("does not capture video")

    def _choose_format(self) -> tuple[Format, zcopy.PixelFormat]:
        # Both interfaces' structs start with the size, the format and the field, so `pix` serves.
        present = Format(self._type)
        self._call(G_FMT, present, "does not capture video")
        for fourcc, pixels in FORMATS.items():
            code = int.from_bytes(fourcc, "little")
            chosen = Format(self._type)
            chosen.fmt.pix = PixFormat(
                present.fmt.pix.width, present.fmt.pix.height, code, FIELD_NONE
            )
            # Most drivers answer a format that they lack with another, and some with EINVAL.
            if not self._call(S_FMT, chosen, "cannot be set up", tolerated=errno.EINVAL):
                continue
            if chosen.fmt.pix.pixelformat != code:
                continue
            # A single field is a picture, but two in a row are none.
            if chosen.fmt.pix.field in (FIELD_SEQ_TB, FIELD_SEQ_BT):
                raise OSError(f"'{self._path}' gives separate fields; name a progressive camera")
            return chosen, pixels
        raise OSError(f"'{self._path}' has none of NV12, I420 and YUYV; name another camera")

    def _start(self, in_flight: int) -> None:
        # With two to spare, the camera can fill one while you wait for the other.
        request = RequestBuffers(in_flight + 2, self._type, MEMORY_MMAP)
        self._call(REQBUFS, request, "has no buffers to give")
        if request.count <= in_flight:
            raise OSError(f"'{self._path}' has only {request.count} buffers; use fewer slots")
        for index in range(request.count):
            self._exchange(QBUF, index)
        self._call(STREAMON, c_uint32(self._type), "cannot start")

    def _exchange(self, request: int, index: int = 0) -> Buffer:
        buffer = Buffer(index=index, type=self._type, memory=MEMORY_MMAP)
        if self._type == BUF_TYPE_VIDEO_CAPTURE_MPLANE:
            buffer.length = self._format.fmt.pix_mp.num_planes
            buffer.planes = (Plane * buffer.length)()
        self._call(request, buffer, "has stopped")
        return buffer

    def _call(
        self, request: int, argument: ctypes.Structure | c_uint32, problem: str, tolerated: int = 0
    ) -> bool:
        """False if the driver answered with the tolerated error."""
        while True:
            try:
                fcntl.ioctl(self._device, request, argument)
                return True
            except InterruptedError:
                continue
            except OSError as error:
                if error.errno == tolerated:
                    return False
                raise self._refusal(f"{problem} ({error.strerror})") from None

    def _refusal(self, problem: str) -> OSError:
        return OSError(f"'{self._path}' {problem}; name a camera that is free, such as /dev/video0")
