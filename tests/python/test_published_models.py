"""Models as they are published: in several files, in folders, and with types that zcopy lacks."""

import json
import os
import resource
import struct

import gguf
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import tvm
import zcopy
from tvm.contrib import tvmjs


def arrays(count=5):
    return {f"t{i}": np.arange(64 + i, dtype=np.int32) * (i + 1) for i in range(count)}


def bytes_of(weights):
    found = {}
    for name, buffer in weights.items():
        with buffer.map("read") as array:
            found[name] = array.tobytes()
    return found


def assert_opens(workspace, source, expected=None, **options):
    expected = {name: array.tobytes() for name, array in (expected or arrays()).items()}
    assert bytes_of(zcopy.Weights(workspace, source, **options)) == expected


def save_split(path, tensors=None, **options):
    writer = gguf.GGUFWriter(path, "test", **{"split_max_tensors": 2} | options)
    for name, array in (tensors or arrays()).items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return sorted(path.parent.glob(f"{path.stem}*.gguf"))


def save_shards(folder, tensors, stem="model", indent=2):
    weight_map = {}
    for number, (name, array) in enumerate(tensors.items(), 1):
        weight_map[name] = f"{stem}-{number:05}-of-{len(tensors):05}.safetensors"
        safetensors.numpy.save_file({name: array}, folder / weight_map[name])
    index = folder / f"{stem}.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {}, "weight_map": weight_map}, indent=indent))
    return index


def with_header(header, data):
    return struct.pack("<Q", len(header.encode())) + header.encode() + data


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_split_gguf_is_one_model(workspace, tmp_path, small_first_shard):
    parts = save_split(tmp_path / "m.gguf", small_first_shard=small_first_shard)
    for source in (parts[0], parts[-1], tmp_path):
        assert_opens(workspace, source)
    files = [part.open("rb") for part in reversed(parts)]
    assert_opens(workspace, files)
    with pytest.raises(zcopy.Error, match="give each of that model's parts"):
        zcopy.Weights(workspace, files[1:])


def test_split_gguf_is_never_given_in_part(workspace, tmp_path):
    first, second, third = save_split(tmp_path / "m.gguf")
    save_split(tmp_path / "other.gguf", arrays(6))[2].replace(third)
    with pytest.raises(zcopy.Error, match="a model of 5 tensors, and the parts have 6"):
        zcopy.Weights(workspace, first)
    third.unlink()
    with pytest.raises(zcopy.Error, match=f"part 3 of 3 of the model is missing.*{third.name}"):
        zcopy.Weights(workspace, first)
    with pytest.raises(zcopy.Error, match="is part 2 of 3"):
        zcopy.Weights(workspace, second.rename(tmp_path / "renamed.gguf"))


def test_index_and_its_folder_are_one_model(workspace, tmp_path):
    index = save_shards(tmp_path, arrays(), "diffusion_pytorch_model")
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "._model.safetensors").write_text("what macOS leaves")
    for source in (index, tmp_path, f"{tmp_path}/"):
        assert_opens(workspace, source)
    assert list(zcopy.Weights(workspace, min(tmp_path.glob("d*.safetensors")))) == ["t0"]
    index.unlink()
    assert_opens(workspace, tmp_path)


def test_links_of_a_hugging_face_cache_are_followed(workspace, tmp_path):
    (tmp_path / "blobs").mkdir()
    (tmp_path / "snapshot").mkdir()
    save_shards(tmp_path / "blobs", arrays())
    for number, file in enumerate(list((tmp_path / "blobs").iterdir())):
        file.rename(file.with_name(str(number)))
        (tmp_path / "snapshot" / file.name).symlink_to(f"../blobs/{number}")
    assert_opens(workspace, tmp_path / "snapshot")


def test_index_says_whose_tensor_counts(workspace, tmp_path):
    index = save_shards(tmp_path, arrays(2))
    twins = {"t0": arrays()["t0"], "t1": np.zeros(3, np.int8)}
    safetensors.numpy.save_file(twins, tmp_path / "model-00001-of-00002.safetensors")
    assert_opens(workspace, index, arrays(2))


def test_changed_shard_is_noticed_by_the_cache(workspace, tmp_path):
    for last in (1, 2):
        tensors = arrays() | {"t4": np.full(68, last, np.int32)}
        safetensors.numpy.save_file({"t4": tensors["t4"]}, tmp_path / "next")
        if last == 1:
            save_shards(tmp_path, tensors)
        (tmp_path / "next").replace(tmp_path / "model-00005-of-00005.safetensors")
        assert_opens(workspace, tmp_path, tensors, cache=tmp_path)


def test_more_shards_than_descriptors(workspace, tmp_path):
    index = save_shards(tmp_path, arrays(100))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = max(map(int, os.listdir("/proc/self/fd"))) + 30
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, limits[1]))
    try:
        weights = zcopy.Weights(workspace, index)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert bytes_of(weights) == {name: array.tobytes() for name, array in arrays(100).items()}


