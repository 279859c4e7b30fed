"""A Parquet file as a table, through DuckDB, which is kept to the one local file."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from streamlearn.connectors.limits import MOST_COLUMNS
from streamlearn.connectors.table import Row, Spelling, Table, check_width
from streamlearn.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_FILE = "read_parquet(?, hive_partitioning = false)"


@contextmanager
def open_parquet(name: str, path: Path, spelling: Spelling) -> Iterator[Table]:
    """Cells come as text, like every table's; DuckDB writes a double without loss."""
    with _database(name) as connection:
        # Such a path is taken neither for a URL nor for a pattern.
        file = [glob.escape(str(path.resolve()))]
        schema = connection.execute(f"DESCRIBE SELECT * FROM {_FILE}", file).fetchall()
        check_width(name, len(schema))
        (count,) = connection.execute(f"SELECT count(*) FROM {_FILE}", file).fetchall()[0]
        cells = ", ".join(
            f"coalesce(#{position}{'::DOUBLE' * (kind == 'FLOAT')}::VARCHAR, '')"
            for position, (_, kind, *_) in enumerate(schema, 1)
        )
        connection.execute(f"SELECT {cells} FROM {_FILE}", file)

        def rows() -> Iterator[Row]:
            done = 0
            while batch := connection.fetchmany(min(2048, MOST_COLUMNS // len(schema))):
                yield from enumerate(batch, done + 1)
                done += len(batch)

        header = [column for column, *_ in schema]
        yield Table(name, header, rows(), replace(spelling, decimal="."), last_row=lambda: count)


@contextmanager
def _database(name: str) -> Iterator[DuckDBPyConnection]:
    """A connection that loads no extension."""
    import duckdb

    config = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    try:
        with duckdb.connect(config={**config, "threads": 1}) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection
    except duckdb.Error as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{name}: not a readable Parquet file: {reason}") from None
