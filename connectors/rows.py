"""A table's rows as events."""

from collections.abc import Iterator, Sequence
from math import isfinite

from streamlearn.connectors.features import choose_features
from streamlearn.connectors.numbers import Numbers, is_blank
from streamlearn.connectors.source import AmbiguityError, Record, Source, quoted
from streamlearn.connectors.table import Columns, Table
from streamlearn.connectors.times import Dates, are_numbers
from streamlearn.errors import InputError
from streamlearn.events import DEFAULT_MODEL, Add, Predict


class RowReader:
    """Makes each row an `Add`, or a `Predict` if no target column is named.

    The events are for `model`, unless a `by` column names theirs.
    """

    def __init__(self, table: Table, columns: Columns, model: str = DEFAULT_MODEL) -> None:
        self._table = table
        self._model = model
        roles = (columns.target, columns.prior, columns.id, columns.by, columns.time)
        found = [None if name is None else table.find(name) for name in roles]
        self._target, self._prior, self._id, self._by, self._time = found
        taken = {column for column in found if column is not None}

        names = columns.features
        if names is None:
            names = choose_features(table, taken | set(map(table.find, columns.ignore)))
        self._features = {name: table.find(name) for name in names}
        if columns.target and self._target in (*self._features.values(), self._prior):
            target = quoted(columns.target)
            raise InputError(f"{table.name}: the target {target} cannot be a feature or the prior")

        self._dates = None
        if self._time is not None:
            sample, form = table.sample(self._time), table.spelling.date_format
            self._dates = Dates(form, sample) if form or not are_numbers(sample) else None

        numeric = [*self._features.values(), self._target, self._prior]
        numeric += [] if self._dates else [self._time]
        cells = (cell for column in numeric if column is not None for cell in table.sample(column))
        self.numbers = Numbers(table.spelling.decimal, cells, table.separator)

        # A learner's errors name a role or a feature, and this class's name the column itself.
        fields = {"y": self._target, "prior": self._prior, "id": self._id}
        places = {field: column for field, column in fields.items() if column is not None}
        places |= self._features | {table.header[c]: c for c in (*taken, *self._features.values())}
        self.source = Source(
            table.name,
            self._records(),
            columns={field: table.header[column] for field, column in places.items()},
            dated=None if self._time is None else self._dates is not None,
            last_row=table.last_row,
        )

    def _records(self) -> Iterator[Record]:
        for row, cells in self._table.rows:
            yield self.record(row, cells)

    def record(self, row: int, cells: Sequence[str] | InputError) -> Record:
        """The record of one of the table's rows."""
        if isinstance(cells, InputError):
            return Record(cells, row)
        try:
            return Record(self._event(cells), row, self._moment(cells))
        except AmbiguityError as error:
            raise self.source.locate(row, error) from None
        except InputError as error:
            return Record(error, row)

    def _event(self, cells: Sequence[str]) -> Add | Predict:
        x = self._x(cells)
        prior = None if self._prior is None else self._number(cells, self._prior)
        id = None if self._id is None else cells[self._id].strip() or None
        model = self._model if self._by is None else cells[self._by].strip()
        if not model and self._by is not None:
            raise self._blank(self._by)
        if self._target is None:
            return Predict(x, prior, id, model=model)
        y = self._number(cells, self._target)
        if y is None and prior is None:
            raise self._blank(self._target)
        return Add(x, y, prior, 1.0, id, model)

    def _x(self, cells: Sequence[str]) -> dict[str, float]:
        quick = self.numbers.quick
        try:
            x = {name: quick(cells[column]) for name, column in self._features.items()}
            if isfinite(sum(x.values())):
                return x
        except ValueError:
            pass
        return {name: self._required(cells, column) for name, column in self._features.items()}

    def _moment(self, cells: Sequence[str]) -> float | None:
        if self._time is None:
            return None
        if self._dates is None or is_blank(cells[self._time]):
            return self._required(cells, self._time)
        return self._dates.read(cells[self._time], self._table.header[self._time])

    def _number(self, cells: Sequence[str], column: int) -> float | None:
        try:
            if isfinite(value := self.numbers.quick(cells[column])):
                return value
        except ValueError:
            pass
        return self.numbers.read(cells[column], self._table.header[column])

    def _required(self, cells: Sequence[str], column: int) -> float:
        value = self._number(cells, column)
        if value is None:
            raise self._blank(column)
        return value

    def _blank(self, column: int) -> InputError:
        return InputError("the value is missing", self._table.header[column])
