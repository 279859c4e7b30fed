"""What exact and one-pass learners share: arguments, events, queries and files."""

import abc
import functools
import inspect
import math
import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import msgspec
import numpy as np
from river import base

from streamlearn import checks
from streamlearn.checks import LARGEST
from streamlearn.errors import InputError
from streamlearn.events import DEFAULT_MODEL, Event, OnError, Reply
from streamlearn.shell import applying, features, files
from streamlearn.shell.call import Call
from streamlearn.shell.features import Features
from streamlearn.shell.files import Snapshot
from streamlearn.shell.held import Held, Waiting
from streamlearn.solvers.lanes import Floats
from streamlearn.solvers.table import Y, Z

if TYPE_CHECKING:
    from streamlearn.shell.learner import Verification

MAX_MEMORY = 4_000_000_000
MAX_HELD = 100_000
OVERFLOW = "x is so far from the samples that the prediction overflows"

Id = str | int


class Memory(Protocol):
    """Where a learner keeps what it has learnt. Its length is the number of samples."""

    features: Features

    def __len__(self) -> int: ...

    def begin(self) -> None:
        """Mark the state that a failed call goes back to."""

    def holds_any(self) -> bool:
        """As `bool`, but quicker."""

    def add(self, values: tuple[float, ...], y: float, z: float, w: float, id: str | None) -> None:
        """Take in a checked sample."""

    def add_many(self, rows: Floats, ids: Sequence[str | None]) -> Any:
        """Take in a checked table that has these features."""

    def used_names(self) -> list[str]:
        """Return the features that a sparse learner still needs."""

    def rearrange(self, features: Features) -> None: ...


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


