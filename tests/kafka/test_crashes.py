"""Workers that are killed, frozen, added and taken away, and a broker that goes down."""

import os
import random
import signal
import time
from pathlib import Path

import pytest
from brokers import wait_for
from deployment import some_events

from streamlearn import Predict, load

SOAK_KILLS = int(os.environ.get("STREAMLEARN_TEST_KILLS", "0"))
KILLS_A_ROUND = 20


def finish(site, workers):
    for worker in workers:
        worker.stop()
    # A worker that stops during a rebalance may stay a member until its session ends.
    assert site.catch_up(predictions=site.replies, group=f"{site.group}-last").dead_letters == 0
    site.assert_models()
    site.assert_replies()
    # No draft, and no file of an older checkpoint, outlives the next checkpoint.
    assert len([*Path(site.state).glob("*/models/*")]) == len(load(site.state))
    assert len([*Path(site.state).glob("*/checkpoints/*")]) == 4


def kill_workers(site, seed, kills):
    """Every second kill lands in a checkpoint. The others may also hit a rebalance."""
    rng = random.Random(seed)
    with site.traffic(seed):
        workers = [site.spawn(steps=rng.randrange(40)) for _ in range(2)]
        for kill in range(kills):
            victim = workers.pop(rng.randrange(2))
            victim.await_work()
            time.sleep(rng.uniform(0, 1))
            site.kill(victim, in_checkpoint=kill % 2)
            workers.append(site.spawn(steps=rng.randrange(40)))
        for worker in workers:
            worker.await_work(2)
    finish(site, workers)


def test_killed_workers_lose_and_repeat_nothing(site):
    kill_workers(site, seed=1, kills=4)


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("seed", range(100, 100 + SOAK_KILLS // KILLS_A_ROUND))
def test_soak(site, seed):
    kill_workers(site, seed, KILLS_A_ROUND)


def test_workers_join_leave_and_inherit_from_a_killed_one(site):
    with site.traffic(2):
        first = site.spawn()
        first.await_work(4)
        second = site.spawn(steps=7)
        second.await_work(2)
        first.stop()
        second.await_work(4)
        third = site.spawn()
        third.await_work(2)
        site.kill(second, in_checkpoint=True)
        third.await_work(4)
    finish(site, [third])


def test_a_worker_frozen_past_its_session_does_no_harm_when_it_wakes(site):
    with site.traffic(3):
        sleeper, other = site.spawn(), site.spawn()
        sleeper.await_work(2)
        sleeper.process.send_signal(signal.SIGSTOP)
        time.sleep(site.options["session_timeout_ms"] / 1000)
        site.broker.end_session(site.group, sleeper.name)
        other.await_work(4)
        other.await_work(4)
        sleeper.process.send_signal(signal.SIGCONT)
        other.await_work(2)
        sleeper.await_work(2)
    finish(site, [sleeper, other])


def test_a_restart_of_the_broker_is_sat_out(deploy, own_broker):
    site = deploy(broker=own_broker)
    events = some_events(3000)
    workers = [site.spawn(), site.spawn()]
    for worker in workers:
        worker.await_line("on 2 partitions")
    site.send(events[:2000])
    own_broker.interrupt()  # while replies are on their way
    own_broker.start()
    site.send(events[2000:])
    for worker in workers:
        worker.await_line("lag 0 on 2 partitions, [1-9]")
    finish(site, workers)


def test_a_broker_that_stays_down_stops_the_worker(deploy, own_broker):
    site = deploy(broker=own_broker)
    worker = site.spawn("--broker-timeout", 1)
    worker.await_line("on 4 partitions")
    own_broker.kill()
    assert worker.finish() == 2
    assert worker.lines[-1].startswith("streamlearn: Kafka has not answered for 1 s")
    assert all(line.startswith("streamlearn: ") for line in worker.lines)


def test_sigterm_saves_what_was_learnt_since_the_last_checkpoint(site):
    site.send([*some_events(50, names=["one"]), Predict({"a": 1, "b": 1}, id="last", model="one")])
    worker = site.spawn("--checkpoint-every", 3600)
    wait_for(lambda: any(b'"last"' in m.value for m in site.broker.read(site.replies)), "a reply")
    wait_for(lambda: len([*Path(site.state).glob("*/checkpoints/*.gz")]) == 4, "all partitions")
    assert not load(site.state)
    worker.stop()
    assert worker.lines[-1].startswith("51 events read, lag 0 on 4 partitions, 1 model,")
    site.assert_models()
