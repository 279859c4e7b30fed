"""The methods of a regressor, with and without priors."""

import abc
import math
from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np
from river import base

from streamlearn.errors import InputError
from streamlearn.shell import features
from streamlearn.shell.base import OVERFLOW, Id, Learner
from streamlearn.shell.engine import Solver
from streamlearn.shell.learner import ExactLearner, Supervised
from streamlearn.solvers.lanes import Floats

F, G = 0, 1  # the function that predicts the truth, and the one that predicts the prior's bias


class Function(Protocol):
    def at(self, x: Floats) -> float: ...

    def at_many(self, points: Floats) -> Floats: ...


class Predictor(Learner, base.Regressor):
    """How a regressor predicts, be it exact or one-pass."""

    @abc.abstractmethod
    def _function(self, which: int, extra: list[str]) -> Function:
        """Return F or G, of the table's features and then of `extra` ones that no sample has."""

    def _at(self, which: int, x: Any) -> float:
        with self._lock:
            point, extra = self._query(x)
            value = self._function(which, extra).at(point) if self._store.holds_any() else 0.0
        if not math.isfinite(value):
            raise InputError(OVERFLOW)
        return value

    def _at_many(self, which: int, points: Floats, extra: list[str]) -> Floats:
        if not (self._store and len(points)):
            return np.zeros(len(points))
        values = self._function(which, extra).at_many(points)
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            raise InputError(f"row {row}: {OVERFLOW}")
        return values

    def _predict(self, x: Any, prior: float | None) -> float:
        if prior is None:
            return self._at(F, x)
        with self._lock:
            bias = self._at(G, x)
            return prior * float(self.prior_scale) - (bias if self.n_real else 0.0)

    def _answer(self, x: Any, prior: float | None) -> tuple[float, None]:
        return self._predict(x, prior), None

    def _predict_many(self, which: int, X: Any, prior: Any = None) -> Any:
        names, values, frame = features.matrix(X)
        with self._lock:
            points, extra = self._arrange_query(names, values)
            if prior is None:
                result = self._at_many(which, points, extra)
            else:
                result = features.vector(prior, "prior", len(points), gaps=True) * self.prior_scale
                given = ~np.isnan(result)
                result[~given] = self._at_many(F, points[~given], extra)
                if self.n_real:
                    result[given] -= self._at_many(G, points[given], extra)
        return features.like(result, frame, "bias" if which == G else "prediction")

    def predict_one(self, x: Any, *, id: Id | None = None) -> float:
        """Return f(x). `id` is ignored: river passes a row's extras here too."""
        return self._at(F, x)

    def predict_many(self, X: Any) -> Any:
        """Return f for each row: a series for a frame, otherwise an array."""
        return self._predict_many(F, X)


class Regression[S: Solver](ExactLearner[S], Predictor):
    """What `Regressor` and `PriorRegressor` share."""


class Regressor[S: Solver](Supervised[S], Regression[S]):
    """An exact learner of y from x."""


class PriorRegressor[S: Solver](Regression[S]):
    """An exact learner of y from x, and of a prior's bias."""

    takes_prior = True

    def learn_one(
        self,
        x: Any,
        y: Any = None,
        w: float = 1.0,
        *,
        prior: float | None = None,
        id: Id | None = None,
    ) -> None:
        """Add a real sample, or a prior sample if there is no `y`. A known `id` is replaced."""
        self._learn_one(x, y, prior, w, id)

    def learn_many(
        self,
        X: Any,
        y: Any = None,
        w: Any = None,
        *,
        prior: Any = None,
        ids: Iterable[Id | None] | None = None,
    ) -> None:
        """Add samples in one atomic update. NaN in `y` or `prior` means that the row lacks it."""
        self._learn_many(X, y, prior, w, ids)

    def forget_prior(self) -> None:
        """Drop all that came from the prior: the prior samples, and every other prior value."""
        with self._call():
            self._store.drop_priors()
            self._held.drop_priors()
            self._engine.invalidate()
            self._solver()

    def predict_one(self, x: Any, *, prior: float | None = None, id: Id | None = None) -> float:
        """Return f(x) or, given the prior's value, prior − g(x). `id` is ignored."""
        return self._predict(x, self._check_prior(prior))

    def predict_many(self, X: Any, *, prior: Any = None) -> Any:
        """Predict each row as `predict_one` would. NaN in `prior` means that the row lacks it."""
        return self._predict_many(F, X, prior)

    def predict_bias_one(self, x: Any) -> float:
        """Return g(x), by how much the prior is too high."""
        return self._at(G, x)

    def predict_bias_many(self, X: Any) -> Any:
        """Return g for each row."""
        return self._predict_many(G, X)
