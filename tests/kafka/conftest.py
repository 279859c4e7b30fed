from contextlib import ExitStack, closing

import pytest
from brokers import find_or_start_broker, start_broker
from deployment import Deployment, replayed, some_events


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    replayed(some_events(300))  # compiles the solver once, and not in each worker
    with closing(find_or_start_broker(tmp_path_factory.mktemp("broker"))) as broker:
        yield broker


@pytest.fixture
def own_broker(tmp_path_factory):
    """One that a test may stop."""
    with closing(start_broker(tmp_path_factory.mktemp("broker"))) as broker:
        yield broker


@pytest.fixture
def modern(broker):
    if not broker.modern:
        pytest.skip("Kafka 0.9 cannot do this")


@pytest.fixture
def deploy(broker, tmp_path_factory, capsys):
    with ExitStack() as stack:

        def deploy(partitions=4, broker=broker):
            site = Deployment(broker, tmp_path_factory.mktemp("site"), capsys, partitions)
            return stack.enter_context(closing(site))

        yield deploy


@pytest.fixture
def site(deploy):
    return deploy()
