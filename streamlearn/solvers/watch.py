"""The few rows outside the margin that a round watches: those nearest to their limits."""

import math

import numpy as np

from streamlearn.solvers.jit import inner
from streamlearn.solvers.lanes import WIDTH, below, highest, load, splat, total
from streamlearn.solvers.rows import residual, scatter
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
    small, large = max(10 * at.tolerance, 1e-30), EVERY_ROW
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
def vacate(s: State, p: int) -> None:
    s.watch.floor[p], s.watch.ceiling[p] = -math.inf, math.inf


@inner
def _vacancy(s: State, p: int) -> int:
    """Return the first vacant place from p on, which may be a new one."""
    at, watch = s.at, s.watch
    while p < at.watched and (watch.floor[p] > -math.inf or watch.ceiling[p] < math.inf):
        p += 1
    at.watched = max(at.watched, p + 1)
    return p


@inner
def _start_watching(s: State, p: int, i: int) -> None:
    s.rows.shift[i], s.rows.slack[i] = 0.0, math.inf  # so that it is not taken twice
    _occupy(s, p, i, residual(s, i))


@inner
def watch_nearest(s: State, count: int) -> None:
    """Watch the `count` rows within the radius. Those watched before keep their place."""
    at, rows, watch = s.at, s.rows, s.watch
    radius = at.radius
    at.watched = min(at.watched, count + WIDTH)
    for p in range(at.watched):
        occupied = watch.floor[p] > -math.inf or watch.ceiling[p] < math.inf
        if occupied and rows.slack[watch.row[p]] < radius:
            _start_watching(s, p, watch.row[p])
        else:
            vacate(s, p)
    p = fresh = 0
    for start in range(0, at.n, WIDTH):
        if highest(below(load(rows.slack, start), radius)):
            for i in range(start, start + WIDTH):
                if rows.slack[i] < radius and rows.floor[i] != rows.ceiling[i]:
                    p = watch.fresh[fresh] = _vacancy(s, p)
                    _start_watching(s, p, i)
                    fresh += 1
    for k in range(at.m):
        source, target = s.margin.columns[s.margin.line[k]], watch.block[s.margin.line[k]]
        for j in range(fresh):
            place = np.uint64(watch.fresh[j])  # unsigned, or Numba allows for indexing from the end
            target[place] = source[np.uint64(watch.row[place])]


@inner
def watch_leaver(s: State, k: int, h: float) -> None:
    """Watch the k-th row of S, which is about to leave it."""
    margin, p = s.margin, _vacancy(s, 0)
    _occupy(s, p, margin.row[k], h)
    q = margin.columns[margin.line[k]]
    for j in range(s.at.m):
        s.watch.block[margin.line[j], p] = q[margin.row[j]]
