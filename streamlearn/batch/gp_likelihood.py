"""The marginal likelihood's gradient, and the search for the settings that maximise it."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning

from streamlearn.batch import gp_kernels
from streamlearn.batch.check import deviation
from streamlearn.batch.gp_posterior import Posterior
from streamlearn.gp_settings import Settings
from streamlearn.kernels import Columns
from streamlearn.solvers.lanes import Floats
from streamlearn.solvers.table import W, Y, Z

SIZES = "signal", "noise", "noise_prior", "bias_penalty"
_NOISES = SIZES[1:3]
_LEAST_NOISE = 0.01  # of the targets' standard deviation
_REACH = math.log(1e5)  # how far a setting may move from its start
_SIGNAL_REACH = math.log(1e3)  # further up, the least noise would be lost in rounding
# From too long a length scale, the search can end by calling everything noise.
_SHORTER_STARTS = 0.0, math.log(1 / 4), math.log(1 / 16)


def sample_deviation(values: Floats, weights: Floats) -> float:
    """Return the standard deviation with n − 1 below, a weight counting as so many copies."""
    n = weights[~np.isnan(values)].sum()
    return deviation(values, weights) * math.sqrt(n / max(n - 1, n / 2)) if n else 0.0


def _numbers(settings: Settings) -> dict[str, Any]:
    numbers = {name: getattr(settings, name) for name in SIZES[: 4 if settings.paired else 2]}
    numbers.update(gp_kernels.numbers(settings.kernels[0], "kernel"))
    if settings.paired:
        numbers.update(gp_kernels.numbers(settings.kernels[1], "bias_kernel"))
    return numbers


def gradient(settings: Settings, known: Columns, posterior: Posterior) -> dict[str, Any]:
    """Return the log likelihood's derivatives by the logarithms of resolved settings, by path."""
    assert settings.signal and settings.bias_penalty
    result: dict[str, Any] = defaultdict(float)
    (kernel, bias_kernel), penalty = settings.kernels, settings.bias_penalty

    def pull(a: Floats, b: Floats, G: Floats) -> None:
        d = len(known.names)
        parts = [*gp_kernels.derivatives(kernel, "kernel", known, a[:, :d], b[:, :d], G)]
        if settings.paired and (i := a[:, -1] > 0).any() and (j := b[:, -1] > 0).any():
            a, b, G = a[i, :d], b[j, :d], G[np.ix_(i, j)] / penalty
            parts += gp_kernels.derivatives(bias_kernel, "bias_kernel", known, a, b, G)
            parts.append(("bias_penalty", -np.vdot(G, bias_kernel.covariance(known)(a, b))))
        for path, derivative in parts:
            result[path] += derivative

    rows, by_log_noise = posterior.rows, posterior.differentiate(settings.signal, pull)
    shares = np.take(posterior.problem.ratio, rows.kinds) / (rows.weights * posterior.noise)
    by_noise = np.bincount(rows.kinds, 2 * by_log_noise * np.minimum(shares, 1), 2)
    result.update(zip(_NOISES, by_noise, strict=True))
    result["signal"] = posterior.misfit / settings.signal**2 - rows.weights.sum() - by_noise.sum()
    return {
        path: float(np.sum(result[path]))
        if isinstance(value, float)
        else np.zeros(len(value)) + result[path]
        for path, value in _numbers(settings).items()
    }


