"""Running errors of a model, beside baselines that have seen the same labels."""

import math
from collections import defaultdict
from dataclasses import dataclass

MODEL, RUNNING_MEAN = "model", "running mean"
PRIOR, SHIFTED = "prior as is", "prior minus its mean bias"
WITH_PRIOR = MODEL, PRIOR, SHIFTED
WITHOUT_PRIOR = MODEL, RUNNING_MEAN

# One row's predictions, in the order of WITH_PRIOR or of WITHOUT_PRIOR.
Forecast = tuple[float, ...]
NAMES = {len(names): names for names in (WITH_PRIOR, WITHOUT_PRIOR)}


@dataclass(frozen=True)
class Errors:
    """The root mean square error and the mean absolute error."""

    rmse: float
    mae: float


@dataclass(frozen=True)
class Comparison:
    """The errors of the model and of its baselines, all on the same `rows`."""

    rows: int
    errors: dict[str, Errors]


class _Mean:
    value = 0.0
    weight = 0.0

    def add(self, value: float, weight: float) -> None:
        self.weight += weight
        self.value += (value - self.value) * (weight / self.weight)


class _Tally:
    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names
        self._rows = 0
        self._squares = [0.0] * len(names)
        self._sizes = [0.0] * len(names)

    def add(self, forecast: Forecast, y: float) -> None:
        self._rows += 1
        for i, prediction in enumerate(forecast):
            size = abs(prediction - y)
            self._squares[i] += size * size
            self._sizes[i] += size

    def comparison(self) -> Comparison | None:
        if not (rows := self._rows):
            return None
        sums = zip(self._names, self._squares, self._sizes, strict=True)
        return Comparison(rows, {n: Errors(math.sqrt(s / rows), a / rows) for n, s, a in sums})


class Scoreboard:
    """Rows with a prior and rows without have different baselines, so they are tallied apart."""

    def __init__(self) -> None:
        self._bias: defaultdict[str, _Mean] = defaultdict(_Mean)
        self._level: defaultdict[str, _Mean] = defaultdict(_Mean)
        self._tallies = {size: _Tally(names) for size, names in NAMES.items()}

    def forecast(
        self, model: str, prediction: float | None, prior: float | None
    ) -> Forecast | None:
        """The model's prediction beside the baselines' as of now; None unless all have one."""
        if prediction is None:
            return None
        if prior is not None:
            return prediction, prior, prior - self._bias[model].value
        level = self._level[model]
        return (prediction, level.value) if level.weight else None

    def reveal(
        self, model: str, forecast: Forecast | None, y: float, prior: float | None, w: float
    ) -> None:
        """Score a forecast against its label, and show the label to the baselines."""
        if forecast:
            self._tallies[len(forecast)].add(forecast, y)
        self._level[model].add(y, w)
        if prior is not None:
            self._bias[model].add(prior - y, w)

    def with_prior(self) -> Comparison | None:
        return self._tallies[len(WITH_PRIOR)].comparison()

    def without_prior(self) -> Comparison | None:
        return self._tallies[len(WITHOUT_PRIOR)].comparison()
