"""Kernels with every setting given, and their combinations, as functions of arrays."""

import abc
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from streamlearn.errors import InputError
from streamlearn.solvers import gram
from streamlearn.solvers.expansion import Expansion
from streamlearn.solvers.gram import Form
from streamlearn.solvers.jit import hot_entry
from streamlearn.solvers.lanes import TILE, Floats, padded

_BLOCK = 2**21  # kernel values at a time


def blocks(n: int, width: int) -> list[slice]:
    """Cut n rows of `width` kernel values into parts that are small enough to hold."""
    step = max(_BLOCK // (width + TILE), 1)
    return [slice(start, start + step) for start in range(0, n, step)]


class Covariance(abc.ABC):
    @abc.abstractmethod
    def _matrix(self, a: Floats, b: Floats) -> Floats: ...

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """Return the matrix K(a[i], b[j]), which the caller may overwrite."""
        return self._matrix(a, b) if len(a) and len(b) else np.zeros((len(a), len(b)))

    def diagonal(self, points: Floats) -> Floats:
        """Return K(x, x) for each point."""
        parts = np.array_split(points, len(points) // TILE + 1)
        return np.concatenate([self(part, part).diagonal() for part in parts])

    def at(self, z: Floats) -> float:
        """Return K(z, z)."""
        return float(self.diagonal(z[None])[0])

    def row(self, tiles: Floats, n: int, z: Floats, out: Floats) -> None:
        """out[i] = K(point i, z) for i < n. The rest of the last tile's entries become 0."""
        out[:n] = self(z[None], gram.from_tiles(tiles, n)[:, : len(z)])[0]
        out[n : padded(n, TILE)] = 0

    def times(self, a: Floats, b: Floats, weights: Floats) -> Floats:
        """Return K(a, b) @ weights, without ever holding the matrix."""
        out = np.empty(len(a))
        for part in blocks(len(a), len(b)):
            out[part] = self(a[part], b) @ weights
        return out


@hot_entry
def _row(form: Form, tiles: Floats, n: int, z: Floats, out: Floats) -> None:
    stop = (n + TILE - 1) // TILE * TILE
    gram.kernel_row(form, tiles, stop, z, out)
    for i in range(n, stop):
        out[i] = 0.0


class Compiled(Covariance):
    def __init__(self, form: Form) -> None:
        self.form, self._level = form, gram.level(form)

    def _matrix(self, a: Floats, b: Floats) -> Floats:
        return gram.gram(self.form, a, b)

    def diagonal(self, points: Floats) -> Floats:
        return gram.diagonal(self.form, points)

    def at(self, z: Floats) -> float:
        return super().at(z) if self._level is None else self._level

    def row(self, tiles: Floats, n: int, z: Floats, out: Floats) -> None:
        _row(self.form, tiles, n, z, out)

    def times(self, a: Floats, b: Floats, weights: Floats) -> Floats:
        weights = np.append(weights, np.zeros(-len(b) % TILE))
        return Expansion(self.form, gram.to_tiles(b), weights, 1.0, 0.0).at_many(a)


@dataclass
class OnCircles(Covariance):
    """The squared exponential, after each feature is wound round a circle once a period."""

    length_scale: float
    period: Floats

    def _wound(self, points: Floats) -> Floats:
        angles = np.fmod(points, self.period) * (math.tau / self.period)
        return np.hstack([np.cos(angles), np.sin(angles)])

    def _matrix(self, a: Floats, b: Floats) -> Floats:
        scale = np.full(2 * len(self.period), 1 / self.length_scale)
        form = gram.as_form(gram.Term(gram.SQUARED_EXPONENTIAL, 0.0, 0.0, scale, 0 * scale))
        return gram.gram(form, self._wound(a), self._wound(b))

    def diagonal(self, points: Floats) -> Floats:
        return np.ones(len(points))


@dataclass
class Constant(Covariance):
    value: float

    def _matrix(self, a: Floats, b: Floats) -> Floats:
        return np.full((len(a), len(b)), self.value)

    def diagonal(self, points: Floats) -> Floats:
        return np.full(len(points), self.value)


@dataclass
class Combined(Covariance):
    operation: np.ufunc
    first: Covariance
    second: Covariance

    def _matrix(self, a: Floats, b: Floats) -> Floats:
        values = self.first(a, b)
        return self.operation(values, self.second(a, b), out=values)

    def diagonal(self, points: Floats) -> Floats:
        return self.operation(self.first.diagonal(points), self.second.diagonal(points))


@dataclass
class Called(Covariance):
    function: Callable[..., Floats]
    parameters: tuple[float, ...]

    def _matrix(self, a: Floats, b: Floats) -> Floats:
        values = np.array(self.function(a.copy(), b.copy(), *self.parameters), float)
        if values.shape != (len(a), len(b)) or not np.isfinite(values).all():
            got = "NaN or infinity" if values.shape == (len(a), len(b)) else values.shape
            raise InputError(
                f"the kernel function must return a finite matrix of shape {len(a), len(b)}, "
                f"not {got}",
                "kernel",
            )
        return values


@dataclass
class Paired(Covariance):
    """The covariance of u₀f + u₁g, for points that end in their loading (u₀, u₁)."""

    f: Covariance
    g: Covariance
    bias_penalty: float

    def _matrix(self, a: Floats, b: Floats) -> Floats:
        values = self.f(a[:, :-2], b[:, :-2])
        values *= a[:, -2:-1]
        values *= b[:, -2]
        i, j = a[:, -1] > 0, b[:, -1] > 0
        values[np.ix_(i, j)] += self.g(a[i, :-2], b[j, :-2]) / self.bias_penalty
        return values

    def diagonal(self, points: Floats) -> Floats:
        x, (u0, u1) = points[:, :-2], points[:, -2:].T
        return u0 * self.f.diagonal(x) + u1 * self.g.diagonal(x) / self.bias_penalty

    def at(self, z: Floats) -> float:
        x, (u0, u1) = z[:-2], z[-2:].tolist()
        return u0 * self.f.at(x) + u1 * self.g.at(x) / self.bias_penalty

    def row(self, tiles: Floats, n: int, z: Floats, out: Floats) -> None:
        """Every point in `tiles` must have u₀ = 1, as a sample's rows do."""
        if z[-2]:
            self.f.row(tiles, n, z[:-2], out)
        else:
            out[:] = 0
        if z[-1]:
            bias = np.empty(len(out))
            self.g.row(tiles, n, z[:-2], bias)
            out[:n] += bias[:n] * tiles[:, -1].ravel()[:n] / self.bias_penalty
