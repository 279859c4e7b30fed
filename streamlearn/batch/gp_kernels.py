"""A kernel's numbers, by path, and the derivatives of Σ G ∘ K(a, b) by their logarithms."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy.spatial.distance import cdist

from streamlearn import kernels
from streamlearn.kernels import Columns, Kernel
from streamlearn.solvers.gram import Term, as_form, gram
from streamlearn.solvers.lanes import Floats

FIELDS = "length_scale", "alpha", "period", "factor", "parameters"
_STEP = 1e-5  # of the central differences for a user's own function

Numbers = Iterator[tuple[str, Any]]


def numbers(kernel: Kernel, path: str) -> Numbers:
    """Yield each setting that can be estimated, with a path such as "kernel.length_scale"."""
    for field in kernel.__struct_fields__:
        value = getattr(kernel, field)
        if isinstance(value, Kernel):
            yield from numbers(value, f"{path}.{field}")
        elif field in FIELDS:
            yield f"{path}.{field}", value


def with_numbers(kernel: Kernel, path: str, values: Mapping[str, Any]) -> Kernel:
    """Return the kernel with the settings at these paths replaced."""
    changes = {}
    for field in kernel.__struct_fields__:
        value, own = getattr(kernel, field), f"{path}.{field}"
        is_kernel = isinstance(value, Kernel)
        changes[field] = with_numbers(value, own, values) if is_kernel else values.get(own, value)
    return type(kernel)(**changes)


def derivatives(
    kernel: Kernel, path: str, known: Columns, a: Floats, b: Floats, G: Floats
) -> Numbers:
    """Yield the derivatives by path. That of a setting that each feature can have is an array."""
    if isinstance(kernel, kernels.Sum | kernels.Product):
        parts = kernel.parts()
        for (field, part), other in zip(parts.items(), reversed(parts.values()), strict=True):
            own = G if isinstance(kernel, kernels.Sum) else G * other.covariance(known)(a, b)
            yield from derivatives(part, f"{path}.{field}", known, a, b, own)
    elif isinstance(kernel, kernels.Scaled):
        yield f"{path}.factor", np.vdot(G, kernel.covariance(known)(a, b))
        yield from derivatives(
            kernel.kernel, f"{path}.kernel", known, a, b, G * (kernel.factor or 1)
        )
    elif isinstance(kernel, kernels.Periodic):
        yield from _periodic(kernel, path, known, a, b, G)
    elif isinstance(kernel, kernels.Custom):
        yield f"{path}.parameters", _differences(kernel, known, a, b, G)
    elif isinstance(kernel, kernels.Linear | kernels.Polynomial):
        (term,) = kernel.terms(known)
        if term.shape > 1:
            G = G * term.shape * gram(as_form(term._replace(shape=term.shape - 1)), a, b)
        a, b = (np.clip((x - term.centre) * term.scale, -term.limit, term.limit) for x in (a, b))
        free_a, free_b = (x * (np.abs(x) < term.limit) for x in (a, b))
        yield f"{path}.length_scale", -(free_a * (G @ b) + a * (G @ free_b)).sum(axis=0)
    elif not isinstance(kernel, kernels.Legendre):
        yield from _stationary(kernel, kernel.terms(known)[0], path, a, b, G)


def _stationary(kernel: Kernel, term: Term, path: str, a: Floats, b: Floats, G: Floats) -> Numbers:
    """∂K/∂log ℓⱼ = slope · ((xⱼ − x′ⱼ) / ℓⱼ)², where slope = −2 ∂K/∂d²."""
    u, v = ((x - b.mean(axis=0)) * term.scale for x in (a, b))
    if isinstance(kernel, kernels.RBF):
        slope = gram(as_form(term), a, b)
    elif isinstance(kernel, kernels.RationalQuadratic):
        K, q = gram(as_form(term), a, b), cdist(u, v, "sqeuclidean") / (2 * kernel.alpha)
        slope = K / (1 + q)
        yield f"{path}.alpha", kernel.alpha * np.vdot(G, slope * q - K * np.log1p(q))
    elif term.shape == 0.5:
        d = cdist(u, v)
        slope = np.divide(np.exp(-d), d, out=np.zeros_like(d), where=d > 1e-9)
    else:
        # The slope of a Matérn kernel is a multiple of the next rougher one.
        nu = term.shape - 1
        rougher = term._replace(shape=nu, scale=term.scale * math.sqrt(term.shape / nu))
        slope = gram(as_form(rougher), a, b) * (term.shape / nu)
    slope *= G
    squares = slope.sum(axis=1) @ u**2 + slope.sum(axis=0) @ v**2
    yield f"{path}.length_scale", squares - 2 * (u * (slope @ v)).sum(axis=0)


def _periodic(
    kernel: kernels.Periodic, path: str, known: Columns, a: Floats, b: Floats, G: Floats
) -> Numbers:
    P = G * kernel.covariance(known)(a, b) / (kernel.length_scale or 1) ** 2
    by_length, by_period = 0.0, np.zeros(a.shape[1])
    for j, period in enumerate(kernel.values(known)["period"]):
        angles = np.subtract.outer(a[:, j], b[:, j]) * (math.tau / period)
        by_length += 2 * np.vdot(P, 1 - np.cos(angles))
        by_period[j] = np.vdot(P, angles * np.sin(angles))
    yield f"{path}.length_scale", by_length
    yield f"{path}.period", by_period


def _differences(kernel: kernels.Custom, known: Columns, a: Floats, b: Floats, G: Floats) -> Floats:
    def at(shift: Floats) -> Floats:
        moved = replace(kernel, parameters=tuple(np.exp(shift) * kernel.parameters))
        return moved.covariance(known)(a, b)

    steps = _STEP * np.eye(len(kernel.parameters))
    return np.array([np.vdot(G, at(step) - at(-step)) / (2 * _STEP) for step in steps])
