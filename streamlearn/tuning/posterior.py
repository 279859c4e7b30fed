"""The prior over sums of shapes, and draws from the posterior.

A bias may have a term that the prior leaves out, a main shape, and lesser shapes beside that one.
Without the lesser ones, a bias that is nearly simple would be taken for simple.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import comb

from streamlearn.solvers import cholesky
from streamlearn.solvers.lanes import Floats, padded, zeros
from streamlearn.solvers.sampling import EMPTY, SAME, Moves, Target, Walker, walk
from streamlearn.tuning.kinds import KINDS, Shape

NOISE, SLOPE, SHAPES = range(3)  # the first matrices. Those of shapes follow.
# After the places of the noise and the slope come these, and then a second lesser shape's.
_TERM, _MAIN, _LESSER, _PLACES = 2, 3, 4, 6
MOST_SHAPES = _PLACES - _TERM
# The chance of no shape, of a main one, and of one or two more; without a term, and with one.
_COUNTS = np.array([[0.15, 0.23, 0.09, 0.21], [0.28, 0.02, 0.01, 0.01]])
_SLOPED = 0.25, 0.5, 0.75  # the chance of a wrong scale: alone, with a term, with a main shape
# Sizes are log-normal, and a shape's grows with the noise, as in `Target.sizes`.
_USUAL_NOISE, _NOISE_DOUBT, _USUAL_SLOPE, _SLOPE_DOUBT = 0.065, 1.2, 1.2, 0.47
_SIZE_DOUBT, _WITH_NOISE, _LESSER_SIZE = 1.0, 0.6, 0.2
_FEWEST_CHECKS = 4  # any shape fits fewer differences between samples, so shapes are then smaller

_STEPS, _DRAWS, _UNSETTLED = 60_000, 1200, 120
_TURNS = 0.13, 0.07, 0.1, 0.4, 0.15, 0.15  # each place's share of the steps
_FILLING = 0.8  # the share of the moves to a slope's or shape's place that put one there
_FILLED = np.arange(2**_PLACES)[:, None] >> np.arange(_PLACES) & 1  # every set of places


def _choices(options: Sequence[Shape]) -> Floats:
    """Return each shape's chance, with a row for each place from the term's on, if it is filled."""
    kinds = [KINDS[shape.kind] for shape in options]
    odds = np.transpose([(k.term, k.main, k.lesser, k.lesser) for k in kinds])
    odds *= [shape.share for shape in options]
    return odds / np.maximum(odds.sum(axis=1, keepdims=True), 1e-300)


def _chances() -> Floats:
    """Return the prior of each set of filled places."""
    term, main, lesser = _FILLED[:, _TERM], _FILLED[:, _MAIN], _FILLED[:, _LESSER:].sum(axis=1)
    prior = _COUNTS[term, main + lesser] / comb(_PLACES - _LESSER, lesser)
    sloped = np.take(_SLOPED, np.where(main, 2, term))
    prior *= np.where(_FILLED[:, SLOPE], sloped, 1 - sloped)
    return prior * _FILLED[:, NOISE] * (main | (lesser == 0))


def expected(options: Sequence[Shape]) -> Floats:
    """Return how many times each shape is in the sum, on average under the prior."""
    return _chances() @ _FILLED[:, _TERM:] @ _choices(options)


def _moves(choices: Floats) -> Moves:
    random = np.random.RandomState(0)
    place, matrix = random.choice(_PLACES, _STEPS, p=_TURNS), np.full(_STEPS, SLOPE)
    for own, p in enumerate(choices, _TERM):
        turns = place == own
        matrix[turns] = SHAPES + random.choice(len(p), turns.sum(), p=p) if p.any() else EMPTY
    matrix[random.rand(_STEPS) > _FILLING] = EMPTY
    matrix[(place == NOISE) | (random.rand(_STEPS) < 0.15)] = SAME
    kept = np.where(place == NOISE, 0.92, random.choice([0.0, 0.8], _STEPS))
    return Moves(place, matrix, kept, random.randn(_STEPS), np.log(random.rand(_STEPS)))


def draw(
    t: Floats, u: Floats, K: Floats, options: Sequence[Shape], span: float
) -> tuple[Floats, Floats]:
    """Return each matrix's variance, and α, with a row for each draw.

    t = noise + slope·u + shapes, whose matrices are K. `span` is the truth's spread.
    """
    n = len(t)
    matrices = zeros(SHAPES + len(K), n, padded(n))
    matrices[..., :n] = [np.eye(n), np.outer(u, u), *K]
    # A scale or shape that is fitted to a small part of the prior's range would spoil the rest.
    covered = min(1, 2 / span)
    slope, unit = _USUAL_SLOPE * covered**3, span * covered * min(1, n / _FEWEST_CHECKS) ** 2
    sizes = [
        (math.log(span * _USUAL_NOISE), _NOISE_DOUBT, 0),
        (math.log(slope), _SLOPE_DOUBT, 0),
        *((math.log(unit * KINDS[s.kind].size), _SIZE_DOUBT, _WITH_NOISE) for s in options),
    ]
    shifts = np.where(np.arange(_PLACES) >= _LESSER, math.log(_LESSER_SIZE), 0.0)
    # The moves alone would fill each place with the chance `_FILLING`.
    odds = _chances() / np.where(_FILLED, _FILLING, 1 - _FILLING).prod(axis=1)
    target = Target(t, matrices, np.array(sizes), shifts, np.log(odds + 1e-300))
    # At the start all is noise, so that the walk is drawn to the largest effects first.
    walker = Walker(
        np.array([NOISE] + [EMPTY] * (_PLACES - 1)),
        np.array([1.5] + [0.0] * (_PLACES - 1)),
        np.zeros(_PLACES),
        cholesky.allocate(n, 1),
        zeros(padded(n + 1)),
    )
    variances, alphas = np.zeros((_DRAWS, len(matrices))), np.zeros((_DRAWS, n))
    walk(target, _moves(_choices(options)), walker, variances, alphas)
    return variances[_UNSETTLED:], alphas[_UNSETTLED:]
