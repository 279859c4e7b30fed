"""The HTML report of a trial or of a replay."""

from dataclasses import replace

from streamlearn.models import by_name
from streamlearn.shell.regressor import PriorRegressor, Regressor
from streamlearn.simulations import panels, summaries
from streamlearn.simulations.page import Page, Panel
from streamlearn.simulations.replay import Result
from streamlearn.simulations.section import section
from streamlearn.simulations.trace import Trace
from streamlearn.simulations.trial import Trial
from streamlearn.simulations.tuning import fullest


def trial_report(trial: Trial, title: str) -> Page:
    scenario, trace = trial.scenario, trial.trace
    cut = section(trial.model, scenario.stages[-1].world, next(iter(scenario.test), None))
    charts = [
        *panels.fit_and_bias(cut, scenario.target),
        *([panels.test_error(trial)] if trial.tests else panels.error_by_size(trace)),
        *panels.error_over_time(trace),
        *panels.gap_to_batch(trace),
        *panels.latency(trace, trial.refit_seconds),
    ]
    return Page(title, summaries.of_trial(trial), charts)


def replay_report(
    result: Result, trace: Trace, title: str, target: str = "y", unit: str = "row"
) -> Page:
    """`trace` is the one that `replay` was given."""
    summary = summaries.of_replay(result, unit)
    charts = [
        *panels.error_over_time(trace),
        *panels.error_by_size(trace),
        *_fullest_fit(result, target),
        *panels.gap_to_batch(trace),
        *panels.latency(trace),
    ]
    tables = [*summary.tables, summaries.exactness(trace)]
    return Page(title, replace(summary, tables=tables), charts)


def _fullest_fit(result: Result, target: str) -> list[Panel]:
    models, name = by_name(result.model), fullest(result.model)
    model = None if name is None else models[name]
    if not (isinstance(model, Regressor | PriorRegressor) and model.features):
        return []
    whose = f"Model “{name}”, the fullest of {len(models):,}. " if len(models) > 1 else ""
    return [*panels.fit_and_bias(section(model), target, whose)]
