"""The mean of many surrogates of the bias, each weighted by its probability, and one near to it.

With a few measurements, the likeliest settings are largely chance. So the bias is taken to be a sum
of a few shapes, and the choice of shapes, their sizes and the noise are all integrated over. A
learner has one kernel, so it is given the short sum that predicts most like that average.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space

from streamlearn.solvers import cholesky
from streamlearn.solvers.gram import gram
from streamlearn.solvers.lanes import Floats, padded, zeros
from streamlearn.solvers.sampling import EMPTY, SAME, Moves, Target, Walker, walk
from streamlearn.tuning.shapes import Shape, shapes
from streamlearn.tuning.surrogate import Surrogate, Terms, standard

# The first matrices, and the places that are kept for them. Those of shapes follow.
_NOISE, _SLOPE, _SHAPES = range(3)
_COUNTS = 0.24, 0.68, 0.04, 0.025, 0.015  # the chance of no shape, of one, and so on
_PLACES = len(_COUNTS) - 1
_SLOPED = 0.55  # the chance that the prior's scale is wrong
# Sizes are log-normal, and a shape's grows with the noise, as in `Target.sizes`.
_USUAL_NOISE, _NOISE_DOUBT, _USUAL_SLOPE, _SIZE_DOUBT, _WITH_NOISE = 0.065, 1.2, 2.75, 1.0, 0.6
_STEPS, _DRAWS, _UNSETTLED = 24_000, 1200, 120
_FILLING = 0.8  # the share of the moves to a shape's place that put one there

_MOST_ROWS = 100  # past this, the likeliest settings are no longer chance
_CANDIDATES = 16
_TIE = 0.02  # how much a shape's probability counts in choosing it, against squared distance
_LEAST_GAIN = 0.03  # in squared distance, for one more shape. The unit is the variance of a mean.


class Average(NamedTuple):
    slope: float
    noise: float
    terms: Terms
    probes: Floats
    mean: Floats  # of t less its multiple of u, at the probes
    gain: float  # in log evidence, of these terms over the mode


def summed(terms: Terms) -> tuple[Any, float]:
    """Return one kernel for the terms, and its signal, which is the largest one's."""
    (kernel, first), *others = sorted(terms, key=lambda term: -term[1])
    return sum((k * (variance / first) for k, variance in others), kernel), math.sqrt(first)


def _moves(odds: Floats) -> Moves:
    random = np.random.RandomState(0)
    place = random.choice(_SHAPES + _PLACES, _STEPS, p=[0.13, 0.07] + [0.8 / _PLACES] * _PLACES)
    shape = _SHAPES + random.choice(len(odds), _STEPS, p=odds / odds.sum())
    matrix = np.where(place == _SLOPE, _SLOPE, shape)
    matrix[random.rand(_STEPS) > np.where(place == _SLOPE, _SLOPED, _FILLING)] = EMPTY
    matrix[(place == _NOISE) | (random.rand(_STEPS) < 0.15)] = SAME
    kept = np.where(place == _NOISE, 0.92, random.choice([0.0, 0.8], _STEPS))
    return Moves(place, matrix, kept, random.randn(_STEPS), np.log(random.rand(_STEPS)))


def _draw(
    t: Floats, u: Floats, K: Floats, options: Sequence[Shape], span: float
) -> tuple[Floats, Floats]:
    """Draw from the posterior. Return each matrix's variance, and α, with a row for each draw."""
    n = len(t)
    matrices = zeros(_SHAPES + len(K), n, padded(n))
    matrices[..., :n] = [np.eye(n), np.outer(u, u), *K]
    sizes = [
        (math.log(span * _USUAL_NOISE), _NOISE_DOUBT, 0),
        (math.log(_USUAL_SLOPE), _SIZE_DOUBT, 0),
        *((math.log(span * shape.size), _SIZE_DOUBT, _WITH_NOISE) for shape in options),
    ]
    # The moves alone would make the number of shapes binomial.
    offered = [math.comb(_PLACES, k) * (_FILLING / (1 - _FILLING)) ** k for k in range(_PLACES + 1)]
    target = Target(t, matrices, np.array(sizes), np.log(np.divide(_COUNTS, offered)), _SHAPES)
    walker = Walker(
        np.array([_NOISE] + [EMPTY] * (1 + _PLACES)),
        np.array([1.5] + [0.0] * (1 + _PLACES)),
        np.zeros(_SHAPES + _PLACES),
        cholesky.allocate(n, 1),
        zeros(padded(n + 1)),
    )
    variances, alphas = np.zeros((_DRAWS, len(matrices))), np.zeros((_DRAWS, n))
    walk(target, _moves(np.array([shape.odds for shape in options])), walker, variances, alphas)
    return variances[_UNSETTLED:], alphas[_UNSETTLED:]


