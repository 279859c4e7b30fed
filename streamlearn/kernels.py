"""Kernels, as values. Below, d² = Σ ((x − x′) / ℓ)² over the features.

`length_scale` ℓ is one number, a dict with one for each feature's name or, for arrays, a sequence
with one for each column. Infinity makes a feature count for nothing. Left as None, it follows each
feature's spread over the samples held.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np
from msgspec.structs import asdict, force_setattr, replace
from numpy.polynomial.legendre import legvander

from streamlearn import checks
from streamlearn.errors import InputError
from streamlearn.solvers import covariance, gram, series
from streamlearn.solvers.covariance import Covariance
from streamlearn.solvers.lanes import Floats

PerFeature = float | Sequence[float] | Mapping[str, float] | None


class Columns(NamedTuple):
    """The features that a kernel is to work on, with their rounded statistics."""

    names: Sequence[str]
    spread: Floats
    centre: Floats

    def with_zeros(self, names: Sequence[str]) -> Columns:
        """Add features that are 0 in every sample."""
        zeros = np.zeros(len(names))
        return Columns([*self.names, *names], *(np.append(part, zeros) for part in self[1:]))


def _length(value: Any, field: str) -> float:
    return math.inf if checks.as_float(value) == math.inf else checks.positive(value, field)


def per_feature(value: Any, field: str, check: Callable[[Any, str], float]) -> PerFeature:
    if value is None:
        return None
    if hasattr(value, "keys"):
        return {str(key): check(value[key], field) for key in value.keys()}  # noqa: SIM118
    if np.ndim(value):
        return tuple(check(item, field) for item in value)
    return check(value, field)


def _by_name(given: PerFeature) -> Mapping[str, float]:
    if isinstance(given, Sequence):
        return {str(j): value for j, value in enumerate(given)}
    return given if isinstance(given, Mapping) else {}


def fill(given: PerFeature, names: Sequence[str], automatic: Floats) -> Floats:
    if given is None:
        return automatic
    if isinstance(given, float):
        return np.full(len(names), given)
    by_name = _by_name(given)
    return np.array([by_name.get(*pair) for pair in zip(names, automatic, strict=True)], float)


def check_per_feature(given: PerFeature, field: str, names: Sequence[str], sparse: bool) -> None:
    """Raise unless a setting given feature by feature is for exactly these features."""
    if isinstance(given, tuple):
        if not all(name.isdecimal() for name in names):
            raise InputError(
                f"{field} is a sequence, but named features have no order; "
                f"give a dict, such as {{{names[-1]!r}: {given[-1] if given else 1.0}}}"
            )
        given = _by_name(given)
    if isinstance(given, dict) and not sparse:
        for name in sorted(given.keys() ^ set(names)):
            fault = "is for an unknown" if name in given else "has no value for"
            raise InputError(f"{field} {fault} feature {name!r}", name)


class Kernel(msgspec.Struct, frozen=True, tag=True, forbid_unknown_fields=True):
    """The base of the kernels."""

    _family: ClassVar[int]
    _per_feature: ClassVar[dict[str, Callable[[Any, str], float]]] = {"length_scale": _length}

    def __post_init__(self) -> None:
        for field, check in self._per_feature.items():
            force_setattr(self, field, per_feature(getattr(self, field), field, check))

    def __add__(self, other: Kernel) -> Sum:
        return Sum(self, other)

    def __mul__(self, other: Kernel | float) -> Product | Scaled:
        return Product(self, other) if isinstance(other, Kernel) else Scaled(self, other)

    __rmul__ = __mul__

    @property
    def follows_centres(self) -> bool:
        """Whether a feature's centre can change this kernel."""
        return "centre" in self._per_feature

    @property
    def compiled(self) -> bool:
        """Whether this kernel has a `form`, so that every kernel learner takes it."""
        return True

    def _shape(self) -> tuple[float, float]:
        return 0.0, 0.0

    def check_features(self, names: Sequence[str], sparse: bool) -> None:
        for field in self._per_feature:
            check_per_feature(given := getattr(self, field), field, names, sparse)
            if sparse and field == "centre" and isinstance(given, float) and given:
                raise InputError("with sparse=True, give centre as a dict")

    def values(self, columns: Columns) -> dict[str, Floats]:
        """Return the settings that each feature can have, as arrays."""
        varies = columns.spread != 0
        reach = gram.reach(np.count_nonzero(varies))
        automatic = {
            "length_scale": np.where(varies, columns.spread * reach, np.inf),
            "centre": columns.centre,
            "period": np.full(len(varies), np.inf),
        }
        return {f: fill(getattr(self, f), columns.names, automatic[f]) for f in self._per_feature}

    def resolved(self, columns: Columns) -> Self:
        """Return this kernel with its automatic settings filled in."""
        filled = {
            field: dict(zip(columns.names, values.tolist(), strict=True))
            for field, values in self.values(columns).items()
            if not isinstance(getattr(self, field), float)
        }
        return replace(self, **filled)

    def terms(self, columns: Columns) -> list[gram.Term]:
        """Return what this kernel is the sum of, if it is `compiled`."""
        values = self.values(columns)
        centre = values.get("centre", np.zeros(len(columns.names)))
        return [gram.Term(self._family, *self._shape(), 1 / values["length_scale"], centre)]

    def form(self, columns: Columns) -> gram.Form:
        """Return this kernel as the compiled code takes it."""
        return gram.as_form(*self.terms(columns))

    def covariance(self, columns: Columns) -> Covariance:
        """Return this kernel as a function of arrays."""
        return covariance.Compiled(self.form(columns))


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

    def __post_init__(self: Any) -> None:
        Kernel.__post_init__(self)
        if self.limit is not None:
            force_setattr(self, "limit", checks.positive(self.limit, "limit"))

    def _absent(self: Any, columns: Columns) -> Columns:
        """Return the sparse features that have a centre, but are 0 in every sample."""
        named = _by_name(self.centre).keys() - set(columns.names)
        return Columns(sorted(named), *np.zeros((2, len(named))))

    def resolved(self, columns: Columns) -> Self:
        return Kernel.resolved(self, columns.with_zeros(self._absent(columns).names))

    def terms(self: Any, columns: Columns) -> list[gram.Term]:
        (term,), limit = Kernel.terms(self, columns), self.limit or math.inf
        if (absent := self._absent(columns)).names:
            values = self.values(absent)
            scaled = np.minimum(np.abs(values["centre"] / values["length_scale"]), limit)
            term = term._replace(offset=term.offset + scaled @ scaled)
        return [term._replace(limit=limit)]


