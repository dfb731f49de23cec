"""Stock tinygrad beside tinygrad on zcopy: loading a MiniLM's weights, its step, and an image filter."""

import argparse
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zcopy
from numpy.typing import NDArray
from tinygrad import Device, Tensor, TinyJit
from tinygrad.nn.state import safe_load

sys.path.append(str(Path(__file__).parents[1] / "samples/python"))
from tinygrad_bert import encode
from tinygrad_memory import as_tensor, bind, workspace


def private_bytes() -> int:
    return 1024 * int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def race(steps: list[Callable[[], object]], rounds: int) -> list[float]:
    """Each one's median in milliseconds. They take turns, after three rounds to warm up."""
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(3 + rounds):
        for step, taken in zip(steps, times, strict=True):
            start = time.perf_counter()
            result = step()
            taken.append(1000 * (time.perf_counter() - start))
            del result
            # Stock tinygrad would find its freed buffers again, as no new process does.
            Device["CL"].allocator.free_cache()
    return [statistics.median(taken[3:]) for taken in times]


def load_stock(path: str) -> dict[str, Any]:
    tensors = {name: tensor.to("CL") for name, tensor in safe_load(path).items()}
    Tensor.realize(*tensors.values())
    Device["CL"].synchronize()
    return tensors


def load_on_zcopy(path: str) -> dict[str, Any]:
    weights = zcopy.Weights(workspace, path)
    return {name: as_tensor(buffer) for name, buffer in weights.items()}


def compare_loading(published: str, aligned: str, rounds: int) -> None:
    loaders: dict[str, Callable[[], object]] = {
        "zcopy, aligned": partial(load_on_zcopy, aligned),
        "zcopy, as published": partial(load_on_zcopy, published),
        "stock": partial(load_stock, published),
    }
    workspace.open_file(aligned, 0, 4096)  # zcopy measures the driver once.
    kept, grown = [], []
    for load in loaders.values():
        before = private_bytes()
        kept.append(load())
        grown.append((private_bytes() - before) / Path(published).stat().st_size)
    kept.clear()
    times = race(list(loaders.values()), rounds)
    for name, taken, share in zip(loaders, times, grown, strict=True):
        print(
            f"load, {name}: {taken:.1f} ms, {taken / times[-1]:.3f} of stock; private memory {share:.1%} of the file"
        )


def compare_steps(
    name: str,
    models: list[Callable[..., Any]],
    inputs: list[NDArray[Any]],
    output: NDArray[Any],
    rounds: int,
) -> None:
    """Stock copies into and out of tensors that it has made in advance, which is its fastest way."""
    copies, result = [array.copy() for array in inputs], np.empty_like(output)
    tensors = [Tensor(array, device="CL").realize() for array in copies]
    launch = TinyJit(lambda *given: models[0](*given).contiguous().realize())
    allocator = Device["CL"].allocator

    def stock() -> None:
        for tensor, array in zip(tensors, copies, strict=True):
            allocator._copyin(tensor.uop.buffer._buf, array.data.cast("B"))
        allocator._copyout(result.data.cast("B"), launch(*tensors).uop.buffer._buf)

    plain, ours = race([stock, bind(models[1], inputs, output)], rounds)
    np.testing.assert_allclose(output, result, atol=1e-3)
    print(f"step, {name}: stock {plain:.3f} ms, zcopy {ours:.3f} ms, {ours / plain:.2f} of stock")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("published", help="the model.safetensors of a sentence-transformers MiniLM")
    parser.add_argument("aligned", help="what `zcopy align` makes of it")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    print(workspace.device_name)
    compare_loading(arguments.published, arguments.aligned, arguments.rounds)

    loaded = load_stock(arguments.published), load_on_zcopy(arguments.aligned)
    ids, mask = zcopy.empty((1, 16), "int32"), zcopy.empty((1, 16), "int32")
    ids[:], mask[:] = np.arange(1000, 1016), 1
    models: list[Callable[..., Any]] = [partial(encode, tensors) for tensors in loaded]
    compare_steps("MiniLM", models, [ids, mask], zcopy.empty((1, 16, 384)), 4 * arguments.rounds)

    random = np.random.default_rng(1)
    shapes = (8, 3, 3, 3), (3, 8, 3, 3)
    first, second = (
        Tensor(random.random(shape, np.float32) / 30, device="CL").realize() for shape in shapes
    )
    image = zcopy.empty((1, 3, 1080, 1920))
    image[:] = random.random(image.shape)

    def residual(x: Any) -> Any:
        return x + x.conv2d(first, padding=1).relu().conv2d(second, padding=1)

    compare_steps(
        "two convolutions on 1080p",
        [residual] * 2,
        [image],
        zcopy.empty(image.shape),
        arguments.rounds,
    )


if __name__ == "__main__":
    main()
