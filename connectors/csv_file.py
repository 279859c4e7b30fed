"""CSV text as a table.

DuckDB finds the separator. The rows go through the `csv` module, which reads pipes as well as
files and knows the line that each row starts on.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from streamlearn.connectors.database import database, literal
from streamlearn.connectors.table import Row, Spelling, Table
from streamlearn.errors import InputError

_HEADER_WITHIN = 100
_TOTALS = frozenset({"total", "totals", "grand total", "sum"})
_SNIFF = """
    SELECT Delimiter FROM sniff_csv(?, header = true, all_varchar = true, comment = '',
        quote = '', ignore_errors = true, strict_mode = false)
"""


def read_csv(
    name: str,
    lines: Iterator[str],
    wanted: Sequence[str],
    spelling: Spelling,
    last_row: Callable[[], int | None],
) -> Table:
    """The table whose header is the first line that has the most of the `wanted` columns."""
    head = list(islice(lines, _HEADER_WITHIN))
    if not any(map(str.strip, head)):
        raise InputError(f"{name}: the file is empty")
    start = _header_line(head, wanted)
    separator = _separator(name, head[start:])
    rows = _split(name, chain(head[start:], lines), separator, start)
    _, first = next(rows, (0, []))
    header = [cell.strip() for cell in first]
    while header and not header[-1]:
        header.pop()
    return Table(name, header, _shaped(rows, len(header)), spelling, separator, last_row)


def _header_line(head: list[str], wanted: Sequence[str]) -> int:
    def pieces(text: str) -> set[str]:
        return {piece.strip().casefold() for piece in re.split(r'[,;|\t"]', text)} - {""}

    names = [pieces(name) for name in wanted]
    merit = [(sum(name <= line for name in names), len(line) > 1) for line in map(pieces, head)]
    start = merit.index(max(merit))
    # A quoted name may be wrapped over lines.
    if '"' in head[start]:
        while "".join(head[:start]).count('"') % 2:
            start -= 1
    return start


def _separator(name: str, lines: list[str]) -> str:
    with TemporaryDirectory() as folder, database(f"{name}: not a CSV file") as connection:
        sample = Path(folder, "sample.csv")
        # Quoted cells are masked: these lines may end inside one, which the sniffer refuses.
        sample.write_text(re.sub(r'"[^"]*"?', "x", "".join(lines)), encoding="utf-8")
        return connection.execute(_SNIFF, [literal(sample)]).fetchall()[0][0]


def _split(
    name: str, lines: Iterator[str], separator: str, above: int
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of its first line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    row = above + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield row, cells
            row = above + reader.line_num + 1
    except csv.Error as error:
        # After a stray quote nobody can say where rows end, so this row cannot be skipped.
        raise InputError(f"{name}, row {row}: {error}; is a quote left open?") from None


def _shaped(rows: Iterator[tuple[int, list[str]]], width: int) -> Iterator[Row]:
    following = next(rows, None)
    while following:
        (row, cells), following = following, next(rows, None)
        if not following and cells[0].strip(" :").casefold() in _TOTALS:
            yield row, InputError("a row of totals is not a sample")
        elif len(cells) == width:
            yield row, cells
        elif len(cells) > width and not any(map(str.strip, cells[width:])):
            yield row, cells[:width]
        else:
            yield row, InputError(f"the header has {width} columns, but this row has {len(cells)}")
