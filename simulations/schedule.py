"""The order of a replay: each real sample is asked first, and learnt when its label is due."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from typing import Any

from msgspec.structs import replace

from streamlearn import checks
from streamlearn.connectors import Record
from streamlearn.errors import InputError
from streamlearn.events import Add, Predict


class Step(Record):
    """A record on its way to the model.

    `prior` is kept for the baselines even if the learner takes none. A `probe` is the prediction
    made up for a real sample; the step that learns the sample has it as its `question`.
    """

    prior: float | None = None
    probe: bool = False
    question: Step | None = None
    forecast: Any = None  # a scoreboard's
    n_real: int = 0  # that the model held when it was asked; kept only for a trace


class _Queue:
    """One model's labels that are not due yet, and the latest due time of those it was shown."""

    def __init__(self) -> None:
        self.waiting: list[tuple[float, int, Step]] = []
        self.shown_until = -math.inf

    def release(self, now: float) -> Iterator[Step]:
        while self.waiting and self.waiting[0][0] <= now:
            due, _, step = heappop(self.waiting)
            self.shown_until = max(self.shown_until, due)
            yield step


class Schedule:
    """Turns records into steps. Each model has its own clock, so a file may be sorted by model.

    A row from before a label that its model has been shown is counted in `late`, and learnt without
    being asked. `unused` counts the prior samples that a learner without priors cannot take.
    Unless it `asks`, every sample is learnt as it comes.
    """

    def __init__(self, delay: float | None, takes_prior: bool, asks: bool = True) -> None:
        self.late = 0
        self.unused = 0
        self._asks = asks
        self._delay = delay
        self._takes_prior = takes_prior
        self._queues: defaultdict[str, _Queue] = defaultdict(_Queue)

    def steps(self, records: Iterable[Record]) -> Iterator[Step]:
        """The steps of the stream's last records, and then of every label that still waits."""
        yield from self.steps_so_far(records)
        for queue in self._queues.values():
            yield from queue.release(math.inf)

    def steps_so_far(self, records: Iterable[Record]) -> Iterator[Step]:
        """The steps that these records make due. Later labels go on waiting."""
        for record in records:
            event = record.event
            if not isinstance(event, Add | Predict):
                yield Step(event, record.row, size=record.size)
                continue
            try:  # here, as the baselines use it even where the learner never sees it
                prior = None if event.prior is None else checks.number(event.prior, "prior")
            except InputError as error:
                yield Step(error, record.row, size=record.size)
                continue
            if prior is not None and not self._takes_prior:
                if isinstance(event, Add) and event.y is None:
                    self.unused += 1
                    continue
                event = replace(event, prior=None)
            step = Step(event, record.row, record.time, record.size, prior)
            if isinstance(event, Add) and event.y is not None and self._asks:
                yield from self._real(step, event)
            else:
                yield step

    def _real(self, step: Step, event: Add) -> Iterator[Step]:
        asked = Predict(event.x, event.prior, model=event.model)
        question = step.question = Step(asked, step.row, prior=step.prior, probe=True)
        if self._delay is None or step.time is None:
            yield question
            yield step
            return
        queue = self._queues[event.model]
        yield from queue.release(step.time)
        if queue.shown_until <= step.time:
            yield question
        else:
            self.late += 1
        # One unit in the last place early, so that 0.1 + 0.2 is due at 0.3.
        due = math.nextafter(step.time + self._delay, -math.inf)
        heappush(queue.waiting, (due, step.row, step))
