"""The exception of every failure."""

from __future__ import annotations

_OF_VALUES = {
    "ZCOPY_ERROR_INVALID_ARGUMENT",
    "ZCOPY_ERROR_NULL_POINTER",
    "ZCOPY_ERROR_OUT_OF_RANGE",
    "ZCOPY_ERROR_TOO_LARGE",
    "ZCOPY_ERROR_UNKNOWN_NAME",
}


class Error(RuntimeError):
    """A failure, whose text names the cause and the fix.

    `status` is the C API's name for it, such as "ZCOPY_ERROR_OVERLAP". `opencl_error` is the
    driver's code, or 0 if the driver had no part. An error for an argument of the wrong type is a
    TypeError too, and one for a wrong value is a ValueError too.
    """

    def __new__(cls, *arguments: object, **options: object) -> Error:
        default = options.get("status", "ZCOPY_ERROR_INVALID_ARGUMENT")
        status = arguments[1] if len(arguments) > 1 else default
        return super().__new__(BadValue if cls is Error and status in _OF_VALUES else cls)

    def __init__(
        self, message: str, status: str = "ZCOPY_ERROR_INVALID_ARGUMENT", opencl_error: int = 0
    ) -> None:
        super().__init__(message)
        self.status = status
        self.opencl_error = opencl_error

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.status, self.opencl_error), vars(self)


class BadValue(Error, ValueError):
    """An argument has a wrong value."""


class BadType(Error, TypeError):
    """An argument has a wrong type."""
