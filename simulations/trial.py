"""Runs a scenario: what the prior is worth, and what an update costs against a refit."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace

from streamlearn.simulations.scenarios import Array, Scenario
from streamlearn.svr import SVR, PriorSVR


@dataclass(frozen=True)
class Trial:
    """Each predictor's test RMSE, `verify`'s gap to the batch twin, and median times."""

    n_real: int
    n_prior: int
    rmse: dict[str, float]
    gap: float | None
    update_seconds: float
    refit_seconds: float


def run_trial(scenario: Scenario) -> Trial:
    """Learn the samples one by one, with default settings, and test on the scenario's points."""
    model = PriorSVR()
    steps = [(s, _seconds(partial(model.apply, [s]))) for s in scenario.samples]
    refits = [_seconds(model.to_batch) for _ in range(3)]

    real = [sample for sample in scenario.samples if sample.y is not None]
    plain = SVR()
    plain.apply([replace(sample, prior=None) for sample in real])
    bias = statistics.fmean(s.prior - s.y for s in real if s.prior is not None and s.y is not None)

    predictions: dict[str, Array] = {
        "the simulator as is": scenario.prior,
        "the simulator minus its mean bias": scenario.prior - bias,
        "SVR on the measurements alone": plain.predict_many(scenario.x),
        "PriorSVR, without the simulator at hand": model.predict_many(scenario.x),
        "PriorSVR, correcting the simulator": model.predict_many(scenario.x, prior=scenario.prior),
    }
    return Trial(
        n_real=model.n_real,
        n_prior=model.n_prior,
        rmse={
            k: float(np.sqrt(np.mean((p - scenario.truth) ** 2))) for k, p in predictions.items()
        },
        gap=model.verify().max_gap,
        # Most prior samples land inside the tube and cost nothing, which would flatter an update.
        update_seconds=statistics.median(t for s, t in steps if s.y is not None),
        refit_seconds=statistics.median(refits),
    )


def _seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
