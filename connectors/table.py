"""A table of text cells, whatever it was read from, and the roles of its columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal

from streamlearn.connectors.source import quoted
from streamlearn.errors import InputError

# Column kinds and spellings are judged on this many rows.
HEAD_ROWS = 2000

Mark = Literal[".", ","]

# A row's number, and its cells (one for each column) or what is wrong with its shape.
Row = tuple[int, Sequence[str] | InputError]


@dataclass(frozen=True)
class Columns:
    """Which columns hold what. Without `features`, the other columns of numbers are taken."""

    target: str | None = None
    prior: str | None = None
    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    id: str | None = None
    by: str | None = None
    time: str | None = None

    def named(self) -> list[str]:
        """Every column that is named here."""
        roles = (self.target, self.prior, self.id, self.by, self.time)
        return [*filter(None, roles), *(self.features or ()), *self.ignore]


@dataclass(frozen=True)
class Spelling:
    """How a file writes its text, numbers and dates. What is None is read off its first rows."""

    encoding: str = "utf-8-sig"
    decimal: Mark | None = None
    date_format: str | None = None


class Table:
    """Named columns over a stream of rows, of which the first are also kept to be looked at."""

    def __init__(
        self,
        name: str,
        header: Sequence[str],
        rows: Iterator[Row],
        spelling: Spelling,
        separator: str = ",",
        last_row: Callable[[], int | None] = lambda: None,
    ) -> None:
        head = list(islice(rows, HEAD_ROWS))
        if not head:
            raise InputError(f"{name}: the table has no rows")
        self.name = name
        self.header = list(header)
        self.rows = chain(head, rows)
        self.spelling = spelling
        self.separator = separator
        self.last_row = last_row
        self._head = [cells for _, cells in head if not isinstance(cells, InputError)]

    def sample(self, column: int) -> list[str]:
        """The column's first cells."""
        return [cells[column] for cells in self._head]

    def matches(self, name: str) -> list[int]:
        """The columns of this name; letter case counts only where it tells two apart."""
        exact = [i for i, own in enumerate(self.header) if own == name]
        folded = name.strip().casefold()
        return exact or [i for i, own in enumerate(self.header) if own.casefold() == folded]

    def find(self, name: str) -> int:
        """The position of the one column of this name."""
        found = self.matches(name)
        if len(found) > 1:
            raise InputError(f"{self.name}: {len(found)} columns are named {quoted(name)}")
        if not found:
            known = ", ".join(map(quoted, self.header[:40])) + ", ..." * (len(self.header) > 40)
            raise InputError(f"{self.name}: no column {quoted(name)} among {known}")
        return found[0]
