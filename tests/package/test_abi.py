"""The C headers against abi.txt, which lists what programs may already be built against.

A line there changes or goes only with an upgrade step in CHANGELOG.md. The layouts are those of
64-bit Linux. test_package.py checks that the library exports exactly the declared functions.
"""

import json
import re
import subprocess
from pathlib import Path

import pytest

RECORDED = set((Path(__file__).parent / "abi.txt").read_text().splitlines())


def clang(source, *options):
    command = ["clang", "--target=x86_64-linux-gnu", "-xc", f"-I{source}/include", *options, "-"]
    program = "#include <zcopy/check.h>\n#include <zcopy/weights.h>\n#include <zcopy/zcopy.h>\n"
    return subprocess.run(command, input=program, capture_output=True, text=True, check=True).stdout


def declarations(source):
    for node in json.loads(clang(source, "-fsyntax-only", "-Xclang", "-ast-dump=json"))["inner"]:
        name = node.get("name", "")
        if not name.startswith("zcopy_"):
            continue
        if node["kind"] in ("FunctionDecl", "TypedefDecl"):
            yield f"{name}: {node['type']['qualType']}"
        elif node["kind"] == "EnumDecl":
            for constant in node["inner"]:
                if constant["kind"] == "EnumConstantDecl":
                    value = re.search(r'"value": "(\d+)"', json.dumps(constant))[1]
                    yield f"{constant['name']} = {value}"


def layouts(source):
    dump = clang(source, "-fsyntax-only", "-Xclang", "-fdump-record-layouts-complete")
    for name, body, size in re.findall(r"0 \| struct (zcopy_\w+)\n(.*?)\[sizeof=(\d+)", dump, re.S):
        for offset, field in re.findall(r"(\d+) \|   (\S.*)", body):
            yield f"{name} at {offset}: {field}"
        # A struct that may grow must keep its old size as the offset of its next field, since an
        # old program's padding holds anything.
        yield f"{name} {'may grow from' if 'struct_size' in body else 'has size'} {size}"


def constants(source):
    pattern = r"#define (ZCOPY_(?:CHECK_|REST)\w+) (.+)"
    return (f"{name} = {value}" for name, value in re.findall(pattern, clang(source, "-E", "-dM")))


def versions(build):
    library = next(build.glob("lib*/libzcopy.so"))
    symbols = subprocess.run(["nm", "-D", library], capture_output=True, text=True, check=True)
    return re.findall(r" T (zcopy_\w+@@.*)", symbols.stdout)


@pytest.fixture(scope="module")
def current(source, build):
    return {*declarations(source), *layouts(source), *constants(source), *versions(build)}


def has_grown(line, current):
    name, _, size = line.partition(" may grow from ")
    return size and any(other.startswith(f"{name} at {size}:") for other in current)


def test_nothing_released_has_changed(current):
    assert sorted(line for line in RECORDED - current if not has_grown(line, current)) == []


def test_additions_are_recorded(current, recorded):
    recorded(Path(__file__).parent / "abi.txt", current)


def test_no_thread_local_object_has_a_destructor(build):
    """MinGW runs it after freeing the object, which corrupts the heap now and then."""
    library = next(build.glob("lib*/libzcopy.so"))
    assert "__cxa_thread_atexit" not in subprocess.check_output(["nm", "-Du", library], text=True)
