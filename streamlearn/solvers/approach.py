"""Getting near the optimum cheaply, so that the path has few breakpoints left to pass.

This is sequential minimal optimisation. Uᵀθ = 0 allows two moves: a pair of one kind in opposite
directions, and a real and a bias row against a prior row. Rows must be sorted by kind.
"""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.solvers.jit import entry, inner
from streamlearn.solvers.lanes import WIDTH, Floats, Ints, load, maximum, store, zeros
from streamlearn.solvers.rows import column, next_kink, place
from streamlearn.solvers.state import BIAS, PRIOR, REAL, Rows, State
from streamlearn.solvers.vectors import add_scaled, argmax, clear

_LEAST_CURVATURE = 1e-12
_CACHE_BYTES = 2**25


class Recent(NamedTuple):
    """Columns of Q that were used lately."""

    row: Ints
    columns: Floats


def recent_columns(n: int, features: int, budget: float) -> Recent:
    """With few features, computing a column is about as quick as fetching it, so keep just one."""
    lines = min(n, int(min(_CACHE_BYTES, budget / 4)) // (8 * n + 1)) if features > 16 else 1
    return Recent(np.full(max(lines, 1), -1), zeros(max(lines, 1), n))


@inner
def _gain(rows: Rows, i: int, sign: float) -> float:
    """How fast the dual objective falls as θ_i moves in this direction, intercepts aside."""
    return rows.r[i] + rows.floor[i] if sign > 0 else -rows.r[i] - rows.ceiling[i]


@inner
def _steepest(rows: Rows, start: int, stop: int, sign: float) -> int:
    limit, gains = rows.floor if sign > 0 else rows.ceiling, rows.work[1]
    for i in range(start, stop, WIDTH):
        store(gains, i, sign * (load(rows.r, i) + load(limit, i)))
    return argmax(gains, start, stop)


@inner
def _partner(rows: Rows, start: int, stop: int, i: int, q: Floats) -> int:
    """Return the row to lower as row i, with column q, rises: the best by a quadratic model."""
    gain, gains = _gain(rows, i, 1.0), rows.work[1]
    for j in range(start, stop, WIDTH):
        slope = maximum(gain - load(rows.r, j) - load(rows.ceiling, j), 0.0)
        curvature = maximum(q[i] + load(rows.diagonal, j) - 2.0 * load(q, j), _LEAST_CURVATURE)
        store(gains, j, slope * slope / curvature)
    return argmax(gains, start, stop)


@inner
def _include(s: State, recent: Recent, i: int, sign: float) -> float:
    """Add row i to the move, whose effect on Qθ gathers in `drive`. Return how far it may go."""
    rows = s.rows
    line = i % len(recent.row)
    if recent.row[line] != i:
        recent.row[line] = i
        column(rows, s.kernels, s.at.n, i, recent.columns[line])
    add_scaled(rows.drive, sign, recent.columns[line], s.at.n)
    return abs(next_kink(rows, i, sign) - rows.theta[i])


@inner
def _move(rows: Rows, i: int, sign: float, step: float) -> None:
    stop = next_kink(rows, i, sign)
    rows.theta[i] = stop if step >= abs(stop - rows.theta[i]) else rows.theta[i] + sign * step
    place(rows, i, rows.theta[i])


@inner
def _pair(s: State, recent: Recent, start: int, stop: int, i: int) -> None:
    rows = s.rows
    room = _include(s, recent, i, 1.0)
    j = _partner(rows, start, stop, i, rows.drive)
    room = min(room, _include(s, recent, j, -1.0))
    curvature = max(rows.drive[i] - rows.drive[j], _LEAST_CURVATURE)
    step = min(room, (_gain(rows, i, 1.0) + _gain(rows, j, -1.0)) / curvature)
    _move(rows, i, 1.0, step)
    _move(rows, j, -1.0, step)
    add_scaled(rows.r, -step, rows.drive, s.at.n)


@inner
def _triple(
    s: State, recent: Recent, real: int, bias: int, prior: int, sign: float, slope: float
) -> None:
    rows = s.rows
    room = min(
        _include(s, recent, real, sign),
        _include(s, recent, bias, sign),
        _include(s, recent, prior, -sign),
    )
    curvature = sign * (rows.drive[real] + rows.drive[bias] - rows.drive[prior])
    step = min(room, slope / max(curvature, _LEAST_CURVATURE))
    _move(rows, real, sign, step)
    _move(rows, bias, sign, step)
    _move(rows, prior, -sign, step)
    add_scaled(rows.r, -step, rows.drive, s.at.n)


@entry
def balance(s: State, recent: Recent, start: int, stop: int, excess: float, moves: int) -> float:
    """Take `excess` off Σθ[start:stop], where that costs least. Return what is left of it."""
    rows, sign = s.rows, -math.copysign(1.0, excess)
    for _ in range(moves):
        i = _steepest(rows, start, stop, sign)
        if excess == 0 or _gain(rows, i, sign) == -math.inf:
            return 0.0
        clear(rows.drive, s.at.n)
        step = min(abs(excess), _include(s, recent, i, sign))
        _move(rows, i, sign, step)
        add_scaled(rows.r, -step, rows.drive, s.at.n)
        excess += sign * step
    return excess


@entry
def place_all(s: State) -> None:
    for i in range(s.at.n):
        place(s.rows, i, s.rows.theta[i])


@entry
def descend(s: State, recent: Recent, starts: Ints, ends: Ints, enough: float, moves: int) -> bool:
    """Make the steepest moves. Return whether every slope is now below `enough`.

    Kind k has rows starts[k] to starts[k + 1]. `ends[k]` is left holding its steepest row to
    raise and its steepest to lower.
    """
    rows, count = s.rows, s.at.count
    for _ in range(moves):
        best, move = enough, -1
        for kind in range(3):
            if count[kind]:
                up = ends[kind, 0] = _steepest(rows, starts[kind], starts[kind + 1], 1.0)
                down = ends[kind, 1] = _steepest(rows, starts[kind], starts[kind + 1], -1.0)
                slope = _gain(rows, up, 1.0) + _gain(rows, down, -1.0)
                if slope > best:
                    best, move = slope, kind
        for side in range(2 if count[REAL] and count[BIAS] and count[PRIOR] else 0):
            sign = 1.0 - 2 * side
            slope = _gain(rows, ends[REAL, side], sign) + _gain(rows, ends[BIAS, side], sign)
            slope += _gain(rows, ends[PRIOR, 1 - side], -sign)
            if slope > best:
                best, move = slope, 3 + side
        if move < 0:
            return True
        clear(rows.drive, s.at.n)
        if move < 3:
            _pair(s, recent, starts[move], starts[move + 1], ends[move, 0])
        else:
            side = move - 3
            real, bias, prior = ends[REAL, side], ends[BIAS, side], ends[PRIOR, 1 - side]
            _triple(s, recent, real, bias, prior, 1.0 - 2 * side, best)
    return False
