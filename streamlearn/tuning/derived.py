"""Shapes of a bias that come from the prior itself: the ways in which a simulator goes wrong."""

from collections.abc import Iterator

import numpy as np

from streamlearn.kernels import Legendre
from streamlearn.solvers.lanes import Floats
from streamlearn.tuning.projection import Projection
from streamlearn.tuning.surrogate import Surrogate

_MOST_FEATURES = 10
_LEAST_TRUST = 0.05
_STEP = 0.1  # of the differences, in a feature's spreads


def _kernels(
    series: Projection, source: Surrogate, zero: float, features: list[int], relevance: Floats
) -> Iterator[tuple[Legendre, float, float]]:
    z, x = source.mean(series.points), series.points[:, features]
    steps = _STEP * (np.array(features)[:, None] == np.arange(series.points.shape[1]))
    above, below = (np.array([source.mean(series.points + s) for s in steps * k]) for k in (1, -1))
    slopes = (above - below).T

    # Its terms have the wrong coefficients, each alone or those of the same features together.
    products, evened, effects = series.parts(z)
    yield products, 0.04, 0.9
    yield evened, 0.14, 0.9
    yield effects, 0.11, 0.5
    # Its inputs are shifted, or stretched too.
    yield series.spanned(slopes), 0.09, 0.9
    yield series.spanned(np.c_[slopes, slopes * x]), 0.11, 0.55
    # It is blurred, as by a coarse grid.
    yield series.spanned((above + below - 2 * z).sum(axis=0)[:, None]), 0.08, 0.2
    # Its output is bent, or off by a factor that varies slowly.
    yield series.spanned(np.c_[z**2, 0.3 * z**3]), 0.025, 0.75
    slow = x * np.sqrt(0.75 * relevance + 0.25 / len(features)) / 2
    yield series.spanned((z - zero)[:, None] * np.c_[slow, slow**2]), 0.08, 0.5


def derived(
    source: Surrogate, zero: float, samples: Floats, relevance: Floats
) -> Iterator[tuple[Legendre, float, float]]:
    """Yield kernels with their odds and sizes. `zero` is the prior's 0, in `source`'s units."""
    varying = np.flatnonzero(np.ptp(samples, axis=0))
    features = varying[np.argsort(-relevance[varying], kind="stable")[:_MOST_FEATURES]].tolist()
    if not features:
        return
    # Where features move together, the samples say little of what each alone does to the prior.
    volume = np.linalg.det(np.atleast_2d(np.corrcoef(samples[:, features].T)))
    trust = max(abs(volume) ** (2 / len(features)), _LEAST_TRUST)
    series = Projection(samples, features, relevance[features])
    for kernel, odds, size in _kernels(series, source, zero, features, relevance[features]):
        yield kernel, trust * odds, size
