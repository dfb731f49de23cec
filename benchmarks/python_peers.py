"""The benchmark's step from Python: zcopy beside PyOpenCL. ZCOPY_DEVICE picks the device.

It prints JSON in the form of `zcopy bench --json`, by the same method.
"""

import argparse
import json
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import zcopy
from numpy.typing import NDArray
from python_race import race

SIZES = [4 << 10, 64 << 10, 588 << 10, 4 << 20, 24 << 20]
SOURCE = """kernel void add_one(global const float* in, global float* out) {
              out[get_global_id(0)] = in[get_global_id(0)] + 1;
            }"""

workspace = zcopy.Workspace(kernel_alignment=4)
queue = workspace.queue
kernel = cl.Program(workspace.context, SOURCE).build().add_one

# Intel's CPU runtime copies read-only memory from malloc, and no other.
IS_CPU = workspace.device.type & cl.device_type.CPU
INPUT_FLAG = cl.mem_flags.READ_WRITE if IS_CPU else cl.mem_flags.READ_ONLY

HostAccess = Callable[[], AbstractContextManager[NDArray[Any]]]
Run = Callable[[NDArray[Any], NDArray[Any]], object]


class Contender(NamedTuple):
    step: Callable[[], object]
    input: HostAccess
    output: HostAccess


def on_arrays(step: Callable[[], object], x: NDArray[Any], y: NDArray[Any]) -> Contender:
    return Contender(step, lambda: nullcontext(x), lambda: nullcontext(y))


def on_new_arrays(run: Run, x: NDArray[Any]) -> Contender:
    """Each step copies the input to a new array, as NumPy's own work would, and makes an output."""
    results = [x]

    def step() -> None:
        results[0] = np.empty_like(x)
        run(x.copy(), results[0])

    return Contender(step, lambda: nullcontext(x), lambda: nullcontext(results[0]))


def arrays(count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    return np.ones(count, np.float32), np.ones(count, np.float32)


def raw_buffer(array: NDArray[Any], flags: int, wrapped: bool) -> cl.Buffer:
    if wrapped:
        return cl.Buffer(workspace.context, flags | cl.mem_flags.USE_HOST_PTR, hostbuf=array)
    return cl.Buffer(workspace.context, flags, array.nbytes)


@contextmanager
def commands(count: int, wrapped: bool, new_arrays: bool = False) -> Iterator[Contender]:
    x, y = arrays(count)
    source = raw_buffer(x, INPUT_FLAG, wrapped)
    target = raw_buffer(y, cl.mem_flags.WRITE_ONLY, wrapped)

    def run(x: NDArray[Any], y: NDArray[Any]) -> object:
        # Dropping this event would wait for it.
        written = cl.enqueue_copy(queue, source, x, is_blocking=False)
        kernel(queue, (count,), None, source, target)
        cl.enqueue_copy(queue, y, target)
        return written

    yield on_new_arrays(run, x) if new_arrays else on_arrays(lambda: run(x, y), x, y)


@contextmanager
def maps(count: int) -> Iterator[Contender]:
    x, y = arrays(count)
    source = raw_buffer(x, INPUT_FLAG, True)
    target = raw_buffer(y, cl.mem_flags.WRITE_ONLY, True)
    sides = ((source, cl.map_flags.WRITE_INVALIDATE_REGION), (target, cl.map_flags.READ))
    mapped: list[Any] = []

    def map_both() -> None:
        for buffer, flags in sides:
            view = cl.enqueue_map_buffer(
                queue, buffer, flags, 0, x.shape, x.dtype, is_blocking=False
            )
            mapped.append(view[0])
        queue.finish()

    def unmap_both() -> None:
        while mapped:
            mapped.pop().base.release(queue)

    def step() -> None:
        unmap_both()
        kernel(queue, (count,), None, source, target)
        map_both()

    map_both()
    yield on_arrays(step, x, y)
    unmap_both()
    queue.finish()


def bound_step(count: int, x: object, y: object) -> Callable[[], object]:
    io = zcopy.Io(workspace)
    io.set_input("x", x)
    io.set_output("y", y)

    def step() -> None:
        with io.run() as run:
            kernel(queue, (count,), None, run["x"], run["y"])

    return step


@contextmanager
def wrapped(count: int) -> Iterator[Contender]:
    x, y = arrays(count)
    yield on_arrays(bound_step(count, x, y), x, y)


def binding_run(count: int) -> Run:
    io = zcopy.Io(workspace)

    def bind_and_run(x: NDArray[Any], y: NDArray[Any]) -> None:
        io.set_input("x", x)
        io.set_output("y", y)
        with io.run() as run:
            kernel(queue, (count,), None, run["x"], run["y"])

    return bind_and_run


@contextmanager
def rebound(count: int) -> Iterator[Contender]:
    """Steps take four pairs of arrays in turn. The host sees the pair of the nearest step."""
    pairs = deque(arrays(count) for _ in range(4))
    run = binding_run(count)

    def step() -> None:
        run(*pairs[0])
        pairs.rotate(-1)

    yield Contender(step, lambda: nullcontext(pairs[0][0]), lambda: nullcontext(pairs[-1][1]))


@contextmanager
def new_arrays(count: int) -> Iterator[Contender]:
    yield on_new_arrays(binding_run(count), arrays(count)[0])


@contextmanager
def empty(count: int) -> Iterator[Contender]:
    x, y = zcopy.empty(count), zcopy.empty(count)
    yield on_arrays(bound_step(count, x, y), x, y)


@contextmanager
def allocated(count: int) -> Iterator[Contender]:
    x = workspace.allocate(count, np.float32, "read", use="streamed")
    y = workspace.allocate(count, np.float32, "overwrite", use="read-back")
    yield Contender(bound_step(count, x, y), lambda: x.map("overwrite"), lambda: y.map("read"))


ENTRIES: dict[str, Callable[[int], AbstractContextManager[Contender]]] = {
    "PyOpenCL write and read": lambda count: commands(count, False),
    "PyOpenCL wrapped, commands": lambda count: commands(count, True),
    "PyOpenCL wrapped, maps": maps,
    "zcopy wrapped": wrapped,
    "zcopy bound in every step": rebound,
    "PyOpenCL, new arrays": lambda count: commands(count, False, new_arrays=True),
    "zcopy, new arrays": new_arrays,
    "zcopy.empty": empty,
    "zcopy allocated": allocated,
}


def verify(name: str, contender: Contender, count: int, seed: int) -> None:
    values = (np.arange(count, dtype=np.int32) % 8191 + seed).astype(np.float32)
    with contender.input() as x:
        x[:] = values
    contender.step()
    with contender.output() as y:
        if not np.array_equal(y, values + 1):
            sys.exit(f"'{name}' gave a wrong result")


def race_one_size(nbytes: int, seconds: float) -> dict[str, object]:
    print(f"timing {nbytes} bytes", file=sys.stderr)
    with ExitStack() as stack:
        contenders = {
            name: stack.enter_context(make(nbytes // 4)) for name, make in ENTRIES.items()
        }
        for name, contender in contenders.items():
            verify(name, contender, nbytes // 4, 1)
        rows = race({name: contender.step for name, contender in contenders.items()}, seconds)
        for name, contender in contenders.items():
            verify(name, contender, nbytes // 4, 2)
    return {"bytes": nbytes, "contenders": rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs="+", default=SIZES, help="in bytes")
    parser.add_argument("--seconds", type=float, default=1, help="how long to time each size")
    arguments = parser.parse_args()
    report = {
        "device": workspace.device_name,
        "sizes": [race_one_size(size, arguments.seconds) for size in arguments.size],
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
