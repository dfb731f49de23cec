"""The source's layers depend one way."""

import re

LAYERS = ["opencl", "memory", "workspace", "buffer", "stream", "io", "pipeline", "api"]


def included_folders(file):
    return set(re.findall(r'#include "(\w+)/', file.read_text()))


def test_each_layer_includes_only_those_below(source):
    files = list((source / "src").glob("*/*pp"))
    assert {file.parent.name for file in files} == set(LAYERS)
    for file in files:
        assert included_folders(file) <= set(LAYERS[: LAYERS.index(file.parent.name) + 1]), file


def test_the_rest_uses_only_public_headers(source):
    for folder in ("tools", "samples", "benchmarks", "python"):
        for file in (source / folder).rglob("*pp"):
            assert not included_folders(file) & set(LAYERS), file