def _nearest(
    t: Floats, K: Floats, to_probes: Floats, mean: Floats, noise: float, chance: Floats
) -> dict[int, float]:
    """Return the variances of a few shapes, chosen one by one, that predict nearly `mean`."""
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
            losses.append((off**2).mean(axis=1) * len(t) / noise**2 + _TIE * doubt)
        i, j = divmod(int(np.argmin(losses)), len(grid))
        return losses[i][j], chosen | {among[i]: float(grid[j])}

    # No shape at all is not a choice: one of a small size can still learn from later samples.
    least, best = extended({}, candidates)
    while len(best) < min(_PLACES, len(K)):
        _, trial = extended(best, [k for k in candidates if k not in best])
        for k in [*trial]:
            loss, trial = extended({j: v for j, v in trial.items() if j != k}, [k])
        if loss > least - _LEAST_GAIN:
            break
        least, best = loss, trial
    return best


def average(mode: Surrogate, source: Surrogate, points: Floats, span: float) -> Average:
    """Average on the data of `mode`. Predictions are compared at and between `points`.

    `source` is the prior's surrogate, and `span` the truth's spread in the units of the data.
    """
    probes = np.r_[points, (points + np.roll(points, 1, axis=0)) / 2]
    X, t, w, u = mode.data
    n, share, columns = len(t), w / w.sum(), standard(X.shape[1])
    if not (1 < n <= _MOST_ROWS and X.size):
        return Average(mode.slope, mode.noise, mode.terms, probes, mode.mean(probes), 0.0)

    # In this basis the constant drops out and the noise is even. Each shape gets a spread of 1.
    basis = np.sqrt(w)[:, None] * null_space(np.sqrt(w)[None])
    options = [*shapes(mode, source, points)]
    rows = np.array([gram(shape.kernel.form(columns), np.r_[X, probes], X) for shape in options])
    rows = (rows - (share @ rows[:, :n])[:, None]) @ basis
    K = basis.T @ rows[:, :n]
    variance = K.trace(axis1=1, axis2=2) / (w.sum() - share @ w)
    variance[variance < 1e-9] = 1
    K, to_probes = (part / variance[:, None, None] for part in (K, rows[:, n:]))

    drawn, alphas = _draw(t @ basis, u @ basis, K, options, span)
    weights = drawn.T @ alphas / len(drawn)
    slope, noise = float(u @ basis @ weights[_SLOPE]), math.exp(np.log(drawn[:, _NOISE]).mean() / 2)
    mean, rest = np.einsum("kpi,ki->p", to_probes, weights[_SHAPES:]), t - slope * u
    chosen = _nearest(
        rest @ basis, K, to_probes, mean, noise, (drawn[:, _SHAPES:] > 0).mean(axis=0)
    )
    terms = [(options[k].kernel, size / variance[k]) for k, size in chosen.items()]

    def likelihood(K: Floats, noise: float) -> float:
        A = K + np.outer(u @ basis, u @ basis) + noise**2 * np.eye(n - 1)
        return float(-(t @ basis @ np.linalg.solve(A, t @ basis) + np.linalg.slogdet(A)[1]) / 2)

    odds = np.array([shape.odds for shape in options])
    ours = likelihood(np.tensordot([*chosen.values()], K[[*chosen]], 1), noise)
    theirs = likelihood(basis.T @ mode.covariance(X) @ basis, mode.noise) + mode.log_prior
    gain = ours + np.log(odds[[*chosen]] / odds.sum()).sum() - theirs
    return Average(slope, noise, terms, probes, mean + share @ rest, gain)
