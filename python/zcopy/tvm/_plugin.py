"""Loads the plug-in, which is zcopy::tvm, and first builds it if the wheel has none for this TVM.

TVM's device interface is a C++ class with no stable ABI, so a binary serves only one version.
"""

import ctypes
import hashlib
import os
import shlex
import subprocess
import tempfile
import warnings
from pathlib import Path

from zcopy import Error, _native, _opencl

# The same range as in pyproject.toml.
TESTED_VERSIONS = ("0.26.0", "0.27.0", "0.27.0.post1")
_INSTALL = f"pip install apache-tvm=={TESTED_VERSIONS[-1]}"


def _compile(arguments: list[str], unit: str, library: Path) -> None:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    try:
        library.parent.mkdir(parents=True, exist_ok=True)
        # The rename keeps other processes from loading half a file.
        with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
            draft = Path(scratch, library.name)
            command = [*compiler, "-x", "c++", "-", "-x", "none", *arguments, "-o", str(draft)]
            subprocess.run(command, input=unit, text=True, capture_output=True, check=True)
            draft.replace(library)
    except (OSError, subprocess.CalledProcessError) as error:
        raise ImportError(
            f"zcopy.tvm cannot build its plug-in in {library.parent}: "
            f"{getattr(error, 'stderr', error)}\n"
            "It needs a C++20 compiler (set CXX), the OpenCL headers (Debian: g++ opencl-headers) "
            f"and a writable cache (set XDG_CACHE_HOME). For a tested TVM, run `{_INSTALL}`."
        ) from None


def _built(tvm_folder: Path, ffi_folder: Path, versions: str) -> Path:
    package = Path(_native.__file__).parent
    sources = Path(__file__).parent / "plugin"
    arguments = ["-std=c++20", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", f"-I{sources}"]
    arguments += [f"-I{folder / 'include'}" for folder in (package, tvm_folder, ffi_folder)]
    # The loader finds the shared ones by name, since Python has already loaded them.
    arguments += [
        str(package / "libzcopy_loader.a"),
        str(package / f"libzcopy.so.{_native.version().split('.')[0]}"),
        str(tvm_folder / "lib/libtvm_runtime.so"),
        str(ffi_folder / "lib/libtvm_ffi.so"),
    ]
    digest = hashlib.sha256(f"{versions} {os.uname().machine}".encode())
    for file in sorted([*sources.iterdir(), *(package / "include").rglob("*.h*")]):
        digest.update(file.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    library = cache / "zcopy" / f"tvm-plugin-{digest.hexdigest()[:16]}.so"
    if not library.exists():
        unit = "".join(f"#include <{file.name}>\n" for file in sorted(sources.glob("*.cpp")))
        _compile(arguments, unit, library)
    return library


class _ErrorFromText:
    """Makes an `Error` of the plug-in's text for a zcopy::Error, which starts with its two codes.

    It is a function in all but name, since tvm_ffi calls only types.
    """

    def __new__(cls, text: str) -> Error:  # type: ignore[misc]
        status, code, message = text.split(" ", 2)
        return Error(message, status, int(code))


def load() -> None:
    try:
        import tvm
    except ModuleNotFoundError as error:
        raise ImportError(f"zcopy.tvm needs TVM ({error}); run `{_INSTALL}`") from None
    if tvm.__version__ not in TESTED_VERSIONS:
        warnings.warn(
            f"zcopy.tvm was tested with TVM {', '.join(TESTED_VERSIONS)}, and this is "
            f"{tvm.__version__}; check your model's results, or run `{_INSTALL}`",
            RuntimeWarning,
            stacklevel=3,
        )
    import tvm_ffi

    if tvm_ffi.get_global_func("device_api.opencl", allow_missing=True) is not None:
        raise ImportError(f"this TVM has an OpenCL runtime of its own; run `{_INSTALL}`")
    release = tvm.__version__.partition(".post")[0]
    library = Path(_native.__file__).parent / f"libzcopy_tvm-{release}.so"
    if not library.exists():
        versions = f"{tvm.__version__} {tvm_ffi.__version__}"
        library = _built(Path(tvm.__file__).parent, Path(tvm_ffi.__file__).parent, versions)
    # From now on any call of TVM's may open OpenCL, with no Python in between.
    _opencl.share_loader()
    ctypes.CDLL(str(library))
    tvm_ffi.register_error("zcopy", _ErrorFromText)
