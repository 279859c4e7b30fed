"""Events to and from Kafka. See docs/kafka.md."""

from streamlearn.connectors.kafka.clients import BrokerError
from streamlearn.connectors.kafka.consumer import Consumer
from streamlearn.connectors.kafka.metrics import serving_metrics
from streamlearn.connectors.kafka.producer import Producer
from streamlearn.connectors.kafka.status import Status
from streamlearn.state.storage import StateError

__all__ = ["BrokerError", "Consumer", "Producer", "StateError", "Status", "serving_metrics"]
