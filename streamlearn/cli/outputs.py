"""The files that a command is told to write."""

import os
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from streamlearn.connectors.files import STDIN
from streamlearn.errors import InputError


def check_destinations(paths: Mapping[str, str | None], inputs: Sequence[str | None] = ()) -> None:
    """Refuse now what would fail after a long run, or destroy an input or another output.

    `paths` has each flag's value, and None if it was not given.
    """
    flags: dict[str, str] = {}
    for flag, path in paths.items():
        if path is not None:
            _check(f"{flag} {path}", path, filter(None, inputs))
            if (other := flags.setdefault(os.path.realpath(path), flag)) != flag:
                raise InputError(f"{other} and {flag} name the same file")


def _check(given: str, path: str, inputs: Iterable[str]) -> None:
    destination = Path(path)
    if path == STDIN or (destination.exists() and not destination.is_file()):
        raise InputError(f"{given}: this must be a file")
    for read in inputs:
        with suppress(OSError):
            status = os.fstat(sys.stdin.fileno()) if read == STDIN else os.stat(read)
            if os.path.samestat(status, destination.stat()):
                raise InputError(f"{given} would overwrite the input")
    try:
        tempfile.TemporaryFile(dir=destination.parent).close()
    except OSError as error:
        raise InputError(f"{given}: cannot write there: {error.strerror}") from None
