"""Online Gaussian processes and kernel ridge regression."""

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from streamlearn.errors import InputError
from streamlearn.gp_settings import Settings, as_inducing
from streamlearn.kernels import Kernel
from streamlearn.shell import features
from streamlearn.shell.automatic import Automatic
from streamlearn.shell.base import MAX_HELD, MAX_MEMORY, OVERFLOW, Id
from streamlearn.shell.learner import MOST_CONDITION, Verification
from streamlearn.shell.regressor import F, G, PriorRegressor, Regression, Regressor
from streamlearn.solvers.covariance import Covariance, Paired
from streamlearn.solvers.gp_exact import ExactPosterior
from streamlearn.solvers.gp_posterior import Posterior
from streamlearn.solvers.gp_prior import PriorPosterior
from streamlearn.solvers.gp_problem import Problem
from streamlearn.solvers.gp_sparse import SparsePosterior
from streamlearn.solvers.lanes import Floats, Ints
from streamlearn.solvers.statistics import Statistics
from streamlearn.solvers.units import Units

if TYPE_CHECKING:  # public methods quote it, or `inspect.signature` would fail on them
    from river.proba import Gaussian


@functools.cache
def _normal() -> type[Gaussian]:
    from streamlearn.normal import Normal

    return Normal


class _Mean(NamedTuple):
    posterior: Posterior
    which: int
    covariance: Covariance

    def at(self, x: Floats) -> float:
        if self.covariance is self.posterior.problem.covariance:
            return self.posterior.mean(self.which, x)
        return float(self.at_many(x[None])[0])

    def at_many(self, points: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.posterior.means(self.which, points, self.covariance)


class _GaussianProcess(Automatic[Posterior], Regression[Posterior]):
    _tunable = True
    _settings: Settings
    _posterior: type[ExactPosterior | SparsePosterior] = ExactPosterior

    def __init__(self) -> None:
        self._settings = Settings.of(self)
        super().__init__()

    def verify(self) -> Verification:
        from streamlearn.batch.gp_check import verify

        with self._lock:
            return verify(self, self._solver().condition())

    def _twin(self) -> Any:
        from streamlearn import batch

        return batch.GaussianProcess(fit_method="none", predict_method="exact")

    def _resolve(self, names: Sequence[str], statistics: Statistics) -> dict[str, Any]:
        values = super()._resolve(names, statistics)
        with self._lock:
            solver = self._solver()
            gain = solver.signal / solver.problem.signal
        values = values | {"alpha": solver.problem.ratio[0]}
        values |= {name: values[name] * gain for name in ("signal", "noise", "noise_prior")}
        if self.sparse:
            del values["inducing"]
        return values

    def _new_solver(
        self, problem: Problem, units: Units, table: Floats, slots: Ints, _: Floats, budget: float
    ) -> Posterior:
        return self._posterior(problem, units, table, slots, budget)

    def _trouble(self, solver: Posterior) -> tuple[float, str, str] | None:
        if self._warned or (condition := solver.condition(MOST_CONDITION)) <= MOST_CONDITION:
            return None
        if condition == solver.basis_condition:
            return condition, "the samples hardly tell the basis's terms apart", "simplify basis"
        real, prior = solver.problem.ratio
        setting = "noise_prior" if self.takes_prior and prior < real else "noise"
        setting = "alpha" if isinstance(self, KernelRidge) else setting
        cause = f"{setting} is too small against the weights, the kernel and the targets"
        return condition, cause, f"raise {setting}"

    def _function(self, which: int, extra: list[str]) -> _Mean:
        solver = self._solver()
        covariance = solver.problem.covariance
        if extra:
            known = self._settings.columns(self._store.features.names, self._engine.statistics)
            penalty = covariance.bias_penalty if isinstance(covariance, Paired) else None
            covariance = self._settings.covariance(known.with_zeros(extra), penalty)
        return _Mean(solver, which, covariance)

    def _deviations(self, which: int, points: Floats, extra: list[str]) -> Floats:
        """Return the deviation of a measurement from f(x), or from prior − g(x)."""
        solver, _, covariance = self._function(which, extra)
        with np.errstate(over="ignore", invalid="ignore"):
            variances = solver.variances(which, points, covariance)
        for row in np.flatnonzero(~np.isfinite(variances))[:1]:
            raise InputError(f"row {row}: {OVERFLOW}")
        return solver.signal * np.sqrt(variances)

    def _predict_dist(self, x: Any, prior: float | None) -> Gaussian:
        which = F if prior is None else G
        with self._lock:
            point, extra = self._query(x)
            if extra or not self._store.holds_any():
                mean = self._at(which, x)
                variance = float(self._deviations(which, point[None], extra)[0]) ** 2
            else:
                solver = self._engine.solver(self)
                mean, variance = solver.moments(which, point)
                variance *= solver.signal**2
            if prior is not None:
                mean = prior * float(self.prior_scale) - (mean if self.n_real else 0.0)
        if not math.isfinite(mean + variance):
            raise InputError(OVERFLOW)
        return _normal()._from_state(1.0, mean, variance, ddof=0)

    def _predict_std_many(self, X: Any, prior: Any = None) -> Any:
        names, values, frame = features.matrix(X)
        result, given = np.empty(len(values)), np.zeros(len(values), bool)
        if prior is not None:
            given = ~np.isnan(features.vector(prior, "prior", len(values), gaps=True))
        with self._lock:
            points, extra = self._arrange_query(names, values)
            for which, rows in ((F, ~given), (G, given)):
                if rows.any():
                    result[rows] = self._deviations(which, points[rows], extra)
        return features.like(result, frame, "std")


class _WithoutPrior(_GaussianProcess, Regressor[Posterior]):
    def predict_dist_one(self, x: Any, *, id: Id | None = None) -> "Gaussian":  # noqa: UP037
        """Return the distribution of a new measurement at x, its noise included."""
        return self._predict_dist(x, None)

    def predict_std_many(self, X: Any) -> Any:
        """Return the standard deviation of that distribution for each row."""
        return self._predict_std_many(X)


class GaussianProcess(_WithoutPrior):
    """Gaussian process regression that learns and forgets exactly, in O(n²) a step.

    y = h(x)·β + f(x) + e, where f has the covariance signal² · kernel, and e has the variance
    noise² / w. A setting left as None follows the samples held. `batch.GaussianProcess` estimates
    the settings by marginal likelihood. The arguments not listed here are those of `SVR`.

    Parameters
    ----------
    kernel
        `RBF()` by default. Sums, products and a function of two matrices work too.
    signal, noise
        Standard deviations. If both are None, the noise is a quarter of the signal, and their size
        is the likeliest for the samples held.
    basis
        The terms h(x): "none", "constant", "linear" or "quadratic" (without cross terms).

    Examples
    --------
    >>> from streamlearn import RBF
    >>> model = GaussianProcess(RBF(1), signal=3, noise=4, basis="none")
    >>> model.learn_one({"load": 0}, 25)
    >>> model.predict_dist_one({"load": 0})
    𝒩(μ=9.000, σ=4.665)

    References
    ----------
    Rasmussen and Williams (2006). Gaussian Processes for Machine Learning, chapter 2.
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        signal: float | None = None,
        noise: float | None = None,
        basis: str = "constant",
        window: int | None = None,
        *,
        sparse: bool = False,
        max_memory: float | None = MAX_MEMORY,
        max_held: int = MAX_HELD,
    ) -> None:
        self.kernel, self.signal, self.noise, self.basis = kernel, signal, noise, basis
        self.window, self.sparse = window, sparse
        self.max_memory, self.max_held = max_memory, max_held
        super().__init__()


class KernelRidge(_WithoutPrior):
    """Kernel ridge regression that learns and forgets exactly, in O(n²) a step.

    It minimises Σ w (y − h(x)·β − f(x))² + alpha ‖f‖², which gives the mean of a `GaussianProcess`
    with alpha = (noise / signal)². Its error bars are that process's, at their likeliest size.
    `alpha` is 1/16 by default. With `basis="none"` this is scikit-learn's `KernelRidge`.
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        alpha: float | None = None,
        basis: str = "constant",
        window: int | None = None,
        *,
        sparse: bool = False,
        max_memory: float | None = MAX_MEMORY,
        max_held: int = MAX_HELD,
    ) -> None:
        self.kernel, self.alpha, self.basis, self.window = kernel, alpha, basis, window
        self.sparse, self.max_memory, self.max_held = sparse, max_memory, max_held
        super().__init__()

    def _twin(self) -> Any:
        from streamlearn import batch

        return batch.KernelRidge()


