"""A Parquet file as a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from streamlearn.connectors.database import database, literal
from streamlearn.connectors.table import Row, Spelling, Table

_FILE = "read_parquet(?, hive_partitioning = false)"


@contextmanager
def open_parquet(name: str, path: Path, spelling: Spelling) -> Iterator[Table]:
    """Cells come as text, like every table's; DuckDB writes a double without loss."""
    with database(f"{name}: not a readable Parquet file") as connection:
        file = [literal(path)]
        schema = connection.execute(f"DESCRIBE SELECT * FROM {_FILE}", file).fetchall()
        (count,) = connection.execute(f"SELECT count(*) FROM {_FILE}", file).fetchall()[0]
        cells = ", ".join(
            f"coalesce(#{position}{'::DOUBLE' * (kind == 'FLOAT')}::VARCHAR, '')"
            for position, (_, kind, *_) in enumerate(schema, 1)
        )
        connection.execute(f"SELECT {cells} FROM {_FILE}", file)

        def rows() -> Iterator[Row]:
            done = 0
            while batch := connection.fetchmany(2048):
                yield from enumerate(batch, done + 1)
                done += len(batch)

        header = [column for column, *_ in schema]
        yield Table(name, header, rows(), replace(spelling, decimal="."), last_row=lambda: count)
