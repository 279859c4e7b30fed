"""Python iterables as streams of events."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from streamlearn.connectors.rows import RowReader
from streamlearn.connectors.source import Record, Source
from streamlearn.connectors.table import Columns, Row, Spelling, Table
from streamlearn.errors import InputError
from streamlearn.events import Add, Event

_EXTRAS = ("prior", "w", "id", "model")


def from_iterable(
    items: Iterable[Any], columns: Columns | None = None, *, name: str = "the iterable"
) -> Source:
    """Stream events and river's `(x, y)` or `(x, y, extras)` tuples, or with `columns`, dict rows.

    `extras` may hold "prior", "w", "id" and "model". Dict rows are read as a table's rows are: the
    first one's keys are the header, and an absent key or None is a blank cell.
    """
    if columns is None:
        records = (Record(_event(item), row) for row, item in enumerate(items, 1))
        return Source(name, records, "item")
    if columns.target is None:
        raise InputError(f"{name}: dict rows need a target column")
    rows = iter(items)
    first = next(rows, None)
    if not isinstance(first, Mapping):
        raise InputError(f"{name}: with columns, it must give dicts, and at least one")
    # The first row may well be a prior sample, or lack a prior.
    optional = filter(None, (columns.target, columns.prior))
    header = list(dict.fromkeys([*map(str, first), *optional]))
    table = Table(name, header, _cells(chain([first], rows), header), Spelling(decimal="."))
    return RowReader(table, columns).source


def _event(item: Any) -> Event | InputError:
    if isinstance(item, Event):
        return item
    match item:
        case (x, y):
            return Add(x, y)
        case (x, y, Mapping() as extras):
            if unknown := [key for key in extras if key not in _EXTRAS]:
                return InputError(f"the extra {unknown[0]!r} is not one of {', '.join(_EXTRAS)}")
            return Add(x, y, **extras)
    return InputError("expected an event, (x, y) or (x, y, extras); dict rows need `columns`")


def _cells(items: Iterable[Any], header: list[str]) -> Iterator[Row]:
    for row, item in enumerate(items, 1):
        if not isinstance(item, Mapping):
            yield row, InputError("expected a dict")
            continue
        text = {str(key): "" if value is None else str(value) for key, value in item.items()}
        cells = [text.pop(name, "") for name in header]
        yield row, InputError(f"the first row has no key {min(text)!r}") if text else cells
