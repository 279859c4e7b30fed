"""The few rows outside the margin that a round watches: those nearest to their limits."""

import math

from streamlearn.solvers.jit import inner
from streamlearn.solvers.lanes import WIDTH, below, load, splat, total
from streamlearn.solvers.rows import scatter
from streamlearn.solvers.state import State

EVERY_ROW = 1e300  # as a radius


@inner
def _count_within(s: State, radius: float) -> int:
    """Count the rows outside S that have less slack than `radius`."""
    count = splat(0.0)
    for i in range(0, s.at.n, WIDTH):
        count += below(load(s.rows.slack, i), radius)
    return int(total(count)) - s.at.m


@inner
def choose_radius(s: State, wanted: int) -> int:
    """Find a radius that takes in every violator and about `wanted` more rows. Return how many."""
    at = s.at
    small, large = 10 * at.tolerance, EVERY_ROW
    wanted += 2 * _count_within(s, small)
    found = at.count[0] + at.count[1] + at.count[2] - at.m
    radius = at.radius if small < at.radius < large else 0.1
    if 2 * found <= 3 * wanted:
        small = large
    while large > 1.1 * small:
        count = _count_within(s, radius)
        if count < wanted:
            small = radius
        else:
            large, found = radius, count
            if 2 * count <= 3 * wanted:
                break
        # Slack is spread about evenly near 0; where that guess fails, bisect.
        radius *= 1.25 * wanted / max(count, 1)
        if not 1.04 * small < radius < large / 1.04:
            radius = math.sqrt(small) * math.sqrt(large)
    at.radius = large
    return found


@inner
def _inward(s: State, i: int, h: float) -> float:
    """Return the shift that puts h inside row i's limits, if it is at or past one.

    Depths are distinct and never 0. Rows that reach their limits together, or that come straight
    back on a direction's rounding error, would make the path cycle.
    """
    at, floor, ceiling = s.at, s.rows.floor[i], s.rows.ceiling[i]
    slack = min(h - floor, ceiling - h)
    if slack >= at.tolerance:
        return 0.0
    share = 0.1 + 0.4 * scatter(i + at.breakpoints)
    depth = share * min(max(-slack, 1e4 * at.tolerance), ceiling - floor)
    return floor + depth - h if h - floor < ceiling - h else ceiling - depth - h


@inner
def _occupy(s: State, p: int, i: int, h: float) -> None:
    """Put row i at place p, all but its entries in the block."""
    rows, watch, shift = s.rows, s.watch, _inward(s, i, h)
    rows.shift[i] += shift
    watch.row[p], watch.h[p] = i, h + s.at.left * shift
    watch.floor[p], watch.ceiling[p] = rows.floor[i], rows.ceiling[i]
    watch.push[p] = rows.drive[i] - rows.shift[i]


@inner
def fill_line(s: State, line: int) -> None:
    """Copy the watched entries of a margin row's column into the block."""
    source, target, row = s.margin.columns[line], s.watch.block[line], s.watch.row
    for p in range(s.at.watched):
        target[p] = source[row[p]]


@inner
def watch_nearest(s: State) -> None:
    """Watch the rows within the radius."""
    at, rows = s.at, s.rows
    p, radius = 0, at.radius
    for i in range(at.n):
        if rows.slack[i] < radius and rows.floor[i] != rows.ceiling[i]:
            rows.shift[i] = 0.0
            _occupy(s, p, i, at.b0 * rows.u0[i] + at.b1 * rows.u1[i] - rows.r[i])
            p += 1
    at.watched = p
    for k in range(at.m):
        fill_line(s, s.margin.line[k])


@inner
def vacate(s: State, p: int) -> None:
    s.watch.floor[p], s.watch.ceiling[p] = -math.inf, math.inf


@inner
def watch_leaver(s: State, k: int, h: float) -> None:
    """Watch the k-th row of S, which is about to leave it."""
    at, margin, watch = s.at, s.margin, s.watch
    p = 0
    while p < at.watched and (watch.floor[p] > -math.inf or watch.ceiling[p] < math.inf):
        p += 1
    at.watched = max(at.watched, p + 1)
    _occupy(s, p, margin.row[k], h)
    q = margin.columns[margin.line[k]]
    for j in range(at.m):
        watch.block[margin.line[j], p] = q[margin.row[j]]
