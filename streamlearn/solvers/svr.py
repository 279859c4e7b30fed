"""The support vector regression's solver: it sets units, provides memory and runs the rounds."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from streamlearn.errors import MemoryLimitError, SolverError
from streamlearn.solvers import approach, gram, path, state
from streamlearn.solvers.exchange import Recipe, drive_all, exchange, write_all
from streamlearn.solvers.expansion import Expansion
from streamlearn.solvers.gram import Form
from streamlearn.solvers.intercepts import midpoints
from streamlearn.solvers.lanes import TILE, Floats, Ints, padded
from streamlearn.solvers.margin import fill_columns, join_all
from streamlearn.solvers.rows import ROUNDING, subtract_columns, survey
from streamlearn.solvers.state import BIAS, KINDS, NO_SAMPLE, PRIOR, REAL, Kernels, State
from streamlearn.solvers.table import Y, Z
from streamlearn.solvers.threads import WORK_PER_CALL, in_parts, parts
from streamlearn.solvers.units import Units

_ROUNDS = 60
_EVENTS_BETWEEN_REFRESHES = 1000
# The warm start stops at this violation, or after so many moves for each row.
_NEAR, _MOVES = 0.01, 30
# In wider boxes it crawls and leaves most rows inside them, so the path does better from θ = 0.
_WIDE_BOX = 30


class Problem(NamedTuple):
    """Every setting, in the user's units. The tuples have an entry for each kind of row."""

    form: Form
    bias_form: Form
    bias_penalty: float
    prior_scale: float
    C: tuple[float, float, float]
    epsilon: tuple[float, float, float]


def _roomy(count: int) -> int:
    return count + count // 5 + 16


