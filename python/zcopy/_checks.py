"""Checks of arguments. A value that has no exact form in C is refused, and never cut."""

import operator
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from zcopy._errors import BadType, BadValue

T = TypeVar("T")

_MOST_DESCRIPTOR = 2**31 - 1


def wrong_type(value: object, what: str, wanted: str) -> BadType:
    return BadType(f"{what} has the type {type(value).__name__}; pass {wanted}")


def instance(value: object, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise wrong_type(value, what, f"a zcopy.{kind.__name__}")
    return value


def integer(value: Any, what: str, least: int, most: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise wrong_type(value, what, "an integer") from None
    if not least <= number <= most:
        # Python refuses to print an integer of thousands of digits.
        shown = number if number.bit_length() <= 128 else "huge"
        limit = "" if most == sys.maxsize and number < least else f" to {most}"
        raise BadValue(
            f"{what} is {shown}; give a number from {least}{limit or ' on'}",
            "ZCOPY_ERROR_OUT_OF_RANGE",
        )
    return number


def size(value: object, what: str) -> int:
    return integer(value, what, 0, sys.maxsize)


def flag(value: object, what: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise wrong_type(value, what, "True or False")
    return bool(value)


def text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise wrong_type(value, what, "a str")
    if "\0" in value or value.encode(errors="replace").decode() != value:
        raise BadValue(
            f"{what} {value[:80]!r} has a zero or a surrogate character, which C cannot take; "
            "leave that out"
        )
    return value


def choice(value: object, names: Sequence[str], what: str) -> int:
    """The position of one of several words."""
    if not isinstance(value, str):
        raise wrong_type(value, what, f"one of {', '.join(map(repr, names))}")
    if value not in names:
        raise BadValue(f"{what} {value!r} is not known; pass one of {', '.join(map(repr, names))}")
    return names.index(value)


def function(value: object, what: str) -> Callable[..., object]:
    if not callable(value):
        raise wrong_type(value, what, "a function")
    return value


def descriptor(value: Any, what: str, least: int = 0) -> int:
    """A number, or an object that has one, such as an open file."""
    if isinstance(value, bool):
        raise wrong_type(value, what, "a file descriptor")
    number = value.fileno() if hasattr(value, "fileno") else value
    return integer(number, what, least, _MOST_DESCRIPTOR)


def path(value: Any) -> bytes:
    try:
        encoded = os.fsencode(value)
    except TypeError:
        raise wrong_type(value, "the path", "a str or a pathlib.Path") from None
    except UnicodeError:
        raise BadValue("the path has a surrogate character; check it", "ZCOPY_ERROR_FILE") from None
    if b"\0" in encoded:
        raise BadValue("the path has a zero byte; check it", "ZCOPY_ERROR_FILE")
    return encoded
