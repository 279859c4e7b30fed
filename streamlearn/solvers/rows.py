"""What is done to all rows at once: columns of Q, residuals, and the check of optimality."""

import math

from streamlearn.solvers.gram import kernel_row
from streamlearn.solvers.jit import entry, hot_entry, inner
from streamlearn.solvers.lanes import (
    TILE,
    WIDTH,
    Floats,
    highest,
    load,
    magnitude,
    maximum,
    minimum,
    splat,
    store,
    total,
)
from streamlearn.solvers.state import BIAS, PRIOR, REAL, Kernels, Rows, State
from streamlearn.solvers.vectors import add_scaled

ROUNDING = 4.4e-16  # of a residual, for each unit of the condition A
THIN_TUBE = 1e-16  # stands for ε = 0, so that only margin rows have equal limits on h


@inner
def scatter(i: int) -> float:
    """Return a number in [0, 1) that is far from those of the neighbouring `i`."""
    value = i * 0.6180339887498949
    return value - math.floor(value)


@inner
def kind_of(rows: Rows, i: int) -> int:
    return REAL if rows.u1[i] == 0 else BIAS if rows.u0[i] == 0 else PRIOR


@inner
def column(rows: Rows, kernels: Kernels, n: int, i: int, out: Floats) -> None:
    """out = Q[:, i]."""
    z, other = kernels.point, out
    for j in range(len(z)):
        z[j] = rows.tiles[i // TILE, j, i % TILE]
    gain, bias_gain = kernels.gain * rows.u0[i], kernels.bias_gain * rows.u1[i]
    kernel_row(kernels.form if gain else kernels.bias_form, rows.tiles, n, z, out)
    if gain and bias_gain and not kernels.shared:
        other = rows.work[2]
        kernel_row(kernels.bias_form, rows.tiles, n, z, other)
    for j in range(0, n, WIDTH):
        value = gain * load(rows.u0, j) * load(out, j)
        store(out, j, value + bias_gain * load(rows.u1, j) * load(other, j))


@inner
def place(rows: Rows, i: int, theta: float) -> None:
    """Give row i the limits on h that optimality sets at this θ."""
    epsilon = rows.epsilon[i]
    floor, ceiling = -epsilon if theta >= 0 else epsilon, epsilon if theta <= 0 else -epsilon
    rows.floor[i] = floor if theta < rows.upper[i] else -math.inf
    rows.ceiling[i] = ceiling if theta > rows.lower[i] else math.inf


@inner
def next_kink(rows: Rows, i: int, sign: float) -> float:
    """Return the 0 or the bound that θ_i meets first in this direction."""
    if sign * rows.theta[i] < 0:
        return 0.0
    return rows.upper[i] if sign > 0 else rows.lower[i]


@inner
def residual(s: State, i: int) -> float:
    """Return h_i, as of the round's start."""
    return s.at.b0 * s.rows.u0[i] + s.at.b1 * s.rows.u1[i] - s.rows.r[i]


@entry
def subtract_columns(s: State, start: int, stop: int) -> None:
    """r −= Q[:, start:stop] θ[start:stop], straight from the samples."""
    rows = s.rows
    for i in range(start, stop):
        if rows.theta[i] != 0:
            column(rows, s.kernels, s.at.n, i, rows.work[0])
            add_scaled(rows.r, -rows.theta[i], rows.work[0], s.at.n)


@inner
def check_pinned(s: State) -> None:
    """Note whether rows well inside their box fix every intercept that the rows depend on."""
    at, rows = s.at, s.rows
    needed = min(2, min(at.count[REAL], 1) + min(at.count[BIAS], 1) + min(at.count[PRIOR], 1))
    clearance = 100 * at.tolerance + 1e-12 * at.boxes
    first, at.pinned = -1, 0
    for k in range(at.m):
        i = s.margin.row[k]
        theta = rows.theta[i]
        if min(abs(theta), theta - rows.lower[i], rows.upper[i] - theta) > clearance:
            if needed == 1 or first not in (-1, kind_of(rows, i)):
                at.pinned = 1
                return
            first = kind_of(rows, i)


@hot_entry
def survey(s: State) -> float:
    """Measure every row's slack. Return the worst violation of optimality, in tolerances."""
    at, rows = s.at, s.rows
    b0, b1 = at.b0, at.b1
    worst = largest = sum0 = sum1 = nan = splat(0.0)
    condition, boxes, mass = splat(0.0), splat(0.0), splat(0.0)
    for i in range(0, at.n, WIDTH):
        u0, u1, theta = load(rows.u0, i), load(rows.u1, i), load(rows.theta, i)
        h = b0 * u0 + b1 * u1 - load(rows.r, i)
        slack = minimum(h - load(rows.floor, i), load(rows.ceiling, i) - h)
        store(rows.slack, i, slack)
        store(rows.weights[0], i, theta * u0)
        store(rows.weights[1], i, theta * u1)
        worst = maximum(worst, 0.0 - slack)
        condition += magnitude(theta) * load(rows.diagonal, i)
        mass += magnitude(theta)
        largest = maximum(largest, load(rows.diagonal, i))
        boxes += load(rows.upper, i) - load(rows.lower, i)
        sum0, sum1, nan = sum0 + theta * u0, sum1 + theta * u1, nan + 0.0 * h
    at.condition, at.largest, at.boxes = total(condition), highest(largest), total(boxes)
    at.peak = max(at.peak, at.condition)
    # In a wide box, a small violation can hide a long way to go in a nearly flat direction.
    least = min(max(1e-8 * at.n / at.boxes, 1e-14), 1e-11) if at.boxes else 1e-11
    at.tolerance = max(least, ROUNDING * (at.condition + 4 * (abs(b0) + abs(b1))))
    check_pinned(s)
    imbalance = max(abs(total(sum0)), abs(total(sum1))) - ROUNDING * total(mass)
    violation = max(highest(worst), imbalance)
    return math.inf if at.driven else violation / at.tolerance + total(nan)
