"""Writes ResNet-18 into a folder, for samples/classify.cpp and samples/tvm_model.cpp.

The folder gets the model compiled by TVM, with its parameters as inputs; timm's weights as they are
published; ImageNet's labels; and the same graph as ONNX. It needs `pip install ".[tvm-sample]"`.
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import onnx
import tvm
from huggingface_hub import hf_hub_download
from onnx import helper
from safetensors.numpy import load_file
from tvm.relax.frontend.onnx import from_onnx


def resnet18(weights: dict[str, Any]) -> Any:
    nodes: list[Any] = []

    def add(operator: str, *inputs: str, **attributes: object) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"value{len(nodes)}"], **attributes))
        return f"value{len(nodes) - 1}"

    def convolve(x: str, name: str, norm: str, stride: int = 1) -> str:
        size = weights[f"{name}.weight"].shape[2]
        x = add("Conv", x, f"{name}.weight", strides=[stride] * 2, pads=[size // 2] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return add("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    x = add("Relu", convolve("image", "conv1", "bn1", 2))
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{layer}.{index}" for layer in (1, 2, 3, 4) for index in (0, 1)):
        shrinks = f"{block}.downsample.0.weight" in weights
        y = add("Relu", convolve(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1))
        y = convolve(y, f"{block}.conv2", f"{block}.bn2")
        if shrinks:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = add("Relu", add("Add", x, y))
    scores = add(
        "Gemm", add("Flatten", add("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1
    )

    def floats(name: str, shape: tuple[int, ...]) -> Any:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    inputs = [floats("image", (1, 3, 224, 224))]
    inputs += [floats(name, one.shape) for name, one in weights.items() if one.dtype == "float32"]
    graph = helper.make_graph(nodes, "resnet18", inputs, [floats(scores, (1, 1000))])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 15)], ir_version=8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--weights", help="a safetensors file [timm/resnet18.a1_in1k, on the hub]")
    parser.add_argument("--labels", help="a config.json [microsoft/resnet-50's, on the hub]")
    arguments = parser.parse_args()
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)

    weights = arguments.weights or hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    shutil.copyfile(weights, folder / "model.safetensors")
    config = Path(arguments.labels or hf_hub_download("microsoft/resnet-50", "config.json"))
    labels = json.loads(config.read_bytes())["id2label"]
    (folder / "labels.txt").write_text("".join(f"{labels[str(i)]}\n" for i in range(1000)), "utf-8")

    graph = resnet18(load_file(weights))
    onnx.save(graph, folder / "model.onnx")
    module = tvm.relax.transform.DecomposeOpsForInference()(
        from_onnx(graph, sanitize_input_names=False)
    )
    executable = tvm.compile(module, tvm.target.Target("opencl", host="llvm"))
    executable.export_library(str(folder / "model.so"))


if __name__ == "__main__":
    main()
