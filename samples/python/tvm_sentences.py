"""Embeds sentences with all-MiniLM-L6-v2, compiled by TVM for OpenCL, on NumPy arrays in place.

It checks the result against ONNX Runtime, and prints the bytes moved and the time of one run with
and without zero-copy. It needs `pip install ".[tvm-sample]"`.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tvm
import zcopy.tvm
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

SENTENCES = ["A kernel reads my array.", "The GPU uses host memory directly.", "Tea is brewing."]
TOLERANCE = 1e-3

Arrays = dict[str, NDArray[Any]]


def model_file(model: str, name: str) -> str:
    if not Path(model).is_dir():
        return str(hf_hub_download(model, name))
    if not Path(model, name).is_file():
        sys.exit(f"{model} has no {name}; pass a folder with the layout of the model's repository")
    return str(Path(model, name))


def tokenize(path: str, sentences: list[str]) -> Arrays:
    """The model's tokenizer pads and cuts each sentence to 128 tokens."""
    rows = Tokenizer.from_file(path).compile().encode_batch(sentences)
    return {
        "input_ids": np.array([row.ids for row in rows], np.int64),
        "attention_mask": np.array([row.attention_mask for row in rows], np.int64),
        "token_type_ids": np.array([row.type_ids for row in rows], np.int64),
    }


def compile_for_opencl(path: str, inputs: Arrays) -> Any:
    import onnx
    from tvm.relax.frontend.onnx import from_onnx

    shapes = {name: list(array.shape) for name, array in inputs.items()}
    module = tvm.relax.transform.DecomposeOpsForInference()(from_onnx(onnx.load(path), shapes))
    return tvm.compile(module, tvm.target.Target("opencl", host="llvm"))


def zero_copy_step(executable: Any, inputs: Arrays, output: NDArray[Any]) -> Callable[[], object]:
    model = zcopy.tvm.Model(executable)
    for name, array in inputs.items():
        model.set_input_zero_copy(name, array)
    model.set_output_zero_copy(0, output)
    print(f"input {model.input_placement(0)}, output {model.output_placement(0)}")
    return model.run


def copying_step(executable: Any, inputs: Arrays, output: NDArray[Any]) -> Callable[[], object]:
    """TVM's own way, with every tensor made in advance."""
    main = tvm.relax.VirtualMachine(executable, tvm.opencl())["main"]
    tensors = [tvm.runtime.tensor(array, tvm.opencl()) for array in inputs.values()]
    target = tvm.runtime.from_dlpack(output)

    def step() -> None:
        for tensor, array in zip(tensors, inputs.values(), strict=True):
            tensor.copyfrom(array)
        main(*tensors).copyto(target)

    return step


def bytes_moved(step: Callable[[], object]) -> tuple[int, int]:
    """Those that were copied, and those that the driver moved to and from a device copy."""
    before = zcopy.tvm.workspace().counters()
    step()
    after = zcopy.tvm.workspace().counters()
    return (
        after.bytes_copied - before.bytes_copied,
        (after.bytes_uploaded + after.bytes_downloaded)
        - (before.bytes_uploaded + before.bytes_downloaded),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument(
        "--model", default="Xenova/all-MiniLM-L6-v2", help="on the hub, or a folder"
    )
    parser.add_argument("--runs", type=int, default=10, help="how many runs to time")
    arguments = parser.parse_args()

    graph = model_file(arguments.model, "onnx/model.onnx")
    inputs = tokenize(model_file(arguments.model, "tokenizer.json"), arguments.sentences)
    expected = onnxruntime.InferenceSession(graph).run(None, inputs)[0]
    print(f"Compiling for {zcopy.tvm.workspace().device_name}")
    executable = compile_for_opencl(graph, inputs)

    outputs = {name: zcopy.empty(expected.shape) for name in ("zero-copy", "copying")}
    steps = {
        "zero-copy": zero_copy_step(executable, inputs, outputs["zero-copy"]),
        "copying": copying_step(executable, inputs, outputs["copying"]),
    }
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(max(arguments.runs, 1) + 1):
        for name, step in steps.items():
            start = time.perf_counter()
            step()
            times[name].append(time.perf_counter() - start)

    right = True
    for name, step in steps.items():
        outputs[name].fill(np.nan)
        copied, transferred = bytes_moved(step)
        error = np.abs(outputs[name] - expected).max()
        right &= bool(error < TOLERANCE)
        print(
            f"{name:>9}: {1000 * statistics.median(times[name][1:]):.2f} ms, {copied} bytes copied, "
            f"{transferred} mirrored, {error:.1e} from ONNX Runtime"
        )

    embeddings = (outputs["zero-copy"] * inputs["attention_mask"][..., None]).sum(axis=1)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    for similarity, sentence in zip(embeddings @ embeddings[0], arguments.sentences, strict=True):
        print(f"{similarity:5.2f}  {sentence}")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
