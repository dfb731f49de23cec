"""zcopy.tvm.Model."""

import ctypes
import threading
from typing import Any, NamedTuple

import numpy as np
import tvm
import tvm_ffi
from numpy.typing import NDArray
from tvm.runtime.vm import VirtualMachine

from zcopy import Error, Io, Placement
from zcopy.tvm._bytecode import result_allocations
from zcopy.tvm._devices import opencl_device, workspace
from zcopy.tvm._tensors import to_device, typed_array

_bound_tensor = tvm_ffi.get_global_func("zcopy.bound_tensor")
_call_bound = tvm_ffi.get_global_func("zcopy.call_bound")
_substituting = tvm_ffi.get_global_func("zcopy.substituting")
_ALLOC_TENSOR = "vm.builtin.alloc_tensor"
_registry_lock = threading.Lock()

_COPIED_RESULT = Placement(
    "staged",
    "the result is made elsewhere and copied: it is an input, a constant or another result, its "
    "array overlaps an input, or the model branches",
)


def _machine(module: Any, device: Any) -> Any:
    """A machine looks its built-in functions up once, so only this one gets the stand-in."""
    with _registry_lock:
        original = tvm_ffi.get_global_func(_ALLOC_TENSOR)
        tvm_ffi.register_global_func(_ALLOC_TENSOR, _substituting(original), override=True)
        try:
            return VirtualMachine(module, device)
        finally:
            tvm_ffi.register_global_func(_ALLOC_TENSOR, original, override=True)


class _Bound(NamedTuple):
    array: NDArray[Any]
    tensor: Any


