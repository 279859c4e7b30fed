"""A Metropolis walk over Gaussian processes whose covariance is a sum of a few given matrices.

Each place in the sum is empty or holds a matrix, whose log deviation is linear in standard normal
numbers: its place's and the first place's. Every move leaves those numbers' prior as it is.
"""

import math
from typing import NamedTuple

from streamlearn.solvers import cholesky
from streamlearn.solvers.jit import entry, inner
from streamlearn.solvers.lanes import Floats, Ints
from streamlearn.solvers.vectors import add_scaled, clear

EMPTY, SAME = -1, -2
_RIDGE, _LEAST_VARIANCE = 1e-13, 1e-8


class Target(NamedTuple):
    t: Floats
    matrices: Floats  # their rows are padded to whole lanes
    sizes: Floats  # for each: its log deviation's mean, and its factors of the two normal numbers
    shifts: Floats  # for each place: what it adds to a log deviation
    log_odds: Floats  # for each set of filled places, whose bits are its index


class Moves(NamedTuple):
    """One entry for each step."""

    place: Ints
    matrix: Ints  # or EMPTY or SAME
    kept: Floats  # the correlation of the place's new number with its old one
    normal: Floats
    threshold: Floats  # the logarithm of a uniform number


class Walker(NamedTuple):
    matrix: Ints  # for each place
    number: Floats
    variance: Floats  # scratch
    factor: cholesky.Factor
    alpha: Floats  # the covariance's inverse, times t


@inner
def _variance(target: Target, walker: Walker, place: int) -> float:
    size = target.sizes[walker.matrix[place]]
    log = size[0] + size[1] * walker.number[place] + size[2] * walker.number[0]
    return max(math.exp(2 * (log + target.shifts[place])), _LEAST_VARIANCE)


@inner
def _log_density(target: Target, walker: Walker) -> float:
    """Factor the covariance. Return the log likelihood and odds, less a constant."""
    factor, column, filled = walker.factor, walker.factor.work[0], 0
    for place in range(len(walker.matrix)):
        if walker.matrix[place] != EMPTY:
            walker.variance[place] = _variance(target, walker, place)
            filled += 1 << place
    value = target.log_odds[filled]
    clear(factor.inverse, len(target.t))
    clear(factor.solved[0], len(target.t))
    for i in range(len(target.t)):
        clear(column, i + 1)
        for place in range(len(walker.matrix)):
            if walker.matrix[place] != EMPTY:
                line = target.matrices[walker.matrix[place], i]
                add_scaled(column, walker.variance[place], line, i + 1)
        factor.solved[0, i] = target.t[i]
        ridge = _RIDGE * column[i]
        column[i] += ridge
        cholesky.append(factor, i, column, ridge)
        value += math.log(factor.inverse[i]) - factor.solved[0, i] ** 2 / 2
    return value


@entry
def walk(target: Target, moves: Moves, walker: Walker, variances: Floats, alphas: Floats) -> None:
    """Take the steps. At even intervals, note each matrix's variance, and α, in a new row."""
    n, interval, density = len(target.t), len(moves.place) // len(alphas), -math.inf
    for step in range(interval * len(alphas)):
        place, kept = moves.place[step], moves.kept[step]
        matrix, number = walker.matrix[place], walker.number[place]
        if moves.matrix[step] != SAME:
            walker.matrix[place] = moves.matrix[step]
        walker.number[place] = kept * number + math.sqrt(1 - kept**2) * moves.normal[step]
        if matrix != EMPTY or walker.matrix[place] != EMPTY:
            proposed = _log_density(target, walker)
            if proposed - density > moves.threshold[step]:
                density = proposed
                cholesky.solve_upper(walker.factor, n, walker.factor.solved[0], walker.alpha)
            else:
                walker.matrix[place], walker.number[place] = matrix, number
        if (step + 1) % interval == 0:
            for place in range(len(walker.matrix)):
                if walker.matrix[place] != EMPTY:
                    variance = _variance(target, walker, place)
                    variances[step // interval, walker.matrix[place]] += variance
            for i in range(n):
                alphas[step // interval, i] = walker.alpha[i]
