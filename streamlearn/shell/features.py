"""Turning the features that users give into numbers in a fixed order."""

import math
import reprlib
import struct
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from streamlearn import checks
from streamlearn.errors import InputError
from streamlearn.solvers.lanes import Floats
from streamlearn.solvers.table import W, Y, Z

MOST_FEATURES = 100_000


def _names(keys: Iterable[Any]) -> list[str]:
    """Names are text, as ids are: 0 and "0" are one feature."""
    names = [str(key) for key in keys]
    if len(names) > MOST_FEATURES:
        raise InputError(f"{len(names):,} features are over the limit of {MOST_FEATURES:,}")
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise InputError(f"feature {name!r} is given twice", name)
    return names


def named(x: Any) -> dict[str, float]:
    """Check one sample's features: a mapping, or a sequence whose names are its positions."""
    if hasattr(x, "keys"):
        keys, values = zip(*x.items(), strict=True) if len(x) else ((), ())
    elif isinstance(x, list | tuple) or getattr(x, "ndim", None) == 1:
        keys, values = tuple(range(len(x))), tuple(x)
    else:
        raise InputError(f"x must be a dict or a 1-D array, not {reprlib.repr(x)}")
    return {
        name: checks.number(value, name, feature=True)
        for name, value in zip(_names(keys), values, strict=True)
    }


def column(values: Any, dtype: type | None, field: str, n: int, feature: bool = False) -> Any:
    """Return a flat array of `n` values, which may have come as a frame or matrix of one column."""
    array = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values, dtype)
    if array.shape not in ((n,), (n, 1)):
        what, got = checks.describe(field, feature), array.shape or reprlib.repr(values)
        raise InputError(f"{what} must have one value for each of {n} rows, not {got}", field)
    return array.reshape(n)


def vector(values: Any, field: str, n: int, feature: bool = False, gaps: bool = False) -> Floats:
    """Check a column of `n` numbers. With `gaps`, NaN or None marks a row that has none."""
    array = column(values, _dtype(values), field, n, feature)
    if np.ma.is_masked(array):
        array = np.ma.filled(array.astype(object), np.nan)
    numeric = array.dtype.kind in "biuf"
    result = array.astype(float) if numeric else np.array([*map(checks.as_float, array)], float)
    if array.dtype.kind in "mM":
        result[:] = np.nan
    suspects = (
        np.abs(result) > checks.LARGEST if gaps and numeric else ~(abs(result) <= checks.LARGEST)
    )
    for row in np.flatnonzero(suspects):
        value = array[row]
        if not (gaps and (value is None or str(value) in ("nan", "<NA>"))):
            with checks.in_row(row):
                checks.number(str(value) if array.dtype.kind in "mM" else value, field, feature)
    return result


def _dtype(values: Any) -> type | None:
    """NumPy would turn every number in a list into text if one item is text."""
    is_list = isinstance(values, list | tuple)
    return object if is_list and not set(map(type, values)) <= {float, int} else None


def _in_range(values: Floats) -> bool:
    """One quick pass, which may also say no to a sum of values that are each fine."""
    flat = values.ravel("K")
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(flat @ flat <= checks.LARGEST**2)


def _fault(X: Any, error: Exception) -> str:
    """Say why X is no table, and how to make it one."""
    if isinstance(error, nw.exceptions.DuplicateError):
        return "repeats a column name"
    shape = getattr(X, "shape", "")
    cures = [f"; call its {way}()" for way in ("collect", "toarray") if hasattr(X, way)]
    if len(shape) == 1:
        cures.append("; make it one column or one row, or make a frame of its dicts")
    return f"must be a data frame or a 2-D array, not {type(X).__name__}{shape}{''.join(cures)}"


def matrix(X: Any) -> tuple[list[str], Floats, Any]:
    """Check many samples' features. Return their names, their values, and the frame if X is one."""
    if isinstance(X, list | tuple):
        X = np.array(X, object) if len(X) else np.empty((0, 0))
    if isinstance(X, np.ndarray) and X.ndim == 2:
        names, frame = _names(range(X.shape[1])), None
        fine = X.dtype.kind in "biuf" and not np.ma.is_masked(X)
        if fine and _in_range(values := np.asarray(X, float)):
            return names, values, None
        columns, n = list(X.T), len(X)
    elif isinstance(X, Mapping):
        names, frame, columns = _names(X), None, list(X.values())
        n = np.size(columns[0]) if columns else 0
    else:
        try:
            frame = nw.from_native(X, eager_only=True)
        except (TypeError, nw.exceptions.NarwhalsError) as error:
            raise InputError(f"X {_fault(X, error)}") from None
        names, n = _names(frame.columns), len(frame)
        columns = [series.to_numpy() for series in frame.iter_columns()]
    values = np.empty((n, len(names)))
    for j, name in enumerate(names):
        values[:, j] = vector(columns[j], name, n, feature=True)
    return names, values, frame


