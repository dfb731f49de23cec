"""zcopy.tvm.Model: a thin layer over zcopy::tvm::Model, which knows Python's arrays."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
import tvm
import tvm_ffi
from numpy.typing import NDArray

from zcopy import Error, Placement, Trial, Tuning, Weights, _asyncio, _checks, _native, _torch
from zcopy._arrays import lasting_owner
from zcopy._values import placement_codes, tuning_milliseconds
from zcopy.tvm._arguments import check_type, input_key, output_index
from zcopy.tvm._devices import opencl_device, workspace
from zcopy.tvm._tensors import to_device, typed_array

_model_methods = tvm_ffi.get_global_func("zcopy.model")

_Method = TypeVar("_Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class _Binding:
    key: int | str
    is_output: bool
    source: object
    array: NDArray[Any]
    has_moved: Callable[[], bool] | None
    hold: object


def _exclusive(method: _Method) -> _Method:
    """Refuses the call while another is inside the model."""

    @functools.wraps(method)
    def guarded(self: Model, *arguments: object, **options: object) -> object:
        call = object()
        try:
            self._enter(call)
            return method(self, *arguments, **options)
        finally:
            self._calls.pop(call, None)

    return cast(_Method, guarded)


def _placement_from(kind: str, reason: bytes) -> Placement:
    return Placement(str(kind), reason.decode(errors="replace"))


def _trial_from(placements: Any, microseconds: float, runs: int, failure: bytes) -> Trial:
    by_name = {str(name): str(kind) for name, kind in placements}
    return Trial(by_name, microseconds, runs, failure.decode(errors="replace"))


class Model:
    """A compiled Relax function whose inputs and outputs may be your own arrays.

    `executable` comes from `tvm.compile` or `tvm.runtime.load_module`. Inputs go by name or index,
    and outputs by index, with tuples flattened. One thread or task at a time may use a model.
    """

    def __init__(self, executable: Any, device: Any = None, function: str = "main") -> None:
        module = executable.jit() if isinstance(executable, tvm.runtime.Executable) else executable
        check_type(module, tvm_ffi.Module, "the result of tvm.compile or tvm.runtime.load_module")
        self.device = opencl_device(device)
        self._function = _checks.text(function, "the function's name")
        self._plugin = dict(_model_methods(module, self.device.index, function).items())
        self._workspace = workspace(self.device)
        self._waiter = _native.Waiter(self._workspace._native)
        self.input_names = tuple(map(str, self._plugin["input_names"]()))
        # By id. It has all that the plug-in has bound, and after a failure or Ctrl-C perhaps more.
        self._bindings: dict[int, _Binding] = {}
        self._remembered = _native.Remembered()
        # The calls that have entered, in order. Ctrl-C could leave a lock held for good.
        self._calls: dict[object, None] = {}

    def __del__(self) -> None:
        # The bindings must end before the arrays go, and the collector clears a cycle in any order.
        if hasattr(self, "_plugin"):
            self._plugin["release"]()

    def __repr__(self) -> str:
        inputs = ", ".join(self.input_names)
        return f"<zcopy.tvm.Model {self._function}({inputs}) on opencl:{self.device.index}>"

    @_exclusive
    def set_input(self, key: int | str, value: Any) -> None:
        """Copies an array to the device. A `Buffer`, TVM's tensors and other values pass as they are."""
        self._plugin["set_input"](input_key(key), to_device(value, self.device))
        self._forget_unbound()

    @_exclusive
    def set_input_zero_copy(self, key: int | str, array: object) -> None:
        """Makes every later run read the array itself. Write to it freely between runs."""
        self._bind(input_key(key), array, is_output=False)

    @_exclusive
    def set_output_zero_copy(self, index: int, array: object) -> None:
        """Makes every later run write that result to the array, which must match it."""
        self._bind(output_index(index), array, is_output=True)

    @_exclusive
    def set_weights(self, weights: Weights) -> None:
        """Sets each input that has a tensor's name, as it is or with "_" for each "."."""
        check_type(weights, Weights, "a zcopy.Weights")
        self._plugin["set_weights"](ctypes.c_void_p(weights._native.address()))
        self._forget_unbound()

    @_exclusive
    def unbind_output(self, index: int) -> None:
        """Lets go of an output's array. Later runs return that result as a TVM tensor."""
        self._plugin["unbind_output"](output_index(index))
        self._forget_unbound()

    @_exclusive
    def run(self) -> list[Any]:
        """Runs the model and waits. Gives each bound output's array, and other results as they are.

        After Ctrl-C the run goes on, and the arrays are yours again after `wait`.
        """
        self._finish()
        try:
            results = self._launch()
            self._finish()
        except BaseException:
            # Only now, because a GPU ends a run on staged arrays sooner if the end may block.
            self._plugin["end_async"]()
            raise
        return results

    async def run_async(self) -> list[Any]:
        """The same, while the event loop goes on. A cancellation acts as Ctrl-C does in `run`."""
        call = object()
        try:
            self._enter(call)
            await self._finish_async()
            try:
                results = self._launch()
            finally:
                self._plugin["end_async"]()
            await self._finish_async()
            return results
        finally:
            self._calls.pop(call, None)

    @_exclusive
    def wait(self) -> None:
        """Waits for a run that Ctrl-C or a cancellation left in flight."""
        self._finish()

    @_exclusive
    def tune(self, *, max_seconds: float | None = None) -> Tuning:
        """Runs the model many times, and keeps the fastest placements of its bound arrays.

        See `Io.tune`. The names are "input 0", "output 0" and so on.
        """
        milliseconds = tuning_milliseconds(max_seconds)
        self._finish()
        self._follow_moves()
        kept, *trials = (_trial_from(*fields) for fields in self._plugin["tune"](milliseconds))
        return Tuning(kept.placements, kept.microseconds, kept.runs, kept.failure, tuple(trials))

    @_exclusive
    def set_placements(self, placements: Mapping[str, str | None]) -> None:
        """Gives the bound arrays the placements of an earlier `Tuning`."""
        codes = placement_codes(placements)
        self._follow_moves()
        self._plugin["set_placements"](codes)

    @_exclusive
    def input_placement(self, key: int | str) -> Placement:
        """Whether an input's array is copied, and why."""
        self._follow_moves()
        return _placement_from(*self._plugin["input_placement"](input_key(key)))

    @_exclusive
    def output_placement(self, index: int) -> Placement:
        """Whether an output's array is copied, and why. It is a forecast until the first run."""
        self._follow_moves()
        return _placement_from(*self._plugin["output_placement"](output_index(index)))

    @_exclusive
    def program_binaries(self) -> bytes:
        """Builds every kernel for this device, and gives the driver's binaries."""
        return bytes(self._plugin["program_binaries"]())

    @_exclusive
    def set_program_binaries(self, binaries: bytes) -> None:
        """Uses such binaries instead of compiling. They suit only the same model, device and driver."""
        check_type(binaries, bytes | bytearray | memoryview, "bytes")
        self._plugin["set_program_binaries"](bytes(binaries))

    def _enter(self, call: object) -> None:
        self._calls[call] = None
        first, *_ = self._calls.copy()
        if first is not call:
            raise Error(
                "another thread or task is using the model; wait for it, or give each its own",
                "ZCOPY_ERROR_WRONG_OWNER",
            )

    def _bind(self, key: int | str, source: object, *, is_output: bool) -> None:
        array, dtype = typed_array(source, writable=is_output)
        has_moved = _torch.watch(source) if _torch.is_tensor(source) else None
        binding = _Binding(key, is_output, source, array, has_moved, _native.hold_of(array))
        form = ctypes.c_void_p(array.ctypes.data), tvm_ffi.Shape(array.shape), tvm_ffi.dtype(dtype)
        # It is kept first, so that Ctrl-C cannot leave the plug-in with an array that nothing keeps.
        self._bindings[id(binding)] = binding
        try:
            self._plugin["bind_output" if is_output else "bind_input"](key, *form, id(binding))
            if (owner := lasting_owner(source)) is not None:
                self._remembered.add(owner)
        finally:
            self._drop_unbound()

    def _drop_unbound(self) -> None:
        self._bindings = {bound: self._bindings[bound] for bound in self._plugin["bound_ids"]()}

    def _forget_unbound(self) -> None:
        """The same, for arrays that are not expected back. NumPy may then resize them."""
        before = self._bindings
        self._drop_unbound()
        for key in before.keys() - self._bindings.keys():
            if (owner := lasting_owner(before[key].source)) is not None:
                self._remembered.remove(owner)

    def _follow_moves(self) -> None:
        self._drop_unbound()
        for binding in list(self._bindings.values()):
            if binding.has_moved is not None and binding.has_moved():
                self._bind(binding.key, binding.source, is_output=binding.is_output)

    def _launch(self) -> list[Any]:
        """Enqueues the kernels, and leaves the run open."""
        self._follow_moves()
        results = list(self._plugin["launch"]())
        for binding in self._bindings.values():
            if binding.is_output:
                is_array = isinstance(binding.source, np.ndarray)
                results[int(binding.key)] = binding.source if is_array else binding.array
        return results

    def _finish(self) -> None:
        """Waits for the run that is open or in flight, if there is one, and ends it."""
        if event := self._plugin["event"]():
            self._waiter.wait_for(event)
            self._plugin["finish"]()

    async def _finish_async(self) -> None:
        if event := self._plugin["event"]():
            await _asyncio.ended(self._workspace._native, event)
            self._plugin["finish"]()
