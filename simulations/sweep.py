"""Trials over scenarios, seeds and settings, on whichever backend joblib is set to."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

from joblib import Parallel, delayed
from sklearn.model_selection import ParameterGrid

from streamlearn.simulations.scenarios import scenario
from streamlearn.simulations.trial import run_trial


def sweep(
    scenarios: str | Iterable[str],
    seeds: Iterable[int] = range(10),
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    tuned: bool = True,
    n_jobs: int | None = None,
) -> list[dict[str, Any]]:
    """Run a trial for each scenario, seed and combination of settings, and return a row for each.

    A row holds `scenario`, `seed`, the settings, each predictor's RMSE under its name, and `gap`
    to the batch twin. The rows and their order are the same on every backend.

    Parameters
    ----------
    grid
        The values to try for arguments of `PriorSVR`, as in `{"window": [20, 80, None]}`.
    n_jobs
        As in joblib. Inside `joblib.parallel_config(backend="dask")`, the trials go to the cluster.
    """
    names = [scenarios] if isinstance(scenarios, str) else scenarios
    cases = product(names, seeds, ParameterGrid(grid or {}))
    return Parallel(n_jobs)(delayed(_row)(*case, tuned) for case in cases)


def _row(name: str, seed: int, settings: dict[str, Any], tuned: bool) -> dict[str, Any]:
    trial = run_trial(scenario(name, seed), settings, tuned=tuned, every_stage=False)
    return {"scenario": name, "seed": seed, **settings, **trial.rmse, "gap": trial.trace.max_gap}
