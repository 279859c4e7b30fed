"""Replays a stream through a model: predict, then learn, and score beside simple baselines."""

import logging
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from streamlearn.connectors import Source, feed, from_iterable
from streamlearn.connectors.bad_rows import BadRows
from streamlearn.connectors.feed import chunks
from streamlearn.connectors.progress import progress_bar
from streamlearn.errors import InputError
from streamlearn.events import Add, Label, Predict, Remove, Reply
from streamlearn.models import Models
from streamlearn.shell.learner import ExactLearner
from streamlearn.simulations.schedule import Schedule, Step
from streamlearn.simulations.scores import Comparison, Scoreboard

log = logging.getLogger("streamlearn")

CHUNK = 512


@dataclass(frozen=True)
class Result:
    """What a replay read, and how the predictions fared on rows with and without a prior."""

    rows: int
    skipped: int
    late: int
    unknown_ids: int
    seconds: float
    with_prior: Comparison | None
    without_prior: Comparison | None


def replay(
    model: ExactLearner | Models,
    stream: Source | Iterable[Any],
    *,
    delay: timedelta | float | None = None,
    skip_bad_rows: bool = False,
    progress: bool = False,
) -> Result:
    """Predict each real sample, then learn it. The model is changed in place.

    Parameters
    ----------
    stream
        A connector's source, or anything that `from_iterable` reads.
    delay
        Holds each label back until a row of its model comes with a time this much later. A
        timedelta for dates, a number for numbers. Labels still waiting are learnt at the end.
    skip_bad_rows
        Count bad rows and go on, rather than raise an InputError that names the first.
    progress
        Show a bar on standard error, if that is a terminal.
    """
    source = stream if isinstance(stream, Source) else from_iterable(stream)
    learner = model.template if isinstance(model, Models) else model
    schedule = Schedule(_in_source_units(delay, source), learner.takes_prior)
    judge = _Judge(learner.max_held)
    bad_rows = BadRows(source, skip_bad_rows)

    def on_bad(step: Step, error: InputError) -> None:
        if not step.probe:  # its sample is refused for the same reason, and counts then
            bad_rows(step, error)

    accepted, unknown_before, start = 0, model.unknown_ids, time.perf_counter()
    with progress_bar(source, progress) as advance:
        for chunk in chunks(schedule.steps(source), CHUNK):
            for step, reply in feed(model, chunk, on_bad):
                judge.see(step, reply)
                accepted += not step.probe
            advance(chunk[-1].row)

    if schedule.late:
        log.warning(
            "%d rows were learnt but not scored, as their model had seen labels from after their "
            "time; sort the rows by time to score them",
            schedule.late,
        )
    if schedule.unused:
        log.warning(
            "%s takes no prior: %d prior samples were not learnt",
            type(learner).__name__,
            schedule.unused,
        )
    return Result(
        rows=accepted + bad_rows.count + schedule.unused,
        skipped=bad_rows.count,
        late=schedule.late,
        unknown_ids=model.unknown_ids - unknown_before,
        seconds=time.perf_counter() - start,
        with_prior=judge.scores.with_prior(),
        without_prior=judge.scores.without_prior(),
    )


def _in_source_units(delay: timedelta | float | None, source: Source) -> float | None:
    if delay is None:
        return None
    if source.dated is None:
        raise InputError(f"{source.name}: --delay needs --time, the column of times")
    if source.dated != isinstance(delay, timedelta):
        advice = "dates, so --delay needs a unit, as in 1d"
        if not source.dated:
            advice = "numbers, so --delay must be a number without a unit"
        raise InputError(f"{source.name}: the times are {advice}")
    span = delay.total_seconds() if isinstance(delay, timedelta) else delay
    if not span >= 0:
        raise InputError("the delay must be 0 or more")
    return span


class _Judge:
    """Follows the steps that the model accepted, in order, and pairs predictions with labels."""

    def __init__(self, max_held: int) -> None:
        self.scores = Scoreboard()
        self._max_held = max_held
        self._held: defaultdict[str, OrderedDict[str, Step]] = defaultdict(OrderedDict)

    def see(self, step: Step, reply: Reply | None) -> None:
        event = step.event
        if isinstance(event, Predict) and reply is not None:
            step.forecast = self.scores.forecast(event.model, reply.prediction, step.prior)
            if event.hold:
                self._hold(self._held[event.model], str(event.id), step)
        elif isinstance(event, Add) and event.y is not None:
            self._reveal(event.model, step.question, event.y, event.w)
        elif isinstance(event, Label | Remove):
            question = self._held[event.model].pop(str(event.id), None)
            if isinstance(event, Label):
                self._reveal(event.model, question, event.y, event.w)

    def _hold(self, held: OrderedDict[str, Step], id: str, question: Step) -> None:
        held[id] = question
        held.move_to_end(id)
        if len(held) > self._max_held:
            held.popitem(last=False)

    def _reveal(self, model: str, question: Step | None, y: float, w: float) -> None:
        if question is not None and w > 0:
            self.scores.reveal(model, question.forecast, y, question.prior, w)
