"""Checks of what goes to the plug-in. TVM would cut some values silently on the way."""

import operator

from zcopy import Error


def check_type(value: object, kind: type, wanted: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"expected {wanted}, not a {type(value).__name__}")


def c_integer(value: int, *, bits: int = 32) -> int:
    number = operator.index(value)
    if not -(2 ** (bits - 1)) <= number < 2 ** (bits - 1):
        raise Error(f"{number} does not fit in {bits} bits; check it", "ZCOPY_ERROR_OUT_OF_RANGE")
    return number


def c_string(name: str) -> str:
    check_type(name, str, "a name")
    if "\0" in name:
        raise Error(f"the name {name!r} has a zero byte; check it")
    return name


def input_key(key: int | str) -> int | str:
    return c_string(key) if isinstance(key, str) else c_integer(key)


def output_index(index: int) -> int:
    if isinstance(index, str):
        raise TypeError(
            f"{index!r} is not an output's index; results have no names, so count from 0"
        )
    return c_integer(index)
