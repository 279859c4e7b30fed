"""The one path from a connector's records to a model."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from streamlearn.connectors.source import Record
from streamlearn.errors import InputError
from streamlearn.events import Event, OnError, Predict, Reply


class Sink(Protocol):
    """A learner, or `Models`."""

    def apply(self, events: Iterable[Event], on_error: OnError | None = None) -> list[Reply]: ...


def feed[R: Record](
    model: Sink, records: Sequence[R], on_bad: Callable[[R, InputError], None]
) -> list[tuple[R, Reply | None]]:
    """Apply the records in one call, and return the accepted ones, each with its reply if any.

    `on_bad` hears of every record that could not be read or that the model refuses. If it raises,
    the model is as it was.
    """
    readable: list[R] = []
    events: list[Event] = []
    for record in records:
        if isinstance(record.event, InputError):
            on_bad(record, record.event)
        else:
            readable.append(record)
            events.append(record.event)

    refused: set[int] = set()

    def on_error(position: int, error: InputError) -> None:
        refused.add(position)
        on_bad(readable[position], error)

    replies = iter(model.apply(events, on_error))
    return [
        (record, next(replies) if isinstance(record.event, Predict) else None)
        for position, record in enumerate(readable)
        if position not in refused
    ]