class Linear(_DotProduct, frozen=True):
    """Σ (x − centre)(x′ − centre) / ℓ². Left as None, `centre` follows each feature's mean.

    With a `limit`, each (x − centre) / ℓ stops at ± that, so the function levels off far away.
    """

    length_scale: PerFeature = None
    centre: PerFeature = None
    limit: float | None = None

    def _shape(self) -> tuple[float, float]:
        return 1.0, 0.0


class Polynomial(_DotProduct, frozen=True):
    """(offset + Linear(length_scale, centre, limit))^degree."""

    degree: int = 2
    length_scale: PerFeature = None
    offset: float = 1.0
    centre: PerFeature = None
    limit: float | None = None

    def __post_init__(self) -> None:
        _DotProduct.__post_init__(self)
        force_setattr(self, "degree", checks.count(self.degree, "degree"))
        force_setattr(self, "offset", checks.non_negative(self.offset, "offset"))
        if self.degree > 20:
            raise InputError(f"degree must be at most 20, not {self.degree}")

    def _shape(self) -> tuple[float, float]:
        return float(self.degree), self.offset


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _items(value: Any, field: str, check: Callable[[Any, str], Any]) -> tuple[Any, ...]:
    if not (_is_list(value) and len(value)):
        raise InputError(f"{field} must hold a list of numbers, not {value!r:.60}", field)
    return tuple(check(item, field) for item in value)


def _lists(value: Any, field: str, check: Callable[[Any, str], Any]) -> dict[str, tuple[Any, ...]]:
    if not hasattr(value, "keys"):
        raise InputError(f"{field} must be a dict by feature name, not {value!r:.60}", field)
    return {str(name): _items(items, field, check) for name, items in dict(value).items()}


def _row(value: Any, field: str) -> Any:
    return _items(value, field, checks.number) if _is_list(value) else checks.number(value, field)


