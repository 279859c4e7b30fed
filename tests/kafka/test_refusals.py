"""Faults stop a worker with one line, and once they are mended nothing has been skipped."""

import errno
import os
import shutil
from pathlib import Path

import pytest
from brokers import free_port
from deployment import WINDOW, assert_same_models, replayed, some_events
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from streamlearn import Add, InputError, Predict, PriorSVR, SolverError, load
from streamlearn.connectors.kafka import BrokerError, Producer, StateError
from streamlearn.connectors.kafka.messages import home

EVENTS = some_events(300)


@pytest.fixture
def used(site):
    """A site that has learnt half of its topic."""
    site.send(EVENTS[:150])
    site.catch_up()
    site.send(EVENTS[150:])
    return site


def expire(site, offset):
    with site.broker.client(KafkaAdminClient) as admin:
        admin.delete_records({TopicPartition(site.topic, 0): offset})


def test_lost_retention(deploy, modern):
    site = deploy(1)
    site.send(EVENTS[:100])
    site.catch_up()
    site.send(EVENTS[100:200])
    expire(site, 100)  # all that is lost has been learnt
    site.catch_up()
    site.send(EVENTS[200:])
    expire(site, 210)
    assert "partition 0: offsets 200 to 209 were lost to retention" in site.refusal()
    assert_same_models(load(site.state), replayed(EVENTS[:200]))

    old, site.state, site.group = site.state, f"{site.state}-new", f"{site.group}-new"
    assert "the offsets before 210 were lost to retention" in site.refusal()
    site.consume("--init", old, "--from-oldest")
    assert_same_models(load(site.state), replayed(EVENTS[:200] + EVENTS[210:]))


def test_retention_that_overtakes_a_running_worker(deploy, modern):
    site = deploy(1)
    # Its one pending fetch brings the first of the later batches, and no more.
    consumer = site.consumer(checkpoint_every=0.01)

    def fall_behind(status):
        if status.lag and not site.events:
            site.send(EVENTS[:1])
            site.send(EVENTS[1:])
            expire(site, 200)

    with pytest.raises(StateError, match=r"offsets [01] to 199 were lost to retention"):
        consumer.run(on_status=fall_behind)


def test_a_log_that_ends_before_the_checkpoint(used, modern):
    with used.broker.client(KafkaAdminClient) as admin:
        admin.delete_topics([used.topic])
    used.broker._create(used.topic, 4, {})
    line = used.refusal()
    assert "was recreated or has lost events" in line or "since deleted" in line


def test_a_missing_checkpoint(used):
    shutil.rmtree(Path(used.state, "partition-2"))
    assert "no checkpoint of partition 2, and the group has read it up to" in used.refusal()
    assert "no checkpoint of partition 2" in used.command("inspect", used.state, status=2)[1]
    used.consume("--window", WINDOW, "--from-oldest")
    used.assert_models()


def test_a_damaged_checkpoint(used):
    for pattern in ("checkpoints/*", "models/*"):
        file = next(Path(used.state).glob(f"partition-0/{pattern}"))
        data = file.read_bytes()
        file.write_bytes(data[:100] + bytes([data[100] ^ 1]) + data[101:])
        assert f"damaged checkpoint in {used.state}: partition-0/" in used.refusal()
        file.write_bytes(data)
    file.unlink()
    assert f"{file.name}: it is missing" in used.refusal()
    file.write_bytes(data)
    used.catch_up()
    used.assert_models()


def test_a_changed_configuration_or_topic(used):
    assert "has window = 30, and this worker 31" in used.refusal("--window", 31)
    assert f"belongs to topic '{used.topic}'" in used.refusal("--topic", used.broker.new_topic())
    used.catch_up()
    used.assert_models()


def test_a_changed_number_of_partitions_stops_the_worker_and_makes_no_dead_letter(deploy, modern):
    site = deploy(2)
    moved = next(name for name in map(str, range(99)) if (home(name, 2), home(name, 3)) == (0, 1))
    consumer = site.consumer(checkpoint_every=1)

    def add_a_partition(status):
        if len(status.lag) == 2 and not site.events:
            with site.broker.client(KafkaAdminClient) as admin:
                admin.create_partitions({site.topic: 3})
            site.send([Add({"a": 1}, 1, model=moved)])

    with pytest.raises(StateError, match=r"is for 2 partitions, and topic .* now has 3"):
        consumer.run(on_status=add_a_partition)
    assert consumer.status.dead_letters == 0
    assert "is for 2 partitions" in site.refusal()


@pytest.mark.parametrize("flag", ["--topic", "--predictions", "--dead-letters"])
def test_a_mistyped_topic_is_not_created(site, flag):
    typo = f"{site.topic}x"
    assert f"no topic '{typo}'" in site.refusal(flag, typo)
    with pytest.raises(BrokerError, match="no topic"):
        Producer(site.broker.bootstrap, typo, kafka_config=site.options)
    with site.broker.client(KafkaConsumer) as consumer:
        assert typo not in consumer.topics()


def test_a_compacted_topic(site, modern):
    topic = site.broker.new_topic(configs={"cleanup.policy": "compact,delete"})
    assert "is compacted" in site.refusal("--topic", topic)


def test_an_unreachable_broker(site):
    site.options["bootstrap_timeout_ms"] = 300
    nowhere = f"127.0.0.1:{free_port()}"
    assert f"Kafka at {nowhere}: cannot be reached" in site.refusal("--bootstrap", nowhere)


def test_a_reply_that_is_not_acknowledged_is_covered_by_no_checkpoint(
    deploy, own_broker, monkeypatch
):
    site = deploy(1, own_broker)
    site.send([Predict({"a": 1})])
    monkeypatch.setattr(PriorSVR, "_predict", lambda *_: own_broker.kill())
    with pytest.raises(BrokerError, match=f"cannot write to topic '{site.replies}'"):
        site.catch_up(predictions=site.replies, broker_timeout=1)
    assert [file.name for file in Path(site.state).glob("*/checkpoints/*")] == ["0-0-0.json.gz"]


def test_a_full_disk(used, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        line = used.refusal()
    assert line == f"streamlearn: cannot write the state in {used.state}: No space left on device"
    assert_same_models(load(used.state), replayed(EVENTS[:150]))
    assert not [*Path(used.state).rglob("*.part")]
    used.catch_up()
    used.assert_models()


def test_a_fault_of_the_solver_is_no_dead_letter(used, monkeypatch):
    def fail(*_):
        raise SolverError("no optimum")

    with monkeypatch.context() as patch:
        patch.setattr(PriorSVR, "_solve", fail)
        assert used.consume("--window", WINDOW, status=1)[1].endswith("streamlearn: no optimum\n")
    assert used.catch_up().dead_letters == 0
    used.assert_models()


def test_the_limits_of_a_worker(used):
    assert "over --max-models (5)" in used.refusal("--max-models", 5)
    worker = used.spawn("--max-memory", 1000)
    assert worker.finish() == 2
    assert "grown past --max-memory (1,000 bytes)" in worker.lines[-1]
    used.catch_up()
    used.assert_models()


def test_mistakes_in_the_arguments(site):
    with pytest.raises(InputError, match="needs --window N, or --no-window"):
        site.consumer(PriorSVR()).run()
    endless = site.consumer(PriorSVR(), no_window=True, checkpoint_every=0.01)
    assert endless.run(on_status=lambda _: endless.stop()).events == 0
    assert "need another topic" in site.refusal("--dead-letters", site.topic)
    assert "checkpoint_every must be above 0" in site.refusal("--checkpoint-every", 0)
    assert "must start with s3://" in site.refusal("--state", "memory://state")
