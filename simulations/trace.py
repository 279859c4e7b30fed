"""What a report needs to know of a run, in little memory however long the run is."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from streamlearn.events import Add, Event, Predict, Remove
from streamlearn.shell.base import Learner
from streamlearn.shell.learner import Verification
from streamlearn.solvers.lanes import Floats

MOST_BUCKETS = 128
BINS_PER_DOUBLING = 16  # of a step's time, so a quantile is within 2.2%

LEARN, PREDICT, FORGET = "learn a measurement", "predict", "forget"

# Where each line of a chart has a point, and the lines' values by name.
Lines = tuple[Floats, dict[str, Floats]]


class Curves:
    """The errors of several predictors on the same rows, by time and by real samples held.

    A bucket holds sums: of rows, of their positions on the axis, and of each squared error.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._width = 1
        self._in_time: list[Floats] = []
        self._by_size: defaultdict[int, Floats] = defaultdict(lambda: np.zeros(len(names) + 2))

    def add(self, errors: Sequence[float], position: int, n_real: int) -> None:
        squares, buckets = [error * error for error in errors], self._in_time
        if not buckets or buckets[-1][0] == self._width:
            if len(buckets) == MOST_BUCKETS:
                buckets[:] = map(np.add, buckets[::2], buckets[1::2], strict=True)
                self._width *= 2
            buckets.append(np.zeros(len(squares) + 2))
        buckets[-1] += 1, position, *squares
        if n_real:
            self._by_size[n_real.bit_length()] += 1, n_real, *squares

    def in_time(self) -> tuple[Lines, int]:
        """A moving RMSE, and how many rows it spans."""
        buckets = np.array(self._in_time)
        span = min(max(len(buckets) // 12, 3), len(buckets))
        sums = np.array([buckets[max(k + 1 - span, 0) : k + 1].sum(0) for k in range(len(buckets))])
        return (buckets[:, 1] / buckets[:, 0], self._lines(sums)[1]), span * self._width

    def by_size(self) -> Lines:
        """The RMSE for each doubling of the real samples that the model held when it was asked."""
        sums = [self._by_size[size] for size in sorted(self._by_size)]
        return self._lines(np.reshape(sums, (-1, len(self._names) + 2)))

    def _lines(self, sums: Floats) -> Lines:
        positions, *squares = (sums[:, 1:] / sums[:, :1]).T
        return positions, dict(zip(self._names, np.sqrt(squares), strict=True))


class Latencies:
    """A histogram of times, with bins of equal ratio."""

    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()

    def __len__(self) -> int:
        return self._counts.total()

    def add(self, seconds: float) -> None:
        self._counts[round(math.log2(max(seconds, 1e-9)) * BINS_PER_DOUBLING)] += 1

    def cumulative(self) -> tuple[Floats, Floats]:
        """Times in seconds, and the share of the steps that took no longer."""
        bins, counts = np.array(sorted(self._counts.items())).T
        return np.exp2(bins / BINS_PER_DOUBLING), counts.cumsum() / counts.sum()

    def quantile(self, share: float) -> float:
        seconds, shares = self.cumulative()
        return float(seconds[np.searchsorted(shares, share)])


class Trace:
    """Errors, step times and checks against the batch twin. Its clock is `learnt`."""

    def __init__(self) -> None:
        self.learnt = 0  # measurements
        self.curves: dict[tuple[str, ...], Curves] = {}
        self.latencies: defaultdict[str, Latencies] = defaultdict(Latencies)
        self.checks: list[tuple[int, Verification]] = []
        self.notes: list[tuple[int, str]] = []

    def score(self, names: tuple[str, ...], errors: Sequence[float], n_real: int) -> None:
        if names not in self.curves:
            self.curves[names] = Curves(names)
        self.curves[names].add(errors, self.learnt, n_real)

    def step(self, event: Event, seconds: float) -> None:
        """Count an event that was applied alone. Most prior samples cost nothing, so none count."""
        if isinstance(event, Add) and event.y is None:
            return
        kind = {Predict: PREDICT, Remove: FORGET}.get(type(event), LEARN)
        self.latencies[kind].add(seconds)
        self.learnt += kind == LEARN

    @contextmanager
    def timing(self, event: Event) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.step(event, time.perf_counter() - start)

    def check(self, model: Learner) -> None:
        if model.forgets:  # a one-pass learner has no twin
            self.checks.append((self.learnt, model.verify()))

    def note(self, text: str) -> None:
        self.notes.append((self.learnt, text))

    @property
    def max_gap(self) -> float | None:
        """The largest gap to a batch twin, among the checks that could fit one."""
        return max((c.max_gap for _, c in self.checks if c.max_gap is not None), default=None)
