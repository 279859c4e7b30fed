"""The one routine that evaluates kernels, and the matrices and sums made from it."""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from streamlearn.solvers import series
from streamlearn.solvers.jit import entry, inlined, inner
from streamlearn.solvers.lanes import (
    TILE,
    WIDTH,
    Floats,
    Lanes,
    exponent,
    load,
    maximum,
    minimum,
    nearest,
    padded,
    splat,
    sqrt,
    store,
    two_to,
    within,
    zeros,
)
from streamlearn.solvers.vectors import dot

SQUARED_EXPONENTIAL, MATERN, RATIONAL_QUADRATIC, POLYNOMIAL, SERIES = range(5)

LOG2_E = 1 / math.log(2)
_FAR = 1e300
# Kernel values stop here, far below rounding, so that their products are never subnormal.
_LEAST_EXPONENT = -200.0
_EXP2_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in reversed(range(14)))
_LOG2_SERIES = tuple(2 * LOG2_E / (2 * k + 1) for k in reversed(range(11)))


class Term(NamedTuple):
    """One kernel with every setting given, for features in a fixed order."""

    family: int
    shape: float  # ν, α or the degree
    offset: float  # the polynomial's constant
    scale: Floats  # 1/ℓ for each feature
    centre: Floats
    limit: float = math.inf  # on each of a polynomial's scaled features
    factor: float = 1.0
    program: Floats = np.empty(0)  # of a series


# A sum of terms, as one array, since each array makes a compiled call slower. A term's row holds
# each feature's scale and centre in turn, then its program, and ends in these.
Form = Floats
FEATURES, FAMILY, SHAPE, OFFSET, LIMIT, FACTOR = range(-6, 0)


def as_form(*terms: Term) -> Form:
    d = len(terms[0].scale)
    form = np.zeros((len(terms), 2 * d + max(len(term.program) for term in terms) - FEATURES))
    for row, term in zip(form, terms, strict=True):
        row[0 : 2 * d : 2], row[1 : 2 * d : 2] = term.scale, term.centre
        row[2 * d :][: len(term.program)] = term.program
        row[FEATURES:] = d, term.family, term.shape, term.offset, term.limit, term.factor
    return form


def feature_count(form: Form) -> int:
    return int(form[0, FEATURES])


def same(a: Form, b: Form) -> bool:
    return a.shape == b.shape and a.tobytes() == b.tobytes()


@register_jitable
def reach(varying: int) -> float:
    """Return an automatic length scale, in spreads, when so many features vary.

    The squared distances add up over the features. With few, samples lie close enough together for
    a narrower kernel.
    """
    return math.sqrt(max(varying, 1) - 0.75)


@inner
def exp2(x: Lanes) -> Lanes:
    x = maximum(x, _LEAST_EXPONENT)
    whole = nearest(x)
    value = splat(_EXP2_SERIES[0])
    for k in range(1, len(_EXP2_SERIES)):
        value = value * (x - whole) + _EXP2_SERIES[k]
    return value * two_to(whole)


@inner
def _log2_1p(x: Lanes) -> Lanes:
    whole = exponent((x + 1.0) * math.sqrt(2.0))
    power = two_to(whole)
    ratio = (x + (1.0 - power)) / (x + (1.0 + power))
    value = splat(_LOG2_SERIES[0])
    for k in range(1, len(_LOG2_SERIES)):
        value = value * (ratio * ratio) + _LOG2_SERIES[k]
    return whole + value * ratio


@inner
def _apply_profile(term: Floats, out: Floats, n: int) -> None:
    """Turn squared distances, or dot products, into kernel values."""
    family, shape, offset = term[FAMILY], term[SHAPE], term[OFFSET]
    if family == SQUARED_EXPONENTIAL:
        for i in range(0, n, WIDTH):
            store(out, i, exp2(load(out, i) * (-0.5 * LOG2_E)))
    elif family == MATERN:
        linear, quadratic = 1.0 if shape > 1 else 0.0, 1 / 3 if shape > 2 else 0.0
        for i in range(0, n, WIDTH):
            r = minimum(sqrt(load(out, i) * (2 * shape)), -_LEAST_EXPONENT)
            store(out, i, (1.0 + r * (linear + r * quadratic)) * exp2(r * -LOG2_E))
    elif family == RATIONAL_QUADRATIC:
        for i in range(0, n, WIDTH):
            store(out, i, _log2_1p(minimum(load(out, i) * (0.5 / shape), _FAR)))
        for i in range(0, n, WIDTH):
            store(out, i, exp2(load(out, i) * -shape))
    else:
        for i in range(0, n, WIDTH):
            value = base = load(out, i) + offset
            for _ in range(1, int(shape)):
                value = value * base
            store(out, i, value)


