"""Kernels, as values. Below, d² = Σ ((x − x′) / ℓ)² over the features.

`length_scale` ℓ is one number, a dict with one for each feature's name or, for arrays, a sequence
with one for each column. Infinity makes a feature count for nothing. Left as None, it follows each
feature's spread over the samples held.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np
from msgspec.structs import force_setattr, replace

from streamlearn import checks
from streamlearn.errors import InputError
from streamlearn.solvers import gram
from streamlearn.solvers.lanes import Floats

PerFeature = float | Sequence[float] | Mapping[str, float] | None


class Columns(NamedTuple):
    """The features that a kernel is to work on, with their rounded statistics."""

    names: Sequence[str]
    spread: Floats
    centre: Floats

    def with_zeros(self, names: Sequence[str]) -> "Columns":
        """Add features that are 0 in every sample."""
        zeros = np.zeros(len(names))
        return Columns([*self.names, *names], *(np.append(part, zeros) for part in self[1:]))


def _length(value: Any, field: str) -> float:
    return math.inf if checks.as_float(value) == math.inf else checks.positive(value, field)


def _per_feature(value: Any, field: str, check: Callable[[Any, str], float]) -> PerFeature:
    if value is None:
        return None
    if hasattr(value, "keys"):
        return {str(key): check(value[key], field) for key in value.keys()}  # noqa: SIM118
    if np.ndim(value):
        return tuple(check(item, field) for item in value)
    return check(value, field)


def _fill(given: PerFeature, names: Sequence[str], automatic: Floats) -> Floats:
    if given is None:
        return automatic
    if isinstance(given, float):
        return np.full(len(names), given)
    by_name = given if isinstance(given, Mapping) else {str(j): v for j, v in enumerate(given)}
    return np.array([by_name.get(*pair) for pair in zip(names, automatic, strict=True)], float)


class Kernel(msgspec.Struct, frozen=True, tag=True, forbid_unknown_fields=True):
    """The base of the kernels."""

    _family: ClassVar[int]
    _per_feature: ClassVar[dict[str, Callable[[Any, str], float]]] = {"length_scale": _length}
    # An automatic ℓ is the feature's spread times √(this × the number of features that vary).
    _reach: ClassVar[float] = 1.0

    def __post_init__(self) -> None:
        for field, check in self._per_feature.items():
            force_setattr(self, field, _per_feature(getattr(self, field), field, check))

    def _shape(self) -> tuple[float, float]:
        return 0.0, 0.0

    def check_features(self, names: Sequence[str], sparse: bool) -> None:
        """Raise unless the settings given feature by feature are for exactly these features."""
        for field in self._per_feature:
            given = getattr(self, field)
            if isinstance(given, tuple):
                if not all(name.isdecimal() for name in names):
                    raise InputError(
                        f"{field} is a sequence, but named features have no order; "
                        f"give a dict, such as {{{names[-1]!r}: {given[-1] if given else 1.0}}}"
                    )
                given = dict.fromkeys(map(str, range(len(given))))
            if isinstance(given, dict) and not sparse:
                for name in sorted(given.keys() ^ set(names)):
                    fault = "is for an unknown" if name in given else "has no value for"
                    raise InputError(f"{field} {fault} feature {name!r}", name)
            elif sparse and field == "centre" and isinstance(given, float) and given:
                raise InputError("with sparse=True, give centre as a dict")

    def _values(self, columns: Columns) -> dict[str, Floats]:
        varies = columns.spread > 0
        reach = math.sqrt(self._reach * np.count_nonzero(varies))
        automatic = {
            "length_scale": np.where(varies, columns.spread * reach, np.inf),
            "centre": columns.centre,
        }
        return {f: _fill(getattr(self, f), columns.names, automatic[f]) for f in self._per_feature}

    def resolved(self, columns: Columns) -> Self:
        """Return this kernel with its automatic settings filled in."""
        filled = {
            field: dict(zip(columns.names, values.tolist(), strict=True))
            for field, values in self._values(columns).items()
            if not isinstance(getattr(self, field), float)
        }
        return replace(self, **filled)

    def form(self, columns: Columns) -> gram.Form:
        """Return this kernel as the compiled code takes it."""
        values = self._values(columns)
        centre = values.get("centre", np.zeros(len(columns.names)))
        return gram.Form(self._family, *self._shape(), 1 / values["length_scale"], centre.copy())


class RBF(Kernel, frozen=True):
    """exp(−d² / 2)."""

    length_scale: PerFeature = None

    _family = gram.SQUARED_EXPONENTIAL


class Matern(Kernel, frozen=True):
    """With r = √(2ν) d: e⁻ʳ for ν = 0.5, (1 + r) e⁻ʳ for 1.5 and (1 + r + r²/3) e⁻ʳ for 2.5."""

    length_scale: PerFeature = None
    nu: float = 1.5

    _family = gram.MATERN

    def __post_init__(self) -> None:
        Kernel.__post_init__(self)
        force_setattr(self, "nu", checks.number(self.nu, "nu"))
        if self.nu not in (0.5, 1.5, 2.5):
            raise InputError(f"nu must be 0.5, 1.5 or 2.5, not {self.nu}; RBF is the limit ν = ∞")

    def _shape(self) -> tuple[float, float]:
        return self.nu, 0.0


class RationalQuadratic(Kernel, frozen=True):
    """(1 + d² / 2α)^−α."""

    length_scale: PerFeature = None
    alpha: float = 1.0

    _family = gram.RATIONAL_QUADRATIC

    def __post_init__(self) -> None:
        Kernel.__post_init__(self)
        force_setattr(self, "alpha", checks.positive(self.alpha, "alpha"))

    def _shape(self) -> tuple[float, float]:
        return self.alpha, 0.0


class _DotProduct(Kernel, frozen=True):
    _family = gram.POLYNOMIAL
    _per_feature: ClassVar = {"length_scale": _length, "centre": checks.number}


class Linear(_DotProduct, frozen=True):
    """Σ (x − centre)(x′ − centre) / ℓ². Left as None, `centre` follows each feature's mean."""

    length_scale: PerFeature = None
    centre: PerFeature = None

    def _shape(self) -> tuple[float, float]:
        return 1.0, 0.0


class Polynomial(_DotProduct, frozen=True):
    """(offset + Linear(length_scale, centre))^degree."""

    degree: int = 2
    length_scale: PerFeature = None
    offset: float = 1.0
    centre: PerFeature = None

    def __post_init__(self) -> None:
        Kernel.__post_init__(self)
        force_setattr(self, "degree", checks.count(self.degree, "degree"))
        force_setattr(self, "offset", checks.non_negative(self.offset, "offset"))
        if self.degree > 20:
            raise InputError(f"degree must be at most 20, not {self.degree}")

    def _shape(self) -> tuple[float, float]:
        return float(self.degree), self.offset


AnyKernel = RBF | Matern | RationalQuadratic | Linear | Polynomial
