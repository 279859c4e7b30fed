"""Text for people. Whatever came from a user's file is shown, and never acted on by a terminal."""

import json
import logging
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from streamlearn.words import excerpt, printable

if TYPE_CHECKING:
    from streamlearn.simulations.summaries import Summary


def say(line: str = "") -> None:
    print(printable(line))


def write(text: str) -> None:
    """Write a file's content, which is UTF-8 whatever the terminal's encoding."""
    sys.stdout.buffer.write(text.encode())


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def say_table(rows: Sequence[Sequence[str]]) -> None:
    """Print aligned columns: the first to the left, the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    for label, *values in cells:
        print(
            "  ".join([label.ljust(first), *map(str.rjust, values, widths, strict=True)]).rstrip()
        )


def say_summary(summary: Summary) -> None:
    for line in summary.lines:
        say(line)
    for table in summary.tables:
        say()
        say_table(table)


def complain(message: str) -> None:
    from tqdm import tqdm

    tqdm.write(f"streamlearn: {excerpt(message, 5000)}", sys.stderr)  # above any progress bar


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Show the library's log messages and warnings as plain lines."""
    log, handler = logging.getLogger("streamlearn"), _Handler(logging.WARNING)
    log.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(str(message))
            yield
    finally:
        log.removeHandler(handler)