def table(values: Floats, y: Any, prior: Any, w: Any) -> Floats:
    """Check many samples' targets and weights, and set them beside their checked features."""
    n = len(values)
    rows = np.empty((n, values.shape[1] + 3))
    rows[:, :Y], rows[:, Y], rows[:, Z], rows[:, W] = values, math.nan, math.nan, 1.0
    w = np.full(n, w) if np.isscalar(w) else w
    for j, field, given in ((Y, "y", y), (Z, "prior", prior), (W, "w", w)):
        if given is not None:
            rows[:, j] = vector(given, field, n, gaps=j != W)
    for row in np.flatnonzero(np.isnan(rows[:, Y]) & np.isnan(rows[:, Z]))[:1]:
        raise InputError(f"row {row} has no y{'' if prior is None else ' and no prior'}", "y")
    for row in np.flatnonzero((rows[:, W] < 1 / checks.LARGEST) & (rows[:, W] != 0))[:1]:
        with checks.in_row(row):
            checks.weight(rows[row, W])
    return rows


def used(names: Sequence[str], table: Floats) -> list[str]:
    """Return the features that are not 0 in every row."""
    return [names[j] for j in np.flatnonzero(table[:, :Y].any(axis=0)).tolist()]


def labels(classes: Sequence[Any]) -> np.ndarray:
    """Return classes as an array in which each keeps its type."""
    kinds = set(map(type, classes))
    return np.array(classes, kinds.pop() if kinds in ({int}, {bool}) else object)


def like(values: Floats, frame: Any, name: str) -> Any:
    """Return results as a series of the frame's own library, or as they are if there is none."""
    if not isinstance(frame, nw.DataFrame):
        return values
    items: Any = values.tolist() if values.dtype == object else values
    if values.dtype == object and not frame.implementation.is_pandas_like():
        items = [item if item is None else str(item) for item in items]  # one type a column
    return _indexed(nw.new_series(name, items, backend=frame.implementation).to_native(), frame)


def like_columns(values: Floats, frame: Any, names: Sequence[Any]) -> Any:
    """As `like`, for a matrix. Only pandas lets a column's name be other than text."""
    if frame is None:
        return values
    columns = dict(zip(map(str, names), values.T, strict=True))
    result = nw.from_dict(columns, backend=frame.implementation).to_native()
    if frame.implementation.is_pandas_like():
        result.columns = list(names)
    return _indexed(result, frame)


def _indexed(result: Any, frame: Any) -> Any:
    if (index := nw.maybe_get_index(frame)) is not None and len(result) == len(index):
        result.index = index
    return result


class Features:
    """Names in their sorted order, which is the order of a table's columns."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = tuple(sorted(names, key=lambda n: (len(n) if n.isdecimal() else math.inf, n)))
        self.position = {checks.name(name, "feature"): j for j, name in enumerate(self.names)}
        self._count = len(self.names)
        self._get = itemgetter(*self.names) if self.names else None
        self.point = np.zeros(self._count)  # which `write_point(*values)` fills
        self.write_point = partial(struct.Struct(f"{self._count}d").pack_into, self.point.data, 0)
        self._positional = self.names == tuple(_names(range(len(self.names))))

    def quickly(self, x: Any) -> tuple[float, ...] | None:
        """Return x's values if it is a plain dict or array of just these features, all good."""
        try:
            if type(x) is dict and len(x) == self._count and self._get is not None:
                values = self._get(x) if self._count > 1 else (self._get(x),)
            elif type(x) is np.ndarray and self._positional and x.shape == (self._count,):
                values = (*x.tolist(),) if x.dtype.kind in "biuf" else None
            else:
                return None
            return values if math.hypot(*values) <= checks.LARGEST else None
        except KeyError, TypeError, ValueError, OverflowError:
            return None

    def require(self, names: Iterable[str]) -> None:
        """Raise unless these are exactly the features."""
        given = set(names)
        unknown, missing = sorted(given - set(self.names)), sorted(set(self.names) - given)
        faults = [f"unknown feature {name!r}" for name in unknown[:1]]
        faults += [f"missing feature {name!r}" for name in missing[:1]]
        if faults:
            known = reprlib.repr(list(self.names))
            # Both faults together are a misspelling, which that rule would hide.
            cure = " (sparse=True lets features come and go)" * (len(faults) == 1)
            raise InputError(
                f"{' and '.join(faults)}; the model has {known}{cure}", (unknown + missing)[0]
            )

    def arrange(self, names: Sequence[str], values: Floats, extra: Sequence[str] = ()) -> Floats:
        """Put named columns in this order, followed by `extra`. Absent ones are 0."""
        wanted = (*self.names, *extra)
        if tuple(names) == wanted:
            return values
        given = {name: j for j, name in enumerate(names)}
        shared = [j for j, name in enumerate(wanted) if name in given]
        out = np.zeros((len(values), len(wanted)))
        out[:, shared] = values[:, [given[wanted[j]] for j in shared]]
        return out
