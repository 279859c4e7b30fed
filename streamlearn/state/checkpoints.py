"""A partition's models together with its next offset. docs/kafka.md describes the layout.

Within an epoch, a partition's state is a function of the log before the offset, so whoever writes a
file of a given name writes the same samples, and writers need no lock. A model's file is named by
the last event that could change it. A later checkpoint therefore needs, for each model, either the
same file as an earlier one or a file from after that one's offset. Pruning spares both kinds, so
the newest checkpoint is always whole, even if a worker that has lost the partition still runs.
"""

import gzip
import hashlib
import io
import json
import re
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import msgspec

from streamlearn.errors import InputError
from streamlearn.shell import files
from streamlearn.shell.files import Snapshot
from streamlearn.state.storage import StateError, Storage

FORMAT = 1
_VERSIONED = re.compile(r"\.?(\d+)-(\d+)-(\d+)\.")  # with the dot, a draft
_TRANSFERS = 8  # at a time


class Version(NamedTuple):
    """Of two checkpoints, the one with the greater version counts."""

    generation: int  # how often the partition has been reconfigured
    since: int  # the offset at which this generation began
    offset: int  # the next one to read

    @property
    def epoch(self) -> tuple[int, int]:
        return self.generation, self.since

    def __str__(self) -> str:
        return f"{self.generation}-{self.since}-{self.offset}"


class Log(msgspec.Struct, frozen=True):
    """The topic that the offsets refer to. Only brokers from Kafka 2.8 on give it an id."""

    topic: str
    partitions: int
    id: str | None = None


class Checkpoint(msgspec.Struct):
    """`models` gives each model's name the offset after the last event that could change it."""

    log: Log
    partition: int
    version: Version
    config: dict[str, Any]
    models: dict[str, int]

    def file_of(self, model: str) -> str:
        digest = hashlib.sha256(model.encode()).hexdigest()[:32]
        return f"{self.version._replace(offset=self.models[model])}.{digest}.slm"


def _version_of(name: str) -> Version | None:
    match = _VERSIONED.match(name)
    return Version(*map(int, match.groups())) if match else None


def _each[T](action: Callable[[str], T], items: Iterable[str]) -> list[T]:
    with ThreadPoolExecutor(_TRANSFERS) as pool:
        return list(pool.map(action, items))


