"""The shapes that a prior's bias may have, as kernels on standardised features."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from streamlearn.kernels import RBF, Linear, Polynomial
from streamlearn.solvers.lanes import Floats
from streamlearn.tuning.derived import derived
from streamlearn.tuning.kinds import Shape
from streamlearn.tuning.surrogate import Surrogate

_REACHES = 0.35, 0.6, 1.0, 1.7, 3.0, 5.0  # an RBF's length scale, in spreads of what it follows
_STRETCHES = 1.0, 1.5, 2.3  # of the prior's own length scales
_STRAIGHT, _CURVED, _PAIRED = 30, 5, 4  # how many features get a line, curves, and partners


def _relevance(source: Surrogate, points: Floats) -> Floats:
    """Return each feature's share in how much the prior varies."""
    usual, effects = source.mean(points), []
    for changed in np.eye(points.shape[1], dtype=bool):
        mixed = np.where(changed, np.roll(points, len(points) // 2, axis=0), points)
        effects.append(np.std(source.mean(mixed) - usual) + 1e-6)
    return np.divide(effects, sum(effects))


def _lengths(shares: Floats) -> tuple[float, ...]:
    """Return length scales that give each feature this share of a squared distance."""
    return tuple(share**-0.5 if share else math.inf for share in shares.tolist())


def _curves(shares: Floats, kind: str, share: float = 1.0) -> Iterator[Shape]:
    for reach in _REACHES:
        yield Shape(RBF(_lengths(shares / reach**2)), kind, share / len(_REACHES))


def shapes(mode: Surrogate, source: Surrogate, zero: float, points: Floats) -> Iterator[Shape]:
    """`mode` is the likeliest surrogate of the bias, and `source` that of the prior."""
    d = points.shape[1]
    alone, even, relevance = np.eye(d), np.full(d, 1 / d), _relevance(source, points)
    ranked = np.argsort(mode.logs[:d], kind="stable")
    if d > 1:  # or else the line is the plane
        yield from (Shape(Linear(_lengths(alone[j])), "line") for j in ranked[:_STRAIGHT])
    for shares, kind in ((even, "curve in all"), (relevance, "curve in the relevant")):
        yield Shape(Linear(_lengths(shares)), "plane", 1 / 2)
        yield from _curves(shares, kind)
    yield Shape(Polynomial(2, _lengths(relevance)), "quadratic")

    # The feature that the bias follows most may be one that the prior leaves out.
    favoured = np.argsort(-relevance - alone[ranked[0]], kind="stable")
    chance = 0.75 * relevance + 0.25 * even
    for j in favoured[:_CURVED]:
        yield Shape(RBF(_lengths(alone[j] / _REACHES[-1] ** 2)), "bent line", 1 / d)
        yield from _curves(alone[j], "curve in one", chance[j])
        yield from _curves(0.8 * alone[j] + 0.2 * even, "curve mostly in one", chance[j])
        for degree in (2, 3, 4):
            yield Shape(Polynomial(degree, _lengths(alone[j])), f"degree {degree}", chance[j])
    for i, j in itertools.combinations(favoured[:_PAIRED], 2):
        pair = Polynomial(2, _lengths((alone[i] + alone[j]) / 2))
        yield Shape(pair, "quadratic in two", chance[i] * chance[j])

    for stretch in _STRETCHES:
        lengths = tuple(stretch * length for length in source.kernel.length_scale)
        own = replace(source.kernel, length_scale=lengths)
        yield Shape(own, "prior's kernel", 1 / len(_STRETCHES))
    # Each of these length scales was fitted to the same samples, which flatters it.
    yield Shape(mode.kernel, "likeliest kernel", math.exp(-0.5 * min(d, 100)))
    yield from derived(source, zero, np.r_[source.data.X, mode.data.X], relevance)
