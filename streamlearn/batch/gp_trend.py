"""A batch fit's explicit terms, in a form that is well scaled, and their β in the user's units."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from streamlearn.batch.gp_posterior import Trend
from streamlearn.errors import InputError
from streamlearn.shell import features
from streamlearn.solvers.basis import Basis, terms
from streamlearn.solvers.lanes import Floats


def _called(function: Callable[[Floats], Any], X: Floats) -> Floats:
    H = np.asarray(function(X.copy()), float)
    if H.ndim != 2 or len(H) != len(X) or not np.isfinite(H).all():
        raise InputError(
            f"the basis function must return a finite matrix with {len(X)} rows, one for each "
            f"sample; it returned shape {H.shape}",
            "basis",
        )
    return H


def _mixed(raw: Callable[[Floats], Floats], mixing: Floats, X: Floats) -> Floats:
    return raw(X) @ mixing


def _expanded(basis: Basis, d: int) -> Floats:
    """Return the matrix that turns β into f's coefficients of 1, x and x²."""
    mixing = np.zeros((0 if basis.degree < 0 else 1 + basis.degree * d, basis.size))
    mixing[:1, :1] = 1
    for k, (j, centre, scale) in enumerate(zip(*basis[2:], strict=True)):
        linear = basis.functions + k
        mixing[[0, 1 + j], linear] = -centre * scale, scale
        if basis.degree == 2:
            square = np.array([centre**2, -2 * centre, 1]) * scale**2
            mixing[[0, 1 + j, 1 + d + j], linear + len(basis.columns)] = square
    return mixing


def trend(basis: Basis, function: Any, beta: Any, X: Floats) -> tuple[Trend, Floats]:
    """Return the trend of `function`, or else of `basis`, and the map to the user's β."""
    d = X.shape[1]
    if function is None and beta is None:
        return Trend(partial(terms, basis), None), _expanded(basis, d)
    unscaled = Basis(basis.degree, 1, np.arange(d), np.zeros(d), np.ones(d))
    raw = partial(terms, unscaled) if function is None else partial(_called, function)
    H = raw(X)
    if beta is not None:
        if np.size(beta) != H.shape[1]:
            message = f"beta must have a value for each of {H.shape[1]} terms, not {np.size(beta)}"
            raise InputError(message, "beta")
        return Trend(raw, features.vector(np.ravel(beta), "beta", H.shape[1])), np.eye(H.shape[1])
    lengths = np.linalg.norm(H, axis=0)
    lengths[lengths == 0] = 1
    _, singular, directions = np.linalg.svd(H / lengths, full_matrices=False)
    kept = singular > 1e-12
    mixing = (directions[kept] / lengths).T / singular[kept]
    return Trend(partial(_mixed, raw, mixing), None), mixing
