"""A classifier's labels: their order, their limits, and the codes that stand for them in tables."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from streamlearn import checks
from streamlearn.errors import InputError
from streamlearn.shell import features
from streamlearn.shell.store import Store
from streamlearn.solvers.lanes import Floats, Ints
from streamlearn.solvers.table import Y

MOST_CLASSES = 1000

Label = str | int


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Numbers first, then text."""
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def check_new(label: Label, known: Collection[Label], most: int) -> None:
    """Raise unless a class can join those known."""
    if len(known) >= most:
        advice = "; SoftmaxRegression takes more" if most == 2 else ""
        raise InputError(f"y = {label!r:.60} is one class over the limit of {most:,}{advice}", "y")
    for other in known:
        if str(other) == str(label):
            raise InputError(f"y = {label!r} is written like the class {other!r}; use one", "y")


def column(y: Any, n: int) -> tuple[list[Label], Ints]:
    """Check a column of `n` labels. Return the distinct ones, and each row's place among them."""
    array = features.column(y, object if isinstance(y, list | tuple) else None, "y", n)
    values, places = array.tolist(), dict[Label, int]()
    try:
        for value in dict.fromkeys(values):
            places[checks.label(value)] = len(places)
        return [*places], np.fromiter(map(places.__getitem__, values), np.int64, n)
    except InputError, TypeError, KeyError:
        for row, value in enumerate(values):
            with checks.in_row(row):
                checks.label(value)
        raise


class Codes:
    """A number for each class among a store's samples. No number is used twice."""

    def __init__(self, store: Store, most: int) -> None:
        self._store, self._most = store, most
        self._labels: dict[float, Label] = {}
        self._admitted: dict[Label, float] = {}  # includes every class held, unless it is empty
        self._next = 0.0

    def held(self, codes: Floats) -> list[tuple[Label, float]]:
        """Return the classes that have these codes, in order, each with its code."""
        found = {self._labels[code]: code for code in np.unique(codes).tolist()}
        return [(label, found[label]) for label in in_order(found)]

    def recount(self) -> None:
        """Look at the store again before a label is next let in."""
        self._admitted = {}

    def of(self, labels: Collection[Label]) -> list[float]:
        """Return the labels' codes, or raise if they cannot all join the classes held."""
        if not all(map(self._admitted.__contains__, labels)):
            self._admit(labels)
        return [self._admitted[label] for label in labels]

    def _admit(self, labels: Collection[Label]) -> None:
        codes = self._store.table[:, Y]
        admitted = dict(self.held(codes[self._store.slots()]))
        # A removed sample keeps its row until its call is over, as it may have to come back.
        kept = {code: self._labels.get(code, "") for code in np.unique(codes).tolist()}
        for label in labels:
            if label not in admitted:
                check_new(label, admitted, self._most)
                self._next += 1
                admitted[label], kept[self._next] = self._next, label
        self._labels, self._admitted = kept, admitted
