"""Questions to the brokers, on connections that no waiting fetch holds up."""

import logging
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import IncompatibleBrokerVersion, UnsupportedVersionError, for_code

from streamlearn.connectors.kafka.clients import Clients
from streamlearn.connectors.source import quoted
from streamlearn.state.checkpoints import Log

log = logging.getLogger("streamlearn")

TIMEOUT_MS = 5_000


class Cluster:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._admin = clients.open(KafkaAdminClient, request_timeout_ms=TIMEOUT_MS)

    def close(self) -> None:
        self._admin.close()
        if "_reader" in vars(self):
            self._reader.close()

    def require(self, topics: Iterable[str]) -> None:
        """All topics are listed, because an old broker creates one that it is asked about."""
        existing = self._admin.list_topics()
        for topic in topics:
            if topic not in existing:
                raise self._clients.error(f"no topic {quoted(topic)}, or no right to see it")

    def refuse_compaction(self, topic: str) -> None:
        resource = ConfigResource("TOPIC", topic, ["cleanup.policy"])
        try:
            settings = self._admin.describe_configs([resource], config_filter="all")["topic"][topic]
        except IncompatibleBrokerVersion, UnsupportedVersionError:
            settings = {}
        if "cleanup.policy" not in settings:
            log.warning("the broker does not tell whether %s is compacted; it must not be", topic)
        elif "compact" in settings["cleanup.policy"]["value"]:
            raise self._clients.error(
                f"topic {quoted(topic)} is compacted, which drops events that the models depend "
                "on; use one with cleanup.policy=delete"
            )

    def describe(self, topic: str) -> Log:
        (found,) = self._admin.describe_topics([topic])
        if found["error_code"]:
            raise for_code(found["error_code"])(f"topic {quoted(topic)}")
        id = found.get("topic_id")
        return Log(topic, len(found["partitions"]), str(id) if id else None)

    def oldest(self, topic: str, partition: int) -> int:
        key = TopicPartition(topic, partition)
        return self._reader.beginning_offsets([key], TIMEOUT_MS)[key]

    def ends(self, topic: str, partitions: Iterable[int]) -> dict[int, int]:
        """Return where each partition ends, or where its first open transaction begins."""
        keys = [TopicPartition(topic, partition) for partition in partitions]
        found = self._reader.end_offsets(keys, TIMEOUT_MS)
        return {key.partition: offset for key, offset in found.items()}

    @cached_property
    def _reader(self) -> Any:
        """The admin client misreads the offsets of old brokers."""
        return self._clients.open(KafkaConsumer)
