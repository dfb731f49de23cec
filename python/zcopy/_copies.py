"""The two sides of a copy."""

from typing import Any

from numpy.typing import NDArray

from zcopy._arrays import memory_of, not_dense, rows_of
from zcopy._buffer import Buffer
from zcopy._errors import BadValue

# The bytes in a row, the number of rows, the target's pitch and the source's.
CopyForm = tuple[int, int, int, int]


def buffer_or_array(memory: object, *, writable: bool) -> Buffer | NDArray[Any]:
    if not isinstance(memory, Buffer):
        return memory_of(memory, writable=writable)
    if writable and memory._read_only:
        raise BadValue("the buffer's memory is read-only, and would be written; pass another")
    return memory


def native_of(memory: Buffer | NDArray[Any]) -> object:
    return memory._native if isinstance(memory, Buffer) else memory


def _rows_apart(memory: Buffer | NDArray[Any]) -> tuple[int, int, int] | None:
    if isinstance(memory, Buffer) or memory.flags.c_contiguous:
        return None
    rows = rows_of(memory)
    if rows[2] < 0:
        raise not_dense(memory, "its rows run bottom-up, and it is")
    return rows


def sides_of(to: object, source: object) -> tuple[object, object, CopyForm]:
    """A copy's native target and source, and its rows."""
    target = buffer_or_array(to, writable=True)
    given = buffer_or_array(source, writable=False)
    if target.nbytes != given.nbytes:
        raise BadValue(
            f"the source has {given.nbytes} bytes and the target {target.nbytes}; "
            "pass a view or a slice of the larger",
            "ZCOPY_ERROR_OUT_OF_RANGE",
        )
    to_rows, from_rows = _rows_apart(target), _rows_apart(given)
    if to_rows and from_rows and to_rows[0] != from_rows[0]:
        raise BadValue("the two arrays have rows of different sizes; pass arrays of one shape")
    row_bytes, rows, _ = to_rows or from_rows or (given.nbytes, 1, 0)
    form = row_bytes, rows, to_rows[2] if to_rows else 0, from_rows[2] if from_rows else 0
    return native_of(target), native_of(given), form
