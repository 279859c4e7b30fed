"""Functions that are known at some points, as short Legendre series that a kernel can hold."""

import heapq

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import linalg

from streamlearn.kernels import Legendre
from streamlearn.solvers.lanes import Floats
from streamlearn.solvers.series import Degrees, at_most

_POINTS, _CANDIDATES, _HIGHEST = 600, 200, 20
_MOST_PRODUCTS, _MOST_POLYNOMIALS = 48, 10
_MARGIN = 0.03  # of a feature's range, on each side
_AWAY = 0.3  # the weight of a point that is not a sample
_RIDGE = 1e-4
_NEGLIGIBLE = 1e-5  # as a share of the variance


def _cheapest(costs: Floats) -> list[Degrees]:
    """Return the products whose degrees cost least, if a degree in each feature costs so much."""
    queue, found = [(0.0, (0,) * len(costs), 0)], list[Degrees]()
    while queue and len(found) < _CANDIDATES:
        cost, degrees, first = heapq.heappop(queue)
        found.append(degrees)
        for j in range(first, len(costs)):
            if degrees[j] < _HIGHEST:
                raised = *degrees[:j], degrees[j] + 1, *degrees[j + 1 :]
                heapq.heappush(queue, (cost + costs[j], raised, j))
    return found


class Projection:
    """Functions are given as their values at `points`, one a column, and are of some `features`."""

    def __init__(self, samples: Floats, features: list[int], relevance: Floats) -> None:
        # Points between the samples keep a series from swinging where there are none.
        random, extra = np.random.RandomState(0), _POINTS - len(samples)
        mixed = samples[np.arange(extra) % len(samples)]
        for j in features:
            mixed[:, j] = np.quantile(samples[:, j], (random.permutation(extra) + 0.5) / extra)
        self.points, self._names = np.r_[samples, mixed], [*map(str, features)]
        self._weights = np.r_[np.ones(len(samples)), np.full(extra, _AWAY)]
        self._weights /= self._weights.sum()

        X = self.points[:, features]
        middle, half = (X.max(0) + X.min(0)) / 2, (0.5 + _MARGIN) * np.ptp(X, axis=0)
        self._ranges = np.c_[middle - half, middle + half]
        self._products = _cheapest(1 - 0.35 * np.log(relevance / relevance.max()))
        self._degrees = degrees = np.array(self._products)
        # With these factors, each product has a mean square of 1 over the ranges.
        self._norms = np.sqrt(2 * degrees + 1).prod(axis=1)
        P = self._norms * np.ones((len(X), 1))
        for u, own in zip(((X - middle) / half).T, degrees.T, strict=True):
            P *= legvander(u, own.max())[:, own]
        self._weighted = P.T * self._weights
        self._gram = self._weighted @ P + np.diag(_RIDGE * degrees.sum(axis=1))
        self._factor = linalg.cho_factor(self._gram)

    def _leading(self, energy: Floats) -> list[int]:
        """Return the places of the products that matter most, with all those below them."""
        kept = {self._products[0]}
        for t in np.argsort(-energy, kind="stable")[:_MOST_PRODUCTS]:
            more = kept.union(at_most(self._products[t]))
            if energy[t] > _NEGLIGIBLE * energy.sum() and len(more) <= _MOST_PRODUCTS:
                kept = more
        return [t for t, degrees in enumerate(self._products) if degrees in kept]

    def _fit(self, values: Floats) -> tuple[list[int], Floats]:
        """Return the products that serve, and the functions' coefficients, less the constant's."""
        moments = self._weighted @ (values - self._weights @ values)
        energy = (linalg.cho_solve(self._factor, moments) ** 2).sum(axis=1)
        kept = self._leading(energy)
        coefficients = np.linalg.solve(self._gram[np.ix_(kept, kept)], moments[kept])
        coefficients[0] = 0
        return kept, coefficients

    def _kernel(self, kept: list[int], weights: Floats) -> Legendre:
        weights = weights * self._norms[kept]
        weights = np.round(weights / (np.abs(weights).max() or 1), 6)
        used = np.flatnonzero(self._degrees[kept].any(axis=0)).tolist() or [0]
        degrees = {self._names[j]: self._degrees[kept, j].tolist() for j in used}
        return Legendre(degrees, weights.tolist(), {self._names[j]: self._ranges[j] for j in used})

    def spanned(self, values: Floats) -> Legendre:
        """Return the kernel of these functions' sum, with independent normal factors."""
        kept, coefficients = self._fit(values)
        directions, sizes, _ = np.linalg.svd(coefficients, full_matrices=False)
        count = np.clip((sizes**2 > _NEGLIGIBLE * (sizes @ sizes)).sum(), 1, _MOST_POLYNOMIALS)
        return self._kernel(kept, (directions * sizes).T[:count])

    def parts(self, values: Floats) -> tuple[Legendre, Legendre, Legendre]:
        """Return three kernels whose independent parts are those of one function.

        They are its products, the same at the square roots of their sizes, and its main effects
        and interactions.
        """
        kept, coefficients = self._fit(values[:, None])
        own, involved = coefficients[:, 0], self._degrees[kept] > 0
        groups = (np.unique(involved, axis=0)[:, None] == involved).all(axis=2)
        return (
            self._kernel(kept, np.abs(own)),
            self._kernel(kept, np.abs(own) ** 0.5),
            self._kernel(kept, groups * own),
        )
