"""How the solvers are compiled, and where the machine code is kept."""

import functools
import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.misc.appdirs import user_cache_dir

_OPTIONS = {
    # The other fast-math flags assume that there is no NaN or infinity, and both carry meaning.
    "fastmath": {"contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Python owns every array, so compiled code neither allocates nor counts references.
    "_nrt": False,
}


def _cache_folder() -> str | None:
    """Return a writable folder that is named for the solvers' source.

    Numba alone would keep a caller's machine code after a callee in another file has changed.
    """
    here = Path(__file__).parent
    source = b"".join(path.read_bytes() for path in sorted(here.glob("*.py")))
    name = f"streamlearn-{hashlib.sha256(source).hexdigest()[:16]}"
    for parent in filter(None, (numba.config.CACHE_DIR, here / "__pycache__", user_cache_dir())):
        folder = os.path.join(parent, name)
        try:
            os.makedirs(folder, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return folder
    return None


_CACHE = _cache_folder()


def entry[F: Callable[..., Any]](function: F, nogil: bool = True) -> F:
    """Compile, on first use, a function that Python calls."""
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
    try:
        return numba.njit(function, cache=_CACHE is not None, nogil=nogil, **_OPTIONS)
    finally:
        numba.config.CACHE_DIR = users_folder


def hot_entry[F: Callable[..., Any]](function: F, nogil: bool = True) -> F:
    """Compile an entry whose argument types never vary, and skip Numba's look at them.

    For a tuple of forty arrays, that look takes longer than a small model's whole update.
    """
    dispatcher: Any = entry(function, nogil)
    if numba.config.DISABLE_JIT:
        return function

    def first_call(*arguments: Any) -> Any:
        compiled = dispatcher.compile(tuple(map(numba.typeof, arguments)))
        # A partial is the one forwarder that costs no Python frame.
        call.__setstate__((compiled, (), {}, vars(call)))
        return compiled(*arguments)

    call: Any = functools.update_wrapper(functools.partial(first_call), function)
    return call


def brief_entry[F: Callable[..., Any]](function: F) -> F:
    """Compile a `hot_entry` that takes less time than letting go of the GIL would."""
    return hot_entry(function, nogil=False)


def inner[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only compiled code may call. It is cached with its callers."""
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """As `inner`, for a loop's body whose arguments would cost more to pass than it saves."""
    return numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


@functools.cache
def _announce() -> None:
    later = (
        "later runs start without this wait" if _CACHE else "set NUMBA_CACHE_DIR to keep the result"
    )
    logging.getLogger("streamlearn").warning("compiling the solver; %s", later)


class _Announcer(event.Listener):
    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"].py_func.__module__.startswith(__package__):
            _announce()

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
