"""The calls that concern the whole process, and no one workspace."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from zcopy import _checks, _native
from zcopy._errors import Error
from zcopy._opencl import pyopencl, share_loader

if TYPE_CHECKING:
    import pyopencl as cl

_log_callback: Callable[[Error], object] | None = None


def devices() -> list[cl.Device]:
    """Every OpenCL device, in the order in which an index picks one."""
    share_loader()
    return [pyopencl().Device.from_int_ptr(handle) for handle in _native.devices()]


def opencl_source() -> str:
    """Where zcopy has found OpenCL's functions. $ZCOPY_OPENCL_LIBRARY names another library."""
    share_loader()
    return _native.load_opencl()


def set_log_callback(callback: Callable[[Error], object] | None) -> None:
    """Sets the function that gets failures which no call can raise, or with None removes it.

    Such a failure happens in a clean-up, or on a thread of zcopy's. The function runs a little later.
    """
    global _log_callback
    _log_callback = None if callback is None else _checks.function(callback, "the callback")
    _native.set_logging(callback is not None)


def log(error: Error) -> None:
    if _log_callback is not None:
        _log_callback(error)


def selftest(
    report_path: str | os.PathLike[str], device: str = "", *, step_seconds: int = 0
) -> int:
    """Tests every route of a device, writes a report, and gives the number of steps that failed.

    It takes seconds. A step that takes longer than `step_seconds`, by default 15, counts as hung.
    """
    share_loader()
    return _native.selftest(
        _checks.path(report_path),
        _checks.text(device, "the device"),
        _checks.size(step_seconds, "step_seconds"),
    )
