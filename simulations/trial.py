"""Runs a scenario: what the prior is worth, and what an update costs against a refit."""

import statistics
import timeit
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamlearn.events import Add, Predict, Remove
from streamlearn.registry import from_config
from streamlearn.simulations.scores import PRIOR, SHIFTED
from streamlearn.simulations.stages import Points, Scenario, World
from streamlearn.simulations.trace import Trace
from streamlearn.solvers.lanes import Floats
from streamlearn.svr import SVR, PriorSVR
from streamlearn.tuning import tune

PLAIN = "SVR on the measurements alone"
ALONE = "PriorSVR, without the prior at hand"
CORRECTING = "PriorSVR, correcting the prior"
PREDICTORS = PRIOR, SHIFTED, PLAIN, ALONE, CORRECTING


@dataclass(frozen=True)
class Trial:
    """How a scenario went.

    `rmse` is each predictor's error on `scored` rows: the test points or, without any, the
    measurements after the first stage, each predicted before it was learnt. `tests` has the test
    errors after each stage, with the number of measurements learnt by then.
    """

    scenario: Scenario
    tuned: bool
    model: PriorSVR
    scored: int
    rmse: dict[str, float]
    tests: list[tuple[int, dict[str, float]]]
    trace: Trace
    refit_seconds: float


class _Rivals:
    """The model, and baselines that hold the same measurements."""

    def __init__(self, settings: Mapping[str, Any], trace: Trace) -> None:
        model = from_config({**settings, "learner": "PriorSVR"})
        assert isinstance(model, PriorSVR)
        self.model, self.plain = model, SVR(window=model.window)
        self._settings = {name: getattr(model, name) for name in settings}
        self._trace = trace

    def apply(self, event: Add | Remove) -> None:
        with self._trace.timing(event):
            self.model.apply([event])
        if isinstance(event, Remove):
            self.plain.apply([event])
        elif event.y is not None:
            self.plain.apply([replace(event, prior=None)])

    def tune(self) -> None:
        self.model, self.plain = tune(self.model), tune(self.plain)
        if self._settings.keys() - {"window"}:
            self.model = self.model.with_settings(**self._settings)

    def errors_at(self, sample: Add) -> list[float]:
        """Each predictor's error on a measurement that it has yet to learn."""
        assert sample.y is not None and sample.prior is not None
        x, z = sample.x, sample.prior
        with self._trace.timing(Predict(x)):
            corrected = self.model.predict_one(x, prior=z)
        guesses = z, z - self._mean_bias(), self.plain.predict_one(x), self.model.predict_one(x)
        errors = [guess - sample.y for guess in (*guesses, corrected)]
        self._trace.score(PREDICTORS, errors, self.model.n_real)
        return errors

    def errors_on(self, x: Points, world: World) -> Floats:
        truth, z = world(x)
        guesses = z, z - self._mean_bias(), self.plain.predict_many(x), self.model.predict_many(x)
        return np.column_stack([*guesses, self.model.predict_many(x, prior=z)]) - truth[:, None]

    def _mean_bias(self) -> float:
        held = self.model.samples()
        biases = [s.prior - s.y for s in held if s.prior is not None and s.y is not None]
        return statistics.fmean(biases or [0.0])


def run_trial(
    scenario: Scenario,
    settings: Mapping[str, Any] | None = None,
    *,
    tuned: bool = True,
    every_stage: bool = True,
) -> Trial:
    """Stream a scenario's events, one by one, through `PriorSVR` and the baselines.

    Parameters
    ----------
    settings
        Arguments of `PriorSVR`, which tuning leaves as given. The baselines share its `window`.
    tuned
        Tune both learners after each stage, on the samples that they hold then.
    every_stage
        If false, tune, test and verify only as often as `rmse` needs.
    """
    trace = Trace()
    rivals = _Rivals({"window": scenario.window, **(settings or {})}, trace)
    online: list[list[float]] = []
    tests = []
    for stage in scenario.stages:
        first, last = stage is scenario.stages[0], stage is scenario.stages[-1]
        if stage.note:
            trace.note(stage.note)
        if stage.new_prior:
            rivals.model.forget_prior()
        for event in stage.events:
            if isinstance(event, Add) and event.y is not None and rivals.model.n_real:
                errors = rivals.errors_at(event)
                if not first:
                    online.append(errors)
            rivals.apply(event)
        wanted = every_stage or last
        if wanted:
            trace.check(rivals.model)  # before tuning, which solves afresh
        if tuned and (wanted if scenario.test else not last):
            rivals.tune()
        if wanted and stage.world:
            tests.append((trace.learnt, _rmse(rivals.errors_on(scenario.test, stage.world))))

    scored = len(next(iter(scenario.test.values()), online))
    rmse = tests[-1][1] if scenario.test else _rmse(np.array(online))
    refit = min(timeit.repeat(rivals.model.to_batch, number=1, repeat=2))
    return Trial(scenario, tuned, rivals.model, scored, rmse, tests, trace, refit)


def _rmse(errors: Floats) -> dict[str, float]:
    return dict(zip(PREDICTORS, np.sqrt(np.mean(errors**2, axis=0)).tolist(), strict=True))
