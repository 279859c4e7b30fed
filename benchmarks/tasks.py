"""Tasks with a few measurements and many biased prior values. They are this project's own."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import formulas, workloads
from streamlearn.solvers.lanes import Floats

TEST_POINTS = 500
NOISE = 0.05  # of a synthetic truth's standard deviation

Pool = tuple[Floats, Floats, Floats]  # features, truth and prior


class Split(NamedTuple):
    """The real samples come first in `X` and `z`."""

    X: Floats
    y: Floats
    z: Floats
    X_test: Floats
    y_test: Floats
    z_test: Floats


class Task(NamedTuple):
    name: str
    pool: Callable[[], Pool]
    n_real: int
    n_prior: int
    noise: float = NOISE

    @property
    def title(self) -> str:
        return f"{self.name} ({self.n_real} + {self.n_prior})"

    def split(self, seed: int, outliers: bool = False, useless: bool = False) -> Split:
        """A tenth of outliers are off by 5 to 10 standard deviations. A useless prior is noise."""
        (X, truth, z), rng = self.pool(), np.random.default_rng(seed)
        order, n = rng.permutation(len(X)), self.n_real + self.n_prior
        train, test = order[:n], order[n : n + TEST_POINTS]
        y = truth[train[: self.n_real]] + self.noise * truth.std() * rng.normal(size=self.n_real)
        if outliers:
            k = round(self.n_real / 10)
            y[:k] += rng.choice([-1, 1], k) * rng.uniform(5, 10, k) * truth.std()
        if useless:
            waves = ((X - X.mean(0)) / X.std(0)) @ rng.normal(size=(X.shape[1], 5))
            z = truth.mean() + truth.std() * np.cos(waves + rng.uniform(0, 7, 5)).sum(1) / 1.6
        return Split(X[train], y, z[train], X[test], truth[test], z[test])


def _synthetic(formula: Callable[..., formulas.Pair], d: int) -> Callable[[], Pool]:
    X = np.random.default_rng(d).uniform(1e-3, 1, (11_000, d))
    return cache(lambda: (X, *formula(*X.T)))


def _sinc(bias: Callable[[Floats], Floats]) -> Callable[[], Pool]:
    return _synthetic(lambda x: (np.sinc(8 * x - 4), np.sinc(8 * x - 4) + bias(x)), 1)


def _cars(*columns: str) -> Floats:
    first = ["Weight_in_lbs", "Horsepower", "Displacement", "Cylinders"]
    return pd.read_json(workloads.DATA / "cars.json")[[*first, *columns]].dropna().to_numpy(float)


@cache
def _mileage() -> Pool:
    """Miles a gallon, against a gallon each 100 miles for every 700 pounds."""
    table = _cars("Acceleration", "Miles_per_Gallon")
    return table[:, :-1], table[:, -1], 70_000 / table[:, 0]


@cache
def _sprint() -> Pool:
    """A car's seconds to 60 miles an hour, against half its power going into its motion."""
    table = _cars("Acceleration")
    return table[:, :-1], table[:, -1], 0.44 * table[:, 0] / table[:, 1]


@cache
def _concrete() -> Pool:
    """Strength at 28 days, against Abrams' law."""
    table = workloads.text_file("concrete.txt")
    table = table[table[:, 7] == 28]
    return table[:, :7], table[:, 8], 96.5 / 4 ** (table[:, 3] / table[:, :3].sum(axis=1))


@cache
def _power_plant() -> Pool:
    """Output, against 460 MW in standard air, in proportion to the air's density."""
    table = workloads.text_file("power_plant.txt")
    return table[:, :4], table[:, 4], 460 * (table[:, 2] / 1013) * 288 / (273 + table[:, 0])


DEVELOPED_ON = [
    Task("nuclear masses", cache(workloads.nuclear_masses), 20, 300, 0),
    Task("LDAPS", cache(workloads.ldaps), 20, 300, 0),
    Task("concrete", _concrete, 20, 200, 0),
    Task("Forrester", _synthetic(formulas.forrester, 1), 8, 50),
    Task("Currin", _synthetic(formulas.currin, 2), 10, 200),
    Task("sinc, constant bias", _sinc(lambda x: 0.3 + 0 * x), 10, 100),
    Task("sinc, linear bias", _sinc(lambda x: 0.6 * x), 10, 100),
    Task("sinc, nonlinear bias", _sinc(lambda x: 0.2 * np.sin(7 * x)), 15, 100),
    Task("Park", _synthetic(formulas.park, 4), 15, 150),
    Task("borehole", _synthetic(formulas.borehole, 8), 15, 150),
    Task("Branin", _synthetic(formulas.branin, 2), 15, 100),
    Task("Friedman-1, a term missing", _synthetic(formulas.friedman, 5), 20, 200),
    Task("Hartmann-3", _synthetic(formulas.hartmann, 3), 20, 200),
    Task("six-hump camel", _synthetic(formulas.camel, 2), 15, 150),
    Task("wing weight", _synthetic(formulas.wing, 10), 20, 200),
    Task("cars", _mileage, 20, 200, 0),
    Task("Bohachevsky", _synthetic(formulas.bohachevsky, 2), 15, 150),
    Task("Booth", _synthetic(formulas.booth, 2), 15, 150),
    Task("Himmelblau", _synthetic(formulas.himmelblau, 2), 15, 150),
    Task("Park B", _synthetic(formulas.park_b, 4), 15, 150),
    Task("Hartmann-6", _synthetic(formulas.hartmann_6, 6), 20, 300),
    Task("amplifier", _synthetic(formulas.circuit, 6), 20, 200),
    Task("piston", _synthetic(formulas.piston, 7), 20, 200),
    Task("power plant", _power_plant, 20, 300, 0),
    Task("Paciorek", _synthetic(formulas.paciorek, 2), 20, 150),
    Task("Rastrigin", _synthetic(formulas.rastrigin, 2), 20, 200),
    Task("heterogeneous", _synthetic(formulas.heterogeneous, 1), 12, 100),
    Task("springs", _synthetic(formulas.springs, 2), 20, 200),
    Task("pipe", _synthetic(formulas.pipe, 4), 15, 150),
    Task("fin", _synthetic(formulas.fin, 5), 20, 200),
    Task("transistor", _synthetic(formulas.transistor, 3), 15, 150),
    Task("LDAPS, night", cache(lambda: workloads.ldaps("Tmin")), 20, 300, 0),
]
KEPT_ASIDE = [
    Task("column", _synthetic(formulas.column, 3), 15, 150),
    Task("crystal", _synthetic(formulas.crystal, 1), 12, 100),
    Task("waves", _synthetic(formulas.waves, 2), 15, 150),
    Task("exchanger", _synthetic(formulas.exchanger, 3), 15, 150),
    Task("epidemic", _synthetic(formulas.epidemic, 3), 20, 200),
    Task("settling", _synthetic(formulas.settling, 4), 20, 200),
    Task("rocket", _synthetic(formulas.rocket, 5), 20, 300),
    Task("sprint", _sprint, 20, 200, 0),
]
