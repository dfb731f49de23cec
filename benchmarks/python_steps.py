"""What a step costs in Python over the same step in C. ZCOPY_DEVICE picks the device.

Both launch the kernel with PyOpenCL. One does all else through the package, and the other through two
calls of a C function. What ctypes takes for those two calls is timed too, and taken off.
"""

import argparse
import ctypes
import itertools
import sys
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
import zcopy
from numpy.typing import NDArray
from python_race import race

SOURCE = """kernel void add_one(global const float* in, global float* out) {
              out[get_global_id(0)] = in[get_global_id(0)] + 1;
            }"""

Pair = tuple[NDArray[Any], NDArray[Any]]


class Facts(ctypes.Structure):
    """The C file's Step."""

    _fields_ = [
        ("io", ctypes.c_void_p),
        ("ring", ctypes.c_void_p),
        ("bytes", ctypes.c_size_t),
        ("x", ctypes.c_void_p),
        ("y", ctypes.c_void_p),
        ("has_failed", ctypes.c_bool),
    ]


class Steps:
    """The methods that take `in_c` give a step in Python or the same in C, on objects of its own."""

    def __init__(self, library: str, items: int) -> None:
        self.workspace = zcopy.Workspace()
        self.kernel = cl.Program(self.workspace.context, SOURCE).build().add_one
        self.kernel.set_scalar_arg_dtypes([None, None])
        self.library = ctypes.CDLL(library)
        self.items = items
        self.pairs: list[Pair] = []
        self.rings: list[zcopy.Ring] = []
        self.facts: list[tuple[zcopy.Io, Facts]] = []

    def add_pair(self, io: zcopy.Io, *, rebinds: bool = False, ring: int = 0) -> tuple[Any, ...]:
        """Binds two new arrays. Gives those, their PyOpenCL objects, and the argument for C."""
        x, y = zcopy.empty(self.items), zcopy.empty(self.items)
        io.set_input("x", x)
        io.set_output("y", y)
        with io.run() as run:
            mems = run["x"], run["y"]
        x[:], y[:] = np.arange(self.items) % 8191, 0
        addresses = [x.ctypes.data, y.ctypes.data] if rebinds else []
        facts = Facts(io.int_ptr, ring, x.nbytes, *addresses)
        self.pairs.append((x, y))
        self.facts.append((io, facts))
        return x, y, *mems, ctypes.byref(facts)

    def with_no_commands(self, in_c: bool) -> Callable[[], object]:
        """No kernel, and device memory. A CPU's driver then has no thread to wake."""
        io = zcopy.Io(self.workspace)
        io.set_input("x", self.workspace.allocate(self.items, use="intermediate"))
        io.set_output("y", self.workspace.allocate(self.items, use="intermediate"))
        self.facts.append((io, Facts(io.int_ptr)))
        facts = ctypes.byref(self.facts[-1][1])
        begin, end = self.library.begin_run, self.library.end_run

        def in_python() -> None:
            with io.run() as run:
                _ = run["x"], run["y"]

        def through_c() -> None:
            begin(facts)
            end(facts)

        return through_c if in_c else in_python

    def bound_once(self, in_c: bool) -> Callable[[], object]:
        io, kernel, queue = zcopy.Io(self.workspace), self.kernel, self.workspace.queue
        x, _, x_mem, y_mem, facts = self.add_pair(io)
        begin, end, shape = self.library.begin_run, self.library.end_run, x.shape

        def in_python() -> None:
            with io.run() as run:
                kernel(queue, shape, None, run["x"], run["y"])

        def through_c() -> None:
            begin(facts)
            kernel(queue, shape, None, x_mem, y_mem)
            end(facts)

        return through_c if in_c else in_python

    def bound_in_every_step(self, in_c: bool) -> Callable[[], object]:
        io, kernel, queue = zcopy.Io(self.workspace), self.kernel, self.workspace.queue
        turns = itertools.cycle([self.add_pair(io, rebinds=True) for _ in range(2)])
        begin, end, shape = self.library.begin_run, self.library.end_run, (self.items,)

        def in_python() -> None:
            x, y, _, _, _ = next(turns)
            io.set_input("x", x)
            io.set_output("y", y)
            with io.run() as run:
                kernel(queue, shape, None, run["x"], run["y"])

        def through_c() -> None:
            _, _, x_mem, y_mem, facts = next(turns)
            begin(facts)
            kernel(queue, shape, None, x_mem, y_mem)
            end(facts)

        return through_c if in_c else in_python

    def in_a_ring(self, in_c: bool) -> Callable[[], object]:
        ring, kernel, shape = zcopy.Ring(self.workspace, 3), self.kernel, (self.items,)
        self.rings.append(ring)
        turns = itertools.cycle(
            [(slot.queue, *self.add_pair(slot.io, ring=ring.int_ptr)[2:]) for slot in ring.slots]
        )
        begin, submit = self.library.begin_ring_step, self.library.submit_ring_step

        def in_python() -> None:
            if ring.pending == 3:
                ring.collect()
            slot = ring.take()
            with ring.submit() as run:
                kernel(slot.queue, shape, None, run["x"], run["y"])

        def through_c() -> None:
            queue, x_mem, y_mem, facts = next(turns)
            begin(facts)
            kernel(queue, shape, None, x_mem, y_mem)
            submit(facts)

        return through_c if in_c else in_python

    def microseconds_of_ctypes(self) -> float:
        names = {"call": self.library.do_nothing, "facts": ctypes.byref(Facts())}
        times = timeit.repeat("call(facts); call(facts)", number=1000, globals=names)
        return 1000 * min(times)

    def verify(self) -> None:
        for ring in self.rings:
            ring.wait()
        if any(facts.has_failed for _, facts in self.facts):
            sys.exit("a call of the C API failed")
        if not all(np.array_equal(y, x + 1) for x, y in self.pairs):
            sys.exit("a step gave a wrong result")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the build's libpython_steps.so")
    parser.add_argument(
        "--size", type=int, nargs="+", default=[4 << 10, 588 << 10], help="in bytes"
    )
    parser.add_argument("--seconds", type=float, default=2, help="how long to time each pair")
    arguments = parser.parse_args()
    for nbytes in arguments.size:
        steps = Steps(arguments.library, nbytes // 4)
        print(f"{steps.workspace.device_name}, {nbytes} bytes")
        loops = steps.with_no_commands, steps.bound_once, steps.bound_in_every_step, steps.in_a_ring
        for make in loops:
            rows = race({"C": make(True), "Python": make(False)}, arguments.seconds)
            steps.verify()
            c, python = rows[0]["median_us"] - steps.microseconds_of_ctypes(), rows[1]["median_us"]
            name = make.__name__.replace("_", " ")
            print(f"  {name:20} C {c:7.1f} us, Python {python:7.1f} us, {python - c:+5.1f}")


if __name__ == "__main__":
    main()
