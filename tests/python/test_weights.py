"""Files of weights that the formats' own libraries write and read, and `zcopy align`."""

import json
import os
import struct
import subprocess
import sys

import gguf
import numpy as np
import pytest
import safetensors.numpy
import tvm
import zcopy
from numpy.testing import assert_array_equal
from tvm.contrib import tvmjs

N = 1024


def tensors():
    return {
        "a.odd": np.arange(3, dtype=np.int8),
        "b.matrix": np.arange(2 * N, dtype=np.int32).reshape(2, N),
        "c.half": np.arange(96, dtype=np.float16).reshape(3, 32),
        "d é": np.arange(N, dtype=np.int32) + 7,
    }


def save_gguf(arrays, path, alignment=None):
    writer = gguf.GGUFWriter(path, "test")
    if alignment:
        writer.add_custom_alignment(alignment)
    writer.add_array("words", ["one", "two"])
    for name, array in arrays.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def load_gguf(path):
    reader = gguf.GGUFReader(path)
    assert reader.fields["words"].contents() == ["one", "two"]
    return {tensor.name: tensor.data for tensor in reader.tensors}


def load_safetensors(path):
    assert safetensors.safe_open(path, "np").metadata() == {"by": "a test"}
    return safetensors.numpy.load_file(path)


FORMATS = {
    "safetensors": (
        lambda arrays, path: safetensors.numpy.save_file(arrays, path, {"by": "a test"}),
        load_safetensors,
    ),
    "gguf": (save_gguf, load_gguf),
    "params": (
        lambda arrays, path: path.write_bytes(tvm.runtime.save_param_dict(arrays)),
        lambda path: {
            str(name): tensor.numpy()
            for name, tensor in tvm.runtime.load_param_dict(path.read_bytes()).items()
        },
    ),
}


def read(buffer):
    with buffer.map("read") as array:
        return array.copy()


def assert_has_the_tensors(found):
    assert set(found) == set(tensors())
    for name, expected in tensors().items():
        assert_array_equal(found[name], expected, strict=True)


def align(build, *paths):
    return subprocess.run([build / "bin/zcopy", "align", *paths], capture_output=True, text=True)


@pytest.mark.parametrize("kind", FORMATS)
def test_file_works_as_saved_and_in_place_once_aligned(
    workspace, add, placement, build, kind, tmp_path
):
    save, load = FORMATS[kind]
    path, aligned = tmp_path / "as saved é", tmp_path / "aligned"
    save(tensors(), path)
    assert align(build, path, aligned).returncode == 0
    assert_has_the_tensors(load(aligned))
    once = aligned.read_bytes()
    assert align(build, aligned, aligned).returncode == 0
    assert aligned.read_bytes() == once
    for file in (path, aligned):
        weights = zcopy.Weights(workspace, file)
        assert_has_the_tensors({name: read(buffer) for name, buffer in weights.items()})
        result = workspace.allocate(N, np.int32)
        add(weights["d é"].mem, result.mem, N, 1)
        assert_array_equal(read(result), np.arange(N) + 8)
        shares = placement == "in place"
        assert ("zcopy align" in weights.placement.reason) == (shares and file == path)
        # The last tensor follows one of 192 bytes, and only TVM's format has room for a gap.
        assert weights.placement.in_place == (shares and file == aligned and kind == "params")
        assert weights["b.matrix"].placement.in_place == shares or file == path
    with pytest.raises(zcopy.Error, match="require_in_place"):
        zcopy.Weights(workspace, path, require_in_place=True)


@pytest.mark.parametrize("alignment", [None, 32, 4096])
def test_aligned_gguf_has_the_layout_that_llama_cpp_needs(
    workspace, placement, build, tmp_path, alignment
):
    """Its tools write with an alignment of 32 whatever the key says, and ggml allows no gaps."""
    arrays = {"half": np.ones(64, np.float16), "page": np.ones(N, np.int32)}
    arrays |= {"odd": np.ones(3, np.int8), "pages": np.ones(2 * N, np.int32)}
    path = tmp_path / "m"
    save_gguf(arrays, path, alignment)
    assert zcopy.Weights(workspace, path).keys() == arrays.keys()
    assert align(build, path, path).returncode == 0
    reader = gguf.GGUFReader(path)
    assert reader.alignment == 32
    assert ("general.alignment" in reader.fields) == (alignment == 32)
    places = [(tensor.name, tensor.data_offset) for tensor in reader.tensors]
    assert places == [("page", 4096), ("pages", 8192), ("half", 16384), ("odd", 16512)]
    assert path.stat().st_size == 16512 + 32
    weights = zcopy.Weights(workspace, path)
    assert weights.placement.in_place == (placement == "in place")
    for name, array in arrays.items():
        assert_array_equal(read(weights[name]), array)