class Learner(base.Estimator):
    """A subclass stores its constructor's arguments under their own names, then calls this one."""

    takes_prior: ClassVar[bool] = False
    classifies: ClassVar[bool] = False
    forgets: ClassVar[bool]
    _tunable: ClassVar[bool] = False

    prior_scale: float = 1.0
    sparse: bool
    max_held: int
    _store: Memory

    def __init__(self) -> None:
        checks.flag(self.sparse, "sparse")
        # Then `_add` can pass a plain float without a call.
        self._takes_any_number = type(self)._target is Learner._target
        self._held = Held(checks.count(self.max_held, "max_held"))
        self.unknown_ids = 0
        self._lock = threading.RLock()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _parameters(type(self)) and hasattr(self, "_lock"):
            raise AttributeError(f"{name} is fixed; with_settings({name}=...) gives a new model")
        super().__setattr__(name, value)

    @abc.abstractmethod
    def _remove(self, id: Any) -> bool:
        """Drop a sample, or a prediction that waits for its label. Return whether it was held."""

    @abc.abstractmethod
    def _solver(self) -> Any:
        """Finish the work that changes have left, and return what makes the predictions."""

    @abc.abstractmethod
    def _revert(self) -> None:
        """Undo every change to the store since it was told to `begin`."""

    @abc.abstractmethod
    def _answer(self, x: Any, prior: float | None) -> tuple[Any, dict[str, float] | None]:
        """Return a `Predict` event's prediction, and its probabilities if there are any."""

    @abc.abstractmethod
    def _snapshot(self) -> Snapshot: ...

    @abc.abstractmethod
    def _fill(self, snapshot: Snapshot) -> None:
        """Fill an empty model. Compiled code checks no bounds, so nothing here is trusted."""

    @abc.abstractmethod
    def verify(self) -> "Verification":  # noqa: UP037, or `inspect.signature` would fail
        """Check the model against its samples, by code that shares nothing with its solver."""

    def _check_features(self, names: Sequence[str]) -> None:
        """Raise `InputError` if the settings do not fit these features."""

    @property
    def n_samples(self) -> int:
        return len(self._store)

    @property
    def n_real(self) -> int:
        return self.n_samples - self.n_prior

    @property
    def n_prior(self) -> int:
        return 0

    @property
    def n_held(self) -> int:
        """The number of predictions that wait for a label."""
        return len(self._held)

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the samples' features, sorted."""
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
        """The constructor's arguments."""
        return self._get_params()

    def apply(self, events: Iterable[Event], on_error: OnError | None = None) -> list[Reply]:
        """Apply events in order, atomically, and return a reply for each `Predict`.

        With `on_error`, a bad event is passed to it, by position and error, and is skipped.
        """

        def only_this(name: str) -> Learner:
            if name != DEFAULT_MODEL:
                raise InputError(f"the event is for model {name!r}; use Models to keep many")
            return self

        replies, unknown = applying.apply(events, only_this, on_error)
        with self._lock:
            self.unknown_ids += unknown
        return replies

    def with_settings(self, **changes: Any) -> Self:
        """Return a copy with the same samples, solved with these arguments changed."""
        copy = self.clone(changes)
        copy._take_over(self)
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

    def _call(self) -> Call:
        return Call(self)

    def _check_prior(self, prior: Any) -> float | None:
        if prior is None:
            return None
        if not self.takes_prior:
            raise InputError(
                f"{type(self).__name__} takes no prior; PriorSVR and PriorGP do", "prior"
            )
        return checks.number(prior, "prior")

    def _target(self, y: Any, w: float) -> float:
        """Check a sample's y, and return it as the table holds it."""
        return checks.number(y, "y")

    def _table(self, values: Floats, y: Any, prior: Any, w: Any) -> Floats:
        """Check many samples' targets and weights, and set them beside their checked features."""
        return features.table(values, y, prior, w)

    def _arrangement(self, names: Iterable[str]) -> Features:
        """Return the columns that samples of these features need, or raise if the rule forbids."""
        store, given = self._store, set(names)
        if self.sparse and given <= store.features.position.keys():
            return store.features
        if not self.sparse and store:
            store.features.require(given)
            return store.features
        if not given:
            raise InputError("x has no features")
        arrangement = Features(given.union(store.used_names()))
        self._check_features(arrangement.names)
        return arrangement

    def _add(self, x: Any, y: Any, prior: Any, w: Any, id: Any) -> None:
        """Check a sample, and only then take it in."""
        store = self._store
        z: Any = math.nan if prior is None else self._check_prior(prior)
        if type(w) is not float or w != 1.0:
            w = checks.weight(w)
        if id is not None:
            id = checks.identifier(id)
        arrangement = store.features
        values = arrangement.quickly(x)
        if values is None:
            given = features.named(x)
            arrangement = self._arrangement(n for n in given if given[n] or not self.sparse)
            values = tuple(given.get(name, 0.0) for name in arrangement.names)
        if not (type(y) is float and self._takes_any_number and -LARGEST <= y <= LARGEST):
            y = math.nan if y is None and prior is not None else self._target(y, w)
        if arrangement is not store.features:
            store.rearrange(arrangement)
        store.add(values, y, z, w, id)

    def _add_many(self, names: Sequence[str], table: Floats, ids: Any) -> Any:
        """Add a checked table, and return what the store's `add_many` does."""
        if isinstance(ids, str | bytes) or (ids is not None and len(ids := [*ids]) != len(table)):
            raise InputError(f"ids must have one id for each of {len(table)} rows", "id")
        if not len(table):
            return None
        ids = [None if id is None else checks.identifier(id) for id in ids] if ids else None
        self._check_prior(next(iter(table[~np.isnan(table[:, Z]), Z]), None))
        arrangement = self._arrangement(features.used(names, table) if self.sparse else names)
        if arrangement is not self._store.features:
            self._store.rearrange(arrangement)
        if tuple(names) != arrangement.names:
            table = np.hstack([arrangement.arrange(names, table[:, :Y]), table[:, Y:]])
        return self._store.add_many(table, ids or [None] * len(table))

    def _learn_many(self, X: Any, y: Any, prior: Any, w: Any, ids: Any) -> None:
        names, values, _ = features.matrix(X)
        with self._call():
            self._add_many(names, self._table(values, y, prior, w), ids)
            self._solver()

    def _arrange_query(self, names: Sequence[str], values: Floats) -> tuple[Floats, list[str]]:
        """Return queries in the table's columns, then in those that no sample has, with names."""
        known = self._store.features
        if self._store and not self.sparse and len(values):
            known.require(names)
        extra = [name for name in names if name not in known.position]
        return known.arrange(names, values, extra), extra

    def _query(self, x: Any) -> tuple[Floats, list[str]]:
        """As `_arrange_query`, for one point. The next query overwrites it."""
        known = self._store.features
        values = known.quickly(x)
        if values is not None:
            known.write_point(*values)
            return known.point, []
        given = features.named(x)
        point, extra = self._arrange_query([*given], np.array([[*given.values()]], float))
        return point[0], extra

    def _restore(self, snapshot: Snapshot) -> None:
        """Fill an empty model from a snapshot that is not trusted."""
        for id, x, prior in snapshot.held:
            id, x, prior = checks.identifier(id), features.named(x), self._check_prior(prior)
            self._held.put(Waiting(id, x, prior))
        if len(set(snapshot.features)) < len(snapshot.features):
            raise InputError("it repeats a feature")
        if snapshot.classes and not self.classifies:
            raise InputError(f"{type(self).__name__} learns numbers, not classes")
        self._fill(snapshot)

    def _take_over(self, other: Learner) -> None:
        """Fill an empty model with what another holds."""
        if type(other) is not type(self):
            raise InputError(
                f"{type(self).__name__} cannot go on from {type(other).__name__}, as a one-pass "
                "learner keeps no samples"
            )
        self._restore(other._snapshot())
