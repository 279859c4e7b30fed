"""The base of every exact learner."""

import abc
import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from streamlearn import checks
from streamlearn.errors import ConditionWarning, InputError
from streamlearn.shell import features
from streamlearn.shell.base import Id, Learner
from streamlearn.shell.engine import Engine, Solver
from streamlearn.shell.features import Features
from streamlearn.shell.files import Snapshot
from streamlearn.shell.store import Store
from streamlearn.solvers.lanes import Floats, Ints
from streamlearn.solvers.statistics import Statistics
from streamlearn.solvers.table import Y

MOST_CONDITION = 1e6  # up to here, float64 keeps the promise
TOO_WIDE = "it takes the square of the features, so use fewer, or SVR(Linear()), or SGDRegressor"


class Sample(NamedTuple):
    id: str | None
    x: dict[str, float]
    y: Any  # a number, a class, or None for a prior sample
    prior: float | None
    w: float


@dataclass(frozen=True)
class Verification:
    """How exact a model is. Gaps and violations are shares of the target's scale."""

    ok: bool
    kkt_violation: float
    max_gap: float | None  # to the batch twin's predictions; None if it was too large to fit
    duality_gap: float | None  # None for a learner that has no dual
    condition: float
    method: str

    def __bool__(self) -> bool:
        return self.ok


def _optional_count(value: Any, field: str) -> int | None:
    return None if value is None else checks.count(value, field)


