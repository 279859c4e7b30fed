"""A Gaussian process's linear system (K + N) α + H β = t, Hᵀα = 0, in units of its signal.

A measurement y is a row with the loading u = (1, 0) on the functions f and g, and a prior's value
is a row with u = (1, 1). A row's entry in the diagonal N is its kind's `ratio` over its weight.
"""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.errors import SolverError
from streamlearn.solvers.basis import Basis
from streamlearn.solvers.covariance import Covariance
from streamlearn.solvers.gram import plain
from streamlearn.solvers.jit import entry, inner
from streamlearn.solvers.lanes import Floats
from streamlearn.solvers.table import W, Y, Z

LEAST_NOISE = 1e-11  # of K(x, x), so that repeated points can be factored
MOST_NOISE = 1e250
TINY = 1e-50  # stands for a K(x, x) of 0
JITTER = 1e-11  # of K(x, x), added at the inducing points
NOT_POSITIVE = "the kernel matrix is not positive definite in float64; check the kernel"
OVERFLOW = "the kernel overflows; set a larger length_scale"
LARGEST_KERNEL = 1e100


def checked[D: (float, Floats)](diagonal: D) -> D:
    """Return K(x, x), of one point or of many, unless it is too large to work with."""
    if not (diagonal if isinstance(diagonal, float) else diagonal.max(initial=0)) <= LARGEST_KERNEL:
        raise SolverError(OVERFLOW)
    return diagonal


@inner
def row_noise(variance: float, w: float, diagonal: float) -> float:
    """Return a row's entry in N, given its K(x, x)."""
    return min(max(variance / w, LEAST_NOISE * (diagonal + TINY)), MOST_NOISE)


@entry
def _fill_noise(variances: Floats, weights: Floats, diagonal: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = row_noise(variances[i], weights[i], diagonal[i])


class Rows(NamedTuple):
    points: Floats
    targets: Floats
    weights: Floats
    kinds: np.ndarray  # 0 for a measurement, 1 for a prior's value
    samples: np.ndarray  # the row of the table that each comes from

    def subset(self, chosen: np.ndarray | slice) -> Rows:
        return Rows(*(part[chosen] for part in self))


class Problem(NamedTuple):
    covariance: Covariance
    basis: Basis
    ratio: tuple[float, float]  # (noise / signal)², of each kind of row
    prior_scale: float
    inducing: Floats | None
    independent: bool  # whether what the inducing points miss of K(x, x) counts as noise
    key: object  # equal for problems that differ only in the fields below
    signal: float
    scale: float = 1.0  # the targets'
    calibrated: bool = False  # whether `signal` is only the guess that `fitted_signal` starts from
    holds_priors: bool = False

    def rows(self, table: Floats, centres: tuple[float, float]) -> Rows:
        """Return the samples' rows, with the centre of each kind taken from its targets."""
        values = table[:, Y:W] * [1.0, self.prior_scale] - centres
        samples, kinds = np.nonzero(~np.isnan(table[:, [Y, Z]]))
        points = self.located(table[samples, :Y], 1.0, kinds)
        return Rows(points, values[samples, kinds], table[samples, W], kinds, samples)

    def located(self, x: Floats, u0: float, u1: float | np.ndarray) -> Floats:
        """Return the points at which the covariance gives u₀f + u₁g."""
        if self.basis.functions == 1:
            return x
        points = np.empty((*x.shape[:-1], x.shape[-1] + 2))
        points[..., :-2], points[..., -2], points[..., -1] = x, u0, u1
        return points

    def noise(self, rows: Rows, diagonal: Floats, missed: Floats | float = 0.0) -> Floats:
        """Return N's diagonal, given K's and the part of it that counts as noise."""
        variances, noise = np.take(self.ratio, rows.kinds) + missed, np.empty(len(diagonal))
        _fill_noise(variances, plain(rows.weights), plain(diagonal), noise)
        return noise

    def fitted_signal(self, misfit: float, weight: float) -> float:
        """Return the signal, given (t − Hβ)ᵀα and the sum of the weights.

        A calibrated one is the likeliest, with the guess counting as one more sample. It is rounded
        to steps of 2^⅛, so that it does not depend on rounding errors.
        """
        if not self.calibrated:
            return self.signal
        variance = min(max((misfit + self.signal**2) / (weight + 1), 1e-190), 1e190)
        return 2 ** (math.floor(4 * math.log2(variance) + math.atan(0.5)) / 8)

    def widened_signal(self, alpha: Floats, precision: Floats, weights: Floats) -> float:
        """Return the signal when priors are held, given the measurements' α and diag (K + N)⁻¹.

        The likelihood would follow the many smooth prior values. Instead, the guess is raised until
        the error bars match each measurement's error when it, or one copy of it, is left out.
        """
        copies = np.maximum(weights - 1, 0) / (self.ratio[0] + TINY)
        misfit = float(alpha @ (alpha / (copies + precision / weights)))
        return max(self.fitted_signal(misfit, float(weights.sum())), self.signal)
