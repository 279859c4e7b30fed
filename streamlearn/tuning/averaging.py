"""The mean of many surrogates of the bias, each weighted by its probability, and one near to it.

With a few measurements, the likeliest settings are largely chance. So the bias is taken to be a sum
of a few shapes, and the choice of shapes, their sizes and the noise are all integrated over. A
learner has one kernel, so it is given the short sum that predicts most like that average.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.special import rel_entr

from streamlearn.solvers.lanes import Floats
from streamlearn.tuning.posterior import MOST_SHAPES, NOISE, SHAPES, SLOPE, draw, expected
from streamlearn.tuning.shapes import shapes
from streamlearn.tuning.surrogate import Surrogate, Terms, standard, times

_MOST_ROWS = 100  # past this, the likeliest settings are no longer chance
_CANDIDATES = 16
_SPACING = 30  # of the draws whose likelihood is looked at
_MOST_SIGNAL = 6.0  # of a shape's kernel, in the truth's spreads. More raises the condition.
_TIE = 0.02  # how much a shape's probability counts in choosing it, against squared distance
_LEAST_GAIN = 0.03  # in squared distance, for one more shape. The unit is the variance of a mean.


class Average(NamedTuple):
    slope: float
    noise: float
    terms: Terms
    probes: Floats
    mean: Floats  # of t less its multiple of u, at the probes
    gain: float  # in log evidence, of the average over the mode


def _nearest(
    t: Floats,
    K: Floats,
    to_probes: Floats,
    mean: Floats,
    noise: float,
    chance: Floats,
    most: Floats,
) -> dict[int, float]:
    """Return the variances of a few shapes, chosen one by one, that predict nearly `mean`.

    `most` bounds each one's.
    """
    grid = np.exp(2 * np.arange(math.log(noise) - 2, max(math.log(noise), 0) + 4, 0.4))
    candidates = np.argsort(-chance, kind="stable")[:_CANDIDATES].tolist()

    def extended(chosen: dict[int, float], among: Sequence[int]) -> tuple[float, dict[int, float]]:
        A = noise**2 * np.eye(len(t)) + sum(variance * K[k] for k, variance in chosen.items())
        known = 0 * to_probes[0] + sum(variance * to_probes[k] for k, variance in chosen.items())
        losses = []
        for k in among:
            alpha = np.linalg.solve(A + grid[:, None, None] * K[k], t)
            off = alpha @ known.T + grid[:, None] * (alpha @ to_probes[k].T) - mean
            # A needlessly large size would only raise the learner's condition.
            bulk = np.log1p((sum(chosen.values()) + grid) / noise**2)
            doubt = bulk / 4 - np.log(chance[[*chosen, k]] + 1e-4).sum()
            loss = (off**2).mean(axis=1) * len(t) / noise**2 + _TIE * doubt
            losses.append(np.where(grid <= max(most[k], grid[0]), loss, np.inf))
        i, j = divmod(int(np.argmin(losses)), len(grid))
        return losses[i][j], chosen | {among[i]: float(grid[j])}

    # No shape at all is not a choice: one of a small size can still learn from later samples.
    least, best = extended({}, candidates)
    while len(best) < min(MOST_SHAPES, len(K)):
        _, trial = extended(best, [k for k in candidates if k not in best])
        for k in [*trial]:
            loss, trial = extended({j: v for j, v in trial.items() if j != k}, [k])
        if loss > least - _LEAST_GAIN:
            break
        least, best = loss, trial
    return best


def _log_likelihood(t: Floats, variances: Floats, matrices: Floats) -> float:
    A = np.tensordot(variances, matrices, 1)
    return float(-(t @ np.linalg.solve(A, t) + np.linalg.slogdet(A)[1]) / 2)


def average(
    mode: Surrogate, source: Surrogate, zero: float, points: Floats, span: float
) -> Average:
    """Average on the data of `mode`. Predictions are compared at and between `points`.

    `source` is the prior's surrogate, and `zero` the prior's 0 in its units. `span` is the truth's
    spread in the units of the data.
    """
    probes = np.r_[points, (points + np.roll(points, 1, axis=0)) / 2]
    X, t, w, u = mode.data
    n, share, columns = len(t), w / w.sum(), standard(X.shape[1])
    if not (1 < n <= _MOST_ROWS and X.size):
        return Average(mode.slope, mode.noise, mode.terms, probes, mode.mean(probes), 0.0)

    # Each shape gets a spread of 1 over all the samples, as the real ones may lie close together.
    options = [*shapes(mode, source, zero, points)]
    covariances = [shape.kernel.covariance(columns) for shape in options]
    variance = np.array([k.diagonal(points).mean() - k(points, points).mean() for k in covariances])
    variance[variance < 1e-9] = 1
    rows = np.array([k(np.r_[X, probes], X) for k in covariances]) / variance[:, None, None]
    # In this basis the constant drops out and the noise is even.
    basis = np.sqrt(w)[:, None] * null_space(np.sqrt(w)[None])
    rows = (rows - (share @ rows[:, :n])[:, None]) @ basis
    K, to_probes, a, b = basis.T @ rows[:, :n], rows[:, n:], t @ basis, u @ basis

    drawn, alphas = draw(a, b, K, options, span)
    weights, chance = drawn.T @ alphas / len(drawn), (drawn[:, SHAPES:] > 0).mean(axis=0)
    slope, noise = float(b @ weights[SLOPE]), math.exp(np.log(drawn[:, NOISE]).mean() / 2)
    mean = np.einsum("kpi,ki->p", to_probes, weights[SHAPES:])
    most = (_MOST_SIGNAL * span) ** 2 * variance
    chosen = _nearest(a - slope * b, K, to_probes, mean, noise, chance, most)
    terms = [(options[k].kernel, size / variance[k]) for k, size in chosen.items()]

    # A typical draw's likelihood, less the price of having narrowed down its shapes.
    matrices = np.array([np.eye(n - 1), np.outer(b, b), *K])
    typical = np.median([_log_likelihood(a, row, matrices) for row in drawn[::_SPACING]])
    gain = typical - rel_entr(chance, expected(options)).sum() - mode.log_prior
    matrices[SHAPES] = basis.T @ mode.covariance(X) @ basis
    gain -= _log_likelihood(a, np.array([mode.noise**2, 1, 1]), matrices[: SHAPES + 1])
    return Average(slope, noise, terms, probes, mean + share @ (t - slope * u), gain)


def hedged(found: Average, chance: float, other: Surrogate, slope: float, level: float) -> Average:
    """Mix in the rival account, that t = level + slope·u + `other`. `found` has this chance."""
    rest = 1 - chance
    return found._replace(
        slope=chance * found.slope + rest * slope,
        noise=found.noise**chance * other.noise**rest,
        terms=times(found.terms, math.sqrt(chance)) + times(other.terms, math.sqrt(rest)),
        mean=chance * found.mean + rest * (level + other.mean(found.probes)),
    )
