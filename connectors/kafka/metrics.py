"""A worker's status for Prometheus. No label holds a model's name, or any text from an event."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamlearn.connectors.kafka.consumer import Consumer
from streamlearn.errors import InputError

_COUNTERS = {
    "events": "Messages read, dead letters included.",
    "replies": "Predict events answered.",
    "dead_letters": "Messages refused.",
    "unknown_ids": "Remove and label events whose id was not held.",
}


class _StatusCollector(Collector):
    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer

    def collect(self) -> Iterator[Metric]:
        status = self._consumer.status
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"streamlearn_{name}", meaning, getattr(status, name))
        yield GaugeMetricFamily("streamlearn_models", "Models in this worker.", status.models)
        yield GaugeMetricFamily(
            "streamlearn_checkpoint_timestamp_seconds",
            "When this worker last saved its partitions.",
            status.checkpoint_time,
        )
        lag = GaugeMetricFamily("streamlearn_lag", "Offsets yet to be read.", labels=["partition"])
        for partition, behind in status.lag.items():
            lag.add_metric([str(partition)], behind)
        yield lag


@contextmanager
def serving_metrics(consumer: Consumer, port: int, host: str = "127.0.0.1") -> Iterator[int]:
    """Serve a consumer's metrics over HTTP. Gives the port, which is a free one for 0."""
    registry = CollectorRegistry()
    registry.register(_StatusCollector(consumer))
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise InputError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
