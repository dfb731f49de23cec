"""zcopy.tvm on the stock TVM wheel."""

import asyncio
import gc
import itertools
import os
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest
import tvm
import tvm_models
import zcopy.tvm
from numpy.testing import assert_allclose, assert_array_equal
from tvm_models import ROWS, WIDTH, expected_mlp
from zcopy.tvm import Model, get_native_ptr, set_native_ptr

SHAPE = (ROWS, WIDTH)
DEVICE = tvm.opencl()


def values(seed):
    return np.random.default_rng(seed).standard_normal(SHAPE, np.float32)


def on_device(array):
    return tvm.runtime.tensor(array, DEVICE)


def assert_mlp(result, seed):
    assert_allclose(result, expected_mlp(values(seed)), atol=1e-4)


@pytest.fixture(scope="module")
def executable():
    return tvm_models.build()


@pytest.fixture(scope="module")
def vm(executable):
    return tvm.relax.VirtualMachine(executable, DEVICE)


def test_stock_machine_runs_a_model(vm):
    assert DEVICE.exist and not tvm.opencl(99).exist
    assert DEVICE.device_name == zcopy.tvm.workspace().device_name
    assert DEVICE.max_threads_per_block == zcopy.tvm.workspace().device.max_work_group_size
    for seed in range(3):
        assert_mlp(vm["main"](on_device(values(seed))).numpy(), seed)


@pytest.mark.parametrize("saved", [False, True])
def test_plain_numpy_arrays_are_fresh_and_never_copied(executable, placement, saved, tmp_path):
    if saved:
        executable.export_library(str(tmp_path / "model.so"))
        executable = tvm.runtime.load_module(str(tmp_path / "model.so"))
    model = Model(executable)
    x, y = np.empty(SHAPE, np.float32), np.empty(SHAPE, np.float32)
    model.set_input_zero_copy("x", x)
    model.set_output_zero_copy(0, y)
    before = zcopy.tvm.workspace().counters()
    for seed in range(3):
        x[:] = values(seed)
        assert model.run()[0] is y
        assert_mlp(y, seed)
    after = zcopy.tvm.workspace().counters()
    assert (model.input_placement("x").kind, model.output_placement(0).kind) == (placement,) * 2
    moved = 0 if placement == "in place" else 3 * x.nbytes
    assert after.bytes_uploaded - before.bytes_uploaded == moved
    assert after.bytes_downloaded - before.bytes_downloaded == moved
    assert after.bytes_copied - before.bytes_copied == (2 * moved if placement == "staged" else 0)


def test_model_is_tuned_and_takes_placements(executable, placement):
    model = Model(executable)
    x, y = values(1), np.full(SHAPE, 7, np.float32)
    model.set_input_zero_copy("x", x)
    model.set_output_zero_copy(0, y)
    tuning = model.tune()
    assert tuning.trials[0].placements == {"input 0": placement, "output 0": placement}
    assert model.input_placement("x").kind == tuning.placements["input 0"]
    assert_array_equal(y, 7)
    model.set_placements({"input 0": "staged", "output 0": None})
    assert_mlp(model.run()[0], 1)
    assert (model.input_placement(0).kind, model.output_placement(0).kind) == ("staged", placement)


def test_latest_binding_counts_everywhere(executable):
    model = Model(executable)
    first, second = np.zeros(SHAPE, np.float32), np.zeros(SHAPE, np.float32)
    model.set_input(0, values(1))
    model.set_output_zero_copy(0, first)
    model.run()
    model.set_input_zero_copy(0, values(2))
    model.set_output_zero_copy(0, second)
    assert model.run()[0] is second
    model.set_input("x", on_device(values(3)))
    model.unbind_output(0)
    assert_mlp(model.run()[0].numpy(), 3)
    assert_mlp(first, 1)
    assert_mlp(second, 2)


def test_output_that_is_a_view_of_the_input_is_copied_and_says_so(executable):
    model = Model(executable, function="flat")
    x, y = values(1), np.zeros(ROWS * WIDTH, np.float32)
    model.set_input_zero_copy(0, x)
    (kept,) = model.run()
    model.set_output_zero_copy(0, y)
    x[:] = values(2)
    model.run()
    assert_array_equal(kept.numpy(), values(1).ravel())
    assert_array_equal(y, values(2).ravel())
    assert "copied" in model.output_placement(0).reason


