"""Adds two frames and their scores to a folder from export_resnet.py, for `zcopy_real_work resnet`.

NumPy and ONNX Runtime compute the scores, so they owe nothing to OpenCL, TVM or zcopy.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from safetensors.numpy import load_file

WIDTH, HEIGHT, SIDE = 1920, 1080, 224


def tiled_planes(tile: int) -> list[NDArray[Any]]:
    """Y, U and V of a frame of tiles in random colours. Unlike noise, tiles outlast the resize."""
    colours = np.random.default_rng(tile).integers(16, 236, (3, HEIGHT // tile, WIDTH // tile))
    y, u, v = colours.astype(np.uint8).repeat(tile, axis=1).repeat(tile, axis=2)
    return [y, u[::2, ::2], v[::2, ::2]]


def resizing(samples: int, extent: int) -> NDArray[Any]:
    """The matrix that interpolates the middle square along one axis, of `extent` pixels."""
    centres = 0.5 + ((np.arange(SIDE) + 0.5) / SIDE - 0.5) * min(WIDTH, HEIGHT) / extent
    distances = np.subtract.outer(centres * samples - 0.5, np.arange(samples))
    return np.asarray(np.maximum(1 - np.abs(distances), 0))


def image_of(planes: list[NDArray[Any]]) -> NDArray[Any]:
    y, u, v = (
        resizing(plane.shape[0], HEIGHT) @ plane @ resizing(plane.shape[1], WIDTH).T
        for plane in planes
    )
    # BT.601 with limited range, and then ImageNet's means and deviations.
    y, u, v = (y - 16) / 219, (u - 128) / 224, (v - 128) / 224
    rgb = np.clip([y + 1.402 * v, y - 0.344136 * u - 0.714136 * v, y + 1.772 * u], 0, 1)
    normal = (rgb.T - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(normal.T[None], np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder

    session = onnxruntime.InferenceSession(folder / "model.onnx")
    tensors = load_file(folder / "model.safetensors")
    weights = {name: one for name, one in tensors.items() if one.dtype == np.float32}
    for index, tile in enumerate((20, 120)):
        planes = tiled_planes(tile)
        (folder / f"example{index}.i420").write_bytes(b"".join(one.tobytes() for one in planes))
        (scores,) = session.run(None, weights | {"image": image_of(planes)})
        scores.tofile(folder / f"example{index}.scores")


if __name__ == "__main__":
    main()
