"""To and from PyOpenCL, which is imported with the first workspace."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyopencl as cl


@functools.cache
def pyopencl() -> Any:
    return importlib.import_module("pyopencl")


@functools.cache
def share_loader() -> None:
    """PyOpenCL's wheel brings a loader of its own, which zcopy uses if it is there first."""
    with contextlib.suppress(ImportError):
        pyopencl()


def handle_of(given: object, kind: str) -> int:
    """The handle inside a PyOpenCL object of that class."""
    if not isinstance(given, getattr(pyopencl(), kind)):
        raise TypeError(f"expected a pyopencl.{kind}, not a {type(given).__name__}")
    return int(given.int_ptr)


def buffer_from(mem: int) -> cl.Buffer | None:
    return pyopencl().Buffer.from_int_ptr(mem) if mem else None


def let_go(buffer: cl.Buffer | None) -> None:
    """Drops a borrowed buffer's reference, so that no cl_mem outlives the memory under it."""
    if buffer is not None:
        try:
            buffer.release()
        except pyopencl().LogicError:
            return  # Its borrower has released it.