def test_tuples_are_flattened(executable, placement):
    model = Model(executable, function="several")
    model.set_input_zero_copy("a", values(1))
    model.set_input_zero_copy("b", values(2))
    total, product = values(1) + values(2), (values(1) * values(2)).ravel()
    expected = [total, product, total, values(1)]
    for index, like in enumerate(expected):
        model.set_output_zero_copy(index, np.zeros_like(like))
    for result, wanted in zip(model.run(), expected, strict=True):
        assert_array_equal(result, wanted)
    kinds = [model.output_placement(index).kind for index in range(4)]
    assert kinds == [placement, placement, "staged", "staged"]


def test_tuple_that_passes_through_shifts_no_output(executable):
    model = Model(executable, function="passes_tuple")
    model.set_input("x", memoryview(values(0)))
    model.set_input("pair", (values(1), values(2).astype(">f4")))
    for index in range(4):
        model.set_output_zero_copy(index, values(9))
    assert_array_equal(model.run(), [values(1), values(2), 2 * values(0), values(0) ** 2])


def test_types_that_numpy_lacks_keep_their_names():
    host = tvm.runtime.tensor(np.array([1, 2], "bfloat16"))
    tensor = tvm.runtime.empty((2,), "bfloat16", DEVICE)
    set_native_ptr(tensor, host)
    assert tensor.numpy().tolist() == [1, 2]


def test_outputs_may_overwrite_inputs(executable):
    model, x = Model(executable), values(1)
    model.set_input_zero_copy(0, x)
    model.set_output_zero_copy(0, x)
    model.run()
    assert_mlp(x, 1)
    model, arrays = Model(executable, function="swap"), [values(1), values(2)]
    for index, array in enumerate(arrays):
        model.set_input_zero_copy(index, array)
        model.set_output_zero_copy(index, array)
    model.run()
    assert_array_equal(arrays, [values(2), values(1)])


def test_one_models_output_is_the_next_ones_input(executable):
    first, second = Model(executable), Model(executable)
    x, between, y = (np.zeros(SHAPE, np.float32) for _ in range(3))
    for model, source, target in ((first, x, between), (second, between, y)):
        model.set_input_zero_copy(0, source)
        model.set_output_zero_copy(0, target)
    for seed in range(2):
        x[:] = values(seed)
        first.run()
        second.run()
        assert_allclose(y, expected_mlp(expected_mlp(values(seed))), atol=1e-4)


def test_branching_model_is_right_on_both_sides(executable):
    model = Model(executable, function="branch")
    flag, y = np.array(True), np.zeros(SHAPE, np.float32)
    model.set_input_zero_copy("flag", flag)
    model.set_input_zero_copy("x", values(1))
    model.set_output_zero_copy(0, y)
    for flag[()], expected in ((True, 2 * values(1)), (False, values(1) ** 2)):
        model.run()
        assert_array_equal(y, expected)


@pytest.mark.parametrize("length", [0, 1, 1000])
def test_shapes_may_change(executable, placement, length):
    model, y = Model(executable, function="any_length"), np.zeros(length, np.float32)
    model.set_input_zero_copy(0, np.arange(length, dtype=np.float32))
    model.set_output_zero_copy(0, y)
    model.run()
    assert_array_equal(y, 2 * np.arange(length))
    assert model.output_placement(0).kind == (placement if length else "in place")


def test_mistakes_are_named_and_the_model_goes_on(executable):
    with pytest.raises(zcopy.Error, match="no function 'absent'"):
        Model(executable, function="absent")
    with pytest.raises(zcopy.Error, match="not an OpenCL device"):
        Model(executable, tvm.cpu())
    model = Model(executable)
    with pytest.raises(zcopy.Error, match="no value is set for x"):
        model.run()
    with pytest.raises(zcopy.Error, match="its inputs are x"):
        model.set_input_zero_copy("image", values(0))
    model.set_input_zero_copy(0, values(0).astype(np.float64))
    with pytest.raises(ValueError, match="float32"):
        model.run()
    model.set_input_zero_copy(0, values(0))
    for wrong in (np.zeros(3, np.float32), np.zeros(SHAPE, np.int32), values(0).T.copy()):
        model.set_output_zero_copy(0, wrong)
        with pytest.raises(ValueError, match="bind an array that matches"):
            model.run()
    model.set_output_zero_copy(0, values(9))
    model.set_output_zero_copy(5, values(9))
    with pytest.raises(IndexError, match="output 5"):
        model.run()
    model.unbind_output(5)
    assert_mlp(model.run()[0], 0)


