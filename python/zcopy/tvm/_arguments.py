"""Checks of what goes to the plug-in. TVM would cut some values silently on the way."""

from types import UnionType

from zcopy import _checks
from zcopy._errors import BadType


def check_type(value: object, kind: type | UnionType, wanted: str) -> None:
    if not isinstance(value, kind):
        raise _checks.wrong_type(value, "the argument", wanted)


def c_integer(value: int, what: str, *, bits: int = 32) -> int:
    return _checks.integer(value, what, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def input_key(key: int | str) -> int | str:
    if isinstance(key, str):
        return _checks.text(key, "the input's name")
    return c_integer(key, "the input's index")


def output_index(index: int) -> int:
    if isinstance(index, str):
        raise BadType(f"{index!r} is not an output's index; results have no names, so count from 0")
    return c_integer(index, "the output's index")
