"""Files and iterators as streams of events that remember where they came from."""

from streamlearn.connectors.feed import feed
from streamlearn.connectors.files import open_events
from streamlearn.connectors.iterators import from_iterable
from streamlearn.connectors.source import Record, Source
from streamlearn.connectors.table import Columns, Spelling

__all__ = ["Columns", "Record", "Source", "Spelling", "feed", "from_iterable", "open_events"]
