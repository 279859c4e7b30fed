"""Which columns are features when the user names none."""

import logging
import re
from collections.abc import Collection

from streamlearn.connectors.numbers import is_blank
from streamlearn.connectors.source import quoted
from streamlearn.connectors.table import Table
from streamlearn.connectors.times import are_numbers
from streamlearn.errors import InputError

log = logging.getLogger("streamlearn")

_INDEX = re.compile(r"(?i)|unnamed: \d+|__index_level_\d+__|level_\d+|index|idx|row(names?)?|#")
_ID = re.compile(r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*)|.*[a-z]I[dD]|No\.?|Nr\.?")
_DATE = re.compile(r"(?i:(.*[\W_])?(date|datetime|timestamp)|date[\W_].*|time)|.*[a-z]Date")


def choose_features(table: Table, taken: Collection[int]) -> list[str]:
    """The columns of measurements that are not `taken`. Each other one is logged with a reason."""
    chosen, left_out = [], []
    for column, name in enumerate(table.header):
        if column in taken:
            continue
        if reason := _objection(name, table.sample(column)):
            left_out.append(f"{quoted(name) if name else f'column {column + 1}'} ({reason})")
        else:
            chosen.append(name)
    note = f"left out {', '.join(left_out)}; name columns with --features to choose otherwise"
    if not chosen:
        raise InputError(
            f"{table.name}: no column is left as a feature" + f": {note}" * bool(left_out)
        )
    if left_out:
        log.warning("%s: %s", table.name, note)
    return chosen


def _objection(name: str, sample: list[str]) -> str | None:
    if _INDEX.fullmatch(name):
        return "an index"
    if _ID.fullmatch(name):
        return "an id"
    if _DATE.fullmatch(name):
        return "a date or time"
    if sample and all(map(is_blank, sample)):
        return "empty"
    return None if are_numbers(sample) else "text or dates"
