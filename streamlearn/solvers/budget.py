"""Kernel LMS and the kernel perceptron: a sum of kernels on at most `budget` centres.

A new centre past the budget is weighed against one old centre, each in turn. One of the two is
projected on the centre most like it, by what that loses of the function's norm.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.solvers.gram import Form, from_tiles, kernel_row, own_kernel, reach, to_tiles
from streamlearn.solvers.jit import hot_entry, inner
from streamlearn.solvers.lanes import TILE, Floats, padded, zeros
from streamlearn.solvers.one_pass import (
    LEVEL,
    MEAN,
    OWN,
    SQUARES,
    TOTALS,
    WEIGHT,
    OnePassSolver,
    Routines,
    check_shapes,
    inverse_spread,
    observe,
    rows_in,
)
from streamlearn.solvers.table import W, Y
from streamlearn.solvers.vectors import dot

_ADDED = TOTALS  # how many centres there have ever been; the last entry of `totals`
_ROW, _POINT, _SCORES = range(3)  # the rows of `work`
_FAVOUR = 30.0  # for a novel centre. With less, old ones far behind a drift would never leave.


class _State(NamedTuple):
    rate: float  # 0 for the perceptron
    budget: int
    given: Form
    form: Form
    table: Floats
    totals: Floats
    tiles: Floats
    alpha: Floats  # a row for each score
    work: Floats


@inner
def _follow_moments(s: _State) -> None:
    d, varying = s.table.shape[1], 0
    for j in range(d):
        varying += s.table[SQUARES, j] > 0
    gain = 1 / reach(varying)
    for k in range(len(s.form)):
        for j in range(d):
            scale, centre = s.given[k, 2 * j], s.given[k, 2 * j + 1]
            if scale != scale:
                s.form[k, 2 * j] = gain * inverse_spread(s.table, s.totals, j)
            if centre != centre:
                s.form[k, 2 * j + 1] = s.table[MEAN, j]


@inner
def _row(s: _State, x: Floats) -> int:
    """Fill in each centre's kernel at x. Return how many entries that takes."""
    n = (min(int(s.totals[_ADDED]), s.budget) + TILE) // TILE * TILE
    kernel_row(s.form, s.tiles, n, x[: s.table.shape[1]], s.work[_ROW])
    return n


@inner
def _fill(s: _State, x: Floats, out: Floats) -> float:
    n = _row(s, x)
    for k in range(len(s.alpha)):
        out[k] = dot(s.alpha[k], s.work[_ROW], n)
    return out[0] + s.totals[LEVEL]


