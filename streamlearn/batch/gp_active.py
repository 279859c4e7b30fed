"""Choosing an active set greedily, along an incomplete Cholesky factor of K.

References
----------
Smola and Schölkopf (2000). Sparse greedy matrix approximation for machine learning.
Lawrence, Seeger and Herbrich (2003). Fast sparse Gaussian process methods: the informative vector
machine.
"""

import numpy as np

from streamlearn.solvers.gp_problem import Problem, Rows
from streamlearn.solvers.lanes import Floats

METHODS = "random", "sgma", "entropy", "likelihood"
_SPANNED = 1e-9  # of K(x, x): a row with less left is explained already


def select(
    method: str,
    problem: Problem,
    rows: Rows,
    size: int,
    candidates: int,
    tolerance: float,
    rng: np.random.RandomState,
) -> tuple[np.ndarray, Floats]:
    """Return `size` rows, and what each greedy choice gained. `rows.targets` are free of the trend.

    Once less than `tolerance` of K's trace is unexplained, the remaining rows are drawn at random.
    """
    n, points, w, covariance = len(rows.points), rows.points, rows.weights, problem.covariance
    if size >= n:
        return np.arange(n), np.zeros(0)
    steps = 0 if method == "random" else size
    diagonal = covariance.diagonal(points)
    left, noise, free = diagonal.copy(), problem.noise(rows, diagonal), np.ones(n, bool)
    factor = np.empty((steps, n))
    B = np.empty((steps if method == "likelihood" else 0, n))  # (factorᵀfactor + N)⁻¹ = N⁻¹ − BᵀB
    chosen, gains = [], []
    for k in range(steps):
        pool = np.flatnonzero(free & (left > _SPANNED * diagonal))
        if not len(pool) or w @ left <= tolerance * (w @ diagonal):
            break
        if method == "entropy":
            pool = pool[[np.argmax(left[pool] / noise[pool])]]
        else:
            pool = rng.choice(pool, min(candidates, len(pool)), replace=False)
        lines = covariance(points[pool], points) - factor[:k, pool].T @ factor[:k]
        # Entropy conditions on a noisy measurement, and the other two on the function's value.
        lines /= np.sqrt(left[pool] + noise[pool] * (method == "entropy"))[:, None]
        if method == "entropy":
            scores = np.log1p(left[pool] / noise[pool]) / 2
        elif method == "sgma":
            scores = np.square(lines) @ w
        else:
            solved = lines / noise - (lines @ B[:k].T) @ B[:k]
            growth = 1 + np.maximum(np.einsum("ci,ci->c", lines, solved), 0)
            scores = ((solved @ rows.targets / problem.signal) ** 2 / growth - np.log(growth)) / 2
        best = np.argmax(scores)
        if method == "likelihood":
            B[k] = solved[best] / np.sqrt(growth[best])
        factor[k], free[pool[best]] = lines[best], False
        left -= np.square(lines[best])
        chosen.append(pool[best])
        gains.append(scores[best])
    rest = rng.choice(np.flatnonzero(free), size - len(chosen), replace=False)
    return np.array([*chosen, *rest]), np.array(gains)
