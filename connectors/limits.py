"""Bounds on what is read, so that no input decides how much memory its reading takes."""

from collections.abc import Callable, Iterable, Iterator
from typing import IO

from streamlearn.errors import InputError

LONGEST_LINE = 2**24  # also of a CSV row whose quoted cells span lines
MOST_COLUMNS = 200_000
MOST_VALUES = 2**20  # in an event, as its commas and opening brackets count them
MOST_EMPTY_LINES = 2**21  # in a row: twice what a spreadsheet can leave below a table
LARGEST_COPY = 2**30  # of a Parquet file from a pipe or from gzip
CHUNK_TEXT = 2**22  # the characters of input that are worked on at once


def bounded_lines[Text: (bytes, str)](name: str, stream: IO[Text]) -> Iterator[Text]:
    number = 0
    while line := stream.readline(LONGEST_LINE + 1):
        number += 1
        if len(line) > LONGEST_LINE:
            raise InputError(
                f"{name}, line {number}: over the limit of {LONGEST_LINE:,} characters in a line"
            )
        yield line


def check_gap(name: str, last_filled: int, line: int) -> None:
    if line - last_filled > MOST_EMPTY_LINES:
        raise InputError(
            f"{name}, line {line}: over the limit of {MOST_EMPTY_LINES:,} empty lines in a row"
        )


def chunks[T](
    items: Iterable[T], most: int, size: Callable[[T], int] = lambda _: 0
) -> Iterator[list[T]]:
    """Consecutive lists of `most` items, or of fewer once their sizes pass `CHUNK_TEXT`."""
    chunk: list[T] = []
    total = 0
    for item in items:
        chunk.append(item)
        total += size(item)
        if len(chunk) == most or total > CHUNK_TEXT:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk
