"""What the samples say about the truth, the prior's bias, and the noise in each."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from streamlearn.kernels import RBF, Linear, Matern
from streamlearn.solvers.lanes import Floats
from streamlearn.solvers.table import Y, Z
from streamlearn.tuning.averaging import average, hedged
from streamlearn.tuning.matching import TUBE, match
from streamlearn.tuning.screening import enriched, screen
from streamlearn.tuning.space import Process, Space
from streamlearn.tuning.surrogate import summed, times

_CURVED = RBF(), Matern(nu=2.5)
_ANY = *_CURVED, Linear()
MOST_ROWS = 300  # of each kind; a fit's time grows with their cube
_FEWEST_TO_DOUBT = 5  # real samples, before the prior may be scaled or found useless
# The size in f of the prior's kernel, and of g's. As f = z − g, a tight f would also shrink g.
_ROOM = 4.0
# The logarithm of the odds that a prior is of use, and what is added for each unit of log `span`.
_ODDS_OF_USE, _ODDS_UNSEEN = -1.0, 4.0
_LEAST_CHANCE, _MOST_CHANCE = 0.2, 0.8  # of use; between them, the two accounts are mixed
_MOST_SPAN = 5.0  # the truth's spread, over that of the measurements
_OTHER_UNITS = 30.0
_PROBES = 100  # samples at which surrogates are compared
_NO_USE = 1e-3  # the scale of a useless prior, as a share of the measurements' spread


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


def _first_scale(unit: float, seen: float, z_unit: float) -> float:
    """Return 1, unless the prior's spreads, at the real samples and in all, show other units."""
    low, high = sorted([unit / seen, unit / z_unit])
    return unit / seen if low > _OTHER_UNITS or high < 1 / _OTHER_UNITS else 1.0


def estimate(names: Sequence[str], table: Floats, for_svr: bool) -> Estimate:
    """Fit the prior z, then y = scale · z − g at the real samples, then f = scale · z − g."""
    space, is_real = Space(names, table), ~np.isnan(table[:, Y])
    reals, priors = some(table[is_real]), some(table[~np.isnan(table[:, Z])])
    y, tied = reals[:, Y], 2 * is_real.sum() <= len(table)
    unit = _spread(y) or _spread(priors[:, Z]) or 1.0
    z_unit = _spread(priors[:, Z]) or unit

    if len(priors):
        source = enriched(_CURVED, space.data(priors, priors[:, Z], z_unit))
    if not len(reals):
        truth = space.process(source.terms, source.noise, z_unit)
        noisy = truth._replace(noise=z_unit / 10)
        return Estimate(noisy, noisy._replace(signal=truth.signal / 10), truth.noise, 1.0, tied)
    # A squared loss cannot ignore a gross error, so its noise has to allow for them.
    plain = screen(_ANY, space.data(reals, y, unit), robust=for_svr)
    truth = space.process(plain.surrogate.terms, plain.surrogate.noise, unit)
    if not len(priors):
        return Estimate(truth, truth._replace(signal=truth.signal / 3), truth.noise, 1.0, tied)

    middle = float(np.median(priors[:, Z]))
    guessed = middle + z_unit * source.mean(space.points(reals))
    z = np.where(np.isnan(reals[:, Z]), guessed, reals[:, Z])
    doubted, seen = len(reals) >= _FEWEST_TO_DOUBT, _spread(z)
    start = _first_scale(unit, seen, z_unit) if doubted and seen else 1.0
    gaps, least = space.data(reals, y - start * z, unit), min(unit / start, z_unit)
    if doubted:
        gaps = gaps._replace(u=(z - np.median(z)) / least)
    mode, evidence = screen(_ANY, gaps, robust=for_svr)
    # A few real samples may miss most of the truth's range; the prior shows by how much.
    span = min(max(z_unit / (seen or z_unit), 1 / _MOST_SPAN), _MOST_SPAN)
    bias = average(mode, source, -middle / z_unit, space.points(some(table, _PROBES)), span)
    scale, no_use = start + bias.slope * unit / least, _NO_USE * unit / z_unit
    evidence += max(bias.gain, 0) + _ODDS_OF_USE + _ODDS_UNSEEN * math.log(max(span, 1))
    chance = float(expit(evidence - plain.evidence)) if doubted else 1.0
    if doubted and (chance * scale <= no_use or chance < _LEAST_CHANCE):
        # With next to no prior, f = −g; tied by prior samples, each bears half the cost.
        alone = table[is_real]
        alone[:, Z] = np.nan
        truth = estimate(names, alone, for_svr).truth  # in the real samples' own standard units
        half = truth._replace(signal=truth.signal * math.sqrt(1 + tied))
        return Estimate(half, half, truth.noise / 10, no_use, tied)
    if chance < _MOST_CHANCE:
        ignored = -start * least / unit  # the slope that takes the prior out again
        level = np.median(gaps.t - ignored * gaps.u)
        bias, scale = hedged(bias, chance, plain.surrogate, ignored, level), chance * scale

    gain, tube = match(bias, gaps) if for_svr else (1.0, TUBE)
    terms = times(bias.terms, math.sqrt(gain))
    g = space.process(terms, bias.noise, unit)._replace(tube=tube)
    prior_noise = scale * z_unit * source.noise
    if tied:
        own = times(source.terms, _ROOM * scale * z_unit / unit)
        # A part that outgrew the prior's would raise the condition, which costs the prior's fit.
        room = max(summed(own)[1], _ROOM) / summed(terms)[1]
        terms = own + times(terms, min(max(room, 1), _ROOM))
        noise = math.hypot(bias.noise, prior_noise / unit)
        truth = space.process(terms, noise, unit)._replace(tube=tube)
    return Estimate(truth, g, prior_noise, scale, tied)
