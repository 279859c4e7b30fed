"""A learnt function: a weighted sum of kernels, plus a constant."""

import numpy as np

from streamlearn.solvers.gram import Form, expand, expand_many, feature_count, plain, to_tiles
from streamlearn.solvers.lanes import TILE, Floats, padded, zeros
from streamlearn.solvers.threads import in_parts

_CHUNK = 16 * TILE  # points whose kernel values stay in the first-level cache
_QUERIES_BEFORE_PRUNING = 16


class Expansion:
    """x ↦ gain · Σ weights[i] K(point i, x) + intercept."""

    def __init__(
        self, form: Form, tiles: Floats, weights: Floats, gain: float, intercept: float
    ) -> None:
        self.form, self.tiles, self.weights = form, tiles, weights
        self.gain, self.intercept = gain, intercept
        self._work = np.empty(_CHUNK)
        self._queries = 0

    def at(self, x: Floats) -> float:
        self._count(1)
        return (
            self.gain * expand(self.form, self.tiles, self.weights, x, self._work) + self.intercept
        )

    def at_many(self, points: Floats) -> Floats:
        self._count(len(points))
        points, out = plain(points), np.empty(len(points))

        def fill(start: int, stop: int) -> None:
            part = slice(start, stop)
            expand_many(self.form, self.tiles, self.weights, points[part], zeros(_CHUNK), out[part])

        in_parts(fill, len(points), len(self.weights) * len(self.form) * (4 + points.shape[1] // 4))
        return self.gain * out + self.intercept

    def widened(self, form: Form) -> Expansion:
        """Return the same function of more features, which are 0 at every point."""
        tiles = zeros(len(self.tiles), feature_count(form), TILE)
        tiles[:, : self.tiles.shape[1]] = self.tiles
        return Expansion(form, tiles, self.weights, self.gain, self.intercept)

    def _count(self, queries: int) -> None:
        """Drop the points of weight 0 once enough queries have come to pay for it."""
        if self._queries < _QUERIES_BEFORE_PRUNING <= self._queries + queries:
            kept = np.flatnonzero(self.weights)
            tiles = to_tiles(self.tiles[kept // TILE, :, kept % TILE])
            weights = zeros(padded(len(kept), TILE))
            weights[: len(kept)] = self.weights[kept]
            self.tiles, self.weights = tiles, weights
        self._queries += queries
