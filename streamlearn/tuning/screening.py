"""Choosing a surrogate's kernel, and setting aside readings that are grossly wrong."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.kernels import Kernel
from streamlearn.tuning.surrogate import Data, Surrogate, fit

_FEWEST_ROWS = 6
_SUSPECTS = 1 / 8
_DEVIATIONS = 4.0
_LOG_DENSITY = -8.0  # of a gross error: rare, and spread over a wide range


class Screened(NamedTuple):
    surrogate: Surrogate
    evidence: float  # for all the rows, those set aside included


def likeliest(families: Sequence[Kernel], data: Data) -> Surrogate:
    first = fit(families[0], data)
    others = [fit(family, data, first.logs) for family in families[1:]]
    return max([first, *others], key=lambda surrogate: surrogate.evidence)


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
        logs = fit(whole.family, data.subset(trusted)).logs
        muted = data._replace(w=data.w * np.where(trusted, 1, 1e-9))
        error, deviation = Surrogate(whole.family, muted, logs).left_out()
        usual = np.maximum(np.median(deviation[trusted]), deviation * trusted)
        kept = np.abs(error) < _DEVIATIONS * usual
        if n / 2 < kept.sum() < n:
            rest = likeliest(families, data.subset(kept))
            options.append(Screened(rest, rest.evidence + (n - kept.sum()) * _LOG_DENSITY))
    return max(options, key=lambda option: option.evidence)
