"""Opens a path, or standard input, as whichever format it holds."""

import gzip
import io
import os
import re
import sys
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from streamlearn.connectors.csv_file import read_csv
from streamlearn.connectors.jsonl_file import read_jsonl
from streamlearn.connectors.limits import LARGEST_COPY, bounded_lines
from streamlearn.connectors.parquet_file import open_parquet
from streamlearn.connectors.rows import RowReader
from streamlearn.connectors.source import Source
from streamlearn.connectors.table import Columns, Spelling, Table
from streamlearn.errors import InputError

STDIN = "-"

_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1\x15"  # with the first byte of a page header, as "PAR1" could be a column
_UNREAD = {
    b"PK\x03\x04": "a workbook or a zip archive; save the table as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a workbook; save the table as CSV",
    b"BZh91AY": "packed by bzip2; only gzip is unpacked",
    b"\xfd7zXZ": "packed by xz; only gzip is unpacked",
    b"\x28\xb5\x2f\xfd": "packed by zstd; only gzip is unpacked",
}
_JSON_ARRAY = re.compile(rb"\[\s*[\[{]")


@contextmanager
def open_events(
    path: str | os.PathLike[str], columns: Columns | None = None, spelling: Spelling | None = None
) -> Iterator[Source]:
    """Stream a CSV or Parquet file's rows as adds, or JSONL events. "-" is standard input."""
    columns = columns or Columns()
    with open_file(path, columns.named(), spelling or Spelling()) as opened:
        if isinstance(opened, Table):
            if columns.target is None:
                raise InputError(f"{opened.name}: a table needs --target, the column to learn")
            yield RowReader(opened, columns).source
        else:
            refuse_columns(opened, columns.named())
            yield opened


def refuse_columns(events: Source, named: Sequence[str | None]) -> None:
    if any(named):
        raise InputError(
            f"{events.name}: JSON lines are read as events, which have no columns to name; "
            "a table must be CSV or Parquet"
        )


@contextmanager
def open_file(
    path: str | os.PathLike[str], wanted: Sequence[str], spelling: Spelling
) -> Iterator[Table | Source]:
    """A table, or a source of events. A CSV file's header is known by the `wanted` columns."""
    piped = path == STDIN
    name = "standard input" if piped else os.fspath(path)
    file = Path(path) if not piped and os.path.isfile(path) else None
    with ExitStack() as stack:
        try:
            raw = sys.stdin.buffer if piped else stack.enter_context(open(path, "rb"))
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}") from None
        stream = _unzipped(raw)
        with _reading(name):
            start = stream.peek(64).removeprefix(BOM_UTF8).lstrip()
        _refuse_other_formats(name, start)
        if stream is not raw:
            file = None  # what is read is not on the disk
        last_row = partial(_count_lines, name, file)

        if start.startswith(_PARQUET):
            if file is None:  # its index is at its end
                file = Path(stack.enter_context(TemporaryDirectory()), "input.parquet")
                _copy(name, stream, file)
            yield stack.enter_context(open_parquet(name, file, spelling))
        elif start.startswith(b"{") or _named_jsonl(name):
            yield Source(name, read_jsonl(name, _lines(name, stream)), "line", last_row=last_row)
        else:
            with _reading(name):
                text = io.TextIOWrapper(stream, spelling.encoding)
            stack.callback(text.detach)  # or it would close standard input
            yield read_csv(name, _lines(name, text), wanted, spelling, last_row)


def _refuse_other_formats(name: str, start: bytes) -> None:
    for magic, what in _UNREAD.items():
        if start.startswith(magic):
            raise InputError(f"{name}: this is {what}")
    if _JSON_ARRAY.match(start):
        raise InputError(f"{name}: this is one JSON array; give CSV, Parquet or an event a line")


def _named_jsonl(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))


def _unzipped(raw: Any) -> Any:
    return gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{name}: {error}; save it as CSV in UTF-8, or give --encoding (cp1252, utf-16, ...)"
        ) from None
    except (OSError, EOFError, LookupError, zlib.error) as error:
        raise InputError(f"{name}: {error}") from None


def _lines[Text: (bytes, str)](name: str, stream: IO[Text]) -> Iterator[Text]:
    with _reading(name):
        yield from bounded_lines(name, stream)


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, 2**20), b"")


def _copy(name: str, stream: IO[bytes], file: Path) -> None:
    with _reading(name), file.open("wb") as copy:
        for block in _blocks(stream):
            if copy.tell() + len(block) > LARGEST_COPY:
                raise InputError(
                    f"{name}: Parquet from a pipe or gzip is over the limit of {LARGEST_COPY:,} "
                    "bytes; give the path of the plain file"
                )
            copy.write(block)


def _count_lines(name: str, file: Path | None) -> int | None:
    if file is None:
        return None
    with _reading(name), file.open("rb") as raw:
        return sum(block.count(b"\n") for block in _blocks(raw))