def test_refused_run_leaves_the_output_alone(executable):
    model, y = Model(executable), np.full(SHAPE, 7, np.float32)
    model.set_output_zero_copy(0, y)
    with pytest.raises(zcopy.Error, match="no value is set for x"):
        model.run()
    assert_array_equal(y, 7)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: Model("model.so"),
        lambda model: Model(model, "opencl"),
        lambda model: model.set_input(0.0, values(0)),
        lambda model: model.set_input(b"x", values(0)),
        lambda model: model.set_input_zero_copy(0, [1.0]),
        lambda model: model.set_output_zero_copy("y", values(0)),
        lambda model: model.set_weights({"x": values(0)}),
        lambda model: model.set_placements(["output 0"]),
        lambda model: model.set_placements({0: "staged"}),
        lambda model: model.set_program_binaries("text"),
        lambda model: model.tune(max_seconds="1"),
        lambda model: zcopy.tvm.workspace(0),
        lambda model: zcopy.tvm.set_workspace("gpu"),
        lambda model: zcopy.tvm.as_tensor(values(0)),
        lambda model: get_native_ptr(values(0)),
        lambda model: set_native_ptr([0], values(0)),
    ],
)
def test_wrong_types_are_type_errors(executable, call):
    with pytest.raises(TypeError):
        call(Model(executable))


def test_values_that_c_would_cut_are_refused(executable, placement):
    model, y = Model(executable), values(9)
    model.set_input_zero_copy(0, values(1))
    model.set_output_zero_copy(0, y)
    buffer = zcopy.tvm.workspace().allocate(SHAPE)
    for call in (
        lambda: Model(executable, function="main\0"),
        lambda: model.set_input(2**32, values(2)),
        lambda: model.set_input("x\0", values(2)),
        lambda: model.set_input_zero_copy(2**64, values(2)),
        lambda: model.set_output_zero_copy(2**32, values(2)),
        lambda: model.unbind_output(-(2**32)),
        lambda: model.output_placement(2**32),
        lambda: model.set_placements({"output 0\0": "staged"}),
        lambda: zcopy.tvm.as_tensor(buffer, shape=(2**64 + 1,)),
        lambda: zcopy.tvm.as_tensor(buffer, dtype="float32\0"),
    ):
        with pytest.raises(zcopy.Error):
            call()
    assert model.run()[0] is y
    assert_mlp(y, 1)
    assert model.output_placement(0).kind == placement


def test_repr_names_the_function_and_its_inputs(executable):
    assert repr(Model(executable, function="swap")) == "<zcopy.tvm.Model swap(a, b) on opencl:0>"


def test_arrays_live_for_as_long_as_they_are_bound(executable, tmp_path):
    def bind(method, key):
        array = values(1)
        method(key, array)
        return weakref.ref(array)

    model = Model(executable, function="several")
    a, b = (bind(model.set_input_zero_copy, name) for name in "ab")
    replaced, first, third = (bind(model.set_output_zero_copy, index) for index in (0, 0, 2))
    assert replaced() is None
    assert model.run()[0] is first()
    assert_array_equal(third(), a() + b())
    model.set_input("a", values(2))
    assert a() is None
    (tmp_path / "w").write_bytes(tvm.runtime.save_param_dict({"b": values(2)}))
    model.set_weights(zcopy.Weights(zcopy.tvm.workspace(), tmp_path / "w"))
    assert b() is None
    model.unbind_output(0)
    assert first() is None
    del model
    assert third() is None


def test_model_in_a_cycle_with_its_array_is_collected(executable):
    class Array(np.ndarray):
        pass

    y = Array(SHAPE, np.float32)
    y.model = Model(executable)
    y.model.set_output_zero_copy(0, y)
    y = weakref.ref(y)
    gc.collect()
    assert y() is None


