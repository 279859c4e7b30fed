"""Trials and replays in words and figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from streamlearn.events import Add
from streamlearn.models import by_name, template_of
from streamlearn.simulations.class_scores import Classification
from streamlearn.simulations.replay import Result
from streamlearn.simulations.trace import LEARN, Trace
from streamlearn.words import count, listed, magnitude

if TYPE_CHECKING:
    from streamlearn.simulations.trial import Trial

MOST_CLASSES = 20  # in a table

# The first row is the heading, and the first column names the rows.
Table = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Summary:
    """A run in words and figures, for the terminal and for the top of the page."""

    lines: Sequence[str]
    tables: Sequence[Table]


def of_trial(trial: Trial) -> Summary:
    events = [event for stage in trial.scenario.stages for event in stage.events]
    runs = sum(isinstance(event, Add) and event.y is None for event in events)
    learnt = f"{count(runs, 'prior sample')} and " * bool(runs)
    learnt += count(trial.trace.learnt, "measurement")
    settings = "tuned along the way" if trial.tuned else "automatic"
    rows = "new points" if trial.scenario.test else "measurements, each predicted first"
    errors = [(name, f"{rmse:#.3g}") for name, rmse in trial.rmse.items()]
    return Summary(
        [trial.scenario.story, f"Learnt one by one: {learnt}. Settings: {settings}."],
        [
            [(f"On {trial.scored:,} {rows}", "RMSE"), *errors],
            exactness(trial.trace, trial.refit_seconds),
        ],
    )


def exactness(trace: Trace, refit_seconds: float | None = None) -> Table:
    passed = sum(check.ok for _, check in trace.checks)
    rows = [("Online against batch" if trace.checks else "Speed", "")]
    if trace.checks:
        rows.append(("checks passed", f"{passed} of {len(trace.checks)}"))
        rows.append(("largest relative gap", magnitude(trace.max_gap)))
    if times := trace.latencies.get(LEARN):
        rows.append(("learning a measurement, median", _duration(times.quantile(0.5))))
        if len(times) >= 100:
            rows.append(("the same, 99th percentile", _duration(times.quantile(0.99))))
    if refit_seconds:
        rows.append(("fitting the batch twin from scratch", _duration(refit_seconds)))
    return rows


def holdings(result: Result) -> dict[str, Any]:
    models = by_name(result.model).values()
    return {
        "learner": type(template_of(result.model)).__name__,
        "models": len(models),
        "n_real": sum(model.n_real for model in models),
        "n_prior": sum(model.n_prior for model in models),
        "features": sorted({name for model in models for name in model.features}),
    }


def of_replay(result: Result, unit: str = "row") -> Summary:
    held = holdings(result)
    notes = {
        "skipped": result.skipped,
        "out of order": result.late,
        "with unknown ids": result.unknown_ids,
    }
    remarks = "".join(f", {n:,} {what}" for what, n in notes.items() if n)
    samples = f"holding {held['n_real']:,} real and {count(held['n_prior'], 'prior sample')}"
    if not (learner := template_of(result.model)).takes_prior:
        samples = f"{'holding' if learner.forgets else 'after'} {count(held['n_real'], 'sample')}"
    lines = [
        f"{count(result.rows, unit)} in {result.seconds:.1f} s{remarks}",
        f"{held['learner']}: {count(held['models'], 'model')} {samples}",
        f"Features: {listed(held['features'], 40) or 'none'}",
    ]
    tables: list[Table] = [
        [(f"{count(scored.rows, 'prediction')} {kind} a prior", "RMSE", "MAE")]
        + [(name, _error(e.rmse), _error(e.mae)) for name, e in scored.errors.items()]
        for kind, scored in (("with", result.with_prior), ("without", result.without_prior))
        if scored
    ]
    if result.classified:
        tables += _of_classes(result.classified)
    if not tables:
        lines.append(
            "Nothing was scored: no label followed a prediction from a model that held samples."
        )
    return Summary(lines, tables)


def _of_classes(scored: Classification) -> list[Table]:
    rated = any(s.log_loss is not None for s in scored.scores.values())
    scores = [(count(scored.rows, "prediction"), "accuracy", "macro F1", "log loss")]
    for name, s in scored.scores.items():
        scores.append((name, _share(s.accuracy), _share(s.macro_f1), _share(s.log_loss)))
    classes, heading = scored.classes, "class"
    if len(classes) > MOST_CLASSES:
        heading = f"the {MOST_CLASSES} commonest of {len(classes):,} classes"
        classes = sorted(classes, key=lambda c: -c.rows)[:MOST_CLASSES]
    rows = [(str(c.label), f"{c.rows:,}", _share(c.precision), _share(c.recall)) for c in classes]
    return [[row[: 3 + rated] for row in scores], [(heading, "rows", "precision", "recall"), *rows]]


def _error(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= value < 1e12 else f"{value:#.4g}"


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _duration(seconds: float) -> str:
    return f"{seconds * 1e3:,.{0 if seconds >= 0.01 else 2 if seconds >= 1e-4 else 3}f} ms"
