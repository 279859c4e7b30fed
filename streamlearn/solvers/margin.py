"""Rows joining and leaving the margin set S."""

from streamlearn.solvers import cholesky
from streamlearn.solvers.jit import entry, inner
from streamlearn.solvers.lanes import Ints
from streamlearn.solvers.rows import THIN_TUBE, column
from streamlearn.solvers.state import RHS, V0, V1, State

# This share is added to the diagonals of M (δ) and of the intercepts' system (μ), never to Q:
# any S can then be factored, and a dependent row causes a huge direction and an exchange.
RIDGE = 5e-14


@inner
def join(s: State, i: int, theta: float, edge: float) -> None:
    """Append row i, whose h is held at `edge` from now on."""
    at, rows, margin = s.at, s.rows, s.margin
    m, factor = at.m, margin.factor
    q, border = margin.columns[margin.line[m]], factor.work[0]
    column(rows, s.kernels, at.n, i, q)
    rows.floor[i] = rows.ceiling[i] = edge
    # A thin tube has no breakpoint at θ = 0: its two edges are within the tolerance.
    thin = rows.epsilon[i] == THIN_TUBE
    margin.low[m] = rows.lower[i] if thin or edge > 0 else 0.0
    margin.high[m] = rows.upper[i] if thin or edge < 0 else 0.0
    margin.row[m], margin.theta[m] = i, theta

    u0, u1 = rows.u0[i], rows.u1[i]
    rho0, rho1 = s.kernels.rho * u0, s.kernels.bias_rho * u1
    for k in range(m + 1):
        j = margin.row[k]
        border[k] = q[j] + rho0 * rows.u0[j] + rho1 * rows.u1[j]
    ridge = RIDGE * border[m]
    border[m] += ridge
    factor.solved[V0, m], factor.solved[V1, m] = u0, u1
    factor.solved[RHS, m] = rows.shift[i] - rows.drive[i]
    cholesky.append(factor, m, border, ridge)
    at.m = m + 1


@inner
def drop(s: State, k: int) -> None:
    """Delete the k-th row of S."""
    margin, last = s.margin, s.at.m - 1
    cholesky.delete(margin.factor, last + 1, k)
    freed = margin.line[k]
    for j in range(k, last):
        margin.row[j], margin.line[j] = margin.row[j + 1], margin.line[j + 1]
        margin.low[j], margin.high[j] = margin.low[j + 1], margin.high[j + 1]
        margin.theta[j] = margin.theta[j + 1]
    margin.line[last] = freed
    s.at.m = last


@entry
def join_all(s: State, joining: Ints) -> None:
    """Append rows that a warm start has left inside their boxes."""
    for i in joining:
        join(s, i, s.rows.theta[i], s.rows.floor[i])


@entry
def fill_columns(s: State, start: int, stop: int) -> None:
    margin = s.margin
    for k in range(start, stop):
        column(s.rows, s.kernels, s.at.n, margin.row[k], margin.columns[margin.line[k]])