class Legendre(Kernel, frozen=True):
    """Σₖ fₖ(x) fₖ(x′), for given polynomials fₖ: the function is a combination of those.

    Product t is that of each feature's Legendre polynomial of degree `degrees[feature][t]`. Each
    row of `weights` makes one fₖ of the products; with one flat list, each product times its weight
    is an fₖ. A feature goes from its `ranges` pair, (−1, 1) by default, to ±1, and stops there.
    """

    degrees: Mapping[str, Sequence[int]]
    weights: Sequence[float] | Sequence[Sequence[float]]
    ranges: Mapping[str, Sequence[float]] = {}

    _per_feature: ClassVar = {}

    def __post_init__(self) -> None:
        degrees = _lists(self.degrees, "degrees", partial(checks.count, zero=True))
        weights = _items(self.weights, "weights", _row)
        ranges = _lists(self.ranges, "ranges", checks.number)
        rows = weights if all(isinstance(row, tuple) for row in weights) else [weights]
        if (
            not degrees
            or len({*map(len, [*degrees.values(), *rows])}) > 1
            or any(isinstance(weight, tuple) for weight in rows[0])
        ):
            raise InputError(
                "each feature in degrees, and weights or each of its rows, must have one number "
                "for each product",
                "weights",
            )
        series.closure(zip(*degrees.values(), strict=True))  # refuses too many products
        for name, ends in ranges.items():
            if name not in degrees or len(ends) != 2:
                raise InputError("ranges takes (low, high) for features in degrees", "ranges")
            checks.positive((ends[1] - ends[0]) / 2, f"half the width of the range of {name!r}")
        for field, value in (("degrees", degrees), ("weights", weights), ("ranges", ranges)):
            force_setattr(self, field, value)

    def check_features(self, names: Sequence[str], sparse: bool) -> None:
        check_per_feature(dict.fromkeys([*names, *self.degrees], 0.0), "degrees", names, sparse)

    def terms(self, columns: Columns) -> list[gram.Term]:
        scale, centre = np.zeros((2, len(columns.names)))
        degrees, weights = np.array([*self.degrees.values()]), np.array(self.weights)
        place, places = {name: j for j, name in enumerate(columns.names)}, []
        for name, own in zip(self.degrees, degrees, strict=True):
            low, high = self.ranges.get(name, (-1.0, 1.0))
            middle, half = (low + high) / 2, (high - low) / 2
            if name in place:
                places.append(j := place[name])
                scale[j], centre[j] = 1 / half, middle
            else:  # a sparse feature, which is 0 in every sample
                weights *= legvander(np.clip(-middle / half, -1, 1), own.max())[0, own]
        present = degrees[[name in place for name in self.degrees]]
        program = series.program(present.T, places, weights)
        return [gram.Term(gram.SERIES, 0.0, 0.0, scale, centre, program=program)]


def check_compiled(value: Any, field: str) -> Kernel:
    if not isinstance(value, Kernel):
        raise InputError(f"{field} must be a kernel, such as RBF(), not {value!r:.60}", field)
    if not value.compiled:
        raise InputError(
            f"{field} holds a Periodic, Product or Custom kernel, which is only for Gaussian "
            "processes, kernel logistic regression and the twins",
            field,
        )
    return value


class _Composed(Kernel, frozen=True):
    """A kernel that is not one of the compiled code's families, and may be made of others."""

    _per_feature: ClassVar = {}

    def __post_init__(self) -> None:
        Kernel.__post_init__(self)
        for field, part in self.parts().items():
            if not isinstance(part, Kernel):
                raise InputError(f"{type(self).__name__} takes kernels, not {part!r:.60}", field)

    @property
    def follows_centres(self) -> bool:
        return any(part.follows_centres for part in self.parts().values())

    @property
    def compiled(self) -> bool:
        return isinstance(self, Sum | Scaled) and all(p.compiled for p in self.parts().values())

    def parts(self) -> dict[str, Kernel]:
        return {f: getattr(self, f) for f in self.__struct_fields__ if f.endswith("kernel")}

    def check_features(self, names: Sequence[str], sparse: bool) -> None:
        Kernel.check_features(self, names, sparse)
        for part in self.parts().values():
            part.check_features(names, sparse)

    def resolved(self, columns: Columns) -> Self:
        filled = {f: 1.0 for f in self.__struct_fields__ if getattr(self, f) is None}
        parts = {field: part.resolved(columns) for field, part in self.parts().items()}
        return replace(Kernel.resolved(self, columns), **filled, **parts)


