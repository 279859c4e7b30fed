"""Mehrotra's interior-point method for the dual of a support vector regression."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from streamlearn.errors import SolverError
from streamlearn.solvers.lanes import Floats

_GAP = 1e-20
_ITERATIONS = 120
_SIGNS = np.array([[1.0], [-1.0]])


class _Step(NamedTuple):
    theta: Floats
    b: Floats
    room: Floats
    price: Floats


def _system(M: Floats, U: Floats, diagonal: Floats) -> Callable[..., tuple[Floats, Floats]]:
    """Factor Newton's equations (Q + diagonal) dθ + U db = f, Uᵀdθ = e, where M = Q + UUᵀ."""
    for ridge in 10.0 ** np.arange(-15, -5):
        A = M.copy()
        A.flat[:: len(A) + 1] += diagonal + ridge * M.diagonal()
        try:
            factor = linalg.cho_factor(A.T, lower=True, overwrite_a=True, check_finite=False)
            break
        except linalg.LinAlgError:
            continue
    else:
        raise SolverError("the kernel matrix is not positive semi-definite")
    V = linalg.cho_solve(factor, U, check_finite=False)
    S = U.T @ V
    S += 1e-14 * np.diag(S.diagonal())

    def solve(f: Floats, e: Floats) -> tuple[Floats, Floats]:
        free = linalg.cho_solve(factor, f, check_finite=False)
        c = np.linalg.solve(S, U.T @ free - e)
        return free - V @ c, c + e

    return solve


def _reach(room: Floats, price: Floats, step: _Step) -> float:
    """Return the longest step that keeps everything positive."""
    return 1 / max((-step.room / room).max(), (-step.price / price).max(), 1e-3)


def solve(Q: Floats, U: Floats, t: Floats, epsilon: Floats, C: Floats) -> Floats:
    """Minimise ½θᵀQθ − tᵀθ + Σ ε|θ| with Uᵀθ = 0 and |θ| ≤ C. U has independent columns.

    θ = a[0] − a[1] with 0 ≤ a ≤ C. `room` holds a and C − a, and `price` their multipliers.
    """
    # Adding UUᵀ changes nothing while Uᵀθ = 0. At this size it does not drown a weak kernel.
    U = U * np.sqrt(max(np.quantile(Q.diagonal(), 0.1), 1e-8))
    M = Q + U @ U.T
    theta, b = np.zeros(len(t)), np.zeros(U.shape[1])
    room = np.tile(C / 2, (2, 2, 1))
    price = 1 + np.maximum(_SIGNS[:, None] * (epsilon - _SIGNS * t), 0)
    size = np.minimum(C, 1.0)

    def newton(aim: Floats) -> _Step:
        """Head for room · price = aim."""
        pull = aim / room
        g = pull[0] - pull[1] - epsilon - _SIGNS * h
        d_theta, d_b = system((g[0] * D[1] - g[1] * D[0]) / D.sum(0), -U.T @ theta)
        d_a = (g.sum(0) + _SIGNS * D[::-1] * d_theta) / D.sum(0)
        d_room = np.stack([d_a, -d_a])
        return _Step(d_theta, d_b, d_room, pull - price - price / room * d_room)

    for _ in range(_ITERATIONS):
        gap = (room * price / size).mean()
        if gap < _GAP:
            break
        h, D = Q @ theta + U @ b - t, (price / room).sum(0)
        system = _system(M, U, D[0] * D[1] / D.sum(0))
        trial = newton(np.zeros_like(room))
        length = min(1.0, _reach(room, price, trial))
        reached = ((room + length * trial.room) * (price + length * trial.price) / size).mean()
        aim = max(reached / gap, 0.01) ** 3 * gap * size
        step = newton(aim - length**2 * trial.room * trial.price)
        length = min(1.0, 0.99 * _reach(room, price, step))
        theta, b = theta + length * step.theta, b + length * step.b
        room, price = room + length * step.room, price + length * step.price
        # θ and C − a are kept apart for their precision, but may not drift from a.
        room = np.where(room > room[::-1], C - room[::-1], room)
        a, rounding = room[0], 4 * np.spacing(room[0].sum(0))
        theta = np.clip(theta, a[0] - a[1] - rounding, a[0] - a[1] + rounding)
    if not gap < 1e-12 * (1 + np.abs(theta).max()):  # where rounding can stall it
        raise SolverError("the batch fit did not converge; try a smaller C")
    return theta
