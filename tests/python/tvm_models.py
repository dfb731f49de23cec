"""Small Relax models, each a function of one executable."""

import numpy as np
import tvm
from tvm import relax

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