class ExactLearner[S: Solver](Learner):
    """A model whose predictions depend only on the samples that it holds."""

    forgets = True
    _hints: ClassVar[int] = 0  # the columns of its solver's warm start
    # If not, the statistics are counted only for a new solver, and `_suits` is never asked.
    _tracks_statistics: ClassVar[bool] = True
    # If its solver's memory is mostly a matrix that no window shrinks, what does.
    _fixed_part: ClassVar[str] = ""

    window: int | None
    prior_window: int | None = None
    max_memory: float | None
    _store: Store

    def __init__(self) -> None:
        windows = (
            _optional_count(getattr(self, name), name) for name in ("window", "prior_window")
        )
        limit = self.max_memory
        limit = math.inf if limit is None else checks.positive(limit, "max_memory")
        self._store = Store(*windows)
        self._engine: Engine[S] = Engine(self._store, self._hints, float(self.prior_scale), limit)
        self._warned = False
        super().__init__()

    @abc.abstractmethod
    def _solve(
        self,
        names: Sequence[str],
        statistics: Statistics,
        table: Floats,
        slots: Ints,
        warm: Floats,
        budget: float,
    ) -> S:
        """Return a new solver for these samples."""

    def _resolve(self, names: Sequence[str], statistics: Statistics) -> dict[str, Any]:
        """Return the values that the automatic settings take."""
        return {}

    def _suits(self, solver: S, names: Sequence[str], statistics: Statistics) -> bool:
        """Say whether a solver's settings still hold now that the statistics have changed."""
        return True

    def _trouble(self, solver: S) -> tuple[float, str, str] | None:
        """Past `MOST_CONDITION`, return the condition, its cause and its cure."""
        return None

    def _twin(self) -> Any:
        from streamlearn import batch

        return getattr(batch, type(self).__name__)()

    @property
    def n_prior(self) -> int:
        return self._store.counts[1]

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, with the values that the automatic ones have now."""
        snapshot = self._snapshot()
        slots = np.arange(len(snapshot.table))
        statistics = Statistics(snapshot.table, slots, float(self.prior_scale))
        resolved = self._resolve(snapshot.features, statistics)
        return {name: resolved.get(name, given) for name, given in self._get_params().items()}

    def samples(self) -> list[Sample]:
        """Return the samples held, oldest first."""
        snapshot = self._snapshot()
        return [
            Sample(
                id,
                {n: v for n, v in zip(snapshot.features, x, strict=True) if v or not self.sparse},
                None if math.isnan(y) else snapshot.classes[int(y)] if self.classifies else y,
                None if math.isnan(z) else z,
                w,
            )
            for id, (*x, y, z, w) in zip(snapshot.ids, snapshot.table.tolist(), strict=True)
        ]

    def forget_one(self, id: Id) -> bool:
        """Forget a sample, or a prediction that waits for its label. Return whether it was held."""
        return self.forget_many([id]) == 1

    def forget_many(self, ids: Iterable[Id]) -> int:
        """Forget samples in one update. Return how many of them were held."""
        if isinstance(ids, str | bytes):
            raise InputError(f"ids must be a list of ids, not the one id {ids!r}", "id")
        with self._call():
            forgotten = sum(map(self._remove, ids))
            self._solver()
            return forgotten

    def to_batch(self) -> Any:
        """Return the batch twin, fitted from scratch to the samples held."""
        twin, own, snapshot = self._twin(), self._get_params(), self._snapshot()
        twin.set_params(**{name: own[name] for name in twin.get_params() if name in own})
        if self.classifies:
            twin.classes_ = features.labels(snapshot.classes)
        return twin._fit_table(snapshot.features, snapshot.table)

    def _solver(self) -> S:
        return self._engine.solver(self)

    def _probes(self, most: float = math.inf) -> tuple[Floats, Floats, Snapshot]:
        """Return `verify`'s points in the twin's columns and in the store's, and the samples.

        The points are at and between about `most` of the samples.
        """
        from streamlearn.batch.check import probes

        snapshot = self._snapshot()
        points = probes(snapshot.table[:: 1 + int(len(snapshot.table) / most)])
        return points, self._arrange_query(snapshot.features, points)[0], snapshot

    def _warn(self, condition: float, cause: str, cure: str) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(
                f"{cause}, so float64 cannot promise a match with the batch fit (condition "
                f"{condition:.1e}, above 1e6); {cure}",
                ConditionWarning,
                stacklevel=5,
            )

    def _remove(self, id: Any) -> bool:
        id = checks.identifier(id)
        return self._store.remove(id) | self._held.remove(id)

    def _revert(self) -> None:
        if self._store.changed:
            self._engine.invalidate()
            self._store.revert()

    def _learn_one(self, x: Any, y: Any, prior: Any, w: Any, id: Any) -> None:
        # `_call` does the same, but takes as long as a small linear model's whole update.
        with self._lock:
            self._store.begin()
            try:
                self._add(x, y, prior, w, id)
                self._engine.solver(self)
            except BaseException:
                self._revert()
                raise

    def _snapshot(self) -> Snapshot:
        with self._lock:
            store, slots, names = self._store, self._store.slots(), self.features
            return Snapshot(
                list(names),
                store.ids(slots),
                self._held.oldest_first(),
                store.rearranged(Features(names), slots),
                self._engine.warm_start(slots),
            )

    def _fill(self, snapshot: Snapshot) -> None:
        names, ids, _, table, warm, classes = snapshot
        if not ids:
            return
        if table.shape != (len(ids), len(names) + 3) or warm.shape != (len(ids), self._hints):
            raise InputError("its arrays do not match its samples")
        y, z, w = table[:, Y:].T
        if self.classifies:
            if not np.isin(y, range(len(classes))).all():
                raise InputError(f"{type(self).__name__} learns classes, not numbers")
            y = features.labels(classes)[y.astype(int)]
        checked = self._table(features.matrix(table[:, :Y])[1], y, z, w)
        slots, rows = self._add_many(names, checked, ids)
        self._store.take_changes()
        self._engine.warm = np.zeros((len(self._store.table), self._hints))
        self._engine.warm[slots] = warm[rows]

    def _take_over(self, other: Learner) -> None:
        if other.forgets and type(other) is not type(self):
            snapshot = other._snapshot()
            self._restore(snapshot._replace(warm=np.zeros((len(snapshot.ids), self._hints))))
        else:
            super()._take_over(other)


class Supervised[S: Solver](ExactLearner[S]):
    """An exact learner that takes no prior."""

    def learn_one(self, x: Any, y: Any, w: float = 1.0, *, id: Id | None = None) -> None:
        """Add a sample. A known `id` replaces its sample."""
        self._learn_one(x, y, None, w, id)

    def learn_many(
        self, X: Any, y: Any, w: Any = None, *, ids: Iterable[Id | None] | None = None
    ) -> None:
        """Add samples in one atomic update, which ends as adding them one by one would."""
        self._learn_many(X, y, None, w, ids)
