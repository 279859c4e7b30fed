"""Online least squares: one plane for all the samples, or a new one for each query."""

import abc
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamlearn import checks, neighbourhood
from streamlearn.errors import MemoryLimitError
from streamlearn.kernels import RBF
from streamlearn.neighbourhood import Neighbourhood
from streamlearn.settings import columns
from streamlearn.shell.base import MAX_HELD, MAX_MEMORY
from streamlearn.shell.coefficients import OneScore
from streamlearn.shell.engine import Solver
from streamlearn.shell.learner import MOST_CONDITION, TOO_WIDE, Verification
from streamlearn.shell.regressor import F, Function, Regressor
from streamlearn.solvers.lanes import Floats, Ints
from streamlearn.solvers.least_squares import LeastSquares
from streamlearn.solvers.statistics import Statistics
from streamlearn.solvers.table import Y

TOO_NARROW = "length_scale is tiny against the features' spread", "raise length_scale"


class Squares[S: Solver](Regressor[S]):
    """A learner that solves a linear system, and so is judged by its twin's predictions alone."""

    _most_probed = math.inf
    _fixed_part = TOO_WIDE

    @abc.abstractmethod
    def _condition(self, solver: S) -> float: ...

    def verify(self) -> Verification:
        from streamlearn.batch import check

        with self._lock:
            (points, arranged, snapshot), twin = self._probes(self._most_probed), self.to_batch()
            if not snapshot.ids:
                return check.EMPTY
            served, condition = self._at_many(F, arranged, []), self._condition(self._solver())
        scale = check.target_scale(snapshot.table, 1.0)
        return check.against_twin(served, twin._values(points), scale, condition)


class _Ignoring(NamedTuple):
    """A function of the first d features, for queries that have more."""

    function: Function
    d: int

    def at(self, x: Floats) -> float:
        return self.function.at(x[: self.d])

    def at_many(self, points: Floats) -> Floats:
        return self.function.at_many(points[:, : self.d])


class LinearRegression(Squares[LeastSquares], OneScore):
    """Least squares that learns and forgets exactly, in O(d²) a step for d features.

    It minimises Σ w (y − intercept − weights·x)² + l2 ‖weights‖². Where that leaves a choice, as
    with collinear features or few samples, it takes the shortest weights. The arguments not listed
    here are those of `SVR`.

    Parameters
    ----------
    l2
        The penalty, which is scikit-learn's `Ridge(alpha)`. 0 means none.
    fit_intercept
        If False, the intercept is 0.

    Examples
    --------
    >>> model = LinearRegression()
    >>> for load, head in [(1, 5), (2, 7), (3, 1e12), (4, 11)]:
    ...     model.learn_one({"load": load}, head, id=load)
    >>> model.forget_one(3)
    True
    >>> round(model.intercept, 9), round(model.weights["load"], 9)
    (3.0, 2.0)
    """

    def __init__(
        self,
        l2: float = 0.0,
        fit_intercept: bool = True,
        window: int | None = None,
        *,
        sparse: bool = False,
        max_memory: float | None = MAX_MEMORY,
        max_held: int = MAX_HELD,
    ) -> None:
        self.l2, self.fit_intercept, self.window = l2, fit_intercept, window
        self.sparse, self.max_memory, self.max_held = sparse, max_memory, max_held
        checks.non_negative(l2, "l2")
        checks.flag(fit_intercept, "fit_intercept")
        # Only the condition of a fit without an intercept needs them.
        self._tracks_statistics = not fit_intercept  # type: ignore[misc]
        super().__init__()

    def _planes(self) -> tuple[Floats, Floats]:
        if self._solver().worn:  # coefficients show the removals' errors more than predictions do
            self._engine.invalidate()
        solver = self._solver()
        return solver.coefficients[None], np.array([solver.intercept])

    def _solve(
        self, names: Sequence[str], _: Any, table: Floats, slots: Ints, warm: Floats, budget: float
    ) -> LeastSquares:
        l2 = np.full(len(names), float(self.l2))
        return LeastSquares(table, slots, l2, bool(self.fit_intercept), budget)

    def _function(self, which: int, extra: list[str]) -> Function:
        solver = self._engine.solver(self)
        return _Ignoring(solver, len(self._store.features.names)) if extra else solver

    def _condition(self, solver: LeastSquares) -> float:
        if self.fit_intercept or not self._store:
            return solver.condition
        statistics = self._engine.statistics
        offset = abs(statistics.centre[Y]) / (statistics.spread[Y] or 1.0)
        return solver.condition * max(float(offset), 1.0)

    def _trouble(self, solver: LeastSquares) -> tuple[float, str, str] | None:
        if self.fit_intercept or (condition := self._condition(solver)) <= MOST_CONDITION:
            return None
        return condition, "y is far from 0, against its spread", "set fit_intercept=True"


