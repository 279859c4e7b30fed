"""The base of every exact learner."""

import abc
import functools
import inspect
import math
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self

import msgspec
import numpy as np
from river import base

from streamlearn import checks
from streamlearn.errors import InputError
from streamlearn.events import DEFAULT_MODEL, Event, OnError, Reply
from streamlearn.shell import applying, features, files
from streamlearn.shell.engine import Engine, S
from streamlearn.shell.features import Features
from streamlearn.shell.files import Snapshot
from streamlearn.shell.held import Held, Waiting
from streamlearn.shell.store import Store, used
from streamlearn.solvers.lanes import Floats, Ints
from streamlearn.solvers.statistics import Statistics
from streamlearn.solvers.table import Y, Z

MAX_MEMORY = 4_000_000_000
MAX_HELD = 100_000
MOST_CONDITION = 1e6  # up to here, float64 keeps the promise

Id = str | int


class Sample(NamedTuple):
    id: str | None
    x: dict[str, float]
    y: float | None
    prior: float | None
    w: float


@dataclass(frozen=True)
class Verification:
    """How exact a model is. Gaps and violations are shares of the target's scale."""

    ok: bool
    kkt_violation: float
    max_gap: float | None  # to the batch twin's predictions; None if it was too large to fit
    duality_gap: float | None  # None for a learner that solves a linear system
    condition: float
    method: str

    def __bool__(self) -> bool:
        return self.ok


class _Call:
    """One atomic change to a learner: whatever is raised inside, it holds what it held."""

    __slots__ = ("learner",)

    def __init__(self, learner: "ExactLearner") -> None:
        self.learner = learner

    def __enter__(self) -> None:
        learner = self.learner
        learner._lock.acquire()
        learner._store.begin()
        learner._held.begin()

    def __exit__(self, failure: type[BaseException] | None, *_: Any) -> None:
        learner = self.learner
        try:
            if failure:
                learner._held.revert()
                if learner._store.changed:
                    learner._engine.invalidate()
                    learner._store.revert()
        finally:
            learner._lock.release()


@functools.cache
def _parameters(learner: type) -> tuple[str, ...]:
    return tuple(inspect.signature(learner).parameters)


def _plain(value: Any) -> Any:
    if callable(value):
        name = getattr(value, "__name__", type(value).__name__)
        raise InputError(
            f"a model with your own function ({name}) cannot be saved, as a .slm file holds no "
            "code; use the built-in kernels, or pickle the model",
            "kernel",
        )
    return value.item()


def _optional_count(value: Any, field: str) -> int | None:
    return None if value is None else checks.count(value, field)


