"""The exception of every failure."""


class Error(RuntimeError):
    """A failure, whose text names the cause and the fix.

    `status` is the C API's name for it, such as "ZCOPY_ERROR_OVERLAP". `opencl_error` is the
    driver's code, or 0 if the driver had no part.
    """

    def __init__(
        self, message: str, status: str = "ZCOPY_ERROR_INVALID_ARGUMENT", opencl_error: int = 0
    ) -> None:
        super().__init__(message)
        self.status = status
        self.opencl_error = opencl_error
