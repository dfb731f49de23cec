"""The package against names.txt, which lists what programs may already use.

A line there changes or goes only with an upgrade step in CHANGELOG.md.
"""

import dataclasses
import importlib
import inspect
import typing
from pathlib import Path

import pytest

FILE = Path(__file__).parent / "names.txt"
MODULES = ["zcopy", "zcopy.tvm"]
SPECIAL = ("__init__", "__call__", "__getitem__")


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
        # Only `with` calls these, so their parameters have no names that matter.
        yield from (f"{path}.{name}" for name in ("__enter__", "__exit__") if hasattr(value, name))


@pytest.fixture(scope="module")
def current(workspace):
    lines = set()
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            lines |= {*described(f"{module.__name__}.{name}", getattr(module, name))}
    # Attributes that only instances have.
    buffer = workspace.allocate(1)
    for instance in (buffer, importlib.import_module("zcopy").Error("")):
        names = (name for name in vars(instance) if not name.startswith("_"))
        lines |= {f"zcopy.{type(instance).__name__}.{name}" for name in names}
    # Only a workspace makes buffers, and only an io runs.
    return {
        line
        for line in lines
        if not line.startswith(("zcopy.Buffer.__init__", "zcopy.Run.__init__"))
    }


def test_nothing_released_has_gone(current):
    assert sorted(set(FILE.read_text().splitlines()) - current) == []


def test_additions_are_recorded(current, recorded):
    recorded(FILE, current)
