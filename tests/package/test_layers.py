"""The source's layers depend one way."""

import re

LAYERS = [
    "base", "system", "opencl", "driver", "memory", "routes", "workspace", "ownership", "buffer",
    "stream", "io", "pipeline", "api",
]  # fmt: skip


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


def test_the_state_machine_knows_nothing_of_opencl(source):
    for file in (source / "src/ownership").glob("ownership.*"):
        assert not re.search(r"\bcl[A-Z_]", file.read_text()), file


def test_only_the_table_of_quirks_tests_a_drivers_name(source):
    naming = {f.name for f in (source / "src").glob("*/*pp") if "platform_name ==" in f.read_text()}
    assert naming == {"quirks.cpp"}
