"""One round of the adiabatic path.

As τ runs from 0 to 1, every shift runs down to 0 and every driven θ to its goal, while the margin
rows and the intercepts move so that the watched rows stay optimal. See docs/solver.md.
"""

from streamlearn.solvers import cholesky
from streamlearn.solvers.jit import hot_entry, inner
from streamlearn.solvers.lanes import TILE, WIDTH, load, store
from streamlearn.solvers.margin import RIDGE, drop, join
from streamlearn.solvers.rows import column, place, residual
from streamlearn.solvers.state import NO_SAMPLE, RHS, V0, V1, State
from streamlearn.solvers.threads import WORK_PER_CALL
from streamlearn.solvers.vectors import add_lines, add_scaled, clear, dot
from streamlearn.solvers.watch import (
    choose_radius,
    vacate,
    watch_leaver,
    watch_nearest,
)

# What `follow` stopped for.
ROUND_OVER, PAUSED, MARGIN_FULL, WATCH_FULL = range(4)
# What ends a straight piece of the path.
_END, _ENTERS_AT_FLOOR, _ENTERS_AT_CEILING, _LEAVES_LOW, _LEAVES_HIGH = range(5)


@inner
def _solve_right_hand_side(s: State) -> None:
    """S must undo its drive and its shifts, so that its h stays put."""
    rows, margin, m = s.rows, s.margin, s.at.m
    rhs = margin.factor.work[0]
    for k in range(m):
        rhs[k] = rows.shift[margin.row[k]] - rows.drive[margin.row[k]]
    cholesky.solve_lower(margin.factor, m, rhs, margin.factor.solved[RHS])


@hot_entry
def begin(s: State, wanted: int) -> int:
    """Start a round from the true residuals. If the watch is too small, return the room needed."""
    at, rows, margin = s.at, s.rows, s.margin
    for k in range(at.m):
        i = margin.row[k]
        rows.shift[i] = rows.floor[i] - residual(s, i)
        rows.slack[i] = 0.0
    for k in range(at.driven):
        i = rows.driven[k]
        if rows.sample[i] != NO_SAMPLE:
            rows.slack[i] = 0.0  # its own drive moves it fastest of all, so it must be watched
    watched = choose_radius(s, wanted)
    if watched >= len(s.watch.row):
        return watched

    clear(rows.drive, at.n)
    for k in range(at.driven):
        i = rows.driven[k]
        column(rows, s.kernels, at.n, i, rows.work[0])
        add_scaled(rows.drive, rows.goal[i] - rows.theta[i], rows.work[0], at.n)
    at.e0, at.e1 = -dot(rows.u0, rows.goal, at.n), -dot(rows.u1, rows.goal, at.n)
    _solve_right_hand_side(s)
    at.left, at.patience = 1.0, 1000 + 20 * (at.m + watched + at.driven)
    watch_nearest(s, watched)
    at.rounds += 1
    return 0


@inner
def _direction(s: State) -> tuple[float, float]:
    """Set dθ/dτ for S and dh/dτ for the watch. Return db/dτ."""
    at, rows, margin, watch = s.at, s.rows, s.margin, s.watch
    m, factor = at.m, margin.factor
    v0, v1, y = factor.solved[V0], factor.solved[V1], factor.solved[RHS]

    # (VᵀV + μI) c = Vᵀy − e, by elimination: a determinant would lose the small pivot.
    mu = RIDGE / max(s.kernels.rho, s.kernels.bias_rho)
    g00, g01, g11 = dot(v0, v0, m) + mu, dot(v0, v1, m), dot(v1, v1, m) + mu
    f0, f1 = dot(v0, y, m) - at.e0, dot(v1, y, m) - at.e1
    c1 = (f1 - g01 / g00 * f0) / max(g11 - g01 / g00 * g01, mu)
    c0 = (f0 - g01 * c1) / g00
    db0, db1 = c0 + s.kernels.rho * at.e0, c1 + s.kernels.bias_rho * at.e1

    rhs = factor.work[0]
    for k in range(0, m, WIDTH):
        store(rhs, k, load(y, k) - c0 * load(v0, k) - c1 * load(v1, k))
    cholesky.solve_upper(factor, m, rhs, margin.rate)

    for p in range(at.watched):
        i = watch.row[p]
        watch.rate[p] = watch.push[p] + db0 * rows.u0[i] + db1 * rows.u1[i]
    add_lines(watch.rate, 0, at.watched, watch.block, margin.line, margin.rate, m)
    return db0, db1


