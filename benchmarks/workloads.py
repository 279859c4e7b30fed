"""The data that is timed. Public files are read from ../shared/data, beside the checkout."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sklearn.svm
from sklearn.datasets import make_friedman1

from streamlearn import RBF, SVR
from streamlearn.solvers.lanes import Floats

DATA = Path(__file__).parents[2] / "shared" / "data"
LDAPS_FEATURES = ["Present_Tmax", "LDAPS_RHmin", "LDAPS_Tmax_lapse", "LDAPS_WS", "LDAPS_CC3"]


def friedman(n: int = 4000, features: int = 10, noise: float = 1.0) -> Floats:
    return np.column_stack(make_friedman1(n, features, noise=noise, random_state=0))


def text_file(name: str) -> Floats:
    return np.loadtxt(DATA / name)


def shuffled(table: Any) -> Floats:
    return np.random.default_rng(0).permutation(np.asarray(table))


def california() -> Floats:
    return shuffled(pd.read_csv(DATA / "california.csv").iloc[:, :9].dropna())


def wine() -> Floats:
    return pd.read_csv(DATA / "winequality-red.csv", sep=";").to_numpy()


def sunspots() -> Floats:
    """Each year's count, after those of the nine years before."""
    counts = pd.read_csv(DATA / "sunspots.csv").iloc[:, 1].to_numpy()
    return np.lib.stride_tricks.sliding_window_view(counts, 10)


def sine(n: int = 3000, noise: float = 0.0) -> Floats:
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (n, 2))
    return np.column_stack([X, np.sin(X.sum(axis=1)) + noise * rng.normal(size=n)])


def ldaps(extreme: str = "Tmax") -> tuple[Floats, Floats, Floats]:
    """Raw features, measurements and forecasts, in time order."""
    features, target = [name.replace("Tmax", extreme) for name in LDAPS_FEATURES], f"Next_{extreme}"
    rows = pd.read_csv(DATA / "ldaps.csv").dropna(subset=["Date", target, *features])
    return tuple(rows[c].to_numpy() for c in (features, target, f"LDAPS_{extreme}_lapse"))


def nuclear_masses() -> tuple[Floats, Floats, Floats]:
    """N and Z, the measured binding energy per nucleon, and the liquid drop's, in MeV."""
    lines = [s for s in (DATA / "ame2020.txt").read_text().splitlines()[36:] if "#" not in s[54:67]]
    rows = shuffled([(int(s[4:9]), int(s[9:14]), float(s[54:67]) / 1000) for s in lines])
    N, Z, y = rows[rows[:, :2].sum(axis=1) >= 16].T
    A = N + Z
    drop = 15.8 * A - 18.3 * A ** (2 / 3) - 0.714 * Z**2 / A ** (1 / 3) - 23.2 * (N - Z) ** 2 / A
    return np.column_stack([N, Z]), y, drop / A


def dicts(X: Floats) -> list[dict[str, float]]:
    names = [f"x{j}" for j in range(X.shape[1])]
    return [dict(zip(names, row, strict=True)) for row in X.tolist()]


class Workload(NamedTuple):
    """A window of an RBF support vector regression over standardised data."""

    name: str
    read: Callable[[], Floats]
    window: int
    C: float
    gamma: float
    epsilon: float = 0.1

    @property
    def title(self) -> str:
        return f"{self.name}, {self.window:,}"

    def data(self, extra: int) -> tuple[Floats, Floats]:
        """A window and `extra` more rows. Rows that have left the window may come round again."""
        table = self.read()
        table = (table - table.mean(axis=0)) / table.std(axis=0)
        table = table.take(np.arange(self.window + extra), axis=0, mode="wrap")
        return np.ascontiguousarray(table[:, :-1]), table[:, -1].copy()

    def ours(self) -> SVR:
        return SVR(RBF((2 * self.gamma) ** -0.5), self.C, self.epsilon, self.window)

    def filled(self, X: Floats, y: Floats) -> SVR:
        model = self.ours()
        model.learn_many(pd.DataFrame(dicts(X[: self.window])), y[: self.window])
        return model

    def peer(self) -> sklearn.svm.SVR:
        return sklearn.svm.SVR(C=self.C, gamma=self.gamma, epsilon=self.epsilon, cache_size=4000)


power_plant = partial(text_file, "power_plant.txt")

TUNED_ON = [
    Workload("Friedman-1", friedman, 500, 10, 0.1),
    Workload("Friedman-1", friedman, 1000, 10, 0.1),
    Workload("power plant", power_plant, 2000, 1, 0.25),
    Workload("power plant", power_plant, 9000, 1, 0.25),
    Workload("kin8nm", partial(text_file, "kin8nm.txt"), 4000, 1, 0.125),
    Workload("California", california, 20_000, 1, 0.125),
]
OTHERS = [
    Workload("wine", wine, 1000, 1, 1 / 11),
    Workload("concrete", lambda: shuffled(text_file("concrete.txt")), 700, 10, 0.125),
    Workload("sunspots", sunspots, 200, 1, 1 / 9),
    Workload("100 features", partial(friedman, features=100), 1000, 1, 0.01),
    Workload("power plant with ε = 0", power_plant, 2000, 1, 0.25, 0),
    Workload("noise-free sine", sine, 1000, 10, 0.5, 0.01),
    Workload("noise-free sine with ε = 0", sine, 1000, 10, 0.5, 0),
]