class ExactLearner(base.Estimator, Generic[S]):
    """A model whose predictions depend only on the samples that it holds.

    A subclass stores its constructor's arguments under their own names, calls `__init__` here,
    and writes the abstract methods.
    """

    takes_prior: ClassVar[bool] = False
    _hints: ClassVar[int]  # the columns of its solver's warm start

    window: int | None
    prior_window: int | None = None
    prior_scale: float = 1.0
    sparse: bool
    max_memory: float | None
    max_held: int

    def __init__(self) -> None:
        if not isinstance(self.sparse, bool | np.bool_):
            raise InputError(f"sparse must be True or False, not {self.sparse!r}", "sparse")
        windows = (
            _optional_count(getattr(self, name), name) for name in ("window", "prior_window")
        )
        limit = self.max_memory
        limit = math.inf if limit is None else checks.positive(limit, "max_memory")
        self._store = Store(*windows)
        self._held = Held(checks.count(self.max_held, "max_held"))
        self._engine: Engine[S] = Engine(self._store, self._hints, float(self.prior_scale), limit)
        self.unknown_ids = 0
        self._lock = threading.RLock()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _parameters(type(self)) and "_lock" in vars(self):
            raise AttributeError(f"{name} is fixed; with_settings({name}=...) gives a new model")
        super().__setattr__(name, value)

    @abc.abstractmethod
    def _check_features(self, names: Sequence[str]) -> None:
        """Raise `InputError` if the settings do not fit these features."""

    @abc.abstractmethod
    def _resolve(self, names: Sequence[str], statistics: Statistics) -> dict[str, Any]:
        """Return the values that the automatic settings take."""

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

    @abc.abstractmethod
    def _suits(self, solver: S, names: Sequence[str], statistics: Statistics) -> bool:
        """Say whether a solver's settings still hold now that the statistics have changed."""

    @abc.abstractmethod
    def _predict(self, x: Any, prior: float | None) -> float:
        """Answer a `Predict` event."""

    @abc.abstractmethod
    def to_batch(self) -> Any:
        """Return the batch twin, fitted from scratch to the samples held."""

    @abc.abstractmethod
    def verify(self) -> Verification:
        """Check the model against its samples, by code that shares nothing with its solver."""

    @property
    def n_samples(self) -> int:
        return len(self._store)

    @property
    def n_real(self) -> int:
        return len(self._store.real)

    @property
    def n_prior(self) -> int:
        return len(self._store.prior)

    @property
    def n_held(self) -> int:
        """The number of predictions that wait for a label."""
        return len(self._held)

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the held samples' features, sorted."""
        with self._lock:
            store = self._store
            return tuple(store.used_names()) if self.sparse or not store else store.features.names

    @property
    def config(self) -> dict[str, Any]:
        """The learner's name and its arguments as given, as plain data."""
        arguments = msgspec.to_builtins(self._get_params(), enc_hook=_plain)
        return {"learner": type(self).__name__, **arguments}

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
                None if math.isnan(y) else y,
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

    def apply(self, events: Iterable[Event], on_error: OnError | None = None) -> list[Reply]:
        """Apply events in order, atomically, and return a reply for each `Predict`.

        With `on_error`, a bad event is passed to it, by position and error, and is skipped.
        """

        def only_this(name: str) -> ExactLearner:
            if name != DEFAULT_MODEL:
                raise InputError(f"the event is for model {name!r}; use Models to keep many")
            return self

        replies, unknown = applying.apply(events, only_this, on_error)
        self.unknown_ids += unknown
        return replies

    def with_settings(self, **changes: Any) -> Self:
        """Return a copy with the same samples, solved with these arguments changed."""
        copy = type(self)(**self._get_params() | changes)
        copy._restore(self._snapshot())
        copy._solver()
        return copy

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return an empty model with the same arguments; or, with `include_attributes`, a copy."""
        if include_attributes:
            return self.with_settings(**new_params or {})
        return type(self)(**self._get_params() | (new_params or {}))

    def save(self, path: files.PathLike) -> None:
        """Write a .slm file, atomically. `streamlearn.load` reads it."""
        files.save(path, files.Contents(self.config, False, {DEFAULT_MODEL: self._snapshot()}))

    def __getstate__(self) -> dict[str, Any]:
        return {"arguments": self._get_params(), "snapshot": self._snapshot()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state["arguments"])
        self._restore(state["snapshot"])

    def _get_params(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _parameters(type(self))}

    def _unit_test_skips(self) -> set[str]:
        changing_features = {
            "check_emerging_features",
            "check_disappearing_features",
            "check_radically_disappearing_features",
            "check_learn_many_matches_learn_one",
        }
        return set() if self.sparse else changing_features

    def _call(self) -> _Call:
        return _Call(self)

    def _solver(self) -> S:
        return self._engine.solver(self)

    def _check_prior(self, prior: Any) -> float | None:
        if prior is None:
            return None
        if not self.takes_prior:
            raise InputError(
                f"{type(self).__name__} takes no prior; PriorSVR and PriorGP do", "prior"
            )
        return checks.number(prior, "prior")

    def _make_room_for(self, names: Iterable[str]) -> None:
        """Give the table these features, or raise if the rule for features forbids it."""
        store, given = self._store, set(names)
        if self.sparse and given <= store.features.position.keys():
            return
        if not self.sparse and store:
            store.features.require(given)
            return
        if not given:
            raise InputError("x has no features")
        arrangement = Features(given.union(store.used_names()))
        self._check_features(arrangement.names)
        store.rearrange(arrangement)

    def _add(self, x: Any, y: Any, prior: Any, w: Any, id: Any) -> None:
        store, z = self._store, self._check_prior(prior)
        y = math.nan if y is None and z is not None else checks.number(y, "y")
        w = checks.non_negative(w, "w")
        id = None if id is None else checks.identifier(id)
        values = store.features.quickly(x)
        if values is None:
            given = features.named(x)
            self._make_room_for(name for name in given if given[name] or not self.sparse)
            values = [given.get(name, 0.0) for name in store.features.names]
        store.add(values, y, math.nan if z is None else z, w, id)

    def _remove(self, id: Any) -> bool:
        id = checks.identifier(id)
        return self._store.remove(id) | self._held.remove(id)

    def _learn_one(self, x: Any, y: Any, prior: Any, w: Any, id: Any) -> None:
        with self._call():
            self._add(x, y, prior, w, id)
            self._solver()

    def _add_many(self, names: Sequence[str], table: Floats, ids: Any) -> dict[int, int]:
        """Add a checked table. Return the row that each new slot holds."""
        if isinstance(ids, str | bytes) or (ids is not None and len(ids := [*ids]) != len(table)):
            raise InputError(f"ids must have one id for each of {len(table)} rows", "id")
        if not len(table):
            return {}
        ids = [None if id is None else checks.identifier(id) for id in ids or [None] * len(table)]
        self._check_prior(next(iter(table[~np.isnan(table[:, Z]), Z]), None))
        self._make_room_for(used(names, table) if self.sparse else names)
        arranged = self._store.features.arrange(names, table[:, :Y])
        return self._store.add_many(np.hstack([arranged, table[:, Y:]]), ids)

    def _learn_many(self, X: Any, y: Any, prior: Any, w: Any, ids: Any) -> None:
        names, values, _ = features.matrix(X)
        table = features.table(values, y, prior, w)
        with self._call():
            self._add_many(names, table, ids)
            self._solver()

    def _arrange_query(self, names: Sequence[str], values: Floats) -> tuple[Floats, list[str]]:
        """Return queries in the table's columns, then in those that no sample has, with names."""
        known = self._store.features
        if self._store and not self.sparse and len(values):
            known.require(names)
        extra = [name for name in names if name not in known.position]
        return known.arrange(names, values, extra), extra

    def _query(self, x: Any) -> tuple[Floats, list[str]]:
        values = self._store.features.quickly(x)
        if values is not None:
            return np.array(values, float), []
        given = features.named(x)
        point, extra = self._arrange_query([*given], np.array([[*given.values()]], float))
        return point[0], extra

    def _snapshot(self) -> Snapshot:
        with self._lock:
            store, slots, names = self._store, self._store.oldest_first(), self.features
            return Snapshot(
                list(names),
                [store.ids[slot] for slot in slots],
                self._held.oldest_first(),
                store.rearranged(Features(names), slots),
                self._engine.warm_start(slots),
            )

    def _restore(self, snapshot: Snapshot) -> None:
        """Fill an empty model. Compiled code checks no bounds, so nothing here is trusted."""
        names, ids, held, table, warm = snapshot
        for id, x, prior in held:
            id, x, prior = checks.identifier(id), features.named(x), self._check_prior(prior)
            self._held.put(Waiting(id, x, prior))
        if not ids:
            return
        if table.shape != (len(ids), len(names) + 3) or warm.shape != (len(ids), self._hints):
            raise InputError("its arrays do not match its samples")
        if len(set(names)) < len(names):
            raise InputError("it repeats a feature")
        values = features.matrix(table[:, :Y])[1]
        seats = self._add_many(names, features.table(values, *table[:, Y:].T), ids)
        self._store.take_changes()
        self._engine.warm = np.zeros((len(self._store.table), self._hints))
        self._engine.warm[list(seats)] = warm[list(seats.values())]
