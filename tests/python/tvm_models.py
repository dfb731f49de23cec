"""Small Relax models, each a function of one executable."""

import re

import numpy as np
import tvm
import tvm_ffi
from tvm import relax
from tvm.relax.backend.adreno import pipeline as adreno
from tvm.s_tir import dlight

ROWS, WIDTH = 8, 32
RANDOM = np.random.default_rng(1)
FIRST = RANDOM.standard_normal((WIDTH, 64), np.float32)
SECOND = RANDOM.standard_normal((64, WIDTH), np.float32) / 8


def expected_mlp(x):
    logits = np.maximum(x @ FIRST, 0) @ SECOND
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def mlp(x):
    hidden = relax.op.nn.relu(relax.op.matmul(x, relax.const(FIRST)))
    return relax.op.nn.softmax(relax.op.matmul(hidden, relax.const(SECOND)))


def build():
    builder = relax.BlockBuilder()
    # The names differ between TVM's versions.
    tensor = getattr(relax, "TensorType", None) or relax.TensorStructInfo

    def define(name, body, **shapes):
        inputs = [relax.Var(key, tensor(shape, "float32")) for key, shape in shapes.items()]
        with builder.function(name, inputs):
            with builder.dataflow():
                result = builder.emit_output(body(*inputs))
            builder.emit_func_output(result)

    def several(a, b):
        total = builder.emit(a + b)
        return relax.Tuple(
            [total, relax.Tuple([relax.op.reshape(a * b, (ROWS * WIDTH,)), total]), a]
        )

    shape = (ROWS, WIDTH)
    define("main", mlp, x=shape)
    define("flat", lambda x: relax.op.memory.view(x, (ROWS * WIDTH,)), x=shape)
    define("several", several, a=shape, b=shape)
    define("swap", lambda a, b: relax.Tuple([b, a]), a=shape, b=shape)
    length = tvm.tirx.Var("n", "int64")
    define("any_length", lambda x: x + x, x=(length,))

    pair = (getattr(relax, "TupleType", None) or relax.TupleStructInfo)(
        [tensor(shape, "float32")] * 2
    )
    x, given = relax.Var("x", tensor(shape, "float32")), relax.Var("pair", pair)
    with builder.function("passes_tuple", [x, given]):
        builder.emit_func_output(relax.Tuple([given, builder.emit(x + x), builder.emit(x * x)]))

    flag, x = relax.Var("flag", tensor((), "bool")), relax.Var("x", tensor(shape, "float32"))
    with builder.function("branch", [flag, x]):
        builder.emit_func_output(builder.emit(relax.If(flag, x + x, x * x)))
    return tvm.compile(builder.get(), tvm.target.Target("opencl", host="llvm"))


def single(body, shape):
    builder = relax.BlockBuilder()
    tensor = getattr(relax, "TensorType", None) or relax.TensorStructInfo
    x = relax.Var("x", tensor(shape, "float32"))
    with builder.function("main", [x]):
        with builder.dataflow():
            result = builder.emit_output(body(x))
        builder.emit_func_output(result)
    return builder.get()


def build_double():
    module = single(lambda x: x + x, (ROWS, WIDTH))
    return tvm.compile(module, tvm.target.Target("opencl", host="llvm"))


PACKED = (1, 8, 18, 34, 4)


class WholePixels(dlight.base.ScheduleRule):
    """One work-item for each pixel of an elementwise result."""

    def apply(self, func, target, tunable):
        schedule = tvm.s_tir.Schedule(func)
        *outer, last = schedule.get_loops(schedule.get_child_blocks(schedule.get_sblock("root"))[0])
        if len(outer) != 4:
            return None
        schedule.bind(schedule.fuse(*outer), "blockIdx.x")
        schedule.vectorize(last)
        return schedule


def build_for_adreno():
    """A sum and a convolution through TVM's passes for textures, and the same in NumPy."""
    weight = np.random.default_rng(2).standard_normal((8, 32, 3, 3, 4), np.float32) / 16

    def model(x):
        return relax.op.nn.conv2d(
            x + x, relax.const(weight), data_layout="NCHW4c", kernel_layout="OIHW4o"
        )

    def expected(x):
        windows = np.lib.stride_tricks.sliding_window_view(x + x, (3, 3), (2, 3))
        return np.einsum("ncyxkij,ockijp->noyxp", windows, weight.reshape(8, 8, 4, 3, 3, 4))

    module = single(model, PACKED)
    with tvm.target.Target("qcom/adreno-opencl-texture", host="llvm") as target:
        for stage in (adreno.legalize_passes, adreno.dataflow_lower_passes, adreno.finalize_passes):
            for step in stage(target):
                if step.info.name == "ApplyDefaultSchedule":
                    module = dlight.ApplyDefaultSchedule(WholePixels())(module)
                # That pass crashes in TVM 0.27's wheel, so the model has its layout already.
                module = module if step.info.name == "ConvertLayout" else step(module)
    # The wheel's lowering for Adreno lacks the two last steps that its caller expects.
    pipelines = tvm.tirx.compilation_pipeline.PIPELINE_MAP
    pipelines["textures"] = lambda: (pipelines["adreno"](), *pipelines["s_tir"]()[1:])
    # It also writes each channel in turn over a whole pixel, so the sum is mended in the source.
    hook = "tvm_callback_opencl_postproc"
    tvm.register_global_func(
        hook, lambda code, _: re.sub(r"\(\(float\*\)&(\w+)\)\[ax4_s]", r"\1", code)
    )
    try:
        return tvm.compile(module, target, relax_pipeline=None, tir_pipeline="textures"), expected
    finally:
        tvm_ffi.remove_global_func(hook)
