"""The arrays of the path solver, in the symbols of docs/model.md and in the solver's units."""

import ctypes
from typing import Any, NamedTuple

import numba
import numpy as np

from streamlearn.solvers import cholesky
from streamlearn.solvers.gram import Form
from streamlearn.solvers.lanes import TILE, WIDTH, Floats, Ints, padded, zeros

REAL, BIAS, PRIOR = KINDS = range(3)
NO_SAMPLE = -1

# The vectors that the margin's factor carries: U's two columns and the path's right-hand side.
V0, V1, RHS = range(3)


class Rows(NamedTuple):
    """One entry for each loss term. A free row has no sample, θ = 0 and no limits on h."""

    tiles: Floats
    sample: Ints  # its slot in the table of samples
    u0: Floats
    u1: Floats
    t: Floats
    epsilon: Floats
    lower: Floats
    upper: Floats
    diagonal: Floats
    theta: Floats  # as it was when the round began
    goal: Floats  # where θ is driven to; θ itself for a row that is not being driven
    r: Floats  # t − Qθ, so that h = u·b − r
    floor: Floats  # optimality asks floor ≤ h ≤ ceiling; the two are equal on the margin
    ceiling: Floats
    slack: Floats  # how far h is inside them
    shift: Floats  # added to h when a round begins, and run down to 0 along the path
    drive: Floats  # Q (goal − θ)
    driven: Ints  # a list that holds every row whose goal is not its θ
    weights: Floats  # θ·u0 and θ·u1
    work: Floats  # three rows of scratch


class Margin(NamedTuple):
    """The set S, in the order of its factor of M = Q_SS + U_S diag(ρ) U_Sᵀ."""

    factor: cholesky.Factor
    row: Ints
    line: Ints  # which line of `columns` and of the watch's `block`; the free ones follow
    theta: Floats
    low: Floats  # the side of its box that θ is on
    high: Floats
    rate: Floats  # dθ/dτ
    columns: Floats  # Q[:, row]


class Watch(NamedTuple):
    """The rows outside S that the ratio test looks at. A vacant place has no limits on h."""

    row: Ints
    h: Floats
    floor: Floats
    ceiling: Floats
    push: Floats  # dh/dτ from drives and shifts
    rate: Floats  # dh/dτ
    fresh: Ints  # scratch: the places that a round has newly filled
    block: Floats  # Q[watched rows, row of S]


class Kernels(NamedTuple):
    """Q = u0 u0ᵀ · gain · K + u1 u1ᵀ · bias_gain · K_g."""

    form: Form
    bias_form: Form
    gain: float
    bias_gain: float
    rho: float  # the usual size of each of the two terms
    bias_rho: float
    shared: bool  # K_g is K, so one evaluation serves both
    point: Floats  # scratch


class Scalars(ctypes.Structure):
    """Compiled code sees these as a NumPy record, and Python through this faster view."""

    _fields_ = (
        ("n", ctypes.c_int64),  # rows in use, free ones included: a multiple of TILE
        ("m", ctypes.c_int64),  # rows in S
        ("watched", ctypes.c_int64),
        ("driven", ctypes.c_int64),
        ("count", ctypes.c_int64 * 3),  # live rows of each kind
        ("b0", ctypes.c_double),
        ("b1", ctypes.c_double),
        ("e0", ctypes.c_double),  # the change in U_Sᵀθ_S that the round must make
        ("e1", ctypes.c_double),
        ("left", ctypes.c_double),  # 1 − τ
        ("radius", ctypes.c_double),  # rows with less slack are watched
        ("patience", ctypes.c_int64),  # breakpoints left before the round is cut short
        ("breakpoints", ctypes.c_int64),
        ("rounds", ctypes.c_int64),
        ("tolerance", ctypes.c_double),
        ("condition", ctypes.c_double),  # A
        ("peak", ctypes.c_double),  # the highest A since r was last computed from the samples
        ("largest", ctypes.c_double),  # of Q's diagonal
        ("boxes", ctypes.c_double),  # Σ (upper − lower)
        ("pinned", ctypes.c_int64),  # whether S alone makes the intercepts unique
    )


# np.record has the attributes that uncompiled code needs, but np.void passes to Numba faster.
_RECORD = np.dtype((np.record if numba.config.DISABLE_JIT else np.void, np.dtype(Scalars)))


class State(NamedTuple):
    at: Any  # a record of Scalars
    rows: Rows
    margin: Margin
    watch: Watch
    kernels: Kernels


def _vectors(group: Any, length: int, **given: Any) -> Any:
    """Build a group of arrays. Those not given are vectors, of the type that they are declared."""
    kinds = {name: kind for name, kind in group.__annotations__.items() if name not in given}
    # An odd number of cache lines apart, so that the vectors do not alias.
    block = zeros(len(kinds), cholesky.line_length(length))[:, :length]
    made = {
        name: line.view(np.int64) if kind is Ints else line
        for (name, kind), line in zip(kinds.items(), block, strict=True)
    }
    return group(**made, **given)


def _copy(source: Any, target: Any, *skipped: str) -> None:
    """Copy as much of each array as fits."""
    for name in source._fields:
        if name not in skipped:
            old, new = getattr(source, name), getattr(target, name)
            common = tuple(map(slice, map(min, old.shape, new.shape, strict=True)))
            new[common] = old[common]


def allocate(kernels: Kernels, rows: int, margin: int, watched: int) -> State:
    """Return an empty state with room for at least so many rows, margin rows and watched rows."""
    rows, margin, watched = padded(rows, TILE), padded(margin), cholesky.line_length(watched)
    all_rows = _vectors(
        Rows,
        rows,
        tiles=zeros(rows // TILE, len(kernels.point), TILE),
        weights=zeros(2, rows),
        work=zeros(3, rows),
    )
    all_rows.sample[:] = NO_SAMPLE
    all_rows.floor[:], all_rows.ceiling[:], all_rows.slack[:] = -np.inf, np.inf, np.inf
    return State(
        np.zeros(1, _RECORD)[0],
        all_rows,
        _vectors(
            Margin,
            margin + WIDTH,
            factor=cholesky.allocate(margin, 3),
            line=np.arange(margin),
            columns=zeros(margin, rows + WIDTH),
        ),
        _vectors(Watch, watched, block=zeros(margin, watched)),
        kernels,
    )


def size(features: int, rows: int, margin: int, watched: int) -> int:
    """Return about how many bytes `allocate` takes."""
    return 8 * (rows * (features + len(Rows._fields) + 3) + margin * (rows + margin + watched))


def resized(old: State, rows: int, margin: int, watched: int) -> State:
    """Return the same state with other capacities, at any point of a round, but no columns."""
    new = allocate(old.kernels, rows, margin, watched)._replace(at=old.at)
    m, w = old.at["m"], old.at["watched"]
    _copy(old.rows, new.rows)
    _copy(old.margin, new.margin, "factor", "line", "columns")
    _copy(old.watch, new.watch, "block")
    cholesky.copy(old.margin.factor, new.margin.factor, m)
    new.watch.block[:m, :w] = old.watch.block[old.margin.line[:m], :w]
    return new