def test_ctrl_c_at_any_point_of_a_binding_leaves_one_array_bound(executable):
    model = Model(executable)
    model.set_input_zero_copy(0, values(1))
    for point in itertools.count():
        returns = itertools.count()

        # Python looks for signals when a function starts, and when a call returns.
        def interrupt(frame, event, _, point=point, returns=returns):
            is_ours = frame.f_globals["__name__"] == Model.__module__
            if is_ours and event != "c_call" and next(returns) == point:
                raise KeyboardInterrupt

        model.set_output_zero_copy(0, values(8))
        try:
            sys.setprofile(interrupt)
            model.set_output_zero_copy(0, values(9))
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        assert_mlp(model.run()[0], 1)
    assert point > 0


def test_tensor_of_pytorch_is_followed_when_it_moves(executable):
    torch = pytest.importorskip("torch")
    model, x, y = Model(executable), torch.zeros(SHAPE), torch.zeros(SHAPE)
    model.set_input_zero_copy(0, x)
    model.set_output_zero_copy(0, y)
    x.set_(torch.tensor(values(1)))
    y.set_(torch.zeros(SHAPE))
    model.run()
    assert_mlp(y.numpy(), 1)


@contextmanager
def busy_device():
    """Holds up all later work, as a long kernel does."""
    workspace = zcopy.tvm.workspace()
    gate = cl.UserEvent(workspace.context)
    cl.enqueue_barrier(workspace.queue, wait_for=[gate])
    # A call that blocks must fail its test, and not hang it.
    rescue = threading.Timer(60, gate.set_status, [cl.command_execution_status.COMPLETE])
    rescue.start()
    try:
        yield
    finally:
        rescue.cancel()
        gate.set_status(cl.command_execution_status.COMPLETE)


@pytest.fixture
def warm(executable):
    """A model that has run, and its arrays, of which the input is new since."""
    model, x, y = Model(executable), values(0), values(9)
    model.set_input_zero_copy(0, x)
    model.set_output_zero_copy(0, y)
    model.run()
    x[:] = values(1)
    return model, x, y


def test_waiting_run_refuses_other_threads_and_hears_ctrl_c(warm, monkeypatch):
    model, x, y = warm
    waiting, wait_for_event = threading.Event(), model._waiter.wait_for

    def announce_and_wait(*arguments):
        waiting.set()
        wait_for_event(*arguments)

    def intrude():
        assert waiting.wait(60)
        try:
            with pytest.raises(zcopy.Error, match="another thread") as caught:
                model.unbind_output(0)
        finally:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return caught.value.status

    monkeypatch.setattr(model, "_waiter", SimpleNamespace(wait_for=announce_and_wait))
    with ThreadPoolExecutor(1) as pool, busy_device():
        intruder = pool.submit(intrude)
        with pytest.raises(KeyboardInterrupt):
            model.run()
        assert_mlp(y, 0)
    assert intruder.result() == "ZCOPY_ERROR_WRONG_OWNER"
    model.wait()
    assert_mlp(y, 1)
    x[:] = values(2)
    assert_mlp(model.run()[0], 2)


def test_other_tasks_go_on_during_run_async(warm):
    model, _, y = warm

    async def main():
        with busy_device():
            task = asyncio.create_task(model.run_async())
            await asyncio.sleep(0)
            assert not task.done()
            with pytest.raises(zcopy.Error, match="another thread or task"):
                await model.run_async()
        assert (await task)[0] is y

    asyncio.run(main())
    assert_mlp(y, 1)


def test_model_runs_again_after_a_cancelled_run(warm):
    model, _, y = warm

    async def main():
        with busy_device():
            for _ in range(2):
                task = asyncio.create_task(model.run_async())
                await asyncio.sleep(0)
                task.cancel()
                with pytest.raises(asyncio.CancelledError):
                    await task
        model.set_input_zero_copy(0, values(2))
        await model.run_async()

    asyncio.run(main())
    assert_mlp(y, 2)


