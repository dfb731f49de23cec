"""Finds, in a Relax executable's bytecode, the allocations that become a function's results."""

import re
from collections.abc import Iterator

_CALL = re.compile(r"call\s+(\S+)\s+in:(.*)dst: (\S+)")
_KEEPS_MEMORY = ("vm.builtin.reshape", "vm.builtin.copy", "vm.builtin.ensure_zero_offset")

# What a register holds: the Nth tensor that the call has allocated, a tuple, or something else.
Origin = int | tuple["Origin", ...] | None


class _UnpredictableError(Exception):
    """Which allocations happen depends on the data."""


class _Tracer:
    def __init__(self, listing: str) -> None:
        self.bodies = dict(re.findall(r"^@(\S+):\n((?:  .*\n)*)", listing, re.MULTILINE))
        self.plain = set(re.findall(r"^@(\S+) packed_func;", listing, re.MULTILINE))
        self.allocations = 0

    def function(self, name: str, arguments: list[Origin]) -> Origin:
        if name not in self.bodies:
            raise _UnpredictableError
        registers = {f"%{index}": origin for index, origin in enumerate(arguments)}
        for line in map(str.strip, self.bodies[name].splitlines()):
            if line.startswith("ret"):
                return registers.get(line.split()[1])
            call = _CALL.fullmatch(line)
            # Anything else is a branch, and a function that is passed on may be called unseen.
            if call is None or "f[" in call[2]:
                break
            operands = call[2].replace(",", " ").split()
            registers[call[3]] = self.call(call[1], operands, [*map(registers.get, operands)])
        raise _UnpredictableError

    def call(self, name: str, operands: list[str], origins: list[Origin]) -> Origin:
        if name not in self.plain:
            return self.function(name, origins)
        if name == "vm.builtin.alloc_tensor":
            self.allocations += 1
            return self.allocations - 1
        if name == "vm.builtin.make_tuple":
            return tuple(origins)
        if name == "vm.builtin.tuple_getitem" and isinstance(origins[0], tuple):
            return origins[0][int(operands[1].removeprefix("i"))]
        if name == "vm.builtin.invoke_closure":
            raise _UnpredictableError
        return origins[0] if name in _KEEPS_MEMORY else None


def _leaves(origin: Origin) -> Iterator[int | None]:
    if isinstance(origin, tuple):
        for field in origin:
            yield from _leaves(field)
    else:
        yield origin


def result_allocations(listing: str, function: str) -> dict[int, int]:
    """For each result in flat order, the allocation that it is, where that is certain."""
    try:
        returned = _Tracer(listing).function(function, [])
    except (_UnpredictableError, RecursionError):
        return {}
    return {index: found for index, found in enumerate(_leaves(returned)) if found is not None}
