"""What the samples say about the truth, the prior's bias, and the noise in each."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from streamlearn.kernels import RBF, Linear, Matern
from streamlearn.solvers.lanes import Floats
from streamlearn.solvers.table import W, Y, Z
from streamlearn.tuning.screening import likeliest, screen
from streamlearn.tuning.surrogate import Data, Surrogate, fit

_CURVED = RBF(), Matern(nu=2.5)
_ANY = *_CURVED, Linear()
MOST_ROWS = 300  # of each kind; a fit's time grows with their cube
_FEWEST_TO_DOUBT = 5  # real samples, before the prior may be scaled or found useless
_ODDS_OF_SCALE = 1.0  # the logarithm of the odds of a free scale over a scale of 1
_NO_USE = 1e-3  # the scale of a useless prior, as a share of the measurements' spread


class Process(NamedTuple):
    """A function's kernel and size, and the noise of a real sample about it."""

    kernel: Any
    signal: float
    noise: float


class Estimate(NamedTuple):
    truth: Process
    bias: Process
    prior_noise: float  # of a prior sample about f + g
    prior_scale: float
    tied: bool  # prior samples hold f + g, so a real sample's two rows say the same


def _spread(values: Floats) -> float:
    """Return a standard deviation that a few gross errors do not move."""
    if not len(values):
        return 0.0
    off = np.abs(values - np.median(values))
    return float(np.sqrt(np.mean(np.minimum(off, 5 * np.median(off) or np.inf) ** 2)))


def some(rows: Floats, most: int = MOST_ROWS) -> Floats:
    """Return at most so many rows, chosen without regard to their order."""
    rows = rows[np.lexsort(rows.T)]
    # Unlike NumPy's newer generators, this one gives the same numbers in every release.
    return rows[np.sort(np.random.RandomState(0).permutation(len(rows))[:most])]


class _Space:
    """Between the user's units and a surrogate's."""

    def __init__(self, names: Sequence[str], table: Floats) -> None:
        X = np.sort(table[:, :Y], axis=0)  # so that sums do not depend on the samples' order
        self._names, self._centre, self._spread = names, X.mean(axis=0), (X - X[0]).std(axis=0)
        self._varies = self._spread > 0

    def points(self, rows: Floats) -> Floats:
        return (rows[:, :Y] - self._centre)[:, self._varies] / self._spread[self._varies]

    def data(self, rows: Floats, t: Floats, unit: float) -> Data:
        return Data(self.points(rows), (t - np.median(t)) / unit, rows[:, W], np.zeros(len(t)))

    def process(self, surrogate: Surrogate, unit: float) -> Process:
        lengths = np.full(len(self._names), np.inf)
        lengths[self._varies] = self._spread[self._varies] * surrogate.kernel.length_scale
        given = {"length_scale": lengths, "centre": self._centre}
        filled = {
            field: dict(zip(self._names, values.tolist(), strict=True))
            for field, values in given.items()
            if hasattr(surrogate.family, field)
        }
        kernel = replace(surrogate.family, **filled)
        return Process(kernel, unit * surrogate.signal, unit * surrogate.noise)


def estimate(names: Sequence[str], table: Floats, robust: bool) -> Estimate:
    """Fit the prior z, then y = scale · z − g at the real samples, then f = scale · z − g."""
    space, is_real = _Space(names, table), ~np.isnan(table[:, Y])
    reals, priors = some(table[is_real]), some(table[~np.isnan(table[:, Z])])
    y, tied = reals[:, Y], 2 * is_real.sum() <= len(table)
    unit = _spread(y) or _spread(priors[:, Z]) or 1.0
    z_unit = _spread(priors[:, Z]) or unit

    if len(priors):
        source = likeliest(_CURVED, space.data(priors, priors[:, Z], z_unit))
    if not len(reals):
        truth = space.process(source, z_unit)
        noisy = truth._replace(noise=z_unit / 10)
        return Estimate(noisy, noisy._replace(signal=truth.signal / 10), truth.noise, 1.0, tied)
    plain = screen(_ANY, space.data(reals, y, unit), robust)
    truth = space.process(plain.surrogate, unit)
    if not len(priors):
        return Estimate(truth, truth._replace(signal=truth.signal / 3), truth.noise, 1.0, tied)

    guessed = np.median(priors[:, Z]) + z_unit * source.mean(space.points(reals))
    z = np.where(np.isnan(reals[:, Z]), guessed, reals[:, Z])
    gaps, least = space.data(reals, y - z, unit), min(unit, z_unit)
    (bias, evidence), scale = screen(_ANY, gaps, robust), 1.0
    if len(reals) >= _FEWEST_TO_DOUBT:
        scaled = screen(_ANY, gaps._replace(u=(z - np.median(z)) / least), robust)
        if scaled.evidence + _ODDS_OF_SCALE > evidence:
            (bias, evidence), scale = scaled, 1 + scaled.surrogate.slope * unit / least
        if scale <= _NO_USE * unit / z_unit or evidence < plain.evidence:
            # With next to no prior, f = −g; tied by prior samples, each bears half the cost.
            half = truth._replace(signal=truth.signal * math.sqrt(1 + tied))
            return Estimate(half, half, truth.noise / 10, _NO_USE * unit / z_unit, tied)

    g, prior_noise = space.process(bias, unit), scale * z_unit * source.noise
    if tied:
        values = scale * z_unit * source.data.t + unit * bias.mean(source.data.X)
        f_unit = _spread(values) or unit
        guess = np.r_[source.logs[:-1], max(source.logs[-1], -4)]
        truth = space.process(fit(source.family, space.data(priors, values, f_unit), guess), f_unit)
        truth, prior_noise = truth._replace(noise=math.hypot(g.noise, truth.noise)), truth.noise
    return Estimate(truth, g, prior_noise, scale, tied)
