"""The samples that a learner holds, with their ids and windows, and a way back to the last call."""

import struct
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from streamlearn.shell.features import Features, used
from streamlearn.solvers.lanes import Floats, Ints
from streamlearn.solvers.table import W, Y, Z

_BOOKKEEPING_BYTES = 250  # for each sample
_NONE = np.zeros(0, np.int64)
_REAL, _PRIOR = range(2)
_VACANT = -1
_FEW = 32  # rows, below which adding them one by one is quicker


class Store:
    """Each sample has a slot: its row in `table`. `revert` undoes everything since `begin`.

    `added` and `removed` are the slots that the solver has yet to hear of.
    """

    added: dict[int, None]
    removed: list[int]
    counts: list[int]  # of real and of prior samples
    _checkpoint: tuple[Features, Floats]
    _begun: int  # the clock at the checkpoint
    # The slots removed since, with their stamps. They are not reused while the checkpoint stands.
    _lost: dict[int, int]

    def __init__(self, window: int | None, prior_window: int | None) -> None:
        self._windows = window, prior_window
        self._set_table(Features(), np.zeros((0, 3)))
        self._ids: dict[int, str] = {}
        # A slot's stamp is the clock when its sample came, which is even, plus the sample's kind.
        self._set_stamps(np.zeros(0, np.int64))
        self._clock = 0
        self._one_added, self._one_removed = np.zeros((2, 1), np.int64)
        self._index()

    def __len__(self) -> int:
        return sum(self.counts)

    def holds_any(self) -> bool:
        return self.counts[_REAL] > 0 or self.counts[_PRIOR] > 0

    def bytes(self) -> int:
        real, prior = self.counts
        return (real + prior) * (self._row_size + _BOOKKEEPING_BYTES)

    @property
    def changed(self) -> bool:
        """Whether `revert` has anything to undo."""
        added_or_lost = bool(self._lost) or self._clock != self._begun
        return added_or_lost or self.table is not self._checkpoint[1]

    def slots(self) -> Ints:
        """Return the samples' slots, oldest first."""
        live = np.flatnonzero(self._stamps != _VACANT)
        return live[self._stamps[live].argsort(kind="stable")]

    def ids(self, slots: Ints) -> list[str | None]:
        return [*map(self._ids.get, slots.tolist())]

    def begin(self) -> None:
        freed = self._lost
        self._checkpoint, self._begun, self._lost = (self.features, self.table), self._clock, {}
        self._free += freed

    def revert(self) -> None:
        """Rebuild the indexes, so that it does not matter where a change was interrupted."""
        features, table = self._checkpoint
        stamps = self._stamps[: len(table)].copy()
        stamps[stamps >= self._begun] = _VACANT
        stamps[[*self._lost]] = [*self._lost.values()]
        self._set_table(features, table)
        self._set_stamps(stamps)
        self._index()

    def add(self, values: tuple[float, ...], y: float, z: float, w: float, id: str | None) -> None:
        slot = self._seat(id, _REAL if y == y else _PRIOR, w)
        if slot is not None:
            self._pack(self._buffer, slot * self._row_size, *values, y, z, w)

    def add_many(self, rows: Floats, ids: Sequence[str | None]) -> tuple[Ints, Ints]:
        """Return the new slots, and the row that each holds."""
        kinds, named = np.isnan(rows[:, Y]).astype(int), [id for id in ids if id is not None]
        if len(rows) > _FEW and len({*named} - self._slot_of.keys()) == len(named):
            slots, kept = self._seat_all(ids if named else None, kinds, rows[:, W] > 0)
        else:
            seats = map(self._seat, ids, kinds.tolist(), rows[:, W].tolist(), strict=True)
            # A slot is reused when its sample is evicted within the batch; the last one stays.
            last = {slot: row for row, slot in enumerate(seats) if slot is not None}
            slots, kept = np.array([[*last], [*last.values()]], np.int64)
        self.table[slots] = rows.take(kept, axis=0)
        return slots, kept

    def remove(self, id: str) -> bool:
        slot = self._slot_of.get(id)
        if slot is not None:
            self._unseat(slot)
        return slot is not None

    def drop_priors(self) -> None:
        slots = self.slots()
        for slot in slots[self._stamps[slots] & 1 == _PRIOR].tolist():
            self._unseat(slot)
        table = self.table.copy()
        table[:, Z] = np.nan
        self._set_table(self.features, table)

    def used_names(self) -> list[str]:
        return used(self.features.names, self.table[self._stamps != _VACANT])

    def rearranged(self, features: Features, slots: Ints | slice) -> Floats:
        """Return a table of these slots, with other columns."""
        table = self.table[slots]
        values = features.arrange(self.features.names, table[:, :Y])
        return np.ascontiguousarray(np.hstack([values, table[:, Y:]]))

    def rearrange(self, features: Features) -> None:
        self._set_table(features, self.rearranged(features, slice(None)))

    def take_changes(self) -> tuple[Ints, Ints]:
        """Return the added and the removed slots. Both, and the rows, stand until the next add."""
        added, removed = self.added, self.removed
        self.added, self.removed = {}, []
        for slot in removed:
            if slot not in self._lost:
                self._free.append(slot)
        if len(added) != 1 or len(removed) > 1:
            return np.fromiter(added, np.int64, len(added)), np.array(removed, np.int64)
        (self._one_added[0],) = added  # the usual step, for which a new array would cost the most
        if not removed:
            return self._one_added, _NONE
        (self._one_removed[0],) = removed
        return self._one_added, self._one_removed

    def _set_table(self, features: Features, table: Floats) -> None:
        self.features, self.table = features, table
        self._pack, self._buffer = struct.Struct(f"{table.shape[1]}d").pack_into, table.data
        self._row_size = 8 * table.shape[1]

    def _set_stamps(self, stamps: Ints) -> None:
        self._stamps, self._stamp = stamps, stamps.data  # the second is quicker for one slot

    def _index(self) -> None:
        slots = self.slots()
        by_kind = [slots[self._stamps[slots] & 1 == kind].tolist() for kind in (_REAL, _PRIOR)]
        self.counts = [*map(len, by_kind)]
        # Only a window needs its samples in order.
        self._queues = [
            OrderedDict.fromkeys(own if window else ())
            for own, window in zip(by_kind, self._windows, strict=True)
        ]
        self._slot_of = {self._ids[slot]: slot for slot in slots.tolist() if slot in self._ids}
        self._free = np.flatnonzero(self._stamps == _VACANT)[::-1].tolist()
        self.added, self.removed, self._lost = {}, [], {}
        self.begin()

    def _seat(self, id: str | None, kind: int, w: float) -> int | None:
        """Make room for a sample and return its slot. One of weight 0 only replaces."""
        if id in self._slot_of:
            self._unseat(self._slot_of[id])
        if w == 0:
            return None
        window = self._windows[kind]
        if self.counts[kind] == window:
            self._unseat(next(iter(self._queues[kind])))
        if not self._free:
            self._grow(1)
        self._clock += 2
        slot = self._free.pop()
        self._stamp[slot] = self._clock - 2 + kind
        self.counts[kind] += 1
        self.added[slot] = None
        if window:
            self._queues[kind][slot] = None
        if id is not None:
            self._slot_of[id], self._ids[slot] = slot, id
        elif slot in self._ids:
            del self._ids[slot]
        return slot

    def _seat_all(
        self, ids: Sequence[str | None] | None, kinds: Ints, kept: np.ndarray
    ) -> tuple[Ints, Ints]:
        """As `_seat` for each kept row in turn, where no row replaces a sample."""
        for kind, window in enumerate(self._windows):
            if window:
                own = np.flatnonzero(kept & (kinds == kind))
                kept[own[:-window]] = False
                for _ in range(self.counts[kind] + min(len(own), window) - window):
                    self._unseat(next(iter(self._queues[kind])))
        rows = np.flatnonzero(kept)
        n, kinds = len(rows), kinds[rows]
        if len(self._free) < n:
            self._grow(n - len(self._free))
        self._clock += 2 * n
        seats = self._free[: -n - 1 : -1]
        del self._free[len(self._free) - n :]
        slots = np.array(seats, np.int64)
        self._stamps[slots] = self._clock + 2 * np.arange(-n, 0) + kinds
        self.added |= dict.fromkeys(seats)
        for kind, window in enumerate(self._windows):
            own = slots[kinds == kind]
            self.counts[kind] += len(own)
            self._queues[kind].update(dict.fromkeys(own.tolist() if window else ()))
        for slot in self._ids.keys() & seats if self._ids else ():
            del self._ids[slot]
        if ids:
            for slot, row in zip(seats, rows.tolist(), strict=True):
                if (id := ids[row]) is not None:
                    self._slot_of[id], self._ids[slot] = slot, id
        return slots, rows

    def _unseat(self, slot: int) -> None:
        """Its id stays in `_ids` until the slot is taken again, for `revert`."""
        stamp = self._stamp[slot]
        if stamp < self._begun:
            self._lost[slot] = stamp
        self._stamp[slot] = _VACANT
        self.counts[stamp & 1] -= 1
        self._queues[stamp & 1].pop(slot, None)
        if slot in self._ids:
            del self._slot_of[self._ids[slot]]
        if slot in self.added:
            del self.added[slot]
            self._free.append(slot)
        else:
            self.removed.append(slot)

    def _grow(self, needed: int) -> None:
        size = len(self.table)
        more = max(8 + size // 2, needed + needed // 16 + 8)
        table = np.zeros((size + more, self.table.shape[1]))
        table[:size] = self.table
        self._set_stamps(np.append(self._stamps, np.full(more, _VACANT)))
        self._set_table(self.features, table)
        self._free[:0] = range(size + more - 1, size - 1, -1)