class Model:
    """A compiled Relax function whose inputs and outputs may be your own arrays.

    `executable` comes from `tvm.compile` or `tvm.runtime.load_module`. Inputs go by name or index,
    and outputs by index, with tuples flattened. One thread at a time may use a model.
    """

    def __init__(self, executable: Any, device: Any = None, function: str = "main") -> None:
        module = executable.jit() if isinstance(executable, tvm.runtime.Executable) else executable
        if not module["has_function"](function):
            raise Error(f"the executable has no function {function!r}; pass its name as `function`")
        self.device = opencl_device(device)
        self._io = Io(workspace(self.device))
        self._vm = _machine(module, self.device)
        self._function = self._vm[function]
        self._allocations = result_allocations(module["as_text"](), function)
        count = self._vm.module["get_function_arity"](function)
        name_of = self._vm.module["get_function_param_name"]
        self.input_names = tuple(str(name_of(function, index)) for index in range(count))
        self._arguments: dict[int, Any] = {}
        self._inputs: dict[int, _Bound] = {}
        self._outputs: dict[int, _Bound] = {}
        self._copied: set[int] = set()
        self._plan: tuple[Any, ...] | None = None

    def set_input(self, key: int | str, value: Any) -> None:
        """Copies an array to the device. TVM's own tensors, and other values, pass as they are."""
        index = self._input_index(key)
        value = to_device(value, self.device)
        if index in self._inputs:
            self._io.unbind(f"input {index}")
            del self._inputs[index]
        self._arguments[index] = value
        self._plan = None

    def set_input_zero_copy(self, key: int | str, array: object) -> None:
        """Makes every later run read the array itself. Write to it freely between runs."""
        index = self._input_index(key)
        bound = self._bind(f"input {index}", array, writable=False)
        self._inputs[index] = bound
        self._arguments[index] = bound.tensor

    def set_output_zero_copy(self, index: int, array: object) -> None:
        """Makes every later run write that result to the array, which must match it."""
        if isinstance(index, str) or index < 0:
            raise Error(
                f"{index!r} is not an output's index; results have no names, so count from 0"
            )
        bound = self._bind(f"output {index}", array, writable=True)
        self._outputs[index] = bound

    def unbind_output(self, index: int) -> None:
        """Lets go of an output's array. Later runs return that result as a TVM tensor."""
        self._io.unbind(self._output_name(index))
        del self._outputs[index]
        self._plan = None

    def run(self) -> list[Any]:
        """Runs the model and waits. Gives each bound output's array, and other results as they are."""
        plan = self._plan or self._make_plan()
        with self._io.run():
            results = list(_call_bound(*plan))
        self._copied = {index for index in self._outputs if results[index]}
        for index, bound in self._outputs.items():
            results[index] = bound.array
        return results

    def input_placement(self, key: int | str) -> Placement:
        """Whether an input's array is copied, and why."""
        index = self._input_index(key)
        if index not in self._inputs:
            raise Error(
                f"input {key!r} has no array; call set_input_zero_copy", "ZCOPY_ERROR_UNKNOWN_NAME"
            )
        return self._io.placement(f"input {index}")

    def output_placement(self, index: int) -> Placement:
        """Whether an output's array is copied, and why. It is a forecast until the first run."""
        placement = self._io.placement(self._output_name(index))
        direct = index in self._direct_outputs().values() and index not in self._copied
        return placement if direct else _COPIED_RESULT

    def _input_index(self, key: int | str) -> int:
        if isinstance(key, str) and key in self.input_names:
            return self.input_names.index(key)
        if not isinstance(key, str) and 0 <= key < len(self.input_names):
            return key
        raise Error(
            f"the model has no input {key!r}; its inputs are {', '.join(self.input_names)}",
            "ZCOPY_ERROR_UNKNOWN_NAME",
        )

    def _bind(self, name: str, source: object, *, writable: bool) -> _Bound:
        array, dtype = typed_array(source, writable=writable)
        tensor = _bound_tensor(name, tvm_ffi.Shape(array.shape), tvm_ffi.dtype(dtype), self.device)
        try:
            (self._io.set_output if writable else self._io.set_input)(name, array)
        except Error as error:
            if error.status != "ZCOPY_ERROR_MAPPED":
                raise
            message = "the array is a tensor's native pointer; pass that tensor to set_input"
            raise Error(message, error.status) from None
        self._plan = None
        self._copied.clear()
        return _Bound(array, tensor)

    def _output_name(self, index: int) -> str:
        if index not in self._outputs:
            raise Error(
                f"output {index!r} has no array; call set_output_zero_copy",
                "ZCOPY_ERROR_UNKNOWN_NAME",
            )
        return f"output {index}"

    def _overlaps_input(self, output: _Bound) -> bool:
        return any(np.may_share_memory(output.array, one.array) for one in self._inputs.values())

    def _direct_outputs(self) -> dict[int, int]:
        """The output that kernels may write instead of each allocation."""
        return {
            self._allocations[index]: index
            for index, output in sorted(self._outputs.items(), reverse=True)
            if index in self._allocations and not self._overlaps_input(output)
        }

    def _make_plan(self) -> tuple[Any, ...]:
        missing = [name for i, name in enumerate(self.input_names) if i not in self._arguments]
        if missing:
            raise Error(f"no value is set for {', '.join(missing)}; call set_input_zero_copy")
        outputs = {index: bound.tensor for index, bound in self._outputs.items()}
        arrays = [bound.array for bound in self._outputs.values()]
        if any(np.may_share_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i]):
            raise Error("two outputs overlap; give each its own array", "ZCOPY_ERROR_OVERLAP")
        self._plan = (
            ctypes.c_void_p(self._io.int_ptr),
            self.device,
            self._function,
            tvm_ffi.Array([self._arguments[index] for index in range(len(self.input_names))]),
            tvm_ffi.Array([*(bound.tensor for bound in self._inputs.values()), *outputs.values()]),
            tvm_ffi.Map(outputs),
            tvm_ffi.Map({found: outputs[i] for found, i in self._direct_outputs().items()}),
            any(map(self._overlaps_input, self._outputs.values())),
        )
        return self._plan
