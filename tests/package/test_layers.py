"""The source's layers depend one way."""

import re

LAYERS = [
    "base", "system", "opencl", "driver", "memory", "routes", "workspace", "ownership", "storage",
    "buffer", "copy", "frame", "stream", "io", "tune", "pipeline", "selftest", "api", "forward",
]  # fmt: skip


def included_folders(file):
    return set(re.findall(r'#include "(\w+)/', file.read_text()))


def test_each_layer_includes_only_those_below(source):
    layers = {f: f.relative_to(source / "src").parts[0] for f in (source / "src").rglob("*pp")}
    assert set(layers.values()) == set(LAYERS)
    for file, layer in layers.items():
        assert included_folders(file) <= set(LAYERS[: LAYERS.index(layer) + 1]), file


def test_only_the_system_folder_includes_the_systems_headers(source):
    for file in (source / "src").glob("*/*pp"):
        assert not re.search(
            r"#include <(sys/|linux/|unistd|windows|dlfcn|fcntl)", file.read_text()
        )


def test_the_rest_uses_only_public_headers(source):
    for folder in ("tools", "samples", "benchmarks", "python", "components"):
        for file in (source / folder).rglob("*pp"):
            assert not included_folders(file) & set(LAYERS), file


def test_the_state_machine_knows_nothing_of_opencl(source):
    for file in (source / "src/ownership").glob("ownership.*"):
        assert not re.search(r"\bcl[A-Z_]", file.read_text()), file


def test_only_the_table_of_quirks_tests_a_drivers_name(source):
    naming = {f.name for f in (source / "src").glob("*/*pp") if "platform_name ==" in f.read_text()}
    assert naming == {"quirks.cpp"}
