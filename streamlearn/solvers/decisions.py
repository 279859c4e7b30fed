"""Choosing a class from scores, and keeping a solver for the classes that the samples have."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from streamlearn.solvers.jit import brief_entry, hot_entry, inner
from streamlearn.solvers.lanes import Floats, Ints
from streamlearn.solvers.table import Y
from streamlearn.solvers.units import Units

# Scores this close are a tie, which the earlier class wins, so that rounding does not decide.
TIE = 1e-8
UNITS = Units(1.0, 0.0, 0.0)


@inner
def _votes(scores: Floats, classes: int, own: int) -> float:
    """Count a class's wins. The pairs (a, b) with a < b are in order, and b wins above 0."""
    votes = 0
    for other in range(classes):
        if other != own:
            a, b = min(own, other), max(own, other)
            later_wins = scores[a * (2 * classes - a - 3) // 2 + b - 1] > TIE
            votes += later_wins == (own == b)
    return float(votes)


@inner
def _best(scores: Floats, classes: int, pairwise: bool) -> int:
    best, top, check = 0, -np.inf, 0.0
    for k in range(classes):
        score = _votes(scores, classes, k) if pairwise else scores[k]
        if score > top + TIE:
            best, top = k, score
    for score in scores:
        check += 0.0 * score
    return best if check == 0 else -1


@brief_entry
def winner(scores: Floats, classes: int, pairwise: bool) -> int:
    """Return the class with the highest score or the most votes; −1 if a score overflowed."""
    return _best(scores, classes, pairwise)


@hot_entry
def winners(scores: Floats, classes: int, pairwise: bool, out: Ints) -> None:
    for row in range(len(out)):
        out[row] = _best(scores[row], classes, pairwise)


class ByClass[T: Any]:
    """A solver for the classes whose codes are in the table's y. It declines a change of classes.

    With fewer than two there is nothing to solve, and `inner` is None.
    """

    units = UNITS

    def __init__(
        self,
        classes: Sequence[tuple[Any, float]],
        table: Floats,
        slots: Ints,
        hints: int,
        solve: Callable[[Floats], T],
    ) -> None:
        self.labels = tuple(label for label, _ in classes)
        self._counts, self._hints = Counter(table[slots, Y].tolist()), hints
        self.inner = solve(np.array([code for _, code in classes])) if len(classes) > 1 else None

    def update(self, table: Floats, added: Ints, removed: Ints, budget: float) -> bool:
        counts = self._counts
        for slots, change in ((added, 1), (removed, -1)):
            for slot in slots.tolist():
                code = table.item(slot, Y)
                if counts[code] in (0, -change):
                    return False
                counts[code] += change
        return self.inner is None or self.inner.update(table, added, removed, budget)

    def adopt(self, problem: Any) -> bool:
        return self.inner is None or self.inner.adopt(problem)

    def warm_start(self, slots: Ints) -> Floats:
        if self.inner is None:
            return np.zeros((len(slots), self._hints))
        return self.inner.warm_start(slots)
