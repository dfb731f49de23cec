"""`zcopy align` loses nothing. tests/python has it against the formats' own libraries."""

import json
import resource
import struct

import pytest


def text(data):
    return struct.pack("<Q", len(data)) + data


def safetensors(name="w"):
    header = {name: {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}
    return text(json.dumps(header).encode()) + b"1"


def test_safetensors_header_changes_only_in_its_offsets(zcopy, tmp_path):
    header = r"""{"z\"[": {"shape": [1], "data_offsets": %s, "dtype": "U8", "scale": 1.10,
        "more": {"data_offsets": [7, 8]}, "id": 123456789012345678901234567890, "é": "}\\"},
      "__metadata__": null,
      "a": {"dtype": "U8", "data_\u006fffsets": %s, "shape": [2], "stored_shape": [2, 1]}}"""
    (tmp_path / "m").write_bytes(text((header % ("[0, 1]", "[ 1, 3 ]")).encode()) + b"zaa")
    zcopy("align", "m", "m")
    expected = (header % ("[2,3]", "[0,2]")).encode().ljust(4088)
    assert (tmp_path / "m").read_bytes() == text(expected) + b"aaz"


def test_bytes_after_the_last_tensor_are_kept(zcopy, tmp_path):
    (tmp_path / "m").write_bytes(safetensors() + b"signed")
    zcopy("align", "m", "m")
    assert (tmp_path / "m").read_bytes()[4096:] == b"1signed"


def test_gguf_with_a_tensor_of_unknown_size_is_left_to_the_cache(zcopy, tmp_path):
    header = b"GGUF" + struct.pack("<IQQ", 3, 1, 0) + text(b"w") + struct.pack("<IQIQ", 1, 8, 99, 0)
    (tmp_path / "m").write_bytes(header.ljust(96, b"\0"))
    assert "zcopy cache prepare" in zcopy("align", "m", "m", status=1).stderr


def gguf_start(tensors, keys):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys)


# Each file's start, its size with zeros after that, and what the message names.
PAST_A_LIMIT = {
    "brackets": lambda: (text(b'{"a":' + b"[" * 98_000_000), 0, "128 levels"),
    "header": lambda: (
        struct.pack("<Q", 10**8 + 1) + b"{",
        1 << 30,
        "100000000 bytes in its header",
    ),
    "index": lambda: (b'{"weight_map":', 1 << 30, "100000000 bytes of JSON"),
    "tensors": lambda: (text(b"{" + b'"":0,' * 8_000_000 + b'"":0}'), 0, "1000000 tensors"),
    "axes": lambda: (
        text(b'{"a":{"dtype":"U8","data_offsets":[0,0],"shape":[' + b"0," * 20_000_000 + b"0]}}"),
        0,
        "64 axes",
    ),
    "name": lambda: (
        gguf_start(1, 0) + struct.pack("<Q", 1 << 29),
        1 << 30,
        "65535 bytes in a name",
    ),
    "texts": lambda: (
        gguf_start(0, 1) + text(b"k") + struct.pack("<IIQ", 9, 8, 1 << 30),
        1 << 34,
        "125000000 texts",
    ),
}


@pytest.mark.parametrize("kind", PAST_A_LIMIT)
def test_file_past_a_limit_is_refused_under_a_memory_cap(zcopy, tmp_path, kind):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (150 << 20, 150 << 20))

    start, size, limit = PAST_A_LIMIT[kind]()
    with (tmp_path / "m").open("wb") as file:
        file.write(start)
        file.truncate(max(size, len(start)))
    assert f"more than {limit}" in zcopy("align", "m", "n", status=1, preexec_fn=cap).stderr
    (tmp_path / "m").unlink()


def many_tvm_tensors():
    count = 500_001
    names = b"".join(text(b"%d" % i) for i in range(count))
    tensor = struct.pack("<QQQIBBH", 0xDD5E40F096B4A13F, 0, 1, 0, 1, 8, 1) + text(b"1")
    start = struct.pack("<QQQ", 0xF7E58D4F05049CB7, 0, count)
    return start + names + struct.pack("<Q", count) + tensor * count


def longest_safetensors_header():
    return text(b'{"__metadata__":{"a":"%s"}}' % (b"a" * (100_000_000 - 25)))


def most_gguf_keys():
    keys = b"".join(text(b"k%d" % i) + struct.pack("<IB", 0, 1) for i in range(1_000_000))
    return b"GGUF" + struct.pack("<IQQ", 3, 0, 1_000_000) + keys


@pytest.mark.parametrize("make", [many_tvm_tensors, longest_safetensors_header, most_gguf_keys])
def test_copy_that_would_not_open_is_refused_before_it_is_written(zcopy, tmp_path, make):
    def forbid_writing():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    original = make()
    (tmp_path / "m").write_bytes(original)
    message = zcopy("align", "m", "m", status=1, preexec_fn=forbid_writing).stderr
    assert "'m' cannot be aligned" in message
    assert "download" not in message
    assert [file.read_bytes() == original for file in tmp_path.iterdir()] == [True]


@pytest.mark.parametrize("other", [safetensors("second shard"), b"my notes"])
def test_other_file_is_not_replaced(zcopy, tmp_path, other):
    """`zcopy align *` in a folder of two files asks for this."""
    (tmp_path / "first").write_bytes(safetensors())
    (tmp_path / "second").write_bytes(other)
    assert "would be lost" in zcopy("align", "first", "second", status=1).stderr
    assert (tmp_path / "second").read_bytes() == other


def test_empty_file_and_earlier_copy_are_replaced(zcopy, tmp_path):
    (tmp_path / "copy").touch()
    for value in (b"1", b"2"):
        (tmp_path / "m").write_bytes(safetensors()[:-1] + value)
        zcopy("align", "m", "copy")
        assert (tmp_path / "copy").read_bytes()[4096:] == value