@inner
def _ratio_test(s: State) -> tuple[float, int, int]:
    """Return the step to the next breakpoint, what happens there, and at which place."""
    at, margin, watch = s.at, s.margin, s.watch
    step, event, where = at.left, _END, 0
    left, slop = at.left, at.tolerance / 10  # a crossing this small is rounding
    for k in range(at.m):
        theta, rate = margin.theta[k], margin.rate[k]
        low, high = margin.low[k], margin.high[k]
        end = theta + step * rate
        if end < low or end > high:
            room = max(high - theta if rate > 0 else theta - low, 0.0)
            crosses = left * abs(rate) > room + slop * min(1.0, high - low)
            if crosses and room < step * abs(rate):
                step, event, where = room / abs(rate), _LEAVES_HIGH if rate > 0 else _LEAVES_LOW, k
    for p in range(at.watched):
        h, rate = watch.h[p], watch.rate[p]
        end = h + step * rate
        if end < watch.floor[p] or end > watch.ceiling[p]:
            room = max(watch.ceiling[p] - h if rate > 0 else h - watch.floor[p], 0.0)
            crosses = left * abs(rate) > room + slop
            if crosses and room < step * abs(rate):
                step, where = room / abs(rate), p
                event = _ENTERS_AT_CEILING if rate > 0 else _ENTERS_AT_FLOOR
    return step, event, where


@inner
def _enter(s: State, p: int, edge: float) -> None:
    at, rows, watch = s.at, s.rows, s.watch
    i, line = watch.row[p], s.margin.line[at.m]
    driven_by = rows.goal[i] - rows.theta[i]
    vacate(s, p)
    join(s, i, rows.goal[i] - at.left * driven_by, edge)
    for k in range(at.watched):
        watch.block[line, k] = s.margin.columns[line, watch.row[k]]
    if driven_by != 0:
        # It met the tube before its goal, so the margin takes over from the drive.
        rows.goal[i] = rows.theta[i]
        at.e0 += driven_by * rows.u0[i]
        at.e1 += driven_by * rows.u1[i]
        add_scaled(rows.drive, -driven_by, s.margin.columns[line], at.n)
        add_scaled(watch.push, -driven_by, watch.block[line], at.watched)
        _solve_right_hand_side(s)


@inner
def _leave(s: State, k: int, theta: float) -> None:
    at, rows, margin = s.at, s.rows, s.margin
    i = margin.row[k]
    edge = rows.floor[i]
    add_scaled(rows.r, rows.theta[i] - theta, margin.columns[margin.line[k]], at.n)
    rows.theta[i] = rows.goal[i] = theta
    at.peak = max(at.peak, abs(theta) * rows.diagonal[i])
    place(rows, i, theta)
    watch_leaver(s, k, edge)
    drop(s, k)


@inner
def _finish(s: State) -> None:
    """Make the round's θ the true one, and leave in `rate` what S's columns owe to r."""
    at, rows, margin = s.at, s.rows, s.margin
    add_scaled(rows.r, at.left - 1, rows.drive, at.n)
    unfinished = 0
    for k in range(at.driven):
        i = rows.driven[k]
        rows.theta[i] = rows.goal[i] - at.left * (rows.goal[i] - rows.theta[i])
        if rows.theta[i] != rows.goal[i]:
            rows.driven[unfinished] = i
            unfinished += 1
    at.driven = unfinished
    clear(margin.rate, at.m + 1)
    for k in range(at.m):
        i = margin.row[k]
        theta = min(max(margin.theta[k], margin.low[k]), margin.high[k])
        margin.rate[k] = rows.theta[i] - theta
        margin.theta[k] = rows.theta[i] = rows.goal[i] = theta


@hot_entry
def follow(s: State) -> int:
    """Go from breakpoint to breakpoint until the round is over, or Python is needed."""
    at, margin, watch = s.at, s.margin, s.watch
    work = 0
    while at.left > 0 and at.patience > 0:
        if at.m == len(margin.line):
            return MARGIN_FULL
        if at.watched == len(watch.row):
            return WATCH_FULL
        if work > WORK_PER_CALL:
            return PAUSED
        work += at.m * (at.m + at.watched) + at.n * (10 + len(s.kernels.point))

        db0, db1 = _direction(s)
        step, event, where = _ratio_test(s)
        if not step * (abs(db0) + abs(db1)) <= max(1.0, at.radius):
            break  # The intercepts would sweep past unwatched rows; the next round watches more.
        add_scaled(margin.theta, step, margin.rate, at.m)
        add_scaled(watch.h, step, watch.rate, at.watched)
        at.b0, at.b1, at.left = at.b0 + step * db0, at.b1 + step * db1, at.left - step

        if event in (_ENTERS_AT_FLOOR, _ENTERS_AT_CEILING):
            _enter(s, where, (watch.floor if event == _ENTERS_AT_FLOOR else watch.ceiling)[where])
        elif event != _END:
            _leave(s, where, (margin.low if event == _LEAVES_LOW else margin.high)[where])
        at.patience -= 1
        at.breakpoints += event != _END
    _finish(s)
    return ROUND_OVER


@hot_entry
def close(s: State, start: int, stop: int) -> None:
    """The closing pass: bring r up to date with the margin's θ, over these tiles of rows."""
    margin = s.margin
    add_lines(s.rows.r, start * TILE, stop * TILE, margin.columns, margin.line, margin.rate, s.at.m)
