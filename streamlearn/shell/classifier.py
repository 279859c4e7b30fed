"""The methods of a classifier."""

import abc
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from river import base

from streamlearn import checks
from streamlearn.errors import InputError
from streamlearn.shell import classes, features
from streamlearn.shell.automatic import Automatic
from streamlearn.shell.base import OVERFLOW, Id, Learner
from streamlearn.shell.classes import MOST_CLASSES, Codes, Label
from streamlearn.shell.files import Snapshot
from streamlearn.shell.learner import Supervised, Verification
from streamlearn.solvers import families
from streamlearn.solvers.decisions import UNITS, ByClass, winner, winners
from streamlearn.solvers.lanes import Floats, Ints
from streamlearn.solvers.statistics import Statistics
from streamlearn.solvers.table import W, Y
from streamlearn.solvers.units import Units


class Chooser(Learner, base.Classifier):
    """How a classifier predicts, be it exact or one-pass."""

    classifies = True
    _most_classes: ClassVar[int] = MOST_CLASSES
    _pairwise: ClassVar[bool] = False  # a score for each pair of classes, not for each class

    @abc.abstractmethod
    def _labels(self) -> Sequence[Label]:
        """Return the classes, in order."""

    @abc.abstractmethod
    def _scores(self, points: Floats, extra: list[str]) -> Floats:
        """Return the scores of one point, or a row for each of many. There are 2 classes or more.

        A point has the table's features and then `extra` ones that no sample has.
        """

    @property
    def classes(self) -> tuple[Label, ...]:
        """The samples' classes: numbers in order, then text."""
        with self._lock:
            return tuple(self._labels())

    @property
    def _multiclass(self) -> bool:
        return self._most_classes > 2

    def predict_one(self, x: Any, *, id: Id | None = None) -> Any:  # type: ignore[override]
        """Return the best class, the earlier one of a tie, or None if the model is empty."""
        with self._lock:
            return self._judge(x)[0]

    def predict_many(self, X: Any) -> Any:
        """Return the class for each row: a series for a frame, otherwise an array."""
        labels, _, best, frame = self._judge_many(X)
        return features.like(features.labels(labels or [None])[best], frame, "prediction")

    def predict_proba_one(self, x: Any, **_: Any) -> dict[Any, float]:
        raise NotImplementedError(
            f"{type(self).__name__} has scores (decision_one) but no probabilities, which most of "
            "river's ensembles and some of its metrics need; KernelLogisticRegression has them"
        )

    def decision_one(self, x: Any) -> Floats | float:
        """Return what `decision_many` does for one row."""
        with self._lock:
            point, extra = self._query(x)
            return self._decide(point[None], extra)[0]

    def decision_many(self, X: Any) -> Floats:
        """Return the scores. Two classes have one, which is above 0 where the later class wins."""
        names, values, _ = features.matrix(X)
        with self._lock:
            return self._decide(*self._arrange_query(names, values))

    def _decide(self, points: Floats, extra: Sequence[str] = ()) -> Floats:
        labels, scores, _ = self._judge_points(points, [*extra])
        if len(labels) > 2:
            return scores
        return scores[:, 0] if self._pairwise else scores[:, -1] - scores[:, 0]

    def _judge(self, x: Any) -> tuple[Any, Sequence[Label], Floats]:
        """Return the best class, all classes, and the scores, which the next call may overwrite."""
        point, extra = self._query(x)
        labels = self._labels()
        if len(labels) < 2:
            return labels[0] if labels else None, labels, np.zeros(1)
        scores = self._scores(point, extra)
        best = winner(scores, len(labels), self._pairwise)
        if best < 0:
            raise InputError(OVERFLOW)
        return labels[best], labels, scores

    def _judge_points(
        self, points: Floats, extra: list[str]
    ) -> tuple[Sequence[Label], Floats, Ints]:
        """Return all classes, each point's scores, and the place of its best class."""
        labels, best = self._labels(), np.zeros(len(points), np.int64)
        if len(labels) < 2:
            return labels, np.zeros((len(points), 1)), best
        scores = np.ascontiguousarray(self._scores(points, extra))
        winners(scores, len(labels), self._pairwise, best)
        for row in np.flatnonzero(best < 0)[:1]:
            raise InputError(f"row {row}: {OVERFLOW}")
        return labels, scores, best

    def _judge_many(self, X: Any) -> tuple[Sequence[Label], Floats, Ints, Any]:
        names, values, frame = features.matrix(X)
        with self._lock:
            return *self._judge_points(*self._arrange_query(names, values)), frame

    def _answer(self, x: Any, prior: float | None) -> tuple[Any, dict[str, float] | None]:
        return self._judge(x)[0], None