def test_models_run_on_several_threads_and_streams(executable):
    def serve(worker):
        stream = DEVICE.create_raw_stream() if worker % 2 else 0
        DEVICE.set_raw_stream(stream)
        model, x, y = Model(executable), values(0), values(0)
        model.set_input_zero_copy(0, x)
        model.set_output_zero_copy(0, y)
        for seed in range(10 * worker, 10 * worker + 10):
            x[:] = values(seed)
            model.run()
            assert_mlp(y, seed)
        DEVICE.free_raw_stream(stream)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(serve, range(4)))


def test_native_pointer_that_was_got_once_stays_fresh(vm):
    tensor = on_device(values(0))
    array = get_native_ptr(tensor)
    assert_array_equal(array, values(0))
    for seed in (1, 2):
        array[:] = values(seed)
        result = vm["main"](tensor)
        assert_mlp(get_native_ptr(result), seed)
        result.copyto(tensor)
        DEVICE.sync()
        assert_mlp(array, seed)
    assert get_native_ptr(tensor).ctypes.data == array.ctypes.data


def test_native_pointer_keeps_a_result_out_of_the_pool(vm):
    kept = get_native_ptr(vm["main"](on_device(values(1))))
    vm["main"](on_device(values(2))).numpy()
    assert_mlp(kept, 1)


def test_set_native_pointer_shares_the_array(executable, vm):
    tensor, array = on_device(values(0)), values(1)
    old = get_native_ptr(tensor)
    set_native_ptr(tensor, array)
    assert get_native_ptr(tensor).ctypes.data == array.ctypes.data
    for seed in (1, 2):
        vm["main"](tensor).copyto(tensor)
        DEVICE.sync()
        assert_mlp(array, seed)
        array[:] = values(seed + 1)
    assert_array_equal(old, values(0))
    with pytest.raises(zcopy.Error, match="pass an array that matches"):
        set_native_ptr(tensor, values(0)[:2])
    with pytest.raises(zcopy.Error, match="native pointer; pass that tensor"):
        Model(executable).set_input_zero_copy(0, array)
    with pytest.raises(ValueError, match="another tensor"):
        set_native_ptr(on_device(values(0)), array)
    with pytest.raises(ValueError, match="TVM's pool"):
        set_native_ptr(vm["main"](tensor), values(0))
    with pytest.raises(ValueError, match="not on one of TVM's OpenCL devices"):
        get_native_ptr(tvm.runtime.tensor(values(0)))


def test_tensors_pass_tvms_dlpack_import(vm):
    tensor = tvm.runtime.empty(SHAPE, "float32", DEVICE)
    set_native_ptr(tensor, values(4))
    assert_mlp(tvm.runtime.from_dlpack(vm["main"](tvm.runtime.from_dlpack(tensor))).numpy(), 4)
    host = zcopy.empty(SHAPE)
    tensor.copyto(tvm.runtime.from_dlpack(host))
    assert_array_equal(host, values(4))


def test_copies_count_offsets_in_bytes():
    tensor = on_device(np.arange(16, dtype=np.uint8))
    tensor._create_view((2,), relative_byte_offset=3).copyto(tensor._create_view((2,), None, 8))
    assert_array_equal(tensor._create_view((4,), None, 7).numpy(), [7, 3, 4, 10])


def test_own_kernel_and_the_model_share_a_buffer(executable):
    buffer = zcopy.tvm.workspace().allocate(SHAPE, use="intermediate")
    model = Model(executable)
    model.set_input("x", buffer)
    for seed in (1, 2):
        with buffer.map("overwrite") as array:
            array[:] = values(seed)
        assert_mlp(model.run()[0].numpy(), seed)
    with pytest.raises(ValueError, match="map its buffer"):
        get_native_ptr(zcopy.tvm.as_tensor(buffer))
    with pytest.raises(zcopy.Error, match="another OpenCL context") as caught:
        zcopy.tvm.as_tensor(zcopy.Workspace().allocate(4))
    assert caught.value.status == "ZCOPY_ERROR_WRONG_OWNER"


def test_weights_go_to_the_inputs_of_their_names(executable, tmp_path):
    (tmp_path / "w").write_bytes(tvm.runtime.save_param_dict({"b": values(2), "unused": values(3)}))
    model = Model(executable, function="several")
    model.set_weights(zcopy.Weights(zcopy.tvm.workspace(), tmp_path / "w"))
    model.set_input("a", values(1))
    assert_array_equal(model.run()[0].numpy(), values(1) + values(2))
    with pytest.raises(zcopy.Error, match="parameters as inputs"):
        Model(executable).set_weights(zcopy.Weights(zcopy.tvm.workspace(), tmp_path / "w"))