class Checkpoints:
    """The checkpoints of one partition."""

    def __init__(self, storage: Storage, partition: int) -> None:
        self._storage, self._partition = storage, partition
        # The manifests have a small folder to themselves, so that one system call lists it whole.
        self._manifests = f"partition-{partition}/checkpoints"
        self._models = f"partition-{partition}/models"

    def newest(self) -> Checkpoint | None:
        """Return the checkpoint that counts, without its models' samples."""
        missing = None
        while (version := self._newest_version()) is not None:
            path = f"{self._manifests}/{version}.json.gz"
            if version == missing:
                raise self._damaged(path, "it is missing")
            try:
                return self._parse(path, version)
            except FileNotFoundError:
                missing = version  # pruned since the listing, if the next one has a newer
        return None

    def load(self) -> tuple[Checkpoint, dict[str, Snapshot]] | None:
        """Return the newest checkpoint and its models. A worker may be writing meanwhile."""
        fetched: dict[str, bytes] = {}
        checkpoint = self.newest()
        while checkpoint:
            paths = {
                name: f"{self._models}/{checkpoint.file_of(name)}" for name in checkpoint.models
            }
            wanted = [path for path in paths.values() if path not in fetched]
            found = zip(wanted, _each(self._fetch, wanted), strict=True)
            fetched |= {path: data for path, data in found if data is not None}
            if not (missing := [path for path in wanted if path not in fetched]):
                return checkpoint, {
                    name: self._snapshot(name, path, fetched.pop(path), checkpoint)
                    for name, path in paths.items()
                }
            tried, checkpoint = checkpoint, self.newest()
            if checkpoint == tried:
                raise self._damaged(missing[0], "it is missing")
        return None

    def save(self, checkpoint: Checkpoint, snapshot_of: Callable[[str], Snapshot]) -> bool:
        """Write the files that are not there yet, and prune. Return False if it is superseded."""

        def write_model(name: str) -> None:
            data = io.BytesIO()
            files.write(data, files.Contents(checkpoint.config, True, {name: snapshot_of(name)}))
            self._storage.write(f"{self._models}/{needed[name]}", data.getvalue())

        newest = self.newest()
        if newest and _supersedes(newest, checkpoint):
            return False
        needed = {name: checkpoint.file_of(name) for name in checkpoint.models}
        present = set(self._storage.names(self._models))
        # A file that no manifest lists may be left from a start that failed, with other settings.
        kept = present.intersection(map(newest.file_of, newest.models)) if newest else set()
        manifest = f"{checkpoint.version}.json.gz"
        try:
            _each(write_model, [name for name, file in needed.items() if file not in kept])
            if checkpoint != newest:
                text = json.dumps({"format": FORMAT, **msgspec.to_builtins(checkpoint)})
                self._storage.write(f"{self._manifests}/{manifest}", gzip.compress(text.encode()))
        except StateError:
            if self.newest() in (newest, None):
                raise
            return self.save(checkpoint, snapshot_of)  # another worker has pruned this one's drafts
        self._prune(self._manifests, self._storage.names(self._manifests), {manifest}, checkpoint)
        self._prune(self._models, present, set(needed.values()), checkpoint)
        return True

    def _newest_version(self) -> Version | None:
        names = self._storage.names(self._manifests)
        versions = (_version_of(name) for name in names if name.endswith(".json.gz"))
        return max(filter(None, versions), default=None)

    def _prune(self, folder: str, names: Iterable[str], keep: set[str], by: Checkpoint) -> None:
        stale = (
            f"{folder}/{name}"
            for name in names
            if name not in keep and (version := _version_of(name)) and version <= by.version
        )
        _each(self._storage.delete, stale)

    def _fetch(self, path: str) -> bytes | None:
        try:
            return self._storage.read(path)
        except FileNotFoundError:
            return None

    def _parse(self, path: str, version: Version) -> Checkpoint:
        data = self._storage.read(path)
        try:
            fields = json.loads(gzip.decompress(data))
            if fields["format"] != FORMAT:
                raise StateError(
                    f"{self._storage.location} is in checkpoint format {fields['format']!r:.20}, "
                    f"and this version of streamlearn reads format {FORMAT}; upgrade streamlearn"
                )
            checkpoint = msgspec.convert(fields, Checkpoint)
        except (EOFError, KeyError, OSError, TypeError, ValueError, zlib.error) as error:
            raise self._damaged(path, str(error)) from None
        if (checkpoint.partition, checkpoint.version) != (self._partition, version):
            raise self._damaged(path, "it has been moved or renamed")
        return checkpoint

    def _snapshot(self, name: str, path: str, data: bytes, checkpoint: Checkpoint) -> Snapshot:
        try:
            contents = files.read(data)
        except InputError as error:
            raise self._damaged(path, str(error)) from None
        if contents.config != checkpoint.config or list(contents.snapshots) != [name]:
            raise self._damaged(path, "it holds another model")
        return contents.snapshots[name]

    def _damaged(self, path: str, cause: str) -> StateError:
        return StateError(f"damaged checkpoint in {self._storage.location}: {path}: {cause}")


def _supersedes(newest: Checkpoint, own: Checkpoint) -> bool:
    is_rival = newest.version.epoch == own.version.epoch and newest.config != own.config
    return newest.version > own.version or is_rival


def read_all(storage: Storage) -> files.Contents:
    """Return the models of every partition, each as of its own newest checkpoint."""
    if not any(name.startswith("partition-") for name in storage.names("")):
        raise StateError(f"{storage.location} holds no consumer's checkpoints")

    def load(partition: int) -> tuple[Checkpoint, dict[str, Snapshot]]:
        if loaded := Checkpoints(storage, partition).load():
            return loaded
        raise StateError(f"{storage.location} has no checkpoint of partition {partition}")

    first, snapshots = load(0)
    for partition in range(1, first.log.partitions):
        checkpoint, more = load(partition)
        if (checkpoint.log, checkpoint.config) != (first.log, first.config):
            raise StateError(
                f"{storage.location}: partitions 0 and {partition} differ in topic or "
                "configuration; if a consumer is reconfiguring them, let it finish"
            )
        snapshots |= more
    return files.Contents(first.config, True, dict(sorted(snapshots.items())))