@inner
def _heir(s: _State, i: int) -> tuple[int, float, float, float]:
    """Return the centre most like centre i, the projection's gain, its loss, and the share lost."""
    point, row = s.work[_POINT], s.work[_ROW]
    for j in range(s.table.shape[1]):
        point[j] = s.tiles[i // TILE, j, i % TILE]
    _row(s, point)
    heir, best = i, 0.0
    for other in range(s.budget + 1):
        if row[other] ** 2 > best and other != i:
            # A short centre would need a huge coefficient.
            own = max(own_kernel(s.form, s.tiles, other), 1.0)
            if row[other] ** 2 > best * own:
                heir, best = other, row[other] ** 2 / own
    own = own_kernel(s.form, s.tiles, heir)
    kept, gain = (row[heir] ** 2 / own, row[heir] / own) if best and own > 0 else (0.0, 0.0)
    squares = 0.0
    for k in range(len(s.alpha)):
        squares += s.alpha[k, i] ** 2
    return heir, gain, squares * (row[i] - kept), 1 - kept / row[i] if row[i] > 0 else 0.0


@inner
def _prune(s: _State) -> None:
    """Free the spare place."""
    new, old = s.budget, int(s.totals[_ADDED]) % s.budget
    (heir, gain, loss, novelty), rival = _heir(s, new), _heir(s, old)
    leaving = old if rival[2] < (1 + _FAVOUR * novelty**3) * loss else new
    if leaving == old:
        heir, gain = rival[0], rival[1]
        for j in range(s.table.shape[1]):
            s.tiles[old // TILE, j, old % TILE] = s.tiles[new // TILE, j, new % TILE]
    for k in range(len(s.alpha)):
        s.alpha[k, heir] += gain * s.alpha[k, leaving]
        s.alpha[k, leaving] = s.alpha[k, new]
        s.alpha[k, new] = 0.0


@inner
def _seat(s: _State, x: Floats) -> int:
    """Write x in the spare place, whose coefficients are 0."""
    i = min(int(s.totals[_ADDED]), s.budget)
    for j in range(s.table.shape[1]):
        s.tiles[i // TILE, j, i % TILE] = x[j]
    return i


@inner
def _least_mean_squares(s: _State, sample: Floats) -> bool:
    i = _seat(s, sample)
    error, own = sample[Y] - _fill(s, sample, s.work[_SCORES]), own_kernel(s.form, s.tiles, i)
    if not (own > 1e-100 and math.isfinite(error * own)):
        return False
    # Near a dot-product kernel's centre, the whole correction would take an unbounded slope.
    s.alpha[0, i] = min(s.rate * sample[W], 1.0) * error / max(own, 1.0)
    return True


@inner
def _perceptron(s: _State, sample: Floats) -> bool:
    scores, right = s.work[_SCORES], int(sample[Y])
    _fill(s, sample, scores)
    rival = int(right == 0)
    for k in range(len(s.alpha)):
        if k != right and scores[k] > scores[rival]:
            rival = k
    if scores[right] > scores[rival]:
        return False
    i = _seat(s, sample)
    s.alpha[right, i], s.alpha[rival, i] = sample[W] / 2, -sample[W] / 2
    return True


@hot_entry
def _learn(s: _State, samples: Floats) -> bool:
    for sample in samples:
        if sample[W] > 0:
            observe(s.table, s.totals, sample)
            _follow_moments(s)
            if _least_mean_squares(s, sample) if s.rate else _perceptron(s, sample):
                if s.totals[_ADDED] >= s.budget:
                    _prune(s)
                s.totals[_ADDED] += 1
        elif s.totals[WEIGHT] > 0:
            _follow_moments(s)
    return True


@hot_entry
def _score(s: _State, out: Floats, x: Floats) -> float:
    return _fill(s, x, out)


@hot_entry
def _score_many(s: _State, out: Floats, points: Floats, means: Floats) -> None:
    for i in range(len(points)):
        means[i] = _fill(s, points[i], out[i])


class Centres(OnePassSolver):
    """`form` has NaN for each scale or centre that is to follow the running moments.

    The table's own rows are the centres. The rest has a row for each score: `totals`, then α.
    """

    def __init__(
        self,
        form: Form,
        rate: float,
        budget: int,
        scores: int,
        table: Floats,
        rest: Floats,
    ) -> None:
        features, capacity = table.shape[1], padded(budget + 1, TILE)
        if not rest.size:
            table, rest = np.zeros((OWN, features)), np.zeros((scores, _ADDED + 1))
        n = len(table) - OWN
        check_shapes(n >= 0 and rest.shape == (scores, _ADDED + 1 + n))
        check_shapes(n == min(rest[0, _ADDED], budget) and rest[0, _ADDED] < 2**53)
        tiles, alpha = zeros(capacity // TILE, features, TILE), zeros(scores, capacity)
        tiles[: padded(n, TILE) // TILE], alpha[:, :n] = (
            to_tiles(table[OWN:]),
            rest[:, _ADDED + 1 :],
        )
        self._state = _State(
            rate,
            budget,
            form,
            np.where(np.isnan(form), 0.0, form),
            np.array(table[:OWN], order="C"),
            np.array(rest[0, : _ADDED + 1]),
            tiles,
            alpha,
            zeros(3, padded(max(capacity, features, scores))),
        )
        routines = Routines(_learn, _score, _score_many)
        super().__init__(routines, self._state, scores, 3 * capacity * len(form) * (10 + features))
        if n:
            self.learn_many(self._sample)  # of weight 0, which only sets the kernel

    def arrays(self, order: Sequence[int] | None = None) -> tuple[Floats, Floats]:
        s = self._state
        n = min(int(self.totals[_ADDED]), s.budget)
        alpha = rows_in(order or range(len(s.alpha)), s.alpha[:, :n])
        return (
            np.vstack([s.table, from_tiles(s.tiles, n)]),
            np.hstack([np.tile(self.totals, (len(alpha), 1)), alpha]),
        )
