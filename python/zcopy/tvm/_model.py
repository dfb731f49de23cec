"""zcopy.tvm.Model: the plug-in's model, with an io that knows Python's arrays."""

import contextlib
import ctypes
import operator
from collections.abc import Callable, Mapping
from typing import Any

import tvm
import tvm_ffi
from numpy.typing import NDArray

from zcopy import Error, Io, Placement, Tuning, Weights, _torch
from zcopy.tvm._devices import opencl_device, workspace
from zcopy.tvm._tensors import as_tensor, to_device, typed_array

_bound_function = tvm_ffi.get_global_func("zcopy.bound_function")


class Model:
    """A compiled Relax function whose inputs and outputs may be your own arrays.

    `executable` comes from `tvm.compile` or `tvm.runtime.load_module`. Inputs go by name or index,
    and outputs by index, with tuples flattened. One thread at a time may use a model.
    """

    def __init__(self, executable: Any, device: Any = None, function: str = "main") -> None:
        module = executable.jit() if isinstance(executable, tvm.runtime.Executable) else executable
        self.device = opencl_device(device)
        self._io = Io(workspace(self.device))
        self._plugin = dict(_bound_function(module, self.device.index, function).items())
        self.input_names = tuple(map(str, self._plugin["input_names"]()))
        self._inputs: set[int] = set()
        self._outputs: dict[int, NDArray[Any]] = {}
        # By the name in the io: a test of whether a tensor has moved, and how to bind it again.
        self._movable: dict[str, tuple[Callable[[], bool], int, object, bool]] = {}

    def set_input(self, key: int | str, value: Any) -> None:
        """Copies an array to the device. A `Buffer`, TVM's tensors and other values pass as they are."""
        index = self._input_index(key)
        self._plugin["set_input"](index, to_device(value, self.device))
        if index in self._inputs:
            self._inputs.remove(index)
            self._unbind(self._plugin["input_name"](index, False))

    def set_input_zero_copy(self, key: int | str, array: object) -> None:
        """Makes every later run read the array itself. Write to it freely between runs."""
        self._bind(self._input_index(key), array, writable=False)

    def set_output_zero_copy(self, index: int, array: object) -> None:
        """Makes every later run write that result to the array, which must match it."""
        self._bind(self._output_index(index), array, writable=True)

    def set_weights(self, weights: Weights) -> None:
        """Sets each input that has a tensor's name, as it is or with "_" for each "."."""
        tensors: dict[int, Any] = {}
        for name, buffer in weights.items():
            index = self._plugin["input_for_weight"](name)
            if index >= 0 and (index not in tensors or name == self.input_names[index]):
                shape, dtype = weights.shapes[name], weights.types[name]
                tensors[index] = as_tensor(buffer, self.device, shape=shape, dtype=dtype)
        if not tensors:
            raise Error(
                "no input has a tensor's name; compile the model with its parameters as inputs",
                "ZCOPY_ERROR_UNKNOWN_NAME",
            )
        for index, tensor in tensors.items():
            self.set_input(index, tensor)

    def unbind_output(self, index: int) -> None:
        """Lets go of an output's array. Later runs return that result as a TVM tensor."""
        name = self._plugin["output_name"](self._output_index(index), True)
        self._plugin["unbind_output"](index)
        del self._outputs[index]
        self._unbind(name)

    def run(self) -> list[Any]:
        """Runs the model and waits. Gives each bound output's array, and other results as they are."""
        self._follow_moves()
        with self._io.run():
            results = list(self._plugin["call"](ctypes.c_void_p(self._io.int_ptr)))
        for index, array in self._outputs.items():
            results[index] = array
        return results

    def tune(self, *, max_seconds: float | None = None) -> Tuning:
        """Runs the model many times, and keeps the fastest placements of its bound arrays.

        See `Io.tune`. The names are "input 0", "output 0" and so on.
        """
        self._follow_moves()
        io = ctypes.c_void_p(self._io.int_ptr)
        return self._io.tune(lambda _: self._plugin["call"](io), max_seconds=max_seconds)

    def set_placements(self, placements: Mapping[str, str | None]) -> None:
        """Gives the bound arrays the placements of an earlier `Tuning`."""
        self._follow_moves()
        self._io.set_placements(placements)

    def input_placement(self, key: int | str) -> Placement:
        """Whether an input's array is copied, and why."""
        self._follow_moves()
        return self._io.placement(self._plugin["input_name"](self._input_index(key), True))

    def output_placement(self, index: int) -> Placement:
        """Whether an output's array is copied, and why. It is a forecast until the first run."""
        self._follow_moves()
        placement = self._io.placement(self._plugin["output_name"](self._output_index(index), True))
        reason = self._plugin["why_copied"](index)
        return Placement("staged", str(reason)) if reason else placement

    def program_binaries(self) -> bytes:
        """Builds every kernel for this device, and gives the driver's binaries."""
        return bytes(self._plugin["program_binaries"]())

    def set_program_binaries(self, binaries: bytes) -> None:
        """Uses such binaries instead of compiling. They suit only the same model, device and driver."""
        self._plugin["set_program_binaries"](binaries)

    def _input_index(self, key: int | str) -> int:
        return int(
            self._plugin["input_index"](key if isinstance(key, str) else operator.index(key))
        )

    def _output_index(self, index: int) -> int:
        if isinstance(index, str):
            raise Error(
                f"{index!r} is not an output's index; results have no names, so count from 0"
            )
        return operator.index(index)

    def _bind(self, index: int, source: object, *, writable: bool) -> None:
        side = "output" if writable else "input"
        name = self._plugin[f"{side}_name"](index, False)
        array, dtype = typed_array(source, writable=writable)
        form = ctypes.c_void_p(array.ctypes.data), tvm_ffi.Shape(array.shape), tvm_ffi.dtype(dtype)
        bind = self._plugin[f"bind_{side}"]
        try:
            try:
                (self._io.set_output if writable else self._io.set_input)(name, array)
            except Error as error:
                if error.status != "ZCOPY_ERROR_MAPPED":
                    raise
                message = "the array is a tensor's native pointer; pass that tensor to set_input"
                raise Error(message, error.status) from None
            bind(index, *form)
        except KeyboardInterrupt:
            # The io may have one array and the model the shape of another. Now a run is refused.
            with contextlib.suppress(Error):
                self._unbind(name)
            raise
        if writable:
            self._outputs[index] = array
        else:
            self._inputs.add(index)
        self._movable.pop(name, None)
        if _torch.is_tensor(source):
            self._movable[name] = _torch.watch(source), index, source, writable

    def _unbind(self, name: str) -> None:
        self._movable.pop(name, None)
        self._io.unbind(name)

    def _follow_moves(self) -> None:
        for has_moved, index, tensor, writable in list(self._movable.values()):
            if has_moved():
                self._bind(index, tensor, writable=writable)
