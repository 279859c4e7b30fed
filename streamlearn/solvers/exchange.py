"""Samples becoming rows, and rows being retired."""

import math
from typing import NamedTuple

from streamlearn.solvers.jit import entry, hot_entry, inner
from streamlearn.solvers.lanes import TILE, Floats, Ints
from streamlearn.solvers.margin import drop
from streamlearn.solvers.rows import (
    THIN_TUBE,
    check_pinned,
    column,
    kind_of,
    next_kink,
    place,
    residual,
)
from streamlearn.solvers.state import BIAS, NO_SAMPLE, PRIOR, REAL, Rows, State
from streamlearn.solvers.table import W, Y, Z
from streamlearn.solvers.vectors import dot
from streamlearn.solvers.watch import vacate

# A new violator's θ is driven to its bound, unless the bound is so far that it will not get there.
_DRIVE_RATIO = 30.0


class Recipe(NamedTuple):
    """How samples become rows in the solver's units. Each array has an entry for each kind."""

    prior_scale: float
    unit: float  # of the targets
    centre: Floats
    epsilon: Floats
    C: Floats
    positive: float  # to classify: the y whose target is 1, the others' being −1; else NaN


@inner
def _write(rows: Rows, recipe: Recipe, i: int, table: Floats, slot: int, kind: int) -> None:
    sample = table[slot]
    for j in range(rows.tiles.shape[1]):
        rows.tiles[i // TILE, j, i % TILE] = sample[j]
    y, z = sample[Y], sample[Z] * recipe.prior_scale
    target = y if kind == REAL else z - y if kind == BIAS else z
    rows.sample[i], rows.u0[i], rows.u1[i] = slot, kind != BIAS, kind != REAL
    rows.t[i] = (target - recipe.centre[kind]) / recipe.unit
    rows.epsilon[i] = max(recipe.epsilon[kind], THIN_TUBE)
    rows.upper[i] = recipe.C[kind] * sample[W]
    rows.lower[i] = -rows.upper[i]
    if y == recipe.positive:
        rows.t[i], rows.lower[i] = 1.0, 0.0
    elif not math.isnan(recipe.positive):
        rows.t[i], rows.upper[i] = -1.0, 0.0


@entry
def write_all(s: State, recipe: Recipe, table: Floats, slots: Ints, kind: int, start: int) -> None:
    """Write one row of this kind for each sample, from row `start` on."""
    for k in range(len(slots)):
        _write(s.rows, recipe, start + k, table, slots[k], kind)


@inner
def _drive(s: State, i: int, goal: float) -> None:
    s.rows.goal[i] = goal
    if goal != s.rows.theta[i]:
        s.rows.driven[s.at.driven] = i
        s.at.driven += 1


@inner
def _admit(s: State, i: int) -> bool:
    """Take in a row that was just written, with θ = 0. Return whether that is optimal."""
    at, rows, margin = s.at, s.rows, s.margin
    at.n = max(at.n, (i // TILE + 1) * TILE)
    at.count[kind_of(rows, i)] += 1
    at.boxes += rows.upper[i] - rows.lower[i]
    q = rows.work[0]
    column(rows, s.kernels, at.n, i, q)
    for k in range(at.m):
        margin.columns[margin.line[k], i] = q[margin.row[k]]
    rows.diagonal[i], at.largest = q[i], max(at.largest, q[i])
    rows.r[i] = rows.t[i] - dot(q, rows.theta, at.n)

    h = residual(s, i)
    bound = rows.upper[i] if h < 0 else rows.lower[i]
    violation = abs(h) - rows.epsilon[i]
    goal = bound if abs(bound) * max(q[i], 1e-3) < _DRIVE_RATIO * violation else 0.0
    _drive(s, i, goal)
    place(rows, i, goal)
    rows.slack[i] = min(h - rows.floor[i], rows.ceiling[i] - h)
    return rows.slack[i] >= 0 and goal == 0


@inner
def _retire(s: State, i: int) -> bool:
    """Lift row i's limits and drive its θ to 0. Return whether it was at rest."""
    rows = s.rows
    if rows.floor[i] == rows.ceiling[i]:
        k = 0
        while s.margin.row[k] != i:
            k += 1
        drop(s, k)
    for p in range(s.at.watched):
        if s.watch.row[p] == i:
            vacate(s, p)
    s.at.count[kind_of(rows, i)] -= 1
    rows.sample[i] = NO_SAMPLE
    rows.floor[i], rows.ceiling[i], rows.slack[i] = -math.inf, math.inf, math.inf
    rows.lower[i] = rows.upper[i] = rows.diagonal[i] = 0.0
    _drive(s, i, 0.0)
    return rows.theta[i] == 0


@hot_entry
def exchange(s: State, recipe: Recipe, table: Floats, added: Ints, removed: Ints) -> bool:
    """Retire the removed samples' rows and admit the added ones'. Return whether θ is optimal."""
    rows, optimal = s.rows, True
    for slot in removed:
        for i in range(s.at.n):
            if rows.sample[i] == slot:
                optimal &= _retire(s, i)
    i = 0
    for slot in added:
        real, has_prior = not math.isnan(table[slot, Y]), not math.isnan(table[slot, Z])
        first = REAL if real else PRIOR
        for kind in range(first, BIAS + 1 if real and has_prior else first + 1):
            while rows.sample[i] != NO_SAMPLE or rows.theta[i] != 0:
                i += 1
            _write(rows, recipe, i, table, slot, kind)
            optimal &= _admit(s, i)
    check_pinned(s)
    return optimal


@entry
def drive_all(s: State, inside: Ints) -> None:
    """Drive rows that are inside their boxes to the ends that their residuals point to."""
    rows = s.rows
    for i in inside:
        h = residual(s, i)
        goal = next_kink(rows, i, 1.0 if h < rows.floor[i] else -1.0)
        _drive(s, i, goal)
        place(rows, i, goal)