def test_program_binaries_replace_the_source(tmp_path):
    tvm_models.build_double().export_library(str(tmp_path / "whole.so"))
    binaries = Model(tvm.runtime.load_module(str(tmp_path / "whole.so"))).program_binaries()
    spoiled = (tmp_path / "whole.so").read_bytes().replace(b"__kernel void", b"__kernel v0id")
    (tmp_path / "spoiled.so").write_bytes(spoiled)
    model = Model(tvm.runtime.load_module(str(tmp_path / "spoiled.so")))
    model.set_input(0, values(1))
    with pytest.raises(ValueError, match="cut short"):
        model.set_program_binaries(binaries[:-1])
    with pytest.raises(RuntimeError, match="does not build"):
        model.run()
    model.set_program_binaries(binaries)
    assert_array_equal(model.run()[0].numpy(), 2 * values(1))


@pytest.mark.parametrize(
    "scope", ["global.texture", "global.texture-weight", "global.texture-nhwc"]
)
def test_textures_copy_every_way(scope):
    array = values(1).reshape(2, 2, 2, 8, 4)
    first, second = (tvm.runtime.empty(array.shape, "float32", DEVICE, scope) for _ in range(2))
    plain = first.copyfrom(array).copyto(second).copyto(on_device(0 * array))
    assert_array_equal(plain.numpy(), array)
    assert_array_equal(on_device(2 * array).copyto(first).numpy(), 2 * array)


def test_model_for_adreno_runs_on_textures():
    executable, expected = tvm_models.build_for_adreno()
    model = Model(executable)
    assert "write_imagef(" in executable.mod.imports[0].imports[0].inspect_source()
    y = np.empty((1, 8, 16, 32, 4), np.float32)
    model.set_output_zero_copy(0, y)
    model.set_input(0, np.zeros(tvm_models.PACKED, np.float32))
    with pytest.raises(ValueError, match="takes a texture"):
        model.run()
    texture = tvm.runtime.empty(tvm_models.PACKED, "float32", DEVICE, "global.texture-weight")
    model.set_input(0, texture)
    for seed in range(2):
        x = np.random.default_rng(seed).standard_normal(tvm_models.PACKED, np.float32)
        texture.copyfrom(x)
        model.run()
        assert_allclose(y, expected(x), atol=1e-4)


def test_workspace_in_use_cannot_be_replaced(vm):
    with pytest.raises(zcopy.Error, match="already in use"):
        zcopy.tvm.set_workspace(zcopy.Workspace())
    assert zcopy.tvm.workspace() is zcopy.tvm.workspace(DEVICE)
    zcopy.tvm.set_workspace(zcopy.tvm.workspace())
    with pytest.raises(zcopy.Error, match="no opencl:99") as caught:
        zcopy.tvm.workspace(tvm.opencl(99))
    assert caught.value.status == "ZCOPY_ERROR_NO_DEVICE"


def run_python(program, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_own_workspace_is_used_and_exit_is_silent():
    result = run_python(
        "import numpy, tvm, zcopy.tvm; own = zcopy.Workspace(); zcopy.tvm.set_workspace(own);"
        "assert zcopy.tvm.workspace() is own;"
        "t = tvm.runtime.tensor(numpy.ones(4), tvm.opencl()); print(own.counters().bytes_copied);"
        "zcopy.tvm.set_native_ptr(t, numpy.ones(4))"
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "32\n", "")


@pytest.mark.parametrize(
    ("setup", "text"),
    [
        ("sys.modules['tvm'] = None", "needs TVM"),
        (
            "import tvm; tvm.__version__ = '0.99.0'; os.environ['CXX'] = 'false'",
            "this is 0.99.0; check",
        ),
        ("os.environ['CXX'] = 'no-such-compiler'", "C++20 compiler"),
    ],
)
def test_import_says_what_is_missing(setup, text, tmp_path):
    result = run_python(f"import os, sys; {setup}; import zcopy.tvm", XDG_CACHE_HOME=str(tmp_path))
    assert text in result.stderr
