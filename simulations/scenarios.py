"""Seeded problems with a known truth, a biased simulator and a few noisy measurements."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamlearn.events import Add

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Scenario:
    """A stream of samples, and test points (`x`) with the truth and the simulator's value."""

    story: str
    samples: list[Add]
    x: dict[str, Array]
    truth: Array
    prior: Array


def pump(seed: int = 0) -> Scenario:
    """A pump's head over load and speed. The simulator has its resonance, but misjudges losses."""
    rng = np.random.default_rng(seed)

    def draw(n: int) -> tuple[dict[str, Array], Array, Array]:
        load, speed = rng.uniform(0, 1, n), rng.uniform(900, 1500, n)
        pace = speed / 1200
        head = 40 * pace**2 - 14 * load**2 + 6 * np.sin(7 * load + 4 * pace)
        return {"load": load, "speed": speed}, head, head + 2 + 7 * load * pace

    def row(x: dict[str, Array], i: int) -> dict[str, float]:
        return {name: float(column[i]) for name, column in x.items()}

    x, _, prior = draw(400)
    samples = [Add(row(x, i), prior=z, id=f"sim-{i}") for i, z in enumerate(prior.tolist())]
    x, head, prior = draw(15)
    measured = zip((head + rng.normal(0, 0.3, 15)).tolist(), prior.tolist(), strict=True)
    samples += [Add(row(x, i), y, z, id=f"run-{i}") for i, (y, z) in enumerate(measured)]
    return Scenario("A pump's head in metres, over its load and speed", samples, *draw(1000))


SCENARIOS: dict[str, Callable[[int], Scenario]] = {"pump": pump}
