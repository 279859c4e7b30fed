"""Solving (K + N) α = t − Hβ by block coordinate descent, without ever holding K.

References
----------
Bo and Sminchisescu (2008). Greedy block coordinate descent for large scale Gaussian process
regression.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from streamlearn.batch.gp_posterior import cholesky
from streamlearn.solvers.gp_problem import Problem, Rows
from streamlearn.solvers.lanes import Floats


class Descent(NamedTuple):
    """Where the minimisation of αᵀ(K + N)α / 2 − αᵀ(t − Hβ) ended."""

    alpha: Floats
    gradient: Floats
    objective: float
    selection_counts: np.ndarray  # how often each row was in a block
    iterations: int


def descend(
    problem: Problem,
    rows: Rows,
    size: int,
    greedy: int,
    tolerance: float,
    iterations: int,
    rng: np.random.RandomState,
) -> Descent:
    """Stop when the gradient's norm is `tolerance` of its first. `rows.targets` are t − Hβ.

    A block has the `greedy` rows that would each gain most alone, and others drawn at random.
    """
    points, t, covariance = rows.points, rows.targets, problem.covariance
    diagonal = covariance.diagonal(points)
    noise, n = problem.noise(rows, diagonal), len(t)
    alpha, gradient, counts = np.zeros(n), -t, np.zeros(n, int)
    done, goal = 0, tolerance**2 * (rows.weights @ t**2)
    while rows.weights @ gradient**2 > goal:
        if done == iterations:
            message = "block coordinate descent has not converged; raise bcd_iterations"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
            break
        ranked = np.argsort(-(gradient**2) / (diagonal + noise))
        block = np.append(ranked[:greedy], rng.permutation(ranked[greedy:]))[:size]
        matrix = covariance(points[block], points[block])
        np.fill_diagonal(matrix, (diagonal + noise)[block])
        step = -linalg.cho_solve((cholesky(matrix), True), gradient[block], check_finite=False)
        alpha[block] += step
        gradient += covariance.times(points, points[block], step)
        gradient[block] += noise[block] * step
        counts[block] += 1
        done += 1
    return Descent(alpha, gradient, float(alpha @ (gradient - t)) / 2, counts, done)