def test_tensor_cache_with_a_shard_cut_short_is_refused(workspace, tmp_path):
    tvmjs.dump_tensor_cache(tensors(), str(tmp_path), "raw", shard_cap_mb=0.005)
    os.truncate(tmp_path / "params_shard_1.bin", 1)
    with pytest.raises(zcopy.Error, match="params_shard_1.bin' is cut short"):
        zcopy.Weights(workspace, tmp_path / "tensor-cache.json")


def test_every_type_of_gguf_has_its_librarys_size(workspace, tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "all", "test")
    sizes = {
        kind: size
        for kind, size in gguf.GGML_QUANT_SIZES.items()
        if kind.value <= 41 and kind.value != 9
    }
    for kind, (_, size) in sizes.items():
        writer.add_tensor(kind.name, np.full((2, size), kind.value, np.uint8), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    weights = zcopy.Weights(workspace, tmp_path / "all")
    for kind, (_, size) in sizes.items():
        assert read(weights[kind.name]).tobytes() == bytes([kind.value]) * 2 * size
    assert (weights.types["Q4_K"], weights.types["BF16"]) == ("q4_k", "bfloat16")
    assert weights.shapes["Q4_K"] == (2, 256)


def test_tvms_tensor_cache_is_read_from_its_shards(workspace, build, tmp_path):
    arrays = tensors() | {"e": np.ones(4, np.float32)}
    tvmjs.dump_tensor_cache(arrays, str(tmp_path), "f32-to-bf16", shard_cap_mb=0.005)
    assert (tmp_path / "params_shard_1.bin").exists()
    weights = zcopy.Weights(workspace, tmp_path / "tensor-cache.json")
    assert_has_the_tensors({name: read(weights[name]) for name in tensors()})
    assert (weights.types["e"], read(weights["e"]).tolist()) == ("bfloat16", [0x3F80] * 4)
    assert (
        "zcopy cache prepare" in align(build, tmp_path / "tensor-cache.json", tmp_path / "x").stderr
    )


def safetensors_of(data=bytes(8), **fields):
    header = {"x": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | fields}
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


@pytest.mark.parametrize(
    ("contents", "text"),
    [
        (safetensors_of(bytes(7)), "cut short"),
        (safetensors_of(shape=[3]), "shape and type need 12"),
        (safetensors_of(shape=[-2]), "in place of a whole number"),
        (safetensors_of(shape=[2**40, 2**40]), "impossible shape"),
        (safetensors_of(bytes(12), data_offsets=[4, 12]), "leaves a gap"),
        (safetensors_of(dtype=32), "in place of a string"),
        (struct.pack("<Q", 2**20) + b"{}", "cut short"),
        (b"GGUF" + struct.pack("<IQQ", 3, 2**60, 0), "more than 1000000 tensors"),
        (b"GGUF" + struct.pack(">IQQ", 3, 0, 0), "big-endian"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PK\x03\x04", "torch.save"),
        (b'{"weight_map": {"a": "b"', "closing bracket"),
        ('{"weight_map": {}}'.encode("utf-16"), "save it as UTF-8"),
        (b'{"model_type": "bert"}', "name the model's folder"),
        (b"", "neither safetensors"),
    ],
)
def test_header_that_lies_is_refused_and_nothing_is_written(
    workspace, build, tmp_path, contents, text
):
    (tmp_path / "bad").write_bytes(contents)
    (tmp_path / "kept").write_bytes(b"old")
    with pytest.raises(zcopy.Error, match=text):
        zcopy.Weights(workspace, tmp_path / "bad")
    result = align(build, tmp_path / "bad", tmp_path / "kept")
    assert (result.returncode, text in result.stderr) == (1, True)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {
        "bad": contents,
        "kept": b"old",
    }


def test_file_over_the_allocation_limit_takes_no_private_memory(placement, tmp_path):
    each = 100 << 20
    header = {
        str(i): {"dtype": "U8", "shape": [each], "data_offsets": [i * each, (i + 1) * each]}
        for i in range(3)
    }
    with (tmp_path / "large").open("wb") as file:
        file.write(struct.pack("<Q", 4088) + json.dumps(header).encode().ljust(4088))
        file.seek(4096 + 3 * each - 1)
        file.write(b"\x2a")
    program = """if True:
        import re, sys, zcopy, pyopencl as cl, numpy as np
        private = lambda: int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1])
        workspace = zcopy.Workspace()
        workspace.open_file(sys.argv[1], 0, 4096)
        before, last = private(), np.zeros(1, np.uint8)
        weights = zcopy.Weights(workspace, sys.argv[1])
        cl.enqueue_copy(workspace.queue, last, weights["2"].mem, src_offset=(100 << 20) - 1)
        print(last[0], private() - before, workspace.device.max_mem_alloc_size, workspace.device.type)
    """
    command = [sys.executable, "-c", program, tmp_path / "large"]
    printed = subprocess.check_output(command, env=os.environ | {"POCL_MEMORY_LIMIT": "1"})
    last, private_kib, limit, kind = map(int, printed.split())
    assert last == 42
    assert limit < 3 * each or kind & 4  # A GPU has its own limit.
    assert private_kib < 15 << 10 or placement != "in place"
