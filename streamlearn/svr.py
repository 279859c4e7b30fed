"""Online support vector regression, with and without prior knowledge."""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from river import base

from streamlearn.errors import ConditionWarning, InputError
from streamlearn.kernels import Kernel
from streamlearn.shell import features
from streamlearn.shell.learner import MAX_HELD, MAX_MEMORY, ExactLearner, Id, Verification
from streamlearn.solvers.expansion import Expansion
from streamlearn.solvers.lanes import Floats, Ints
from streamlearn.solvers.statistics import Statistics
from streamlearn.solvers.svr import SupportVectorSolver
from streamlearn.svr_settings import Settings, columns, units

if TYPE_CHECKING:
    from streamlearn import batch

_F, _G = 0, 1
_MOST_CONDITION = 1e6
_OVERFLOW = "x is so far from the samples that the kernel overflows"


class _SupportVectorRegression(ExactLearner[SupportVectorSolver], base.Regressor):
    _hints = 2

    def __init__(self) -> None:
        self._settings = Settings.of(self)
        self._warned = False
        super().__init__()

    def to_batch(self) -> "batch.SVR | batch.PriorSVR":
        from streamlearn import batch

        twin = (batch.PriorSVR if self.takes_prior else batch.SVR)()
        twin.set_params(**{name: getattr(self, name) for name in twin.get_params()})
        snapshot = self._snapshot()
        return twin._fit_table(snapshot.features, snapshot.table)

    def verify(self) -> Verification:
        from streamlearn.batch.svr_check import verify

        def served(points: Floats) -> Floats:
            arranged, _ = self._arrange_query(snapshot.features, points)
            return np.array([self._at_many(which, arranged, []) for which in (_F, _G)])

        with self._lock:
            condition, snapshot = float(self._solver().condition), self._snapshot()
            return verify(self._settings, snapshot, served, condition)

    def _check_features(self, names: Sequence[str]) -> None:
        for kernel in self._settings.kernels:
            kernel.check_features(names, self.sparse)

    def _resolve(self, names: Sequence[str], statistics: Statistics) -> dict[str, Any]:
        return vars(self._settings.resolved(names, statistics))

    def _solve(
        self,
        names: Sequence[str],
        statistics: Statistics,
        table: Floats,
        slots: Ints,
        warm: Floats,
        budget: float,
    ) -> SupportVectorSolver:
        problem = self._settings.problem(names, statistics)
        return SupportVectorSolver(problem, units(statistics), table, slots, warm, budget)

    def _suits(
        self, solver: SupportVectorSolver, names: Sequence[str], statistics: Statistics
    ) -> bool:
        problem = self._settings.problem(names, statistics)
        return solver.units.suit(units(statistics)) and solver.problem.equals(problem)

    def _solver(self) -> SupportVectorSolver:
        solver = self._engine.solver(self)
        if solver.condition > _MOST_CONDITION and not self._warned:
            self._warned = True
            setting = ("C", "C_bias", "C_prior")[solver.heaviest_kind()]
            warnings.warn(
                f"{setting}, times the weights and the kernel's size, is too large for float64 to "
                f"promise a match with the batch fit (condition {solver.condition:.1e}, above "
                f"1e6); lower {setting}",
                ConditionWarning,
                stacklevel=4,
            )
        return solver

    def _function(self, which: int, extra: list[str]) -> Expansion:
        function = self._solver().function(which)
        if not extra:
            return function
        known = columns(self._store.features.names, self._engine.statistics)
        return function.widened(self._settings.kernels[which].form(known.with_zeros(extra)))

    def _at(self, which: int, x: Any) -> float:
        with self._lock:
            point, extra = self._query(x)
            value = self._function(which, extra).at(point) if self._store else 0.0
        if not math.isfinite(value):
            raise InputError(_OVERFLOW)
        return value

    def _at_many(self, which: int, points: Floats, extra: list[str]) -> Floats:
        if not (self._store and len(points)):
            return np.zeros(len(points))
        values = self._function(which, extra).at_many(points)
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            raise InputError(f"row {row}: {_OVERFLOW}")
        return values

    def _predict(self, x: Any, prior: float | None) -> float:
        if prior is None:
            return self._at(_F, x)
        with self._lock:
            bias = self._at(_G, x)
            return prior * float(self.prior_scale) - (bias if self._store.real else 0.0)

    def _predict_many(self, which: int, X: Any, prior: Any = None) -> Any:
        names, values, frame = features.matrix(X)
        with self._lock:
            points, extra = self._arrange_query(names, values)
            if prior is None:
                result = self._at_many(which, points, extra)
            else:
                result = features.vector(prior, "prior", len(points), gaps=True) * self.prior_scale
                given = ~np.isnan(result)
                result[~given] = self._at_many(_F, points[~given], extra)
                if self._store.real:
                    result[given] -= self._at_many(_G, points[given], extra)
        return features.like(result, frame, "bias" if which == _G else "prediction")