class Search:
    """The settings that are free, as a vector θ of the logarithms of their ratios to a start.

    `automatic` is `given`, resolved. `fixed` has the names of what is not estimated; None stands
    for all that is given. `scales` says how a length scale that is not given is estimated.
    """

    def __init__(
        self,
        given: Settings,
        automatic: Settings,
        known: Columns,
        table: Floats,
        fixed: Collection[str] | None,
        scales: str,
    ) -> None:
        self._known, self._automatic = known, automatic
        spreads = np.array([sample_deviation(x, table[:, W]) for x in table[:, :Y].T])
        y, z = (sample_deviation(table[:, column], table[:, W]) for column in (Y, Z))
        z *= given.prior_scale
        size = max(y, z) or automatic.signal or 1.0
        sizes = {"signal": size, "noise": y or size, "noise_prior": z or size}
        lengths = {
            name: spread or math.inf for name, spread in zip(known.names, spreads, strict=True)
        }
        self._start = _numbers(automatic)
        self._places: dict[str, slice] = {}  # where each path's logarithms are in θ
        self._bounds: list[tuple[float, float | None]] = []
        automatic_lengths: list[bool] = []
        for path, value in _numbers(given).items():
            name, start = path.rpartition(".")[2], self._start[path]
            if value is not None if fixed is None else name in fixed:
                continue
            bounds: tuple[float, float | None] = -_REACH, _REACH
            is_length = value is None and isinstance(start, dict)
            if is_length:
                start = float(spreads.mean()) or 1.0 if scales == "one" else lengths
            elif value is None and name in sizes:
                start = sizes[name] / math.sqrt(2)
                if name == "signal" and given.basis == "none":
                    start = max(start, self._start[path] / 2)
            if name in _NOISES:
                start = max(start, _LEAST_NOISE * sizes[name])
                # With every variable boxed, L-BFGS-B's first step would go to a corner.
                bounds = math.log(_LEAST_NOISE * sizes[name] / start), None
            elif name == "signal":
                bounds = -_REACH, _SIGNAL_REACH
            if isinstance(start, dict):
                start = {feature: start[feature] for feature in known.names}
            count = (
                1 if isinstance(start, float) or (is_length and scales != "each") else len(start)
            )
            self._start[path] = start
            self._places[path] = slice(len(self._bounds), len(self._bounds) + count)
            self._bounds += [bounds] * count
            automatic_lengths += [is_length] * count
        self._lengths = np.array(automatic_lengths, float)
        self.theta = np.zeros(len(self._bounds))
        self._fresh = True

    def settings(self, theta: Floats) -> Settings:
        values = dict(self._start)
        for path, place in self._places.items():
            start, factors = values[path], np.exp(np.minimum(theta[place], 2 * _REACH))
            if isinstance(start, dict):
                scaled = factors * [start[name] for name in self._known.names]
                values[path] = dict(zip(self._known.names, scaled.tolist(), strict=True))
            else:
                values[path] = start * factors[0] if isinstance(start, float) else factors * start
        changes: dict[str, Any] = {name: values[name] for name in SIZES if name in values}
        for path, kernel in zip(("kernel", "bias_kernel"), self._automatic.kernels, strict=True):
            changes[path] = gp_kernels.with_numbers(kernel, path, values)
        return replace(self._automatic, **changes)

    def maximise(self, posterior_of: Callable[[Settings], Posterior], iterations: int) -> Settings:
        """Go on from the last result, and return the likeliest settings."""

        def likelihood(theta: Floats) -> float:
            posterior = posterior_of(self.settings(theta))
            return posterior.log_likelihood(posterior.problem.signal)

        def cost(theta: Floats) -> tuple[float, Floats]:
            settings = self.settings(theta)
            posterior, slope = posterior_of(settings), np.empty(len(theta))
            by_path, weight = (
                gradient(settings, self._known, posterior),
                posterior.rows.weights.sum(),
            )
            for path, place in self._places.items():
                tied = place.stop - place.start == 1
                slope[place] = np.sum(by_path[path]) if tied else by_path[path]
            # Per sample and free of the target's unit, so that one tolerance suits all data.
            value = posterior.log_likelihood(posterior.problem.signal) / weight
            return -value - math.log(self._start["signal"]), -slope / weight

        if not len(self.theta):
            return self.settings(self.theta)
        if self._fresh and self._lengths.any():
            self.theta = max((self._lengths * shift for shift in _SHORTER_STARTS), key=likelihood)
        options = {"maxiter": iterations, "ftol": 1e-11, "gtol": 1e-6, "maxcor": 30}
        result = optimize.minimize(
            cost, self.theta, jac=True, method="L-BFGS-B", bounds=self._bounds, options=options
        )
        if result.status == 1:
            message = "the likelihood was still rising; raise max_iterations"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.theta, self._fresh = result.x, False
        return self.settings(self.theta)