class SparseGaussianProcess(_WithoutPrior):
    """A Gaussian process on m inducing points, in O(m²) a step however many samples it holds.

    The arguments not listed here are those of `GaussianProcess`.

    Parameters
    ----------
    inducing
        The points: a frame, a 2-D array or a list of dicts. Automatic length scales then follow
        their spread. Or a number of points, which are laid out around the samples held and move,
        at the cost of a new solve, when a feature's rounded centre or spread does.
    method
        "fic" (fully independent conditional) or "sr" (subset of regressors).

    References
    ----------
    Quiñonero-Candela and Rasmussen (2005). A unifying view of sparse approximate Gaussian process
    regression. Journal of Machine Learning Research.
    """

    _posterior = SparsePosterior

    _fixed_part = "use fewer inducing points or features, or set a window"

    def __init__(
        self,
        inducing: Any = 64,
        kernel: Kernel | None = None,
        signal: float | None = None,
        noise: float | None = None,
        basis: str = "constant",
        window: int | None = None,
        *,
        method: str = "fic",
        sparse: bool = False,
        max_memory: float | None = MAX_MEMORY,
        max_held: int = MAX_HELD,
    ) -> None:
        self.inducing, self.method, self.window = as_inducing(inducing), method, window
        self.kernel, self.signal, self.noise, self.basis = kernel, signal, noise, basis
        self.sparse, self.max_memory, self.max_held = sparse, max_memory, max_held
        super().__init__()
        if sparse and isinstance(self.inducing, dict):
            raise InputError("with sparse=True, inducing must be a number of points", "inducing")

    def _twin(self) -> Any:
        return super()._twin().set_params(predict_method=self.method)


