"""Predictions that wait for their labels."""

from collections import OrderedDict
from typing import NamedTuple


class Waiting(NamedTuple):
    id: str
    x: dict[str, float]
    prior: float | None


class Held:
    """The newest `limit` of them. `revert` undoes everything since `begin`."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._entries: OrderedDict[str, tuple[int, Waiting]] = OrderedDict()
        self._clock = 0
        self.begin()

    def __len__(self) -> int:
        return len(self._entries)

    def oldest_first(self) -> list[Waiting]:
        return [waiting for _, waiting in self._entries.values()]

    def begin(self) -> None:
        self._checkpoint: tuple[int, list[tuple[int, Waiting]]] = self._clock, []

    def revert(self) -> None:
        clock, lost = self._checkpoint
        if self._clock == clock and not lost:
            return
        older = dict(entry for entry in (*self._entries.values(), *lost) if entry[0] < clock)
        self._entries = OrderedDict((older[age].id, (age, older[age])) for age in sorted(older))

    def get(self, id: str) -> Waiting | None:
        entry = self._entries.get(id)
        return entry[1] if entry else None

    def put(self, waiting: Waiting) -> None:
        self.remove(waiting.id)
        if len(self._entries) >= self._limit:
            self.remove(next(iter(self._entries)))
        self._clock += 1
        self._entries[waiting.id] = self._clock - 1, waiting

    def remove(self, id: str) -> bool:
        entry = self._entries.get(id)
        if entry:
            clock, lost = self._checkpoint
            if entry[0] < clock:
                lost.append(entry)
            del self._entries[id]
        return entry is not None

    def drop_priors(self) -> None:
        for waiting in self.oldest_first():
            self.put(waiting._replace(prior=None))
