"""Importing this gives the stock apache-tvm wheel an OpenCL device that runs on zcopy.

`Model` runs a compiled Relax function on your own arrays. Import this before compiling or loading
a model.
"""

from zcopy.tvm import _plugin

_plugin.load()

from zcopy.tvm._devices import set_workspace, workspace  # noqa: E402
from zcopy.tvm._model import Model  # noqa: E402
from zcopy.tvm._tensors import as_tensor, get_native_ptr, set_native_ptr  # noqa: E402

__all__ = ["Model", "as_tensor", "get_native_ptr", "set_native_ptr", "set_workspace", "workspace"]