class SupportVectorSolver:
    """The exact solution for the samples at `slots` of a table, kept up to date as they change.

    `warm` is a guess at θ/C with a row for each of `slots`, as `warm_start` gives. `budget` is
    the most bytes to allocate. After an exception, only `warm_start` may be used. With
    `positive`, it separates the samples of that y from the others, by the hinge loss.
    """

    state: State

    def __init__(
        self,
        problem: Problem,
        units: Units,
        table: Floats,
        slots: Ints,
        warm: Floats,
        budget: float,
        positive: float = math.nan,
    ) -> None:
        self._positive = positive
        self.problem, self.units, self._budget = problem, units, budget
        self._functions: list[Expansion | None] = [None, None]
        self._intercepts: tuple[float, float] | None = None
        self._accepted = 0.0
        self.version = object()  # a new one for each change
        for guess in (warm, np.zeros_like(warm)):
            self._approach(self._lay_out(table, slots, guess))
            if self._settle(survey(self.state)):
                return
        raise SolverError("the solver did not reach the optimum; try a smaller C or a wider tube")

    def update(self, table: Floats, added: Ints, removed: Ints, budget: float) -> bool:
        """Move along the path to the new samples. If False, a new solver must take over."""
        at, events = self.at, len(added) + len(removed)
        live = sum(at.count)
        if events > 16 + live // 2 or events * self._column_work() > WORK_PER_CALL:
            return False
        self._functions, self._intercepts, self._budget = [None, None], None, budget
        self.version = object()
        if live + 2 * len(added) > self._capacity[0]:
            self._reserve(rows=_roomy(live + 2 * len(added)))
        optimal = exchange(self.state, self._recipe, table, added, removed)
        self._events += events
        if not at.largest <= 16 or at.n > 3 * (live - len(removed) + TILE):
            return False
        if not (optimal or self._settle(math.inf)):
            return False
        return not 0 < at.largest < 1 / 16

    def adopt(self, problem: Problem) -> bool:
        """Take these settings if they differ only for kinds of row that are absent."""
        own = self.problem
        same = (
            own.bias_penalty == problem.bias_penalty
            and gram.same(own.form, problem.form)
            and gram.same(own.bias_form, problem.bias_form)
            and all(
                (own.C[kind], own.epsilon[kind]) == (problem.C[kind], problem.epsilon[kind])
                for kind in KINDS
                if self.at.count[kind]
            )
        )
        if same:
            self.problem = problem
            self._set_recipe()
        return same

    def warm_start(self, slots: Ints) -> Floats:
        """Return θ/C for these slots' samples: of the real or prior row, and of the bias row."""
        rows = self.state.rows
        C = np.maximum(rows.upper, -rows.lower)
        live = np.flatnonzero((rows.sample != NO_SAMPLE) & (C > 0))
        shares = np.zeros((max(rows.sample.max(), slots.max(initial=0)) + 1, 2))
        shares[rows.sample[live], (rows.u0[live] == 0).astype(int)] = rows.theta[live] / C[live]
        return shares[slots]

    @property
    def condition(self) -> float:
        """A, or the A whose rounding error matches a violation that had to be accepted."""
        return max(self.at.condition, self._accepted / ROUNDING)

    def heaviest_kind(self) -> int:
        """Return the kind of row that adds most to the condition."""
        rows = self.state.rows
        return int(np.bincount(self._kinds(), np.abs(rows.theta) * rows.diagonal).argmax())

    def function(self, which: int) -> Expansion:
        """Return f (0) or g (1), in the user's units."""
        function = self._functions[which]
        if function is None:
            at, rows, kernels = self.at, self.state.rows, self.state.kernels
            if self._intercepts is None:
                self._intercepts = self._find_intercepts()
            form = kernels.bias_form if which else kernels.form
            gain = self.units.scale * (kernels.bias_gain if which else kernels.gain)
            function = self._functions[which] = Expansion(
                form, rows.tiles, rows.weights[which, : at.n], gain, self._intercepts[which]
            )
        return function

    def _find_intercepts(self) -> tuple[float, float]:
        at = self.at
        scale, centre, bias_centre = self.units
        reals, biases, priors = at.count
        b, b_g = (at.b0, at.b1) if at.pinned else self._midpoints()
        if not reals:
            return scale * (b + b_g) + (centre + bias_centre), 0.0
        return scale * b + centre, scale * b_g + bias_centre if biases or priors else 0.0

    def _kinds(self) -> Ints:
        rows = self.state.rows
        return (rows.u1 * (1 + rows.u0)).astype(int)

    def _midpoints(self) -> tuple[float, float]:
        rows = self.state.rows
        live = np.flatnonzero(rows.sample != NO_SAMPLE)
        if not len(live):
            return 0.0, 0.0
        terms = rows.r[live], rows.epsilon[live], rows.lower[live], rows.upper[live]
        return midpoints(self._kinds()[live], *terms)

    def _column_work(self) -> int:
        form = self.problem.form
        return (self.at.n + TILE) * len(form) * (10 + gram.feature_count(form))

    def _check_budget(self, capacity: tuple[int, int, int]) -> None:
        if state.size(gram.feature_count(self.problem.form), *capacity) > self._budget:
            raise MemoryLimitError
        self._capacity = capacity

    def _reserve(self, rows: int = 0, margin: int = 0, watched: int = 0) -> None:
        """Change the capacities that are given."""
        old = self._capacity
        self._check_budget((rows or old[0], margin or old[1], watched or old[2]))
        # Computing the columns again is as quick as copying them, and never holds two caches.
        self.state = self.state._replace(margin=self.state.margin._replace(columns=np.empty(0)))
        self.state = state.resized(self.state, *self._capacity)
        for start, stop in parts(self.at.m, self._column_work()):
            fill_columns(self.state, start, stop)

    def _trim(self, wanted: int) -> None:
        """Give back the room that a passing need has left."""
        _, margin, watched = self._capacity
        if margin > 32 + 2 * self.at.m or watched > 256 + 8 * wanted:
            self.at.watched = 0
            self._reserve(margin=min(margin, _roomy(self.at.m)), watched=min(watched, 2 * wanted))

    def _set_recipe(self) -> None:
        problem, (scale, centre, bias_centre) = self.problem, self.units
        self._recipe = Recipe(
            problem.prior_scale,
            scale,
            np.array([centre, bias_centre, centre + bias_centre]),
            np.array(problem.epsilon) / scale,
            np.array(problem.C) * (self._kappa / scale),
            self._positive,
        )

    def _lay_out(self, table: Floats, slots: Ints, warm: Floats) -> Ints:
        """Write all rows, sorted by kind, at the warm θ. Return where each kind starts."""
        problem = self.problem
        real, has_prior = ~np.isnan(table[slots, Y]), ~np.isnan(table[slots, Z])
        members = real, real & has_prior, ~real
        points = table[slots, :Y]
        f_part = gram.diagonal(problem.form, points)
        g_part = gram.diagonal(problem.bias_form, points) / problem.bias_penalty
        diagonals = f_part[real], g_part[members[BIAS]], (f_part + g_part)[~real]
        largest = max(part.max(initial=0.0) for part in diagonals)
        if not largest < 1e200:
            raise SolverError("the kernel overflows; set a larger length_scale")
        kappa = 2.0 ** round(math.log2(largest)) if largest > 1e-200 else 1.0

        shared = gram.same(problem.form, problem.bias_form)
        gains = 1 / kappa, 1 / (kappa * problem.bias_penalty)
        rho, bias_rho = (
            max(part.mean() / kappa, 1e-15) if part.any() else 1.0 for part in (f_part, g_part)
        )
        point = np.zeros(points.shape[1])
        kernels = Kernels(problem.form, problem.bias_form, *gains, rho, bias_rho, shared, point)
        self._kappa = kappa
        self._set_recipe()
        starts = np.cumsum([0, *(padded(len(part)) for part in diagonals)])
        n = padded(starts[-1], TILE)
        guess = np.clip(np.nan_to_num(warm), -1, 1)
        inside = int(np.count_nonzero(guess % 1))
        self._check_budget((n + TILE, _roomy(inside) if inside < 100 else 16, 64))
        self.state = s = state.allocate(kernels, *self._capacity)
        self.at = state.Scalars.from_buffer(s.at.base)
        self.at.n = n
        for kind, chosen in enumerate(members):
            count = self.at.count[kind] = len(diagonals[kind])
            part = slice(starts[kind], starts[kind] + count)
            write_all(s, self._recipe, table, slots[chosen], kind, starts[kind])
            s.rows.diagonal[part] = diagonals[kind] / kappa
            share, lower, upper = guess[chosen, int(kind == BIAS)], s.rows.lower, s.rows.upper
            # A one-sided box sets the sign itself.
            both_sides = (lower[part] < 0) & (upper[part] > 0)
            one_side = np.abs(share) * (lower[part] + upper[part])
            s.rows.theta[part] = np.where(both_sides, share * upper[part], one_side)
        approach.place_all(s)
        self._refresh()
        return starts

    def _refresh(self) -> None:
        """Recompute the residuals from the samples, which ends any drift."""
        s = self.state
        s.rows.r[:] = s.rows.t
        for start, stop in parts(self.at.n, self._column_work()):
            subtract_columns(s, start, stop)
        self._events, self.at.peak = 0, np.abs(s.rows.theta) @ s.rows.diagonal

    def _approach(self, starts: Ints) -> None:
        """Bring θ near the optimum, and set up the margin and the intercepts to match."""
        s = self.state
        rows, present = s.rows, [kind for kind in KINDS if self.at.count[kind]]
        moves = max(1, WORK_PER_CALL // (3 * self._column_work()))
        sums = [rows.theta[starts[kind] : starts[kind + 1]].sum() for kind in KINDS]
        flow = sorted([sums[REAL], sums[BIAS], -sums[PRIOR]])[1] if len(present) == 3 else 0.0
        recent = approach.recent_columns(self.at.n, len(s.kernels.point), self._budget)
        for kind in present:
            excess = float(sums[kind] - (-flow if kind == PRIOR else flow))
            while abs(excess) > 1e-9:
                excess = approach.balance(s, recent, starts[kind], starts[kind + 1], excess, moves)
        ends, C = np.zeros((3, 2), np.int64), np.maximum(rows.upper, -rows.lower)
        wide = self.at.n > 500 and C.sum() > _WIDE_BOX * self.at.n
        stretches = parts(self.at.n // 2 if wide else _MOVES * self.at.n, 3 * self._column_work())
        near = any(approach.descend(s, recent, starts, ends, _NEAR, b - a) for a, b in stretches)
        if wide and not near:
            rows.theta[:] = 0
            approach.place_all(s)
            self._refresh()

        rows.goal[:] = rows.theta
        self.at.b0, self.at.b1 = self._midpoints()
        inside = np.flatnonzero(rows.floor == rows.ceiling)
        if self.at.n > 20 * len(inside) and C.max() < 1e3:
            # Most of these will not stay, and a column for each would take the most memory.
            drive_all(s, inside)
            return
        if len(inside) >= self._capacity[1]:
            self._reserve(margin=_roomy(len(inside)))
        for start, stop in parts(len(inside), self._column_work() + len(inside) ** 2):
            join_all(self.state, inside[start:stop])

    def _settle(self, violation: float) -> bool:
        """Run rounds until no row violates optimality. Return whether that came about."""
        at = self.at
        # A watched row costs m at each breakpoint, and a missed one costs n·m for another round.
        wanted = 8 + min(at.n // 32, 40 + at.n // 100)
        for done in range(_ROUNDS):
            if violation <= 2 ** max(0, (done - 7) // 4):
                due = self._events > _EVENTS_BETWEEN_REFRESHES + 4 * at.n
                # Residuals keep the rounding error of the largest θ that they ever held.
                if not (due or ROUNDING * at.peak > 16 * at.tolerance):
                    self._accepted = violation * at.tolerance if violation > 1 else 0.0
                    self._trim(wanted)
                    return True
                self._refresh()
            elif math.isnan(violation):
                break
            else:
                self._round(min(wanted << max(0, done - 1), at.n))
            violation = survey(self.state)
        return False

    def _round(self, wanted: int) -> None:
        at = self.at
        while needed := path.begin(self.state, wanted):
            self._reserve(watched=_roomy(needed))
        while (stop := path.follow(self.state)) != path.ROUND_OVER:
            if stop == path.MARGIN_FULL:
                self._reserve(margin=_roomy(at.m))
            elif stop == path.WATCH_FULL:
                self._reserve(watched=2 * at.watched)
        in_parts(partial(path.close, self.state), at.n // TILE, TILE * at.m)