class SVR(_SupportVectorRegression):
    """ε-insensitive support vector regression that learns and forgets exactly.

    A setting left as None follows the samples held, so raw data needs no scaler.

    Parameters
    ----------
    kernel
        `RBF()` by default.
    C
        The cost of each unit of error outside the tube.
    epsilon
        The tube's half-width.
    window
        Keep only this many of the newest samples.
    sparse
        Let features come and go, an absent one being 0.
    max_memory
        Refuse an add that would take the model past this many bytes.
    max_held
        How many predictions may wait for their labels.

    Examples
    --------
    >>> model = SVR(C=100, epsilon=0)
    >>> for i in range(5):
    ...     model.learn_one({"load": i}, i**2, id=i)
    >>> model.forget_one(4)
    True
    >>> round(model.predict_one({"load": 2}), 6)
    4.0
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        C: float | None = None,
        epsilon: float | None = None,
        window: int | None = None,
        *,
        sparse: bool = False,
        max_memory: float | None = MAX_MEMORY,
        max_held: int = MAX_HELD,
    ) -> None:
        self.kernel, self.C, self.epsilon, self.window = kernel, C, epsilon, window
        self.sparse, self.max_memory, self.max_held = sparse, max_memory, max_held
        super().__init__()

    def learn_one(self, x: Any, y: Any, w: float = 1.0, *, id: Id | None = None) -> None:
        """Add a sample. A known `id` replaces its sample."""
        self._learn_one(x, y, None, w, id)

    def learn_many(
        self, X: Any, y: Any, w: Any = None, *, ids: Iterable[Id | None] | None = None
    ) -> None:
        """Add samples in one atomic update, which ends as adding them one by one would."""
        self._learn_many(X, y, None, w, ids)

    def predict_one(self, x: Any, *, id: Id | None = None) -> float:
        """Return f(x). `id` is ignored: river passes a row's extras here too."""
        return self._at(_F, x)

    def predict_many(self, X: Any) -> Any:
        """Return f for each row: a series for a frame, otherwise an array."""
        return self._predict_many(_F, X)


class PriorSVR(_SupportVectorRegression):
    """Support vector regression on real samples and on biased prior samples, exact and online.

    It learns two functions together: f predicts the truth, and g the prior's bias. A setting left
    as None follows the samples held. The arguments not listed here are those of `SVR`.

    Parameters
    ----------
    kernel, bias_kernel
        The kernels of f and g. By default `RBF()`, and g takes f's.
    C, C_bias, C_prior
        The cost of error in y ≈ f, in prior − y ≈ g, and in a prior sample's prior ≈ f + g.
    epsilon, epsilon_bias, epsilon_prior
        The half-widths of those three tubes.
    bias_penalty
        λ, the cost of g's roughness against f's.
    prior_scale
        Multiplies every prior value on entry.
    window, prior_window
        Keep only this many of the newest real samples, and of the newest prior samples.

    Examples
    --------
    >>> model = PriorSVR()
    >>> for i in range(50):
    ...     model.learn_one({"load": i / 10}, prior=math.sin(i / 10) + 3)
    >>> for load in (1.0, 4.0):
    ...     model.learn_one({"load": load}, math.sin(load), prior=math.sin(load) + 3)
    >>> round(model.predict_bias_one({"load": 2.5}), 1)
    3.0

    References
    ----------
    Liu, Xu, Duan, Qiu and Tan (2021). Accurate on-line support vector regression incorporated
    with compensated prior knowledge. Neural Computing and Applications.
    """

    takes_prior = True

    def __init__(
        self,
        kernel: Kernel | None = None,
        bias_kernel: Kernel | None = None,
        C: float | None = None,
        C_bias: float | None = None,
        C_prior: float | None = None,
        epsilon: float | None = None,
        epsilon_bias: float | None = None,
        epsilon_prior: float | None = None,
        bias_penalty: float | None = None,
        prior_scale: float = 1.0,
        window: int | None = None,
        prior_window: int | None = None,
        *,
        sparse: bool = False,
        max_memory: float | None = MAX_MEMORY,
        max_held: int = MAX_HELD,
    ) -> None:
        self.kernel, self.bias_kernel = kernel, bias_kernel
        self.C, self.C_bias, self.C_prior = C, C_bias, C_prior
        self.epsilon, self.epsilon_bias, self.epsilon_prior = epsilon, epsilon_bias, epsilon_prior
        self.bias_penalty, self.prior_scale = bias_penalty, prior_scale
        self.window, self.prior_window = window, prior_window
        self.sparse, self.max_memory, self.max_held = sparse, max_memory, max_held
        super().__init__()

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
        return self._predict_many(_F, X, prior)

    def predict_bias_one(self, x: Any) -> float:
        """Return g(x), by how much the prior is too high."""
        return self._at(_G, x)

    def predict_bias_many(self, X: Any) -> Any:
        """Return g for each row."""
        return self._predict_many(_G, X)
