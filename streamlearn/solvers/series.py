"""The kernel P(x)ᵀ M P(x′), where P(x) holds products of the features' Legendre polynomials.

Each product follows from lower ones in one step of Bonnet's recursion. A *program* is one array:
the count of products, that of products of degree 1, each product's step, and then M.
"""

import itertools
import math
from collections.abc import Iterable

import numpy as np

from streamlearn.errors import InputError
from streamlearn.solvers.jit import inlined, inner
from streamlearn.solvers.lanes import (
    SCRATCH,
    TILE,
    WIDTH,
    Floats,
    Ints,
    Lanes,
    load,
    scratch,
    splat,
    store,
    within,
)
from streamlearn.solvers.vectors import clear

Degrees = tuple[int, ...]  # of one product, in each feature

MOST_PRODUCTS = SCRATCH // (TILE + 1)
_COUNT, _FIRSTS, _HEAD = range(3)
_STEP = 5


def at_most(degrees: Degrees) -> Iterable[Degrees]:
    """Return the products that are of no higher degree in any feature."""
    return itertools.product(*(range(degree + 1) for degree in degrees))


def closure(products: Iterable[Degrees]) -> list[Degrees]:
    """Return these products and all lower ones, by rising degree. Raise if they are too many."""
    found: set[Degrees] = set()
    for degrees in products:
        alone = math.prod(degree + 1 for degree in degrees)  # too many to list, perhaps
        if alone > MOST_PRODUCTS or len(found := found.union(at_most(degrees))) > MOST_PRODUCTS:
            raise InputError(
                f"degrees may need at most {MOST_PRODUCTS} products, "
                "counting all those of lower degrees",
                "degrees",
            )
    return sorted(found, key=lambda degrees: (sum(degrees), degrees))


def program(given: Ints, columns: list[int], weights: Floats) -> Floats:
    """`given` has each product's degrees in a row, and `columns` the places of their features.

    `weights` is as in `kernels.Legendre`.
    """
    wanted = [*map(tuple, given.tolist())]
    products = closure(wanted)
    place = {degrees: t for t, degrees in enumerate(products)}
    chosen = np.eye(len(products))[[place[degrees] for degrees in wanted]]
    polynomials = weights @ chosen if weights.ndim > 1 else weights[:, None] * chosen
    M, steps = polynomials.T @ polynomials, np.zeros((len(products), _STEP))
    for step, degrees in zip(steps[1:], products[1:], strict=True):
        j = int(np.argmax(degrees))
        n, alone = degrees[j], tuple(int(i == j) for i in range(len(degrees)))
        lower = (place[*degrees[:j], max(n - k, 0), *degrees[j + 1 :]] for k in (1, 2))
        step[:] = columns[j] if degrees == alone else place[alone], *lower, 2 - 1 / n, 1 - 1 / n
    firsts = sum(sum(degrees) == 1 for degrees in products)
    return np.r_[len(M), firsts, steps.ravel(), M.ravel()]


@inlined
def _unit(term: Floats, j: int, x: Lanes) -> Lanes:
    return within((x - term[2 * j + 1]) * term[2 * j], 1.0)


@inlined
def _recur(code: Floats, P: Floats, width: int) -> None:
    """From the products of degree 1, find the rest. Each has `width` entries in P."""
    for i in range(0, width, WIDTH):
        store(P, i, splat(1.0))
    for t in range(1 + int(code[_FIRSTS]), int(code[_COUNT])):
        at = _HEAD + _STEP * t
        u, last, before = int(code[at]), int(code[at + 1]), int(code[at + 2])
        a, b = code[at + 3], code[at + 4]
        for i in range(0, width, WIDTH):
            value = a * load(P, width * u + i) * load(P, width * last + i)
            store(P, width * t + i, value - b * load(P, width * before + i))


@inlined
def _of_tile(term: Floats, code: Floats, tile: Floats, start: int, P: Floats, width: int) -> None:
    """Find the products of `width` points of a tile."""
    for t in range(1, 1 + int(code[_FIRSTS])):
        j = int(code[_HEAD + _STEP * t])
        for i in range(0, width, WIDTH):
            store(P, width * t + i, _unit(term, j, load(tile[j], start + i)))
    _recur(code, P, width)


@inlined
def _weigh(code: Floats, P: Floats, lane: int, weights: Floats) -> None:
    """Set weights to M times one point's products, out of P's WIDTH points."""
    count = int(code[_COUNT])
    clear(weights, count)
    for t in range(count):
        # Not by lanes, which do not load from a form that is read-only.
        product, row = P[WIDTH * t + lane], code[_HEAD + (_STEP + t) * count :]
        for s in range(count):
            weights[s] += product * row[s]


@inner
def add_row(term: Floats, factor: float, tiles: Floats, n: int, z: Floats, out: Floats) -> None:
    """out[i] += factor · K(point i, z), for i < n. `term` is a row of a `gram.Form`."""
    code, weights = term[2 * len(z) :], scratch()
    P = weights[MOST_PRODUCTS:]
    for t in range(1, 1 + int(code[_FIRSTS])):
        j = int(code[_HEAD + _STEP * t])
        store(P, WIDTH * t, _unit(term, j, splat(z[j])))
    _recur(code, P, WIDTH)
    _weigh(code, P, 0, weights)
    for start in range(0, n, TILE):
        _of_tile(term, code, tiles[start // TILE], 0, P, TILE)
        a = b = c = d = splat(0.0)
        for t in range(int(code[_COUNT])):
            w, at = weights[t], TILE * t
            a, b = a + w * load(P, at), b + w * load(P, at + WIDTH)
            c, d = c + w * load(P, at + 2 * WIDTH), d + w * load(P, at + 3 * WIDTH)
        for k, values in enumerate((a, b, c, d)):
            store(out, start + k * WIDTH, load(out, start + k * WIDTH) + factor * values)


@inner
def own(term: Floats, tile: Floats, i: int) -> float:
    """Return K(x, x) for point i of a tile."""
    code, weights = term[2 * len(tile) :], scratch()
    P, lane, value = weights[MOST_PRODUCTS:], i % WIDTH, 0.0
    _of_tile(term, code, tile, i - lane, P, WIDTH)
    _weigh(code, P, lane, weights)
    for t in range(int(code[_COUNT])):
        value += weights[t] * P[WIDTH * t + lane]
    return value