@inlined
def _store_tile(out: Floats, start: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> None:
    store(out, start, a)
    store(out, start + WIDTH, b)
    store(out, start + 2 * WIDTH, c)
    store(out, start + 3 * WIDTH, d)


@inner
def _term_row(term: Floats, tiles: Floats, n: int, z: Floats, out: Floats) -> None:
    polynomial, limit = term[FAMILY] == POLYNOMIAL, term[LIMIT]
    for start in range(0, n, TILE):
        tile = tiles[start // TILE]
        a = b = c = d = splat(0.0)
        for j in range(len(z)):
            x, scale = tile[j], term[2 * j]
            if scale == 0:
                continue
            # Subtracting before scaling keeps the differences between time stamps exact.
            origin = term[2 * j + 1] if polynomial else z[j]
            xa, xb = (load(x, 0) - origin) * scale, (load(x, WIDTH) - origin) * scale
            xc, xd = (load(x, 2 * WIDTH) - origin) * scale, (load(x, 3 * WIDTH) - origin) * scale
            if polynomial:
                zj = min(max((z[j] - origin) * scale, -limit), limit)
                xa, xb = within(xa, limit), within(xb, limit)
                xc, xd = within(xc, limit), within(xd, limit)
                a, b, c, d = a + xa * zj, b + xb * zj, c + xc * zj, d + xd * zj
            else:
                a, b, c, d = a + xa * xa, b + xb * xb, c + xc * xc, d + xd * xd
        _store_tile(out, start, a, b, c, d)
    _apply_profile(term, out, n)


@inner
def kernel_row(form: Form, tiles: Floats, n: int, z: Floats, out: Floats) -> None:
    """out[i] = K(point i, z), for i < n, a multiple of TILE."""
    if len(form) == 1 and form[0, FACTOR] == 1 and form[0, FAMILY] != SERIES:
        _term_row(form[0], tiles, n, z, out)
        return
    # A tile's sums fit in registers, so threads need no scratch of their own.
    for start in range(0, n, TILE):
        values = out[start:]
        a = b = c = d = splat(0.0)
        for k in range(len(form)):
            if form[k, FAMILY] == SERIES:
                continue
            _term_row(form[k], tiles[start // TILE :], TILE, z, values)
            factor = form[k, FACTOR]
            a, b = a + factor * load(values, 0), b + factor * load(values, WIDTH)
            c, d = c + factor * load(values, 2 * WIDTH), d + factor * load(values, 3 * WIDTH)
        _store_tile(out, start, a, b, c, d)
    for k in range(len(form)):
        if form[k, FAMILY] == SERIES:
            series.add_row(form[k], form[k, FACTOR], tiles, n, z, out)


@inner
def own_kernel(form: Form, tiles: Floats, i: int) -> float:
    """Return K(point i, point i)."""
    value = 0.0
    for k in range(len(form)):
        term, base = form[k], 1.0
        if term[FAMILY] == POLYNOMIAL:
            base = term[OFFSET]
            for j in range(tiles.shape[1]):
                x = (tiles[i // TILE, j, i % TILE] - term[2 * j + 1]) * term[2 * j]
                base += min(abs(x), term[LIMIT]) ** 2
            base = base ** term[SHAPE]
        elif term[FAMILY] == SERIES:
            base = series.own(term, tiles[i // TILE], i % TILE)
        value += term[FACTOR] * base
    return value


@entry
def _fill_gram(form: Form, tiles: Floats, queries: Floats, out: Floats) -> None:
    for q in range(len(queries)):
        kernel_row(form, tiles, out.shape[1], queries[q], out[q])


@entry
def _fill_diagonal(form: Form, tiles: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = own_kernel(form, tiles, i)


@entry
def expand(form: Form, tiles: Floats, weights: Floats, z: Floats, work: Floats) -> float:
    """Return Σ weights[i] · K(point i, z). `work` sets how many points go at a time."""
    value = 0.0
    for start in range(0, len(weights), len(work)):
        n = min(len(work), len(weights) - start)
        kernel_row(form, tiles[start // TILE :], n, z, work)
        value += dot(weights[start:], work, n)
    return value


@entry
def expand_many(
    form: Form, tiles: Floats, weights: Floats, queries: Floats, work: Floats, out: Floats
) -> None:
    for q in range(len(queries)):
        out[q] = expand(form, tiles, weights, queries[q], work)


def plain(array: Floats) -> Floats:
    """Return the one array type that compiled code takes; any other would compile it again."""
    array = np.asarray(array, np.float64, "C")
    return array if array.flags.behaved else array.copy()


def to_tiles(points: Floats) -> Floats:
    """Lay out one point a row as tiles. The last point fills the last tile."""
    n, d = points.shape
    tiles = zeros(padded(n, TILE) // TILE, d, TILE)
    filled = points.take(np.arange(len(tiles) * TILE), axis=0, mode="clip")
    tiles[:] = filled.reshape(len(tiles), TILE, d).transpose(0, 2, 1)
    return tiles


def from_tiles(tiles: Floats, n: int) -> Floats:
    """Return the first n points, one a row."""
    return tiles.transpose(0, 2, 1).reshape(len(tiles) * TILE, tiles.shape[1])[:n]


def gram(form: Form, a: Floats, b: Floats) -> Floats:
    """Return the matrix K(a[i], b[j])."""
    out = np.empty((len(a), padded(len(b), TILE)))
    _fill_gram(form, to_tiles(b), plain(a), out)
    return out[:, : len(b)]


def level(form: Form) -> float | None:
    """Return K(x, x) if that is the same for every x."""
    return None if form[:, FAMILY].max() >= POLYNOMIAL else float(form[:, FACTOR].sum())


def diagonal(form: Form, points: Floats) -> Floats:
    """Return K(x, x) for each point."""
    out = np.empty(len(points))
    if (everywhere := level(form)) is None:
        _fill_diagonal(form, to_tiles(points), out)
    else:
        out[:] = everywhere
    return out
