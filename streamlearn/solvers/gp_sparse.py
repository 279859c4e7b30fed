"""The sparse Gaussian process: Bayesian linear regression on m features, whatever n is.

With LᵀL = K at the inducing points, a sample's features are φ = L⁻ᵀk(x). The solver keeps the
factor of I + Σ φφᵀ/N, which a sample enters or leaves by one sweep of rotations.
"""

import math

import numpy as np
from scipy import linalg

from streamlearn.errors import MemoryLimitError
from streamlearn.solvers import cholesky
from streamlearn.solvers.basis import terms, write_terms
from streamlearn.solvers.cholesky import Factor
from streamlearn.solvers.covariance import blocks
from streamlearn.solvers.factoring import adopt, factorise, solve_columns
from streamlearn.solvers.gp_posterior import (
    ALPHA,
    COLUMN,
    ELIMINATED,
    NORMAL,
    RESIDUAL,
    TERMS,
    WHITENED,
    Fit,
    Posterior,
    drop_if_dependent,
    read_whitened,
    regress,
    solve_upper,
)
from streamlearn.solvers.gp_problem import JITTER, TINY, Problem, checked, row_noise
from streamlearn.solvers.jit import hot_entry, inner
from streamlearn.solvers.lanes import WIDTH, Floats, Ints, load, padded, store
from streamlearn.solvers.table import Y
from streamlearn.solvers.units import Units
from streamlearn.solvers.vectors import add_scaled, clear, dot

# Removals leave rounding errors behind. Starting afresh after this many, plus four for each
# sample held, bounds them at a cost that is still O(m²) a step on average.
_REMOVALS_BETWEEN_REFRESHES = 1000
_WEIGHT, _MASS, _TERMS, _TARGETS = range(4)  # the sums of w, K(x, x)/N, |h|²/N and t²/N


