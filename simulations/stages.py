"""What a scenario is made of: stages of events, drawn from a world whose truth is known."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count, pairwise

import numpy as np

from streamlearn.events import Add, Remove
from streamlearn.solvers.lanes import Floats

Points = dict[str, Floats]

# Gives the truth and the prior's value at some points.
World = Callable[[Points], tuple[Floats, Floats]]

TEST_POINTS = 1000


@dataclass(frozen=True)
class Stage:
    """Events, after which a trial tunes its models and tests them against `world`, if there is one.

    With `new_prior`, all that came from the prior so far is forgotten first. A `note` marks the
    stage's start in the report.
    """

    events: list[Add | Remove]
    world: World | None = None
    note: str = ""
    new_prior: bool = False


@dataclass(frozen=True)
class Scenario:
    """A stream in stages, and test points. Without any, it is scored by predicting each sample."""

    story: str
    target: str
    stages: list[Stage]
    test: Points = field(default_factory=dict)
    window: int | None = None


class Lab:
    """Draws simulator runs and noisy measurements within the features' ranges."""

    def __init__(self, seed: int, noise: float, **ranges: tuple[float, float]) -> None:
        self.rng = np.random.default_rng(seed)
        self._noise = noise
        self._ranges = ranges
        self._ids = count()

    def points(self, n: int = TEST_POINTS) -> Points:
        return {name: self.rng.uniform(*ends, n) for name, ends in self._ranges.items()}

    def simulate(self, world: World, n: int) -> list[Add]:
        x = self.points(n)
        return [
            Add(row, prior=z, id=f"sim-{next(self._ids)}")
            for row, z in zip(rows(x), world(x)[1].tolist(), strict=True)
        ]

    def measure(self, world: World, n: int) -> list[Add]:
        x = self.points(n)
        truth, prior = world(x)
        measured = truth + self.rng.normal(0, self._noise, n)
        return [
            Add(row, y, z, id=f"run-{next(self._ids)}")
            for row, y, z in zip(rows(x), measured.tolist(), prior.tolist(), strict=True)
        ]

    def campaign(self, world: World, runs: int, totals: Iterable[int]) -> list[Stage]:
        """Simulator runs, then measurements, with a stage's end at each of these totals."""
        stages = [Stage([*self.measure(world, b - a)], world) for a, b in pairwise([0, *totals])]
        stages[0].events[:0] = self.simulate(world, runs)
        return stages


def rows(x: Points) -> list[dict[str, float]]:
    return [dict(zip(x, row, strict=True)) for row in np.column_stack([*x.values()]).tolist()]


def cut(events: list[Add], *ends: int) -> list[Stage]:
    """Stages that end after so many events, and a last one with the rest."""
    return [Stage([*events[a:b]]) for a, b in pairwise([0, *ends, len(events)])]