class _Locality:
    """Stands for a solver: all the work is left for the query."""

    def __init__(self, near: Neighbourhood, spread: Floats, budget: float) -> None:
        self.near, self.spread = near, spread.copy()
        # A weight's rounding error grows with its sample's squared distance.
        self.narrowness = float(np.clip(spread / near.lengths, 1, 1e150).max(initial=1)) ** 2
        self._begin(budget)

    def update(self, table: Floats, added: Ints, removed: Ints, budget: float) -> bool:
        self._begin(budget)
        return True

    def warm_start(self, slots: Ints) -> Floats:
        return np.zeros((len(slots), 0))

    def _begin(self, budget: float) -> None:
        if budget < LeastSquares.most_bytes(len(self.spread)):
            raise MemoryLimitError
        self.strain = 1.0  # the worst condition of a query, since the samples last changed


class _LocalFit(NamedTuple):
    near: Neighbourhood
    table: Floats
    note: Callable[[LeastSquares, Floats], None] | None

    def at(self, x: Floats) -> float:
        rows, l2 = self.near.around(x, self.table)
        if not len(rows):
            return math.nan
        plane = LeastSquares(rows, np.arange(len(rows)), l2, True)
        if self.note:
            self.note(plane, x)
        return plane.at(x)

    def at_many(self, points: Floats) -> Floats:
        return np.array([self.at(x.copy()) for x in points])


class LocallyWeightedRegression(Squares[_Locality]):
    """A plane fitted anew around each query, in O(n d²). Learning and forgetting are O(d).

    Each sample's weight is multiplied by its kernel with the query, as a share of the nearest
    sample's. The arguments not listed here are those of `SVR`.

    Parameters
    ----------
    kernel
        `RBF(τ)`, for the bandwidth τ. By default τ is a quarter of `RBF()`'s length scale.
    l2
        The penalty on each plane's slopes; 0 means none. By default a small one steadies a plane
        that rests on few samples.

    Examples
    --------
    >>> model = LocallyWeightedRegression(RBF(0.5), l2=0)
    >>> for i in range(-50, 51):
    ...     model.learn_one({"load": i / 10}, abs(i / 10))
    >>> round(model.predict_one({"load": -3}), 6)
    3.0
    """

    _most_probed = 100  # samples, as each probe costs a fit

    def __init__(
        self,
        kernel: RBF | None = None,
        l2: float | None = None,
        window: int | None = None,
        *,
        sparse: bool = False,
        max_memory: float | None = MAX_MEMORY,
        max_held: int = MAX_HELD,
    ) -> None:
        self.kernel, self.l2, self.window = kernel, l2, window
        self.sparse, self.max_memory, self.max_held = sparse, max_memory, max_held
        neighbourhood.check(kernel, l2)
        super().__init__()

    def _check_features(self, names: Sequence[str]) -> None:
        neighbourhood.check(self.kernel, self.l2, names, self.sparse)

    def _resolve(self, names: Sequence[str], statistics: Statistics) -> dict[str, Any]:
        return {"kernel": Neighbourhood(self.kernel, self.l2, columns(names, statistics)).kernel}

    def _solve(
        self,
        names: Sequence[str],
        statistics: Statistics,
        table: Floats,
        slots: Ints,
        warm: Floats,
        budget: float,
    ) -> _Locality:
        known = columns(names, statistics)
        return _Locality(Neighbourhood(self.kernel, self.l2, known), known.spread, budget)

    def _suits(self, solver: _Locality, names: Sequence[str], statistics: Statistics) -> bool:
        return np.array_equal(solver.spread, columns(names, statistics).spread)

    def _function(self, which: int, extra: list[str]) -> Function:
        store = self._store
        note = None if self.l2 is None else self._note
        fit = _LocalFit(self._solver().near, store.table[store.slots()], note)
        return _Ignoring(fit, len(store.features.names)) if extra else fit

    def _note(self, plane: LeastSquares, x: Floats) -> None:
        """Without the automatic penalty, a plane can be carried far past the samples under it."""
        solver = self._solver()
        solver.strain = max(solver.strain, plane.distance(x) * max(plane.kappa, 1.0))
        if solver.strain > MOST_CONDITION:
            cause = "l2 is too small to steady a plane that rests on so few samples"
            self._warn(solver.strain, cause, "raise l2 or length_scale")

    def _condition(self, solver: _Locality) -> float:
        return max(solver.narrowness, solver.strain)

    def _trouble(self, solver: _Locality) -> tuple[float, str, str] | None:
        if solver.narrowness <= MOST_CONDITION:
            return None
        return solver.narrowness, *TOO_NARROW
