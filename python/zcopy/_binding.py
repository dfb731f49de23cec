"""Giving one name of a native io its memory, whatever kind that is."""

from collections.abc import Callable

from zcopy import _checks, _native, _pictures, _torch
from zcopy._arrays import lasting_owner, memory_of, rows_of
from zcopy._buffer import Buffer
from zcopy._errors import BadValue
from zcopy._frame import Frame
from zcopy._values import access_code

INPUT = access_code("read")
OUTPUT = access_code("overwrite")
INOUT = access_code("read-write")


def bind(
    io: _native.Io, name: str, direction: int, memory: object, used_bytes: int | None, offset: int
) -> None:
    writable = direction != INPUT
    if isinstance(memory, Buffer):
        offset = _checks.size(offset, "the offset")
        rest = max(0, memory.nbytes - offset)
        used = rest if used_bytes is None else _checks.size(used_bytes, "used_bytes")
        io.bind_buffer(name, direction, memory, memory._native, offset, used)
    elif used_bytes is not None or offset != 0:
        raise BadValue("used_bytes and offset are for a zcopy.Buffer; of an array, bind a slice")
    elif isinstance(memory, Frame):
        io.bind_frame(name, direction, memory, memory._native)
    elif _pictures.is_picture(memory):
        io.bind_rows(name, direction, *_pictures.rows_of(memory, writable=writable))
    else:
        array = memory_of(memory, writable=writable)
        if array.flags.c_contiguous:
            io.bind_array(name, direction, array)
        else:
            io.bind_rows(name, direction, array, [(array.ctypes.data, *rows_of(array))])
        if (owner := lasting_owner(memory)) is not None:
            io.remember(owner)


class MovableTensors(dict[str, tuple[int, object, Callable[[], bool]]]):
    """For each name that has a PyTorch tensor: its direction, the tensor, and a test for a move."""

    def note(self, io: _native.Io, name: str, direction: int, memory: object) -> None:
        """For memory that has just been bound, or None for a name that has been unbound."""
        if _torch.is_tensor(memory):
            self[name] = direction, memory, _torch.watch(memory)
        else:
            self.pop(name, None)
        io.prepare = self.follow if self else None

    def follow(self, io: _native.Io, but: str | None = None) -> None:
        """Binds again each tensor that now has other memory."""
        for name, (direction, tensor, has_moved) in list(self.items()):
            if name != but and has_moved():
                bind(io, name, direction, tensor, None, 0)
                self.note(io, name, direction, tensor)
