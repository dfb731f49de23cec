"""What Python adds to preparing and to the cache. tests/weights has the cache's own rules."""

import gc
import mmap
import os
import signal

import gguf
import numpy as np
import pyopencl as cl
import pytest
import safetensors.numpy
import zcopy
from numpy.testing import assert_array_equal

N = 1024


@pytest.fixture
def model(tmp_path):
    arrays = {"bias": np.arange(3, dtype=np.int8), "w": np.arange(N, dtype=np.int32)}
    safetensors.numpy.save_file(arrays, tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def read(buffer):
    with buffer.map("read") as array:
        return array.copy()


def only_w(tensor):
    return tensor.nbytes if tensor.name == "w" else 0


@pytest.mark.parametrize("where", ["prepare_on_host", "prepare_on_device"])
def test_function_runs_once(workspace, add, placement, model, tmp_path, where):
    seen = []

    def prepare(tensor, stored, result):
        seen.append(tensor)
        if where == "prepare_on_device":
            return add(stored, result, N, 5)
        result.view(np.int32)[:] = stored.view(np.int32) + 5

    options = {"layout_key": "plus 5", "prepared_bytes": only_w, where: prepare}
    for outcome in ("written", "read"):
        weights = zcopy.Weights(workspace, model, cache=tmp_path / "cache", **options)
        assert (weights.cache.outcome, weights.prepared) == (outcome, {"w"})
        assert weights.placement.in_place == (placement == "in place")
        assert_array_equal(read(weights["w"]).view(np.int32), np.arange(N) + 5)
        assert_array_equal(read(weights["bias"]), np.arange(3, dtype=np.int8), strict=True)
    assert seen == [zcopy.StoredTensor("w", "int32", (N,), 4 * N)]

    (entry,) = (tmp_path / "cache").glob("*.prepared")
    reader = gguf.GGUFReader(entry)
    assert reader.fields["zcopy.cache.version"].contents() == 1
    assert reader.fields["zcopy.cache.layout"].contents() == "plus 5"
    found = {tensor.name: tensor.data for tensor in reader.tensors}
    assert_array_equal(found["w"].view(np.int32), np.arange(N) + 5)


def test_cache_is_used_only_if_asked_for(workspace, model, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    assert zcopy.Weights(workspace, model).cache.outcome == "unused"
    assert not (tmp_path / "caches/zcopy").exists()
    assert zcopy.Weights(workspace, model, cache=True).cache.outcome == "written"
    (entry,) = (tmp_path / "caches/zcopy/weights").glob("*.prepared")
    assert entry.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("place", ["disk", "memory"])
def test_write_through_a_mapping_that_stays_open_is_noticed(workspace, model, tmp_path, place):
    """Linux changes a file's times only at the first write to a page, and in memory not always."""
    with open(model if place == "disk" else os.memfd_create("model"), "r+b") as file:
        file.write(model.read_bytes())
        file.flush()
        with mmap.mmap(file.fileno(), 0) as mapping:
            for value in (7, 8, 9):
                # In memory, this read maps the page as writable, so the write causes no fault.
                _ = mapping[-1]
                mapping[-1] = value
                weights = zcopy.Weights(workspace, file, cache=tmp_path / "cache")
                assert (weights.cache.outcome, read(weights["bias"])[-1]) == ("written", value)


def test_arrays_that_the_function_keeps_stay_valid(workspace, tmp_path):
    safetensors.numpy.save_file({"w": np.full(40 << 20, 3, np.uint8)}, tmp_path / "large")
    kept = []
    zcopy.Weights(
        workspace, tmp_path / "large", layout_key="k", prepare_on_host=lambda *all: kept.extend(all)
    )
    gc.collect()
    assert (kept[1][-1], kept[2][-1], kept[1].flags.writeable) == (3, 0, False)


def test_mapping_stays_open_while_any_handle_needs_it(workspace, add, placement, tmp_path):
    safetensors.numpy.save_file({"w": np.arange(N, dtype=np.int32)}, tmp_path / "m")
    with (tmp_path / "m").open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    weights = zcopy.Weights(workspace, mapping, kernel_alignment=4)
    assert weights.placement.in_place == (placement == "in place")
    with pytest.raises(BufferError):
        mapping.close()
    handle = cl.Buffer.from_int_ptr(weights["w"].mem.int_ptr)
    del weights, mapping
    gc.collect()
    result = workspace.allocate(N, np.int32)
    add(handle, result.mem, N, 1)
    assert_array_equal(read(result), np.arange(N) + 1)


def test_exception_or_ctrl_c_stops_the_load_and_leaves_no_entry(workspace, model, tmp_path):
    options = {"layout_key": "k", "cache": tmp_path / "cache"}
    with pytest.raises(ZeroDivisionError):
        zcopy.Weights(workspace, model, prepare_on_host=lambda *_: 1 / 0, **options)
    with pytest.raises(KeyboardInterrupt):
        zcopy.Weights(
            workspace, model, prepare_on_host=lambda *_: signal.raise_signal(2), **options
        )
    assert list((tmp_path / "cache").iterdir()) == []


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"prepare_on_host": lambda tensor, stored, result: stored[::-1]}, "its last argument"),
        ({"prepare_on_device": lambda *_: 3}, "an event or None"),
        ({"prepare_on_host": print, "prepared_bytes": lambda _: -1}, "result of prepared_bytes"),
        ({"prepare_on_host": print, "prepared_bytes": lambda _: 2**62}, "check its prepared size"),
        ({"prepare_on_host": print, "cache": ""}, "name one"),
    ],
)
def test_mistakes_are_named(workspace, model, options, text):
    with pytest.raises(zcopy.Error, match=text):
        zcopy.Weights(workspace, model, layout_key="k", **options)


def test_progress_is_told(workspace, model):
    calls = []
    zcopy.Weights(workspace, model, progress=lambda *step: calls.append(step))
    (stage, none, all_bytes), *_, last = calls
    assert (stage, none, last) == ("copying", 0, ("copying", all_bytes, all_bytes))
