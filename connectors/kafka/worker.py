"""A worker's loop: take over partitions, learn, and checkpoint."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psutil
from kafka.errors import OffsetOutOfRangeError, RetriableError

from streamlearn.connectors.kafka.clients import BrokerError
from streamlearn.connectors.kafka.cluster import Cluster
from streamlearn.connectors.kafka.group import Group
from streamlearn.connectors.kafka.outbox import Outbox
from streamlearn.connectors.kafka.partition import Partition
from streamlearn.connectors.kafka.restoring import Restorer
from streamlearn.connectors.kafka.status import Status
from streamlearn.errors import MemoryLimitError

log = logging.getLogger("streamlearn")

_BATCH_SECONDS = 0.5  # to aim for, so that the group and a stop are attended to
_FIRST_BATCH, _LARGEST_BATCH = 16, 1024
_FINISHING_SECONDS = 0.2  # between looks at the other workers' checkpoints


@dataclass(frozen=True)
class Limits:
    checkpoint_every: float
    broker_timeout: float
    max_models: int
    max_memory: float


class Worker:
    """Losing a partition needs no care: whatever a worker writes, however late, is true."""

    def __init__(
        self,
        cluster: Cluster,
        group: Group,
        restorer: Restorer,
        outbox: Outbox,
        limits: Limits,
        status: Status,
    ) -> None:
        self._cluster, self._group, self._restorer, self._outbox = cluster, group, restorer, outbox
        self._limits, self._status, self._log = limits, status, restorer.log
        self._partitions: dict[int, Partition] = {}
        self._batch = _FIRST_BATCH
        self._ends = self._look_at_topic()
        self._saved_at, self._events_then = time.monotonic(), status.events
        self._silent_since: float | None = None
        self._process = psutil.Process()
        self._memory_before = self._process.memory_info().rss

    def run(
        self,
        stopping: Callable[[], bool],
        until_caught_up: bool,
        on_status: Callable[[Status], object],
    ) -> None:
        goal = dict(self._ends) if until_caught_up else None
        shown_at = time.monotonic()
        while not stopping():
            try:
                self._step()
                finishing = goal is not None and self._own_reach(goal)
                every = self._limits.checkpoint_every
                if time.monotonic() - self._saved_at < (_FINISHING_SECONDS if finishing else every):
                    continue
                self._checkpoint()
                self._ends, self._silent_since = self._look_at_topic(), None
            except OffsetOutOfRangeError:
                # Another worker may have gone on meanwhile. If not, restoring says what is lost.
                self._checkpoint()
                self._partitions.clear()
                self._group.hold(self._group.assigned)
                continue
            except RetriableError as error:
                self._sit_out(error)
                continue
            self._report()
            if goal is not None and finishing and self._all_reach(goal):
                return
            if time.monotonic() - shown_at >= every:
                shown_at = time.monotonic()
                on_status(self._status)
        self._checkpoint()
        self._report()

    def _step(self) -> None:
        group = self._group
        batches = group.poll(self._batch)
        if batches:
            self._learn(batches)
        if group.joining:
            return
        if lost := self._partitions.keys() - group.assigned:
            self._checkpoint()  # spares the next owner some work, if it has not begun
            for number in lost:
                self._partitions.pop(number, None)
        if group.waiting:
            self._take_over(min(group.waiting))  # one at a time, with polls between
        elif not batches:
            self._skip_gaps()

    def _learn(self, batches: dict[int, list[Any]]) -> None:
        status, start = self._status, time.monotonic()
        for number, messages in batches.items():
            partition = self._partitions[number]
            unknown_before = partition.models.unknown_ids
            answers, letters = partition.apply(messages, self._confirm_layout)
            for answer in answers:
                self._outbox.reply(answer)
            for letter in letters:
                self._outbox.reject(letter)
            status.events += len(messages)
            status.replies += len(answers)
            status.dead_letters += len(letters)
            status.unknown_ids += partition.models.unknown_ids - unknown_before
        seconds_each = (time.monotonic() - start) / sum(map(len, batches.values()))
        affordable = _BATCH_SECONDS / max(seconds_each, 1e-9)
        self._batch = max(1, int(min(affordable, 2 * self._batch, _LARGEST_BATCH)))
        self._enforce_limits()

    def _take_over(self, number: int) -> None:
        partition, newest = self._partitions.get(number), self._restorer.newest(number)
        if partition is None or newest is None or newest.version > partition.version:
            self._partitions.pop(number, None)
            partition = self._restorer.restore(number, lambda: self._group.committed(number))
            if not partition.save():
                return
            self._partitions[number] = partition
            self._enforce_limits()
        self._group.start(number, partition.offset)

    def _skip_gaps(self) -> None:
        for number, partition in self._partitions.items():
            partition.offset = self._group.position(number) or partition.offset

    def _checkpoint(self) -> None:
        self._outbox.settle()  # nothing that a checkpoint covers is ever sent again
        self._skip_gaps()
        assigned = self._group.assigned
        for number, partition in list(self._partitions.items()):
            if not partition.save():
                del self._partitions[number]
                self._group.hold({number} & assigned)
        self._group.commit({n: p.offset for n, p in self._partitions.items() if n in assigned})
        status, now = self._status, time.monotonic()
        status.rate = (status.events - self._events_then) / max(now - self._saved_at, 1e-9)
        status.checkpoint_time = time.time()
        self._saved_at, self._events_then = now, status.events

    def _confirm_layout(self) -> None:
        self._restorer.require_layout(self._log, self._cluster.describe(self._log.topic))

    def _look_at_topic(self) -> dict[int, int]:
        self._confirm_layout()
        return self._cluster.ends(self._log.topic, range(self._log.partitions))

    def _report(self) -> None:
        own = sorted(self._partitions.items())
        self._status.lag = {n: max(0, self._ends[n] - partition.offset) for n, partition in own}
        self._status.models = self._models()

    def _models(self) -> int:
        return sum(len(partition.models) for partition in self._partitions.values())

    def _own_reach(self, goal: dict[int, int]) -> bool:
        settled = not (self._group.joining or self._group.waiting)
        return settled and all(p.offset >= goal[n] for n, p in self._partitions.items())

    def _all_reach(self, goal: dict[int, int]) -> bool:
        """A worker that left early would strand the partitions of one that then dies."""
        newest = map(self._restorer.newest, goal)
        return all(saved and saved.version.offset >= goal[saved.partition] for saved in newest)

    def _enforce_limits(self) -> None:
        limits = self._limits
        if self._models() > limits.max_models:
            raise MemoryLimitError(
                f"this worker has {self._models():,} models, over --max-models "
                f"({limits.max_models:,}); raise it, or add workers"
            )
        if self._process.memory_info().rss - self._memory_before > limits.max_memory:
            raise MemoryLimitError(
                f"this worker has grown past --max-memory ({limits.max_memory:,.0f} bytes); "
                "raise it, add workers, or set a smaller window"
            )

    def _sit_out(self, error: RetriableError) -> None:
        self._group.hold(self._group.assigned)  # what was polled and not learnt must come again
        timeout = self._limits.broker_timeout
        if self._silent_since is None:
            self._silent_since = time.monotonic()
            log.warning("Kafka does not answer (%s); trying for %g s", error, timeout)
        elif time.monotonic() - self._silent_since > timeout:
            raise BrokerError(f"Kafka has not answered for {timeout:g} s: {error}")