def test_folder_with_no_model_or_several_is_refused(workspace, tmp_path):
    with pytest.raises(zcopy.Error, match="has no .safetensors"):
        zcopy.Weights(workspace, tmp_path)
    for name in ("q4.gguf", "q8.gguf"):
        save_split(tmp_path / name)
    with pytest.raises(zcopy.Error, match="has 2 models.*name the file of one"):
        zcopy.Weights(workspace, tmp_path)


@pytest.mark.parametrize("shard", ["../m.safetensors", "/m.safetensors", ""])
def test_index_cannot_name_files_elsewhere(workspace, tmp_path, shard):
    (tmp_path / "index").write_text(json.dumps({"weight_map": {"a": shard}}))
    with pytest.raises(zcopy.Error, match="not a file in its folder"):
        zcopy.Weights(workspace, tmp_path / "index")


ENTRY = '{"dtype":"U8","shape":[2],"data_offsets":[0,2]}'


@pytest.mark.parametrize(
    "header",
    [
        ' \r\n\t{"w":ENTRY}\n ',
        '{"\\u0077" : { "shape" : [ 2 ] , "more" : {"a":["]}\\""]}, "data_offsets":[0,2], "dtype":"U8" } }',
        '{"w":{"dtype":"I8","shape":[1],"data_offsets":[0,1]},"w":ENTRY}',
        '{"__metadata__":null,"w":ENTRY}',
    ],
)
def test_what_safetensors_own_reader_takes_loads(workspace, tmp_path, header):
    (tmp_path / "m").write_bytes(with_header(header.replace("ENTRY", ENTRY), b"ab"))
    assert_opens(workspace, tmp_path / "m", safetensors.numpy.load_file(tmp_path / "m"))


def test_unknown_type_and_trailing_bytes_spoil_no_safetensor(workspace, tmp_path):
    header = f'{{"w":{ENTRY},"new":{{"dtype":"float32","shape":[8],"data_offsets":[2,5]}}}}'
    (tmp_path / "m").write_bytes(with_header(header, b"abxyz signed"))
    weights = zcopy.Weights(workspace, tmp_path / "m")
    assert (bytes_of(weights), weights.types["new"]) == (
        {"w": b"ab", "new": b"xyz"},
        "safetensors_type_float32",
    )


@pytest.mark.parametrize(
    ("number", "name", "nbytes"), [(42, "q2_0", 36), (9, "q8_1", 144), (99, "ggml_type_99", 160)]
)
def test_new_type_of_gguf_spoils_no_tensor(workspace, tmp_path, number, name, nbytes):
    def described(label, extent, kind, offset):
        return struct.pack("<Q1sIQIQ", 1, label, 1, extent, kind, offset)

    header = b"GGUF" + struct.pack("<IQQ", 3, 2, 0)
    header += described(b"a", 128, number, 0) + described(b"b", 4, 24, 160)
    (tmp_path / "m").write_bytes(header.ljust(96, b"\0") + bytes(range(164)))
    weights = zcopy.Weights(workspace, tmp_path / "m")
    assert bytes_of(weights) == {"a": bytes(range(nbytes)), "b": bytes(range(160, 164))}
    assert (weights.types["a"], weights.shapes["a"]) == (name, (128,))


def test_tvms_parameters_may_be_float8(workspace, tmp_path):
    tensors = {
        name: np.arange(6).reshape(2, 3).astype(getattr(ml_dtypes, name))
        for name in ("float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu")
    }
    (tmp_path / "m.params").write_bytes(tvm.runtime.save_param_dict(tensors))
    assert_opens(workspace, tmp_path, tensors)
    weights = zcopy.Weights(workspace, tmp_path)
    assert weights.types == {name: name for name in tensors}
    assert weights["float8_e5m2"].shape == (2, 3)


def test_tensor_cache_as_python_reads_it_is_aligned_by_the_cache(workspace, placement, tmp_path):
    metadata = {"loss": float("nan"), "best": -float("inf")}
    tvmjs.dump_tensor_cache(arrays(), str(tmp_path), "raw", meta_data=metadata)
    index = tmp_path / "tensor-cache.json"
    assert "NaN" in index.read_text()
    index.write_text("\n" * 40 + index.read_text())
    reason = zcopy.Weights(workspace, index).placement.reason
    assert ("ask for the cache" in reason, "zcopy align" in reason) == (
        placement == "in place",
        False,
    )
    in_place = placement == "in place"
    assert_opens(workspace, tmp_path, cache=tmp_path / "cache", require_in_place=in_place)


def test_tensor_cache_may_tie_repeat_and_add_types(workspace, tmp_path):
    tvmjs.dump_tensor_cache(arrays(2), str(tmp_path), "raw")
    index = json.loads((tmp_path / "tensor-cache.json").read_text())
    first, second = records = index["records"][0]["records"]
    records += [first | {"name": "tied", "dtype": "q4_0"}, second | {"name": "t0"}, first]
    (tmp_path / "tensor-cache.json").write_text(json.dumps(index))
    for cache in (None, tmp_path / "cache"):
        assert_opens(workspace, tmp_path, arrays(2) | {"tied": arrays()["t0"]}, cache=cache)
    assert zcopy.Weights(workspace, tmp_path).types["tied"] == "tvm_type_q4_0"
