"""What becomes of a row that cannot be used."""

import logging

from streamlearn.connectors.source import Record, Source
from streamlearn.errors import InputError

log = logging.getLogger("streamlearn")

LOGGED = 5


class BadRows:
    """An `on_bad` for `feed` that raises, or with `skip` counts the rows and logs the first few."""

    def __init__(self, source: Source, skip: bool) -> None:
        self.count = 0
        self._source = source
        self._skip = skip

    def __call__(self, record: Record, error: InputError) -> None:
        located = self._source.locate(record.row, error)
        if not self._skip:
            raise located from None
        self.count += 1
        if self.count <= LOGGED:
            log.warning("skipped %s", located)
        elif self.count == LOGGED + 1:
            log.warning("further bad %ss are skipped without a message", self._source.unit)
