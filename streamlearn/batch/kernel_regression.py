"""Kernel regression on random features in one batch, as MATLAB's `fitrkernel`."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from streamlearn import checks
from streamlearn.batch import lbfgs, plane
from streamlearn.batch.gp_likelihood import sample_deviation
from streamlearn.batch.least_squares import Squares
from streamlearn.errors import InputError
from streamlearn.feature_map import MOST_AUTOMATIC, MOST_EXACT, UNIT_SCALE, FeatureMap, Settings
from streamlearn.kernels import RBF
from streamlearn.settings import table_columns
from streamlearn.shell import features
from streamlearn.shell.base import MAX_MEMORY
from streamlearn.solvers.lanes import Floats
from streamlearn.solvers.table import W, Y, Z

_BLOCK = 1 << 16  # numbers of φ at a time, so that a block stays in the cache
_RESUMABLE = "max_iter", "beta_tolerance", "gradient_tolerance", "max_memory"


@dataclass(frozen=True)
class FitInfo:
    """Where a fit stands, after all its runs."""

    objective: float
    gradient: float  # its largest entry
    relative_change: float  # of the coefficients, in the last iteration
    seconds: float
    iterations: int
    stop: str  # the setting that ended the last run, or "no_descent", or "exact"
    in_blocks: bool
    history: tuple[lbfgs.Iteration, ...]  # the start, and then each iteration

    @property
    def converged(self) -> bool:
        return self.stop != "max_iter"


def _quantiles(values: Floats, weights: Floats, shares: list[float]) -> Floats:
    """Hazen's, as in MATLAB. A weight counts as so many copies, of the lightest's size below 1."""
    order = np.argsort(values)
    ends, half = np.cumsum(weights[order]), min(weights.min(), 1.0) / 2
    knots = np.column_stack([ends - weights[order] + half, ends - half]).ravel()
    return np.interp(np.multiply(shares, ends[-1]), knots, values[order].repeat(2))


def _merged(table: Floats) -> Floats:
    """Sort the samples and merge repeats, so that a run depends on neither order nor copies."""
    rows = np.ascontiguousarray(table[:, :Z] + 0.0)
    keys = rows.view(f"V{rows.strides[0]}").ravel()
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    merged = table[firsts] + 0.0
    merged[:, W] = np.bincount(groups, table[:, W])
    return merged


def _fingerprint(table: Floats) -> bytes:
    return hashlib.sha256(np.delete(table, Z, axis=1).tobytes()).digest()


class _Objective:
    """The mean loss, plus λ‖β‖²/2. θ is β and then the intercept, less its starting value."""

    def __init__(self, model: KernelRegression, table: Floats, in_blocks: bool) -> None:
        self._phi, self._epsilon = model._phi, model.epsilon_
        self._targets, self._weights = table[:, Y] - model._level, table[:, W] / table[:, W].sum()
        self._points = model._standardized(table[:, :Y])
        self._kept = None if in_blocks else self._phi(self._points)
        self.penalty = np.append(np.full(self._phi.m, model.lambda_), 0.0)
        sizes = np.abs(self._targets)
        self.scale = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
        tube = np.nan if self._epsilon is None else self._epsilon
        self.kinked = bool(np.isclose(sizes, tube, rtol=1e-9, atol=0).sum() > 2)

    def _blocks(self) -> Iterator[Floats]:
        if self._kept is not None:
            return iter([self._kept])
        return map(self._phi, plane.row_blocks(self._points, self._phi.m, _BLOCK))

    def times(self, theta: Floats) -> Floats:
        return np.concatenate([block @ theta[:-1] for block in self._blocks()]) + theta[-1]

    def transposed_times(self, slopes: Floats) -> Floats:
        total, start = np.zeros(self._phi.m), 0
        for block in self._blocks():
            total += slopes[start : start + len(block)] @ block
            start += len(block)
        return np.append(total, slopes.sum())

    def loss(self, fitted: Floats) -> tuple[float, Floats]:
        errors, w = fitted - self._targets, self._weights
        if self._epsilon is None:
            return float(w @ errors**2) / 2, w * errors
        excess = np.maximum(np.abs(errors) - self._epsilon, 0)
        return float(w @ excess), w * np.sign(errors) * (excess > 0)


class KernelRegression(Squares):
    """Regression on random features φ, which can go on from where it stopped.

    It minimises (Σ w loss(y − b − β·φ(x)) + l2 ‖β‖² / 2) / Σ w. The defaults are those of MATLAB's
    `fitrkernel`. A fit sets `coef_`, `intercept_`, `epsilon_`, `lambda_`, `n_components_`,
    `n_iter_` and `fit_info_`.

    Parameters
    ----------
    kernel
        By default exp(−‖x − x′‖²). `RBF()` takes its length scales from the samples.
    n_components, method, seed
        As in `streamlearn.RandomFeatureRegressor`. For L-BFGS, up to 32,768 by default.
    l2
        The penalty; 0 means none. MATLAB's λ is l2 / Σ w.
    learner
        "svm" for the loss max(0, |r| − epsilon), or "least_squares" for r² / 2.
    epsilon
        By default y's interquartile range / 13.49, or 0.1 if that is 0.
    standardize
        Whether to divide each feature by its standard deviation first.
    solver
        "lbfgs", or for least squares "exact", which is the twin of `RandomFeatureRegressor`.
    max_iter
        For each run. By default 1,000, or 100 in blocks.
    beta_tolerance, gradient_tolerance
        A run ends when the coefficients' relative change, or the gradient's largest entry, is
        this small.
    max_memory
        If φ of all the samples takes more bytes, it is computed in blocks at each iteration.

    Examples
    --------
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> y = np.sin(X[:, 0])
    >>> model = KernelRegression(max_iter=3).fit(X, y)
    >>> model.fit_info_.converged, model.resume(X, y, max_iter=1000).fit_info_.converged
    (False, True)
    """

    epsilon_: float | None
    _progress: lbfgs.Progress | None

    def __init__(
        self,
        kernel: RBF | None = None,
        n_components: int | None = None,
        l2: float = 1.0,
        *,
        learner: str = "svm",
        epsilon: float | None = None,
        standardize: bool = False,
        method: str = "fastfood",
        seed: int = 0,
        solver: str = "lbfgs",
        max_iter: int | None = None,
        beta_tolerance: float = 1e-5,
        gradient_tolerance: float = 1e-6,
        max_memory: float | None = MAX_MEMORY,
    ) -> None:
        self.kernel, self.n_components, self.l2 = kernel, n_components, l2
        self.learner, self.epsilon, self.standardize = learner, epsilon, standardize
        self.method, self.seed, self.solver, self.max_iter = method, seed, solver, max_iter
        self.beta_tolerance, self.gradient_tolerance = beta_tolerance, gradient_tolerance
        self.max_memory = max_memory

    @property
    def kernel_(self) -> RBF:
        """The kernel, with its automatic length scales filled in."""
        return self._kernel.resolved(self._known)

    def resume(self, X: Any, y: Any, sample_weight: Any = None, **limits: Any) -> Self:
        """Go on from the present coefficients, on the same samples in any order.

        `limits` may give this run another `max_iter`, `beta_tolerance`, `gradient_tolerance` or
        `max_memory`. The model is changed in place; if the call raises, it is as it was.
        """
        began, table = time.perf_counter(), self._scored(X, y, sample_weight)
        for name in limits.keys() - set(_RESUMABLE):
            raise InputError(f"resume can change {', '.join(_RESUMABLE)}; not {name}", name)
        if self._progress is None:
            raise InputError("an exact fit is complete, so there is nothing to resume")
        for name, value in self._problem.items():
            if getattr(self, name) != value:
                raise InputError(f"{name} has changed since the fit, so fit again", name)
        table = _merged(table[table[:, W] > 0])
        if _fingerprint(table) != self._fingerprint:
            raise InputError(
                "resume needs the samples and weights that the model was fitted to; "
                "fit learns from others"
            )
        self._run(table, self._progress, limits, began - self.fit_info_.seconds)
        return self

    def loss(self, X: Any, y: Any, sample_weight: Any = None, function: Any = "mse") -> float:
        """Return a weighted mean loss: "mse", "epsilon_insensitive" or `function(y, f, w)`."""
        table = self._scored(X, y, sample_weight)
        y, fitted, w = table[:, Y], self._values(table[:, :Y]), table[:, W]
        if callable(function):
            return float(function(y, fitted, w))
        if checks.choice(function, "function", ("mse", "epsilon_insensitive")) == "mse":
            return float(np.average((y - fitted) ** 2, weights=w))
        if self.epsilon_ is None:
            raise InputError('only learner="svm" has an epsilon-insensitive loss', "function")
        return float(np.average(np.maximum(np.abs(y - fitted) - self.epsilon_, 0), weights=w))

    def _scored(self, X: Any, y: Any, sample_weight: Any) -> Floats:
        check_is_fitted(self)
        y = np.ravel(y) if np.shape(y)[1:] == (1,) else y
        table = features.table(self._queries(X), y, None, sample_weight)
        if not table[:, W].any():
            raise InputError("every sample's weight is zero", "w")
        return table

    def _check_features(self, names: Sequence[str]) -> None:
        Settings.of(self, UNIT_SCALE).kernel.check_features(names, sparse=False)
        checks.non_negative(self.l2, "l2")
        checks.flag(self.standardize, "standardize")
        checks.choice(self.solver, "solver", ("lbfgs", "exact"))
        if checks.choice(self.learner, "learner", ("svm", "least_squares")) == "svm":
            if self.solver == "exact":
                raise InputError('solver="exact" needs learner="least_squares"', "solver")
            checks.non_negative(0 if self.epsilon is None else self.epsilon, "epsilon")
        elif self.epsilon is not None:
            raise InputError('epsilon is only for learner="svm"', "epsilon")
        self._limits({})

    def _limits(self, changes: dict[str, Any]) -> tuple[int | None, float, float, float]:
        count, *tolerances, memory = (changes.get(n, getattr(self, n)) for n in _RESUMABLE)
        change, gradient = map(checks.non_negative, tolerances, _RESUMABLE[1:-1], strict=True)
        count = None if count is None else checks.count(count, "max_iter")
        memory = np.inf if memory is None else checks.positive(memory, "max_memory")
        return count, change, gradient, memory

    def _standardized(self, points: Floats) -> Floats:
        return (points - self._centre) / self._spread

    def _solve(self, names: Sequence[str], table: Floats, kept: np.ndarray) -> None:
        began, exact = time.perf_counter(), self.solver == "exact"
        table = table if exact else _merged(table)
        X, y, w = table[:, :Y], table[:, Y], table[:, W]
        self._centre, self._spread = np.zeros(len(names)), np.ones(len(names))
        if self.standardize:
            self._centre = np.average(X, axis=0, weights=w)
            self._spread = np.array([sample_deviation(x, w) or 1.0 for x in X.T])
        standard = np.hstack([self._standardized(X), table[:, Y:]])
        settings, known = Settings.of(self, UNIT_SCALE), table_columns(names, standard)
        self._phi = FeatureMap(settings, known, MOST_EXACT if exact else MOST_AUTOMATIC)
        self._kernel, self._known, self.n_components_ = settings.kernel, known, self._phi.m
        self.lambda_ = float(self.l2 / (w.sum() or 1.0))
        self.epsilon_ = self._progress = None
        if exact:
            return self._solve_exactly(table, standard, began)
        self._level = float(y[0] + np.average(y - y[0], weights=w))
        if self.learner == "svm":
            low, self._level, high = _quantiles(y, w, [0.25, 0.5, 0.75]).tolist()
            automatic = (high - low) / 13.49 or 0.1
            self.epsilon_ = automatic if self.epsilon is None else float(self.epsilon)
        self._fingerprint = _fingerprint(table)
        self._problem = {k: v for k, v in self.get_params().items() if k not in _RESUMABLE}
        return self._run(table, lbfgs.Progress(np.zeros(self._phi.m + 1)), {}, began)

    def _solve_exactly(self, table: Floats, standard: Floats, began: float) -> None:
        phi, memory = self._phi, self._limits({})[-1]
        if 64 * phi.m**2 > memory:
            raise InputError(
                f'solver="exact" with {phi.m:,} components would pass max_memory; use "lbfgs"',
                "n_components",
            )
        blocks = plane.row_blocks(standard, 1, max(4 * phi.m, 1024))
        fit = plane.fit(lambda: map(phi.table, blocks), np.full(phi.m, float(self.l2)), True)
        self.coef_ = fit.slopes.astype(float)
        self._level = self.intercept_ = float(fit(np.zeros((1, phi.m)))[0])
        self.n_iter_, value, gradient = 1, 0.0, np.zeros(1)
        if len(table):
            objective, theta = _Objective(self, table, True), np.append(self.coef_, 0.0)
            value, gradient = lbfgs.evaluate(objective, theta, objective.times(theta))
        figures = value, float(np.abs(gradient).max()), np.nan, time.perf_counter() - began
        self.fit_info_ = FitInfo(*figures, 1, "exact", len(blocks) > 1, ())

    def _run(
        self, table: Floats, start: lbfgs.Progress, limits: dict[str, Any], began: float
    ) -> None:
        count, change, gradient, memory = self._limits(limits)
        in_blocks = bool(8 * len(table) * self._phi.m > memory)
        objective, count = _Objective(self, table, in_blocks), count or (1000, 100)[in_blocks]
        if self.epsilon_ is None:
            # Otherwise small targets would count as fitted from the start.
            gradient *= min(objective.scale, 1.0)
        end = lbfgs.minimise(objective, start, count, change, gradient)
        seconds, iterations = time.perf_counter() - began, len(end.history) - 1
        self.__dict__.update(  # at once, so that an interrupt cannot come between
            _progress=end,
            coef_=end.theta[:-1].copy(),
            intercept_=float(self._level + end.theta[-1]),
            n_iter_=iterations,
            fit_info_=FitInfo(
                *end.history[-1][:3], seconds, iterations, end.stop, in_blocks, end.history
            ),
        )

    def _values(self, points: Floats) -> Floats:
        blocks = plane.row_blocks(self._standardized(points), self._phi.m, _BLOCK)
        return np.concatenate([self._phi(block) @ self.coef_ for block in blocks]) + self.intercept_
