"""Cells as dates, and spans of time."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from streamlearn.connectors.numbers import is_blank, readings
from streamlearn.connectors.source import AmbiguityError, quoted
from streamlearn.errors import InputError

_SECONDS = {"ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_DAYS = (
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%Y-%m", "%d.%m.%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"),
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_EITHER_ORDER = re.compile(r"(\d\d?)([/-])(\d\d?)\2\d{4}")
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")


def parse_span(text: str) -> timedelta | float:
    """A span between dates, such as "1d" or "90min", or a bare number between numbers."""
    number, unit = re.findall(r"(?s)^(.*?)([a-z]*)$", text.strip())[0]
    with suppress(ValueError, KeyError, OverflowError):
        if 0 <= (size := float(number)) < math.inf:
            return timedelta(seconds=size * _SECONDS[unit]) if unit else size
    units = ", ".join(_SECONDS)
    raise InputError(f"{quoted(text)} is not a span: give a number ≥ 0, for dates with {units}")


def are_compact_dates(sample: Sequence[str]) -> bool:
    """Whether these cells, which would pass for numbers, are all dates such as 20240131."""
    return bool(sample) and all(_COMPACT.fullmatch(cell.strip()) for cell in sample)


def are_numbers(sample: Sequence[str]) -> bool:
    """Whether a column that starts with these cells holds numbers, rather than dates or text."""
    filled = [cell for cell in sample if not is_blank(cell)]
    filled = filled[:: len(filled) // 100 + 1]
    numbers = sum(bool(readings(cell)) for cell in filled)
    return 2 * numbers >= len(filled) and not are_compact_dates(filled)


class Dates:
    """Reads one column's dates as seconds since 1970. A date without a time zone is in UTC."""

    def __init__(self, date_format: str | None, sample: Sequence[str]) -> None:
        self._format = date_format
        pairs = [m for cell in sample if (m := _EITHER_ORDER.match(cell.strip()))]
        day_first = sum(int(m[1]) > 12 for m in pairs) - sum(int(m[3]) > 12 for m in pairs)
        self._order = "" if not day_first else "%d/%m/%Y" if day_first > 0 else "%m/%d/%Y"
        days = (*_DAYS, self._order, self._order.replace("/", "-"))
        self._formats = [day + clock for day in days if day for clock in _CLOCKS]
        self.read = lru_cache(maxsize=1024)(self._read)

    def _read(self, cell: str, field: str) -> float:
        text = cell.strip()
        moment = self._given(text) if self._format else self._recognised(text)
        if moment is not None:
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if self._format:
            raise InputError(f"{quoted(cell)} does not match {quoted(self._format)}", field)
        if not self._order and (match := _EITHER_ORDER.match(text)):
            dash = match[2]
            raise AmbiguityError(
                f"{quoted(cell)} could have the day or the month first; give --date-format, "
                f"starting %d{dash}%m{dash}%Y or %m{dash}%d{dash}%Y",
                field,
            )
        raise InputError(f"{quoted(cell)} is not a date in a known form; see --date-format", field)

    def _given(self, text: str) -> datetime | None:
        with suppress(ValueError, re.error):
            return datetime.strptime(text, self._format or "")
        return None

    def _recognised(self, text: str) -> datetime | None:
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        for position, form in enumerate(self._formats):
            with suppress(ValueError):
                moment = datetime.strptime(text, form)
                self._formats.insert(0, self._formats.pop(position))  # the next cell is alike
                return moment
        return None
