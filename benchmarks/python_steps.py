"""What a step costs in Python over the same step in C. ZCOPY_DEVICE picks the device.

Both launch the kernel from C, and both cross through ctypes once. The step in Python also makes the
two PyOpenCL objects that it would launch with.
"""

import argparse
import ctypes
import itertools
import sys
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


class Step(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_void_p) for name in ("io", "ring", "queue", "kernel")),
        ("items", ctypes.c_size_t),
        ("x", ctypes.c_void_p),
        ("y", ctypes.c_void_p),
    ]


class Steps:
    """Each method gives a step in Python, or with `in_c` the same in C, on objects of its own."""

    def __init__(self, library: str, items: int) -> None:
        self.workspace = zcopy.Workspace()
        self.kernel = cl.Program(self.workspace.context, SOURCE).build().add_one
        self.library = ctypes.CDLL(library)
        for name in ("launch_in_run", "run_step", "ring_step"):
            getattr(self.library, name).restype = ctypes.c_bool
        self.items = items
        self.pairs: list[Pair] = []
        self.rings: list[zcopy.Ring] = []
        self.kept: list[object] = []

    def bind_new_pair(self, io: zcopy.Io) -> Pair:
        x, y = zcopy.empty(self.items), zcopy.empty(self.items)
        x[:], y[:] = np.arange(self.items) % 8191, 0
        io.set_input("x", x)
        io.set_output("y", y)
        self.pairs.append((x, y))
        self.kept.append(io)
        return x, y

    def facts(self, io: zcopy.Io, queue: int, pair: Pair | None = None, ring: int = 0) -> Any:
        arrays = [array.ctypes.data for array in pair or ()]
        return ctypes.byref(Step(io.int_ptr, ring, queue, self.kernel.int_ptr, self.items, *arrays))

    def bound_once(self, in_c: bool) -> Callable[[], object]:
        io = zcopy.Io(self.workspace)
        self.bind_new_pair(io)
        facts, launch = self.facts(io, self.workspace.queue_handle), self.library.launch_in_run
        run_step = self.library.run_step

        def step() -> object:
            with io.run() as run:
                _ = run["x"], run["y"]
                return launch(facts)

        return (lambda: run_step(facts)) if in_c else step

    def bound_in_every_step(self, in_c: bool) -> Callable[[], object]:
        io = zcopy.Io(self.workspace)
        pairs = [self.bind_new_pair(io) for _ in range(2)]
        queue, launch = self.workspace.queue_handle, self.library.launch_in_run
        turns = itertools.cycle([(*pair, self.facts(io, queue, pair)) for pair in pairs])
        run_step = self.library.run_step

        def step() -> object:
            x, y, facts = next(turns)
            io.set_input("x", x)
            io.set_output("y", y)
            with io.run() as run:
                _ = run["x"], run["y"]
                return launch(facts)

        return (lambda: run_step(next(turns)[2])) if in_c else step

    def in_a_ring(self, in_c: bool) -> Callable[[], object]:
        ring = zcopy.Ring(self.workspace, 3)
        self.rings.append(ring)
        for slot in ring.slots:
            self.bind_new_pair(slot.io)
        facts = [self.facts(slot.io, slot.queue_handle, ring=ring.int_ptr) for slot in ring.slots]
        launch, ring_step = self.library.launch_in_run, self.library.ring_step

        def step() -> object:
            if ring.pending == 3:
                ring.collect()
            slot = ring.take()
            with ring.submit() as run:
                _ = run["x"], run["y"]
                return launch(facts[slot.index])

        return (lambda: ring_step(facts[0])) if in_c else step

    def verify(self) -> None:
        for ring in self.rings:
            ring.wait()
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
        for make in (steps.bound_once, steps.bound_in_every_step, steps.in_a_ring):
            contenders = {"C": make(True), "Python": make(False)}
            if not all(step() for step in contenders.values()):
                sys.exit("a call of the C API failed")
            c, python = (row["median_us"] for row in race(contenders, arguments.seconds))
            name = make.__name__.replace("_", " ")
            print(f"  {name:20} C {c:7.1f} us, Python {python:7.1f} us, {python - c:+5.1f}")
            steps.verify()


if __name__ == "__main__":
    main()
