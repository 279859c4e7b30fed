"""DuckDB, kept to the one local file that it is given."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from streamlearn.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@contextmanager
def database(failure: str) -> Iterator["DuckDBPyConnection"]:
    """A connection that loads no extension. Its errors become InputErrors led by `failure`."""
    import duckdb

    config = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    try:
        with duckdb.connect(config={**config, "threads": 1}) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection
    except duckdb.Error as error:
        raise InputError(f"{failure}: {str(error).splitlines()[0]}") from None


def literal(path: Path) -> str:
    """A path that DuckDB takes neither for a URL nor for a pattern."""
    return glob.escape(str(path.resolve()))
