"""Keeping a solver in step with a store of samples."""

from typing import TYPE_CHECKING, Protocol

import numpy as np
import psutil

from streamlearn.errors import MemoryLimitError
from streamlearn.shell.features import Features
from streamlearn.shell.store import Store
from streamlearn.solvers.lanes import Floats, Ints
from streamlearn.solvers.statistics import Statistics

if TYPE_CHECKING:
    from streamlearn.shell.learner import ExactLearner


class Solver(Protocol):
    """The exact solution for some rows of a table. It needs no undo: a failed one is replaced."""

    def update(self, table: Floats, added: Ints, removed: Ints, budget: float) -> bool:
        """Follow a change within `budget` bytes, or return False to be replaced."""

    def warm_start(self, slots: Ints) -> Floats:
        """Return a row of hints for each slot, for a successor. Zeros say nothing."""


MACHINE_MEMORY = float(psutil.virtual_memory().total)


class Engine[S: Solver]:
    """Rollback, loading and changed settings all take one path: a new solver, warmly started."""

    def __init__(self, store: Store, hints: int, prior_scale: float, max_memory: float) -> None:
        self.store, self._prior_scale, self._max_memory = (
            store,
            prior_scale,
            min(max_memory, MACHINE_MEMORY),
        )
        self.warm = np.zeros((0, hints))  # by slot, while there is no solver
        self.statistics: Statistics
        self.resets = 0
        self._solver: S | None = None
        self._trusted_for: Features | None = None

    def invalidate(self) -> None:
        self._trusted_for = None

    def solver(self, learner: ExactLearner[S]) -> S:
        """Return the solver, up to date with the store."""
        store = self.store
        solver = self._solver if self._trusted_for is store.features else None
        if solver is not None and not (store.added or store.removed):
            return solver
        self._trusted_for = None
        added, removed = store.take_changes()
        # Forgetting and loading go through whenever they can.
        limit = self._max_memory if len(added) else MACHINE_MEMORY
        budget = limit - store.bytes()
        try:
            if not (
                solver is not None
                and (not learner._tracks_statistics or self._track(learner, solver, added, removed))
                and solver.update(store.table, added, removed, budget)
            ):
                del solver  # its memory is needed
                solver = self._reset(learner, budget)
        except MemoryLimitError:
            own = limit < MACHINE_MEMORY
            size = f"{len(store):,} samples of {len(store.features.names):,} features"
            # A solver that has a fixed part keeps at most two more copies of the samples.
            cure = (3 * store.bytes() < limit and learner._fixed_part) or "set a window"
            raise MemoryLimitError(
                f"the model would pass {'max_memory' if own else 'the memory there is'} "
                f"({limit:,.0f} bytes) at {size}; {cure}{', or raise max_memory' * own}"
            ) from None
        self._trusted_for = store.features
        if trouble := learner._trouble(solver):
            learner._warn(*trouble)
        return solver

    def warm_start(self, slots: Ints) -> Floats:
        if self._solver:
            return self._solver.warm_start(slots)
        known = slots < len(self.warm)
        warm = np.zeros((len(slots), self.warm.shape[1]))
        warm[known] = self.warm[slots[known]]
        return warm

    def _track(self, learner: ExactLearner[S], solver: S, added: Ints, removed: Ints) -> bool:
        """Bring the statistics up to date. Return whether the solver still suits them."""
        store = self.store
        changed = self.statistics.track(store.table, added, removed)
        if changed is None:
            self.statistics = Statistics(store.table, store.slots(), self._prior_scale)
        return changed is False or learner._suits(solver, store.features.names, self.statistics)

    def _reset(self, learner: ExactLearner[S], budget: float) -> S:
        store, slots = self.store, self.store.slots()
        self.warm, self._solver = self.warm_start(np.arange(len(store.table))), None
        self.statistics = Statistics(store.table, slots, self._prior_scale)
        self._solver = solver = learner._solve(
            store.features.names, self.statistics, store.table, slots, self.warm[slots], budget
        )
        self.resets += 1
        return solver