@inner
def _sweep(factor: Factor, m: int, row: Floats, tail: Floats, sign: float) -> bool:
    """RᵀR += sign · row rowᵀ. `tail` has the carried vectors' entries, and keeps what is left."""
    R, solved = factor.R, factor.solved
    for i in range(m):
        line, slope = R[i], row[i] * factor.inverse[i]
        if not 1 + sign * slope * slope > 0:
            return False
        growth = math.sqrt(1 + sign * slope * slope)
        keep, mix, pivot = 1 / growth, slope / growth, line[i] * growth
        for j in range(i // WIDTH * WIDTH, m, WIDTH):
            old, entering = load(line, j), load(row, j)
            new = keep * old + (sign * mix) * entering
            store(line, j, new)
            # Each of the two forms is the stable one for its sign.
            store(
                row, j, keep * entering - mix * old if sign > 0 else growth * entering - slope * new
            )
        line[i], row[i], factor.inverse[i] = pivot, 0.0, 1 / pivot
        for v in range(len(solved)):
            before = solved[v, i]
            solved[v, i] = keep * before + sign * mix * tail[v]
            tail[v] = keep * tail[v] - mix * before
    return True


@hot_entry
def _project(inducing: Factor, m: int, columns: Floats, spanned: Floats) -> None:
    """Turn each row k(x) into φ, and note its squared length.

    A sample must leave with the very φ that it came with, so all go through this one routine.
    """
    phi = inducing.work[0]
    for i in range(len(columns)):
        cholesky.solve_lower(inducing, m, columns[i], phi)
        clear(columns[i], m + 1)
        add_scaled(columns[i], 1.0, phi, m)
        spanned[i] = dot(phi, phi, m)


@hot_entry
def _change(fit: Fit, m: int, point: Floats, row: tuple[float, ...], sums: Floats) -> bool:
    """Add or remove the row whose column holds φ. Return False if too little would be left."""
    sign, target, w, variance, diagonal = row
    root = 1 / math.sqrt(row_noise(variance, w, diagonal))
    scaled, tail = fit.vectors[WHITENED], fit.small[TERMS]
    clear(scaled, m + 1)
    add_scaled(scaled, root, fit.vectors[COLUMN], m)
    write_terms(fit.basis, point, tail)
    tail[-1] = target
    sums[_WEIGHT] += sign * w
    sums[_MASS] += sign * diagonal * root**2
    for k in range(len(tail)):
        tail[k] *= root
        sums[_TARGETS if k == len(tail) - 1 else _TERMS] += sign * tail[k] ** 2
    if not _sweep(fit.factor, m, scaled, tail, sign):
        return False
    for i in range(len(tail)):
        for j in range(i, len(tail)):
            fit.normal[NORMAL, i, j] += sign * tail[i] * tail[j]
    return True


@hot_entry
def _conclude(fit: Fit, m: int) -> None:
    normal, left = fit.normal[NORMAL], fit.normal[ELIMINATED]
    size = len(normal)
    for i in range(size):
        for j in range(i, size):
            left[i, j] = normal[i, j]
    for k in range(size - 1):
        drop_if_dependent(fit, k)
        for i in range(k + 1, size):
            for j in range(i, size):
                left[i, j] -= left[k, i] / left[k, k] * left[k, j]
    regress(fit, m)


@hot_entry
def _whiten(fit: Fit, m: int, point: Floats) -> tuple[float, float]:
    cholesky.solve_lower(fit.factor, m, fit.vectors[COLUMN], fit.vectors[WHITENED])
    return read_whitened(fit, m, point)


class SparsePosterior(Posterior):
    """The posterior for the samples at `slots` of a table, kept up to date in O(m²) a change."""

    def __init__(
        self, problem: Problem, units: Units, table: Floats, slots: Ints, budget: float
    ) -> None:
        super().__init__(problem, units)
        points, covariance = problem.inducing, problem.covariance
        assert points is not None
        m = self.n = len(points)
        self._allocate(points, m, 2, budget)
        self._inducing, self._work = cholesky.allocate(m, 0), self.fit.vectors[WHITENED]
        matrix = covariance(points, points)
        np.fill_diagonal(matrix, checked(matrix.diagonal()) * (1 + JITTER) + TINY)
        adopt(self._inducing, factorise(matrix))

        size = m + problem.basis.size + 1
        R = np.diag(np.arange(size) < m).astype(float)
        self._count, self._removals, self._sums = len(slots), 0, np.zeros(4)
        self._spanned, self._largest = np.zeros(1), 0.0  # the largest K(x, x) yet
        for part in blocks(len(slots), size):
            rows = problem.rows(table[slots[part]], self._centres)
            diagonal = checked(covariance.diagonal(rows.points))
            phi, spanned = np.zeros((len(diagonal), padded(m + 4))), np.empty(len(diagonal))
            phi[:, :m] = covariance(rows.points, points)
            _project(self._inducing, m, phi, spanned)
            phi, missed = phi[:, :m], np.maximum(diagonal - spanned, 0)
            self._largest = max(self._largest, diagonal.max())
            noise = problem.noise(rows, diagonal, missed * problem.independent)
            block = np.column_stack([phi, terms(problem.basis, rows.points), rows.targets])
            block /= np.sqrt(noise)[:, None]
            R = linalg.qr(np.vstack([R, block]), mode="raw", check_finite=False)[1]
            squares = np.square(block[:, m:]).sum(axis=0)
            self._sums += (
                rows.weights.sum(),
                (diagonal / noise).sum(),
                squares[:-1].sum(),
                squares[-1],
            )
        R[:m] *= np.sign(R.diagonal()[:m, None])
        adopt(self.fit.factor, R[:m, :m])
        self.fit.factor.solved[:, :m] = R[:m, m:].T
        self.fit.normal[NORMAL] = R[m:, m:].T @ R[m:, m:]
        _conclude(self.fit, m)
        self.weight, *_ = self._peaks = self._sums.tolist()

    def update(self, table: Floats, added: Ints, removed: Ints, budget: float) -> bool:
        self._count += len(added) - len(removed)
        self._removals += len(removed)
        stale = self._removals > _REMOVALS_BETWEEN_REFRESHES + 4 * self._count
        if stale or len(added) + len(removed) > 16 + self._count // 4:
            return False
        if self._bytes > budget:
            raise MemoryLimitError
        self._has_alpha = False
        for slot in added.tolist():
            self._change(table[slot], 1.0)
        self._peaks = [*map(max, self._peaks, self._sums.tolist(), strict=True)]
        if not all(self._change(table[slot], -1.0) for slot in removed.tolist()):
            return False
        _conclude(self.fit, self.n)
        self.weight, *_ = sums = self._sums.tolist()
        # The factor keeps the rounding error of the most that it ever held.
        return all(16 * now >= peak for now, peak in zip(sums, self._peaks, strict=True))

    def noise_condition(self, floor: float) -> float:
        (_, mass, _, targets), scale = self._sums.tolist(), self.problem.scale
        # The mass bounds the largest eigenvalue of a matrix whose least is at least 1. The errors
        # of many rows partly cancel.
        solving = max(mass, math.sqrt(mass) * math.sqrt(targets) / scale)
        # A dot-product kernel can be huge at a sample that has too little weight to show there.
        mean = math.sqrt(self._largest) * math.sqrt(self.misfit) / scale
        variance = self._largest / (self.problem.ratio[0] + 10 * JITTER) / 1e5
        return max(solving / min(10 * self._count + 10, 1000), mean, variance)

    def _change(self, sample: Floats, sign: float) -> bool:
        problem, (y, _, w) = self.problem, sample[Y:].tolist()
        diagonal = checked(problem.covariance.at(sample[:Y]))
        self._fill_column(point := sample[:Y])
        missed = max(diagonal - self._project(), 0.0)
        self._largest = max(self._largest, diagonal)
        row = (
            sign,
            y - self._centres[0],
            w,
            problem.ratio[0] + missed * problem.independent,
            diagonal,
        )
        return _change(self.fit, self.n, point, row, self._sums)

    def _project(self) -> float:
        _project(self._inducing, self.n, self._column[None], self._spanned)
        return self._spanned.item()

    def _solve_alpha(self) -> None:
        solve_upper(self.fit.factor, self.n, self.fit.vectors[RESIDUAL], self._work)
        solve_upper(self._inducing, self.n, self._work, self.fit.vectors[ALPHA])

    def _explain(self, point: Floats) -> tuple[float, float]:
        self._fill_column(point)
        spanned = self._project()
        mean, unknown = _whiten(self.fit, self.n, point)
        return mean, spanned - unknown

    def _explain_many(self, columns: Floats) -> Floats:
        phi = solve_columns(self._inducing, columns)
        return (np.square(phi) - np.square(solve_columns(self.fit.factor, phi))).sum(axis=0)
