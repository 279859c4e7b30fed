"""Events, one JSON object to a line."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator

from streamlearn.connectors.source import Record
from streamlearn.errors import InputError
from streamlearn.events import decode


def read_jsonl(lines: Iterable[bytes]) -> Iterator[Record]:
    """A record for each line that is not blank."""
    for number, line in enumerate(lines, 1):
        if message := line.removeprefix(BOM_UTF8).strip():
            try:
                yield Record(decode(message), number)
            except InputError as error:
                yield Record(error, number)
