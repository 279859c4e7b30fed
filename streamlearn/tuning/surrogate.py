"""A small Gaussian process whose likeliest settings stand in for a learner's.

With twenty measurements the likelihood alone overfits, so each setting has a weak prior. Features
are standardised, and targets are in units of their own spread.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy import linalg, optimize

from streamlearn.batch.gp_kernels import derivatives
from streamlearn.kernels import Columns
from streamlearn.solvers.lanes import Floats

_LEVEL = 3.0  # the prior deviation of the constant
_LONGEST = 1e3  # a length scale at which a feature counts for next to nothing
_LENGTHS, _SIGNALS = (0.02, _LONGEST), (1e-4, 6.0)
# With every variable boxed, L-BFGS-B's first step would go to a corner.
_NOISES = 1e-4, np.inf
# A learner inside its exact range cannot follow values to much better than this share of K(x, x).
# Counting it as noise leads to kernels that need no larger multipliers than a learner may have.
_BLUR = 1e-6
_ROUGH = 1.2  # length scales below this need strong evidence
# Where searches start, as (length scale ÷ √d, signal, noise): noisy, rough, and nearly linear.
_STARTS = (2, 0.5, 0.3), (0.5, 1, 0.03), (8, 4, 0.03)

Terms = list[tuple[Any, float]]  # kernels, with their variances


class Data(NamedTuple):
    X: Floats
    t: Floats
    w: Floats
    u: Floats  # t may hold a multiple of this, with a standard normal factor

    def subset(self, rows: Any) -> Data:
        return Data(*(part[rows] for part in self))


def times(terms: Terms, factor: float) -> Terms:
    """Return the terms of a function that is so many times as large."""
    return [(kernel, factor**2 * variance) for kernel, variance in terms]


def summed(terms: Terms) -> tuple[Any, float]:
    """Return one kernel for the terms, and its signal, which is the largest one's."""
    (kernel, first), *others = sorted(terms, key=lambda term: -term[1])
    return sum((k * (variance / first) for k, variance in others), kernel), math.sqrt(first)


def standard(d: int) -> Columns:
    return Columns([*map(str, range(d))], np.ones(d), np.zeros(d))


class Surrogate:
    """t = constant + slope·u + Σ signal·(a process of that family) + noise/√w.

    `logs` holds the logarithms of each family's length scales and signal, then of the noise.
    """

    def __init__(self, families: Sequence[Any], data: Data, logs: Floats) -> None:
        self.families, self.data, self.logs = families, data, logs
        values, self._columns = np.exp(np.minimum(logs, 10)), standard(data.X.shape[1])
        rows = values[:-1].reshape(len(families), -1).tolist()
        self.terms: Terms = [
            (replace(family, length_scale=tuple(lengths)), signal**2)
            for family, (*lengths, signal) in zip(families, rows, strict=True)
        ]
        self.kernel, self._own_noise = self.terms[0][0], float(values[-1])
        self._parts = self._covariances(data.X)
        A = np.outer(data.u, data.u) + _LEVEL**2
        blur = np.zeros(len(A))
        for K in self._parts:
            A += K
            blur += _BLUR * K.diagonal()
        A.flat[:: len(A) + 1] += self._own_noise**2 / data.w + blur + 1e-11 * A.diagonal()
        self.noise = math.sqrt(self._own_noise**2 + blur.mean())
        factor = linalg.cholesky(A.T, lower=True, overwrite_a=True, check_finite=False)
        lower = linalg.lapack.dpotri(factor, lower=True)[0]
        self._inverse = lower + np.tril(lower, -1).T
        self._alpha = linalg.cho_solve((factor, True), data.t, check_finite=False)
        self.slope = float(data.u @ self._alpha)

        self.log_prior, self._pull = _prior(logs, len(families))
        misfit = data.t @ self._alpha + len(A) * math.log(math.tau)
        self.evidence = float(self.log_prior - misfit / 2 - np.log(factor.diagonal()).sum())

    def _covariances(self, X: Floats) -> list[Floats]:
        return [size * k.covariance(self._columns)(X, self.data.X) for k, size in self.terms]

    def covariance(self, X: Floats) -> Floats:
        """Return that of the processes, between these points and the data's."""
        return np.sum(self._covariances(X), axis=0)

    def gradient(self) -> Floats:
        """Return the derivative of `evidence` by `logs`."""
        X, G = self.data.X, (np.outer(self._alpha, self._alpha) - self._inverse) / 2
        by_noise, by_terms = 2 * self._own_noise**2 * (G.diagonal() / self.data.w).sum(), []
        G.flat[:: len(G) + 1] *= 1 + _BLUR
        for (kernel, size), K in zip(self.terms, self._parts, strict=True):
            by_path = dict(derivatives(kernel, "", self._columns, X, X, G))
            by_terms += [*size * by_path[".length_scale"], 2 * np.vdot(G, K)]
        return np.array([*by_terms, by_noise]) + self._pull

    def mean(self, X: Floats) -> Floats:
        """Predict t, less its multiple of u."""
        return (self.covariance(X) + _LEVEL**2) @ self._alpha

    def left_out(self) -> tuple[Floats, Floats]:
        """Return each row's error, and that error's deviation, when the others predict it."""
        precision = self._inverse.diagonal()
        return self._alpha / precision, precision**-0.5


def _prior(logs: Floats, terms: int) -> tuple[float, Floats]:
    """Return the settings' log density, less a constant, and its gradient.

    The logarithms are normal. A kernel's length scales share most of their variance, so they stay
    alike unless the data says otherwise.
    """
    rows, noise = logs[:-1].reshape(terms, -1), logs[-1] - math.log(0.1)
    d = rows.shape[1] - 1
    off = rows - np.log([2 * math.sqrt(d)] * d + [0.5])
    shared, own = 1.5**2, 0.6**2
    apart = off[:, :d] - off[:, :d].sum(axis=1, keepdims=True) * shared / (own + d * shared)
    pull, rough = -np.c_[apart / own, off[:, d] / 2.0**2], _ROUGH**2 * np.exp(-2 * rows[:, :d])
    density = (np.vdot(off, pull) - rough.sum() - (noise / 1.5) ** 2) / 2
    pull[:, :d] += rough
    return density, np.append(pull, -noise / 1.5**2)


def fit(families: Sequence[Any], data: Data, guess: Floats | None = None) -> Surrogate:
    """Return the most probable settings, from a guess at `logs`. One family needs no guess."""
    d = data.X.shape[1]
    starts = [np.log([length * math.sqrt(d)] * d + sizes) for length, *sizes in _STARTS]

    def cost(logs: Floats) -> tuple[float, Floats]:
        surrogate = Surrogate(families, data, logs)
        return -surrogate.evidence / len(data.t), -surrogate.gradient() / len(data.t)

    bounds = np.log(([_LENGTHS] * d + [_SIGNALS]) * len(families) + [_NOISES])
    options = {"maxiter": 60, "ftol": 2e-5, "gtol": 1e-3}
    tops = [
        optimize.minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        for start in (starts if guess is None else [guess])
    ]
    return Surrogate(families, data, min(tops, key=lambda top: top.fun).x)