class Periodic(_Composed, frozen=True):
    """exp(−2 Σ sin²(π (x − x′) / period) / ℓ²). ℓ has no unit: it is one number, 1 by default.

    `period` is one number or one for each feature. Infinity makes a feature count for nothing.
    """

    length_scale: float | None = None
    period: PerFeature = 1.0

    _per_feature: ClassVar = {"period": _length}

    def __post_init__(self) -> None:
        _Composed.__post_init__(self)
        if self.period is None:
            raise InputError("period must be given", "period")
        if self.length_scale is not None:
            force_setattr(self, "length_scale", checks.positive(self.length_scale, "length_scale"))

    def covariance(self, columns: Columns) -> Covariance:
        return covariance.OnCircles(self.length_scale or 1.0, self.values(columns)["period"])


class Scaled(_Composed, frozen=True):
    """`factor * kernel`. The factor is a variance, 1 by default."""

    kernel: Kernel
    factor: float | None = None

    def __post_init__(self) -> None:
        _Composed.__post_init__(self)
        if self.factor is not None:
            force_setattr(self, "factor", checks.positive(self.factor, "factor"))

    def terms(self, columns: Columns) -> list[gram.Term]:
        factor = self.factor or 1.0
        return [term._replace(factor=factor * term.factor) for term in self.kernel.terms(columns)]

    def covariance(self, columns: Columns) -> Covariance:
        if self.compiled:
            return Kernel.covariance(self, columns)
        factor = covariance.Constant(self.factor or 1.0)
        return covariance.Combined(np.multiply, self.kernel.covariance(columns), factor)


class _Pair(_Composed, frozen=True):
    kernel: Kernel
    other_kernel: Kernel

    _operation: ClassVar[np.ufunc]

    def covariance(self, columns: Columns) -> Covariance:
        if self.compiled:
            return Kernel.covariance(self, columns)
        first, second = (part.covariance(columns) for part in self.parts().values())
        return covariance.Combined(self._operation, first, second)


class Sum(_Pair, frozen=True):
    """`kernel + other_kernel`."""

    _operation = np.add

    def terms(self, columns: Columns) -> list[gram.Term]:
        return self.kernel.terms(columns) + self.other_kernel.terms(columns)


class Product(_Pair, frozen=True):
    """`kernel * other_kernel`."""

    _operation = np.multiply


class Custom(_Composed, frozen=True):
    """`function(A, B, *parameters)`, which returns the matrix K(A[i], B[j]).

    The parameters are positive numbers, which a batch fit can estimate. An online learner passes
    the columns in the order of its `features`, and cannot be saved with this kernel.
    """

    function: Callable[..., Any]
    parameters: Sequence[float] = ()

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"function must be callable, not {self.function!r:.60}", "kernel")
        values = tuple(checks.positive(value, "parameters") for value in np.ravel(self.parameters))
        force_setattr(self, "parameters", values)

    def covariance(self, columns: Columns) -> Covariance:
        return covariance.Called(self.function, tuple(self.parameters))


def as_kernel(value: Any, field: str) -> Kernel | None:
    if value is None or isinstance(value, Kernel):
        return value
    if isinstance(value, type) or not callable(value):
        raise InputError(f"{field} must be a kernel, such as RBF(), not {value!r:.60}", field)
    return Custom(value)


def with_setting(kernel: Any, field: str, path: str, value: Any) -> Kernel:
    """Return a kernel with one setting changed. "a__b" is the setting b of its part a."""
    if not isinstance(kernel, Kernel):
        raise InputError(f"to set its {path}, {field} must be a kernel, such as RBF()", field)
    (name, _, rest), settings = path.partition("__"), asdict(kernel)
    checks.choice(name, f"a setting of {type(kernel).__name__}", settings)
    settings[name] = with_setting(settings[name], name, rest, value) if rest else value
    return type(kernel)(**settings)


# Those that a file can name.
AnyKernel = (
    RBF
    | Matern
    | RationalQuadratic
    | Linear
    | Polynomial
    | Legendre
    | Periodic
    | Scaled
    | Sum
    | Product
)