class PriorGP(_GaussianProcess, PriorRegressor[Posterior]):
    """`PriorSVR`'s model with a squared loss, so that the same samples give error bars.

    A measurement is y = f(x) + e, and a prior's value is f(x) + g(x) + e′. f is as in
    `GaussianProcess`. The bias g is a second process, with its own terms β. The arguments not
    listed here are those of `GaussianProcess` and `PriorSVR`.

    Parameters
    ----------
    bias_kernel, bias_penalty
        g has the covariance signal² · bias_kernel / bias_penalty. By default it takes f's kernel.
    noise, noise_prior
        The standard deviations of e and e′.

    Examples
    --------
    >>> import math
    >>> model = PriorGP()
    >>> for i in range(50):
    ...     model.learn_one({"load": i / 10}, prior=math.sin(i / 10) + 3)
    >>> for load in (1.0, 4.0):
    ...     model.learn_one({"load": load}, math.sin(load), prior=math.sin(load) + 3)
    >>> round(model.predict_dist_one({"load": 2.5}).mu, 1)
    0.6
    """

    _posterior = PriorPosterior

    def __init__(
        self,
        kernel: Kernel | None = None,
        bias_kernel: Kernel | None = None,
        signal: float | None = None,
        noise: float | None = None,
        noise_prior: float | None = None,
        bias_penalty: float | None = None,
        basis: str = "constant",
        prior_scale: float = 1.0,
        window: int | None = None,
        prior_window: int | None = None,
        *,
        sparse: bool = False,
        max_memory: float | None = MAX_MEMORY,
        max_held: int = MAX_HELD,
    ) -> None:
        self.kernel, self.bias_kernel, self.basis = kernel, bias_kernel, basis
        self.signal, self.noise, self.noise_prior = signal, noise, noise_prior
        self.bias_penalty, self.prior_scale = bias_penalty, prior_scale
        self.window, self.prior_window, self.sparse = window, prior_window, sparse
        self.max_memory, self.max_held = max_memory, max_held
        super().__init__()

    def predict_dist_one(
        self, x: Any, *, prior: float | None = None, id: Id | None = None
    ) -> "Gaussian":  # noqa: UP037
        """Return the distribution of a new measurement, about what `predict_one` returns."""
        return self._predict_dist(x, self._check_prior(prior))

    def predict_std_many(self, X: Any, *, prior: Any = None) -> Any:
        """Return the standard deviation of that distribution for each row."""
        return self._predict_std_many(X, prior)

    def _twin(self) -> Any:
        from streamlearn import batch

        return batch.PriorGP()
