"""The package against names.txt, which lists what programs may already use.

A line there changes or goes only with an upgrade step in CHANGELOG.md.
"""

import dataclasses
import importlib
import inspect
import typing
from pathlib import Path

import pytest
import zcopy

FILE = Path(__file__).parent / "names.txt"
MODULES = ["zcopy", "zcopy.tvm"]
SPECIAL = ("__init__", "__call__")
SYNTAX = ("__enter__", "__exit__", "__aenter__", "__aexit__", "__getitem__")


def parameters(path, function):
    required = []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "by name" if parameter.kind is parameter.KEYWORD_ONLY else f"at {position}"
        yield f"{path}({parameter.name} {place})"
        if parameter.default is parameter.empty:
            required.append(parameter.name)
    yield f"{path} needs ({', '.join(required)})"


def described(path, value):
    yield path
    if typing.get_origin(value) is typing.Literal:
        yield from (f"{path} has {word!r}" for word in typing.get_args(value))
    elif inspect.isfunction(value):
        yield from parameters(path, value)
    elif inspect.isclass(value):
        if dataclasses.is_dataclass(value):
            yield from (f"{path}.{field.name}" for field in dataclasses.fields(value))
        for name, member in vars(value).items():
            if not name.startswith("_") or name in SPECIAL:
                yield from described(f"{path}.{name}", getattr(member, "__func__", member))
        # Only `with` and `[]` call these, so their parameters have no names that matter.
        yield from (f"{path}.{name}" for name in SYNTAX if hasattr(value, name))


@pytest.fixture(scope="module")
def current(workspace):
    lines = set()
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            lines |= {*described(f"{module.__name__}.{name}", getattr(module, name))}
    # Attributes that only instances have.
    instances = {
        "Buffer": workspace.allocate(1),
        "Error": zcopy.Error(""),
        "Frame": zcopy.Frame(workspace, "GREY", 1, 1, [bytes(1)]),
    }
    for kind, instance in instances.items():
        lines |= {f"zcopy.{kind}.{name}" for name in vars(instance) if not name.startswith("_")}
    # Only a workspace makes buffers, only an io runs, and only a ring makes slots.
    made_by_others = tuple(f"zcopy.{kind}.__init__" for kind in ("Buffer", "Run", "Slot"))
    return {line for line in lines if not line.startswith(made_by_others)}


def test_nothing_released_has_gone(current):
    assert sorted(set(FILE.read_text().splitlines()) - current) == []


def test_additions_are_recorded(current, recorded):
    recorded(FILE, current)
