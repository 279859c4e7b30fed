"""The shapes that a prior's bias may have, as kernels on standardised features."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from streamlearn.kernels import RBF, Linear, Polynomial
from streamlearn.solvers.lanes import Floats
from streamlearn.tuning.derived import derived
from streamlearn.tuning.surrogate import Surrogate

_REACHES = 0.35, 0.6, 1.0, 1.7, 3.0, 5.0  # an RBF's length scale, in spreads of what it follows
_STRETCHES = 1.0, 1.5, 2.3  # of the prior's own length scales
_STRAIGHT, _CURVED, _PAIRED = 30, 5, 4  # how many features get a line, curves, and partners


class Shape(NamedTuple):
    kernel: Any
    odds: float
    size: float  # its usual spread, as a share of the truth's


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


def _curves(shares: Floats, odds: float, size: float) -> Iterator[Shape]:
    for reach in _REACHES:
        yield Shape(RBF(_lengths(shares / reach**2)), odds / len(_REACHES), size)


def shapes(mode: Surrogate, source: Surrogate, zero: float, points: Floats) -> Iterator[Shape]:
    """`mode` is the likeliest surrogate of the bias, and `source` that of the prior."""
    d = points.shape[1]
    alone, even, relevance = np.eye(d), np.full(d, 1 / d), _relevance(source, points)
    ranked = np.argsort(mode.logs[:d], kind="stable")
    for j in ranked[:_STRAIGHT]:
        yield Shape(Linear(_lengths(alone[j])), 1.3 / d, 1.5)
    for shares in (even, relevance):
        yield Shape(Linear(_lengths(shares)), 0.12, 0.8)
        yield from _curves(shares, 0.05, 0.5)
    yield Shape(Polynomial(2, _lengths(relevance)), 0.016, 1.1)

    # The feature that the bias follows most may be one that the prior leaves out.
    favoured = np.argsort(-relevance - alone[ranked[0]], kind="stable")
    chance = 0.75 * relevance + 0.25 * even
    for j in favoured[:_CURVED]:
        yield from _curves(alone[j], 0.018 * chance[j], 0.4)
        yield from _curves(0.8 * alone[j] + 0.2 * even, 0.05 * chance[j], 0.3)
        for degree, size in ((3, 1.0), (4, 1.9)):
            yield Shape(Polynomial(degree, _lengths(alone[j])), 0.032 * chance[j], size)
    for i, j in itertools.combinations(favoured[:_PAIRED], 2):
        pair = Polynomial(2, _lengths((alone[i] + alone[j]) / 2))
        yield Shape(pair, 0.24 * chance[i] * chance[j], 1.1)

    for stretch in _STRETCHES:
        lengths = tuple(stretch * length for length in source.kernel.length_scale)
        yield Shape(replace(source.kernel, length_scale=lengths), 0.018, 0.5)
    # Each of these length scales was fitted to the same samples, which flatters it.
    yield Shape(mode.kernel, 0.03 * math.exp(-0.5 * min(d, 100)), 0.5)
    samples = np.r_[source.data.X, mode.data.X]
    yield from itertools.starmap(Shape, derived(source, zero, samples, relevance))
