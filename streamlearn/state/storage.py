"""Files that are written whole or not at all, in a folder or at an object store's URL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

from streamlearn.errors import StreamlearnError
from streamlearn.shell import files


class StateError(StreamlearnError):
    """A consumer's state cannot be read or written, or does not fit the consumer."""


class Storage(Protocol):
    """Paths are relative, with "/" between their parts."""

    location: str

    def names(self, folder: str) -> list[str]:
        """Return the files and folders directly in a folder, which need not exist."""

    def read(self, path: str) -> bytes:
        """Raises `FileNotFoundError` for a file that is not there."""

    def write(self, path: str, data: bytes) -> None:
        """Returns once the file would survive a power cut."""

    def delete(self, path: str) -> None:
        """A file that is gone already is no error."""


def is_url(location: files.PathLike) -> bool:
    return isinstance(location, str) and "://" in location


def open_storage(location: files.PathLike) -> Storage:
    return (_Bucket if is_url(location) else _Folder)(os.fspath(location))


@contextmanager
def _explained(doing: str, location: str, *errors: type[Exception]) -> Iterator[None]:
    expected: tuple[type[Exception], ...] = (OSError, *errors)
    try:
        yield
    except expected as error:
        if doing == "read" and isinstance(error, FileNotFoundError):
            raise
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise StateError(f"cannot {doing} the state in {location}: {cause}") from None


class _Folder:
    def __init__(self, location: str) -> None:
        self.location, self._root = location, Path(location).resolve()

    def names(self, folder: str) -> list[str]:
        with _explained("list", self.location), suppress(FileNotFoundError):
            return os.listdir(self._root / folder)
        return []

    def read(self, path: str) -> bytes:
        with _explained("read", self.location):
            return (self._root / path).read_bytes()

    def write(self, path: str, data: bytes) -> None:
        target = self._root / path
        with _explained("write", self.location):
            self._make(target.parent)
            with files.replacing(target, target.name) as file:
                file.write(data)

    def delete(self, path: str) -> None:
        with _explained("prune", self.location):
            (self._root / path).unlink(missing_ok=True)

    def _make(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make(folder.parent)
            folder.mkdir(exist_ok=True)
            files.sync_folder(folder.parent)


class _Bucket:
    def __init__(self, location: str) -> None:
        from obstore.exceptions import BaseError
        from obstore.store import from_url

        self.location, self._errors = location, (BaseError, ValueError)
        with _explained("open", "that URL", ValueError):
            parts = urlsplit(location)
        if parts.password or parts.query:
            raise StateError("the state's URL may hold no credentials; put them in the environment")
        if parts.scheme not in ("s3", "gs", "az"):
            raise StateError(f"{location}: the state's URL must start with s3://, gs:// or az://")
        with _explained("open", location, *self._errors):
            self._store = from_url(location)

    def names(self, folder: str) -> list[str]:
        with _explained("list", self.location, *self._errors):
            found = self._store.list_with_delimiter(folder or None)
        paths = [*found["common_prefixes"], *(file["path"] for file in found["objects"])]
        return [path.rpartition("/")[2] for path in paths]

    def read(self, path: str) -> bytes:
        with _explained("read", self.location, *self._errors):
            return bytes(self._store.get(path).bytes())

    def write(self, path: str, data: bytes) -> None:
        # The parts of an interrupted multipart upload would stay, out of the pruning's sight.
        with _explained("write", self.location, *self._errors):
            self._store.put(path, data, use_multipart=False)

    def delete(self, path: str) -> None:
        with _explained("prune", self.location, *self._errors), suppress(FileNotFoundError):
            self._store.delete(path)
