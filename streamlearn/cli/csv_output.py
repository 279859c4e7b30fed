"""CSV on standard output, in which text stays text."""

import csv
import sys
from collections.abc import Iterable, Sequence

from streamlearn.cli.terminal import printable
from streamlearn.connectors.numbers import readings

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_rows(rows: Iterable[Sequence[str]], separator: str = ",") -> None:
    """A cell that a spreadsheet would run as a formula gets an apostrophe before it."""
    shown = (map(_inert, row) for row in rows)
    if sys.stdout.isatty():
        shown = (map(printable, row) for row in shown)
    # With its own line end the writer quotes both CR and LF in cells; Python ends the lines.
    csv.writer(_Lines(), delimiter=separator).writerows(shown)


class _Lines:
    def write(self, line: str) -> None:
        sys.stdout.write(line.removesuffix("\r\n") + "\n")


def _inert(cell: str) -> str:
    risky = cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if risky and not readings(cell) else cell
