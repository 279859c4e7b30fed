"""Choosing a surrogate's kernel, and setting aside readings that are grossly wrong."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.kernels import RBF, Kernel, Polynomial
from streamlearn.tuning.surrogate import Data, Surrogate, fit

_FEWEST_ROWS = 6
_SUSPECTS = 1 / 8
_DEVIATIONS = 4.0
_LOG_DENSITY = -8.0  # of a gross error: rare, and spread over a wide range
_SEARCHED_ROWS = 130  # enough to find where the fit to all the rows should start
_ROWS_PER_FEATURE = 12  # that a second kernel needs
_COST = 1.15  # it must also cut the error by this factor


class Screened(NamedTuple):
    surrogate: Surrogate
    evidence: float  # for all the rows, those set aside included


def likeliest(families: Sequence[Kernel], data: Data) -> Surrogate:
    first = fit(families[:1], data)
    others = [fit([family], data, first.logs) for family in families[1:]]
    return max([first, *others], key=lambda surrogate: surrogate.evidence)


def enriched(families: Sequence[Kernel], data: Data) -> Surrogate:
    """Fit many rows that have little noise. A second kernel takes their trend, if that pays."""
    n, d = data.X.shape
    first = likeliest(families, data.subset(slice(None, None, 1 + n // _SEARCHED_ROWS)))
    options = [fit(first.families, data, first.logs)]
    if 0 < _ROWS_PER_FEATURE * d <= n:
        narrow, signal, noise = first.logs[:d] - 0.45, first.logs[d], max(first.logs[-1], -5)
        guesses = {
            Polynomial(2): [*narrow, signal - 2, *[math.log(d) / 2] * d, -0.7, noise],
            RBF(): [*narrow, signal - 3, *(narrow + 0.65), min(signal, 1), noise],
        }
        options += [fit([*first.families, k], data, np.array(at)) for k, at in guesses.items()]
    # The evidence favours what suits most rows, but the worst rows set the squared error.
    return min(options, key=lambda option: option.left_out()[0].std() * _COST ** len(option.terms))


def screen(families: Sequence[Kernel], data: Data, robust: bool) -> Screened:
    """Fit all rows or, if `robust`, all but those that are better explained as gross errors."""
    whole, n = likeliest(families, data), len(data.t)
    options = [Screened(whole, whole.evidence)]
    if not robust or n < _FEWEST_ROWS:
        return options[0]
    # Gross errors hide each other, so set aside every suspect, then take back those that fit.
    for suspicion in (data.t - np.median(data.t), np.divide(*whole.left_out())):
        trusted = np.ones(n, bool)
        trusted[np.argsort(-np.abs(suspicion))[: math.ceil(n * _SUSPECTS)]] = False
        logs = fit(whole.families, data.subset(trusted)).logs
        muted = data._replace(w=data.w * np.where(trusted, 1, 1e-9))
        error, deviation = Surrogate(whole.families, muted, logs).left_out()
        usual = np.maximum(np.median(deviation[trusted]), deviation * trusted)
        kept = np.abs(error) < _DEVIATIONS * usual
        if n / 2 < kept.sum() < n:
            rest = likeliest(families, data.subset(kept))
            options.append(Screened(rest, rest.evidence + (n - kept.sum()) * _LOG_DENSITY))
    return max(options, key=lambda option: option.evidence)
