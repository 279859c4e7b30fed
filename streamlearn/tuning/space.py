"""Between the user's units and a surrogate's."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from streamlearn.checks import LARGEST
from streamlearn.kernels import Legendre, Linear, Polynomial
from streamlearn.solvers.lanes import Floats
from streamlearn.solvers.table import W, Y
from streamlearn.tuning.matching import TUBE
from streamlearn.tuning.surrogate import Data, Terms, summed

_MOST_GROWTH = 100.0  # of a polynomial kernel, beyond the samples


class Process(NamedTuple):
    """A function's kernel and size, and the noise of a real sample about it."""

    kernel: Any
    signal: float
    noise: float
    tube: float = TUBE  # an SVR's ε, as a multiple of the noise


class Space:
    """The features that vary, standardised."""

    def __init__(self, names: Sequence[str], table: Floats) -> None:
        X = np.sort(table[:, :Y], axis=0)  # so that sums do not depend on the samples' order
        self._names, self._centre, self._spread = names, X.mean(axis=0), (X - X[0]).std(axis=0)
        self._varies, self._farthest = self._spread > 0, np.abs(X - self._centre).max(axis=0)

    def points(self, rows: Floats) -> Floats:
        return (rows[:, :Y] - self._centre)[:, self._varies] / self._spread[self._varies]

    def data(self, rows: Floats, t: Floats, unit: float) -> Data:
        return Data(self.points(rows), (t - np.median(t)) / unit, rows[:, W], np.zeros(len(t)))

    def process(self, terms: Terms, noise: float, unit: float) -> Process:
        kernel, signal = summed([(self._kernel(k), variance) for k, variance in terms])
        return Process(kernel, unit * signal, unit * noise)

    def _series(self, kernel: Legendre) -> Legendre:
        degrees, ranges = {}, {}
        for place, ends in kernel.ranges.items():
            j = np.flatnonzero(self._varies)[int(place)]
            degrees[self._names[j]] = kernel.degrees[place]
            own = self._centre[j] + self._spread[j] * np.array(ends)
            ranges[self._names[j]] = own.clip(-LARGEST, LARGEST)
        return Legendre(degrees, kernel.weights, ranges)

    def _kernel(self, kernel: Any) -> Any:
        if isinstance(kernel, Legendre):
            return self._series(kernel)
        lengths = np.full(len(self._names), np.inf)
        lengths[self._varies] = self._spread[self._varies] * kernel.length_scale
        given = {"length_scale": lengths, "centre": self._centre}
        filled = {
            field: dict(zip(self._names, values.tolist(), strict=True))
            for field, values in given.items()
            if hasattr(kernel, field)
        }
        if isinstance(kernel, Linear | Polynomial) and self._varies.any():
            # Later samples may lie far away, where a growing kernel would leave the exact range.
            growth = _MOST_GROWTH ** (0.5 / getattr(kernel, "degree", 1))
            kernel = replace(kernel, limit=growth * float((self._farthest / lengths).max()))
        return replace(kernel, **filled)
