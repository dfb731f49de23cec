"""`zcopy align` loses nothing. tests/python has it against the formats' own libraries."""

import struct


def text(data):
    return struct.pack("<Q", len(data)) + data


def test_safetensors_header_changes_only_in_its_offsets(zcopy, tmp_path):
    header = r"""{"z\"[": {"shape": [1], "data_offsets": %s, "dtype": "U8", "scale": 1.10,
        "more": {"data_offsets": [7, 8]}, "id": 123456789012345678901234567890, "é": "}\\"},
      "__metadata__": null,
      "a": {"dtype": "U8", "data_\u006fffsets": %s, "shape": [2], "stored_shape": [2, 1]}}"""
    (tmp_path / "m").write_bytes(text((header % ("[0, 1]", "[ 1, 3 ]")).encode()) + b"zaa")
    zcopy("align", "m", "m")
    expected = (header % ("[2,3]", "[0,2]")).encode().ljust(4088)
    assert (tmp_path / "m").read_bytes() == text(expected) + b"aaz"
