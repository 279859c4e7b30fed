"""Checks of single values, with errors that name them."""

import math
import numbers
import operator
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from streamlearn.errors import InputError

LARGEST = 1e100  # so that squares, and sums of them, stay finite
LONGEST_NAME = 1024


def describe(field: str, feature: bool) -> str:
    return f"feature {field!r}" if feature else field


@contextmanager
def in_row(row: Any) -> Iterator[None]:
    """Lead an error with the row that it is in."""
    try:
        yield
    except InputError as error:
        raise InputError(f"row {row}: {error}", error.field) from None


def as_float(value: Any) -> float:
    """Return NaN for whatever is not a real number. Text is not, however it reads."""
    try:
        return math.nan if isinstance(value, str | bytes | complex) else float(value)
    except TypeError, ValueError, OverflowError:
        return math.nan


def number(value: Any, field: str, feature: bool = False) -> float:
    result = value if type(value) is float else as_float(value)
    if not -LARGEST <= result <= LARGEST:
        wanted = f"within ±{LARGEST:g}" if math.isfinite(result) else "a finite number"
        got = reprlib.repr(value.item() if getattr(value, "ndim", None) == 0 else value)
        raise InputError(f"{describe(field, feature)} must be {wanted}, not {got}", field)
    return result


def non_negative(value: Any, field: str) -> float:
    result = number(value, field)
    if result < 0:
        raise InputError(f"{field} must be at least 0, not {result:g}", field)
    return result


def positive(value: Any, field: str) -> float:
    result = number(value, field)
    if result < 1 / LARGEST:
        least = "above 0" if result <= 0 else f"at least {1 / LARGEST:g}"
        raise InputError(f"{field} must be {least}, not {result:g}", field)
    return result


def weight(value: Any) -> float:
    return non_negative(value, "w") and positive(value, "w")


def count(value: Any, field: str, zero: bool = False) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1 - zero:
        least = "from 0" if zero else "above 0"
        raise InputError(f"{field} must be a whole number {least}, not {value!r}", field)
    return int(value)


def choice(value: Any, field: str, options: Any) -> str:
    if not isinstance(value, str) or value not in options:
        listed = ", ".join(map(repr, options))
        raise InputError(f"{field} must be one of {listed}, not {value!r:.60}", field)
    return value


def flag(value: Any, field: str) -> None:
    if not isinstance(value, bool) and getattr(value, "dtype", None) != "bool":
        raise InputError(f"{field} must be True or False, not {value!r}", field)


def name(text: str, field: str) -> str:
    """Check that a name can be saved."""
    if len(text) > LONGEST_NAME:
        raise InputError(f"{field} {reprlib.repr(text)} is over {LONGEST_NAME} characters", field)
    if not text.isascii() and text.encode(errors="replace").decode() != text:
        raise InputError(f"{field} {text!r} is not valid Unicode", field)
    return text


def label(value: Any) -> str | int:
    """Check a class: text, a whole number, True or False. 1.0 is the class 1."""
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(value, str):
        return name(str(value), "y")
    if isinstance(value, int | float) and abs(value) < 2**63 and value == int(value):
        return value if isinstance(value, bool) else int(value)
    got = reprlib.repr(value)
    raise InputError(f"y must be a class (text, a whole number, True or False), not {got}", "y")


def identifier(value: Any) -> str:
    """Return an id as text, so that 7 and "7" are one id."""
    if isinstance(value, str):
        return name(str(value), "id")
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        if hasattr(value, "as_py"):  # an item of an Arrow array
            return identifier(value.as_py())
        raise InputError(f"id must be text or a whole number, not {reprlib.repr(value)}", "id")
    return name(str(operator.index(value)), "id")
