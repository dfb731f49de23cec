"""To and from PyOpenCL, which is imported only when it is needed."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

from zcopy._checks import wrong_type
from zcopy._errors import BadType, BadValue

if TYPE_CHECKING:
    import pyopencl as cl

# An OpenCL handle as ctypes has it: a c_void_p, or any pointer.
RawHandle = Any


@functools.cache
def pyopencl() -> Any:
    return importlib.import_module("pyopencl")


@functools.cache
def share_loader() -> None:
    """PyOpenCL's wheel brings a loader of its own, which zcopy uses if it is there first."""
    with contextlib.suppress(ImportError):
        pyopencl()


def is_raw(given: object) -> bool:
    return isinstance(given, ctypes.c_void_p | ctypes._Pointer)


def handle_of(given: Any, kind: str) -> int:
    """The handle inside a PyOpenCL object of that class, or inside a ctypes pointer."""
    if is_raw(given):
        if handle := ctypes.cast(given, ctypes.c_void_p).value:
            return handle
        raise BadValue("the handle is null; pass a valid one", "ZCOPY_ERROR_NULL_POINTER")
    if not isinstance(given, getattr(pyopencl(), kind)):
        raise BadType(
            f"expected a pyopencl.{kind} or a ctypes pointer, not a {type(given).__name__}"
        )
    return int(given.int_ptr)


def events_of(given: Iterable[cl.Event]) -> list[cl.Event]:
    if not isinstance(given, Iterable):
        raise wrong_type(given, "wait_for", "a list of events")
    return list(given)


def queue_from(handle: int) -> cl.CommandQueue:
    return cast("cl.CommandQueue", pyopencl().CommandQueue.from_int_ptr(handle))


def event_from(owned: int) -> cl.Event:
    return cast("cl.Event", pyopencl().Event.from_int_ptr(owned, retain=False))
