"""Exact learners whose settings, where left automatic, follow the samples held."""

import abc
from collections.abc import Sequence
from typing import Any, Protocol

from streamlearn.settings import units
from streamlearn.shell.engine import Solver
from streamlearn.shell.learner import ExactLearner
from streamlearn.solvers.lanes import Floats, Ints
from streamlearn.solvers.statistics import Statistics
from streamlearn.solvers.units import Units


class Settings(Protocol):
    """A learner's arguments, checked, under their own names."""

    def check_features(self, names: Sequence[str], sparse: bool) -> None: ...

    def grounds(self, statistics: Statistics) -> bytes:
        """Return all that `problem` takes from the statistics."""

    def problem(self, names: Sequence[str], statistics: Statistics) -> Any:
        """Return every setting, as the solver takes them."""

    def resolved(self, names: Sequence[str], statistics: Statistics) -> Any:
        """Return the settings that `problem` uses, with none left automatic."""


class Adopting(Solver, Protocol):
    units: Units

    def adopt(self, problem: Any) -> bool:
        """Take these settings, or return False to be replaced. An update follows."""


class Automatic[A: Adopting](ExactLearner[A]):
    """It re-solves when a statistic changes that its problem, or its solver's units, rest on."""

    _settings: Settings
    _grounds = b""  # of the solver's problem
    _declined: tuple[Any, Any] = None, None  # a problem, and its key, that a new solver is to take

    @abc.abstractmethod
    def _new_solver(
        self, problem: Any, units: Units, table: Floats, slots: Ints, warm: Floats, budget: float
    ) -> A: ...

    def _units(self, statistics: Statistics) -> Units:
        return units(statistics)

    def _check_features(self, names: Sequence[str]) -> None:
        self._settings.check_features(names, self.sparse)

    def _resolve(self, names: Sequence[str], statistics: Statistics) -> dict[str, Any]:
        return vars(self._settings.resolved(names, statistics))

    def _solve(
        self,
        names: Sequence[str],
        statistics: Statistics,
        table: Floats,
        slots: Ints,
        warm: Floats,
        budget: float,
    ) -> A:
        self._grounds = self._settings.grounds(statistics)
        key, problem = self._declined
        if key != (names, self._grounds):
            problem = self._settings.problem(names, statistics)
        self._declined = None, None
        return self._new_solver(problem, self._units(statistics), table, slots, warm, budget)

    def _suits(self, solver: A, names: Sequence[str], statistics: Statistics) -> bool:
        if not solver.units.suit(self._units(statistics)):
            return False
        grounds = self._settings.grounds(statistics)
        if grounds != self._grounds:
            self._grounds, problem = grounds, self._settings.problem(names, statistics)
            if not solver.adopt(problem):
                self._declined = (names, grounds), problem
                return False
        return True
