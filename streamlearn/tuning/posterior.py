"""The prior over sums of shapes, and draws from the posterior."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import comb

from streamlearn.solvers import cholesky
from streamlearn.solvers.lanes import Floats, padded, zeros
from streamlearn.solvers.sampling import EMPTY, SAME, Moves, Target, Walker, walk
from streamlearn.tuning.shapes import Shape

# The first matrices, and the places that are kept for them. Those of shapes follow.
NOISE, SLOPE, SHAPES = range(3)
_COUNTS = 0.22, 0.68, 0.05, 0.033, 0.017  # the chance of no shape, of one, and so on
MOST_SHAPES = len(_COUNTS) - 1
_SLOPED = 0.25, 0.8  # the chance that the prior's scale is wrong, with no shape and with some
# Sizes are log-normal, and a shape's grows with the noise, as in `Target.sizes`.
_USUAL_NOISE, _NOISE_DOUBT, _USUAL_SLOPE, _SIZE_DOUBT, _WITH_NOISE = 0.065, 1.2, 0.9, 1.0, 0.6

_STEPS, _DRAWS, _UNSETTLED = 60_000, 1200, 120
_FILLING = 0.8  # the share of the moves to a slope's or shape's place that put one there


def _moves(odds: Floats) -> Moves:
    random, turns = np.random.RandomState(0), [0.13, 0.07] + [0.8 / MOST_SHAPES] * MOST_SHAPES
    place = random.choice(len(turns), _STEPS, p=turns)
    shape = SHAPES + random.choice(len(odds), _STEPS, p=odds / odds.sum())
    matrix = np.where(place == SLOPE, SLOPE, shape)
    matrix[random.rand(_STEPS) > _FILLING] = EMPTY
    matrix[(place == NOISE) | (random.rand(_STEPS) < 0.15)] = SAME
    kept = np.where(place == NOISE, 0.92, random.choice([0.0, 0.8], _STEPS))
    return Moves(place, matrix, kept, random.randn(_STEPS), np.log(random.rand(_STEPS)))


def _log_odds() -> Floats:
    """Return the prior of each set of filled places, over its chance under the moves alone."""
    filled = np.arange(2 ** (SHAPES + MOST_SHAPES))[:, None] >> np.arange(SHAPES + MOST_SHAPES) & 1
    count = filled[:, SHAPES:].sum(axis=1)
    sloped = np.where(count, _SLOPED[1], _SLOPED[0])
    prior = np.take(_COUNTS, count) / comb(MOST_SHAPES, count)
    prior *= np.where(filled[:, SLOPE], sloped, 1 - sloped)
    return np.log(prior / np.where(filled, _FILLING, 1 - _FILLING).prod(axis=1))


def draw(
    t: Floats, u: Floats, K: Floats, options: Sequence[Shape], span: float
) -> tuple[Floats, Floats]:
    """Return each matrix's variance, and α, with a row for each draw.

    t = noise + slope·u + shapes, whose matrices are K. `span` is the truth's spread.
    """
    n = len(t)
    matrices = zeros(SHAPES + len(K), n, padded(n))
    matrices[..., :n] = [np.eye(n), np.outer(u, u), *K]
    # A scale that is fitted to a small part of the prior's range would spoil the rest.
    slope = _USUAL_SLOPE * min(1, 2 / span) ** 3
    sizes = [
        (math.log(span * _USUAL_NOISE), _NOISE_DOUBT, 0),
        (math.log(slope), _SIZE_DOUBT, 0),
        *((math.log(span * shape.size), _SIZE_DOUBT, _WITH_NOISE) for shape in options),
    ]
    target = Target(t, matrices, np.array(sizes), _log_odds())
    # At the start all is noise, so that the walk is drawn to the largest effects first.
    walker = Walker(
        np.array([NOISE] + [EMPTY] * (1 + MOST_SHAPES)),
        np.array([1.5] + [0.0] * (1 + MOST_SHAPES)),
        np.zeros(SHAPES + MOST_SHAPES),
        cholesky.allocate(n, 1),
        zeros(padded(n + 1)),
    )
    variances, alphas = np.zeros((_DRAWS, len(matrices))), np.zeros((_DRAWS, n))
    walk(target, _moves(np.array([shape.odds for shape in options])), walker, variances, alphas)
    return variances[_UNSETTLED:], alphas[_UNSETTLED:]
