"""A progress bar over a source's rows."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from streamlearn.connectors.source import Source


@contextmanager
def progress_bar(source: Source, wanted: bool) -> Iterator[Callable[[int], object]]:
    """Gives a function to call with the row reached. Only a terminal is shown the bar."""
    shown = wanted and sys.stderr.isatty()
    total = source.last_row() if shown else None
    with tqdm(total=total, unit=f" {source.unit}s", disable=not shown, leave=False) as bar:
        yield lambda row: bar.update(max(0, row - bar.n))
