"""The state's files, with no broker: any order of writers must leave a true checkpoint."""

import gzip
import json
import random
import struct
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from deployment import WINDOW, assert_same_models, replayed, some_events

from streamlearn import Add, Models, Predict, PriorSVR, Remove, load
from streamlearn.connectors.kafka import StateError
from streamlearn.connectors.kafka.restoring import Restorer
from streamlearn.events import encode
from streamlearn.state.checkpoints import Log
from streamlearn.state.storage import open_storage

LOG = Log("events", 1, "first id")
ENDLESS = SimpleNamespace(oldest=lambda *_: 0, ends=lambda *_: {0: 2**62})


def restore(state, window=WINDOW, log=LOG, reconfigure=False, storage=None):
    storage = storage or open_storage(state)
    restorer = Restorer(storage, ENDLESS, log, PriorSVR(window=window), {}, reconfigure, False)
    return restorer.restore(0, lambda: None)


def advance(partition, events, to):
    offsets = range(partition.offset, min(to, len(events)))
    if offsets:
        partition.apply([SimpleNamespace(offset=k, value=encode(events[k])) for k in offsets], None)
    return partition


def files_in(state):
    return {file: file.stat().st_ino for file in Path(state).rglob("*") if file.is_file()}


def test_one_changed_model_among_a_thousand_is_the_only_one_written(tmp_path):
    events = [Add({"a": 1}, k, model=f"m{k}") for k in range(1000)]
    events += [Add({"a": 2}, 0, model="m7"), Predict({"a": 1}, model="m8")]
    advance(restore(tmp_path), events, 1000).save()
    before = files_in(tmp_path)
    advance(restore(tmp_path), events, 1002).save()
    after = files_in(tmp_path)
    assert len(before) == len(after) == 1001
    assert sorted(file.suffix for file, _ in after.items() - before.items()) == [".gz", ".slm"]
    assert load(tmp_path)["m7"].n_samples == 2


def test_a_forgotten_sample_leaves_the_disk_even_if_a_late_worker_writes_it_again(tmp_path):
    events = [Add({"a": 1}, 1), Add({"a": 123.456}, 2, id="private"), Remove("private")]

    def traces():
        data = b"".join(file.read_bytes() for file in files_in(tmp_path))
        return b"private" in data, struct.pack("<d", 123.456) in data

    owner = advance(restore(tmp_path), events, 2)
    owner.save()
    assert traces() == (True, True)
    old = {file: file.read_bytes() for file in files_in(tmp_path)}
    advance(owner, events, 3).save()
    assert traces() == (False, False)
    for file, data in old.items():
        file.write_bytes(data)
        file.with_name(f".{file.name}.0a.part").write_bytes(data)
    assert load(tmp_path)["default"].n_samples == 1
    owner.save()
    assert traces() == (False, False)


class Interrupted:
    """Storage in which something else happens before each step."""

    def __init__(self, state, interruption):
        self._storage, self._interruption = open_storage(state), interruption
        self._lock = threading.Lock()
        self.location = self._storage.location

    def __getattr__(self, name):
        def step(*arguments):
            with self._lock:
                self._interruption()
                return getattr(self._storage, name)(*arguments)

        return step


@pytest.mark.parametrize("seed", range(2))
def test_two_writers_at_once_always_leave_the_true_state(tmp_path, seed):
    rng, events = random.Random(seed), some_events(400, seed)
    rival = restore(tmp_path)
    rival.save()

    def check():
        newest = restore(tmp_path)
        held = {name: model._snapshot()[:3] for name, model in newest.models.items()}
        truth = Models(PriorSVR(window=WINDOW))
        truth.apply(events[: newest.offset])
        assert held == {name: model._snapshot()[:3] for name, model in truth.items()}

    def rival_steps():
        if rng.random() < 0.1:
            advance(rival, events, rival.offset + rng.randrange(30)).save()
            check()

    own = restore(tmp_path, storage=Interrupted(tmp_path, rival_steps))
    while own.offset < len(events):
        advance(own, events, own.offset + rng.randrange(50)).save()
        check()
    assert_same_models(load(tmp_path), replayed(events))


def test_a_draft_that_a_rival_prunes_is_no_fault(tmp_path, monkeypatch):
    events = [Add({"a": 1}, 1), Predict({"a": 1})]
    own, rival = advance(restore(tmp_path), events, 2), advance(restore(tmp_path), events, 1)

    def rename_too_late(draft, target):
        monkeypatch.undo()
        rival.save()
        assert not draft.exists()
        draft.replace(target)

    monkeypatch.setattr(Path, "replace", rename_too_late)
    assert own.save()
    assert restore(tmp_path).offset == 2


def test_a_reader_follows_a_checkpoint_that_is_pruned_under_it(tmp_path):
    events = some_events(200)
    writer, steps = advance(restore(tmp_path), events, 100), iter(range(10**6))
    writer.save()

    def write_on():
        if next(steps) in (3, 8):  # before the manifest is read, and among the models
            advance(writer, events, writer.offset + 50).save()

    reader = restore(tmp_path, storage=Interrupted(tmp_path, write_on))
    assert_same_models(reader.models, replayed(events))


def test_a_late_worker_cannot_undo_a_reconfiguring(tmp_path):
    events = some_events(300)
    late = advance(restore(tmp_path), events, 100)
    late.save()
    restore(tmp_path, window=5, reconfigure=True).save()
    assert not advance(late, events, 300).save()
    assert load(tmp_path).template.window == 5


def test_the_files_of_an_unfinished_reconfiguring_are_not_taken_for_the_next_ones(tmp_path):
    advance(restore(tmp_path), some_events(300), 300).save()

    def crash():
        if [*tmp_path.glob("*/models/1-*")]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        restore(tmp_path, 2, reconfigure=True, storage=Interrupted(tmp_path, crash)).save()
    assert load(tmp_path).template.window == WINDOW
    restore(tmp_path, 4, reconfigure=True).save()
    assert {model.n_real for model in load(tmp_path).values()} == {4}


def test_a_topic_of_the_same_name_is_not_the_same_topic(tmp_path):
    restore(tmp_path).save()
    with pytest.raises(StateError, match="an earlier topic 'events', since deleted"):
        restore(tmp_path, log=Log("events", 1, "second id"))


def test_format_1_opens_and_a_later_format_asks_for_an_upgrade(tmp_path):
    with pytest.raises(StateError, match="holds no consumer's checkpoints"):
        load(tmp_path)
    folder = tmp_path / "partition-0"
    (folder / "checkpoints").mkdir(parents=True)
    (folder / "models").mkdir()
    models = replayed([Add({"a": 1}, 2.5, model="abc")])
    models.save(folder / "models" / "0-0-7.ba7816bf8f01cfea414140de5dae2223.slm")
    manifest = {
        "log": {"topic": "events", "partitions": 1, "id": None},
        "partition": 0,
        "version": [0, 0, 9],
        "config": models.template.config,
        "models": {"abc": 7},
    }
    file = folder / "checkpoints" / "0-0-9.json.gz"
    file.write_bytes(gzip.compress(json.dumps({"format": 1, **manifest}).encode()))
    assert_same_models(load(tmp_path), models)
    file.write_bytes(gzip.compress(json.dumps({"format": 2}).encode()))
    with pytest.raises(StateError, match=r"checkpoint format 2.*upgrade streamlearn"):
        load(tmp_path)