class Probabilistic(Chooser):
    """A classifier whose scores are log probabilities, but for a constant."""

    def predict_proba_one(  # type: ignore[override]
        self, x: Any, *, id: Id | None = None
    ) -> dict[Any, float]:
        """Return each class's probability."""
        with self._lock:
            return self._shares(*self._judge(x)[1:])

    def predict_proba_many(self, X: Any) -> Any:
        """Return a column of probabilities for each class: a frame for a frame, or an array."""
        labels, scores, _, frame = self._judge_many(X)
        shares = families.mean(families.CATEGORICAL, scores.T).T[:, : len(labels)]
        return features.like_columns(shares, frame, labels)

    def _shares(self, labels: Sequence[Label], scores: Floats) -> dict[Any, float]:
        if len(labels) > 1:
            return dict(zip(labels, shares(scores.tolist()), strict=True))
        # River expects both of a binary classifier's classes from the start.
        if labels and isinstance(labels[0], bool):
            return {False: float(not labels[0]), True: float(labels[0])}
        return dict.fromkeys(labels, 1.0) if labels or self._multiclass else {False: 0.5, True: 0.5}

    def _answer(self, x: Any, prior: float | None) -> tuple[Any, dict[str, float] | None]:
        best, labels, scores = self._judge(x)
        return best, {str(label): p for label, p in self._shares(labels, scores).items()}


def shares(scores: list[float]) -> list[float]:
    top = max(scores)
    odds = [math.exp(score - top) for score in scores]
    whole = sum(odds)
    return [part / whole for part in odds]


class Classifier[T: Any](Supervised[ByClass[T]], Automatic[ByClass[T]], Chooser):
    """An exact learner of a class from x. A class exists while a sample of it is held."""

    def __init__(self) -> None:
        super().__init__()
        self._codes = Codes(self._store, self._most_classes)

    @abc.abstractmethod
    def _solve_classes(
        self, problem: Any, codes: Floats, table: Floats, slots: Ints, warm: Floats, budget: float
    ) -> T:
        """Return a solver for two classes or more, whose codes in the table's y are these."""

    def verify(self) -> Verification:
        from streamlearn.batch import check

        with self._lock:
            (points, arranged, snapshot), solver = self._probes(), self._solver().inner
            if not snapshot.ids:
                return check.EMPTY
            served, expected = self._decide(arranged), self.to_batch()._decide(points)
            return check.against_twin(served, expected, 1.0, solver.condition if solver else 0.0)

    def _new_solver(
        self, problem: Any, units: Units, table: Floats, slots: Ints, warm: Floats, budget: float
    ) -> ByClass[T]:
        def solve(codes: Floats) -> T:
            return self._solve_classes(problem, codes, table, slots, warm, budget)

        return ByClass(self._codes.held(table[slots, Y]), table, slots, self._hints, solve)

    def _units(self, statistics: Statistics) -> Units:
        return UNITS

    def _labels(self) -> Sequence[Label]:
        return self._solver().labels

    def _inner(self) -> T:
        inner = self._solver().inner
        assert inner is not None
        return inner

    def _target(self, y: Any, w: float) -> float:
        label = checks.label(y)
        return self._codes.of((label,))[0] if w else 0.0

    def _table(self, values: Floats, y: Any, prior: Any, w: Any) -> Floats:
        labels, places = classes.column(y, len(values))
        table = features.table(values, places, prior, w)
        used, codes = np.unique(places[table[:, W] > 0]), np.zeros(len(labels))
        codes[used] = self._codes.of([labels[place] for place in used])
        table[:, Y] = codes[places]
        return table

    def _revert(self) -> None:
        super()._revert()
        self._codes.recount()

    def _snapshot(self) -> Snapshot:
        with self._lock:
            snapshot = super()._snapshot()
            held = self._codes.held(y := snapshot.table[:, Y])
        codes = np.array([code for _, code in held])
        y[:] = codes.argsort()[np.sort(codes).searchsorted(y)]
        return snapshot._replace(classes=[label for label, _ in held])
