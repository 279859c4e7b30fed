"""Judging an online Gaussian process from its samples alone."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamlearn.batch import check
from streamlearn.shell.learner import Verification
from streamlearn.solvers.lanes import Floats

_DEVIATION_PROBES = 200  # each costs as much as an update


def verify(
    twin: Any,
    table: Floats,
    prior_scale: float,
    served: Callable[[Floats, bool], Floats],
    condition: float,
) -> Verification:
    """Compare the means and the deviations that a model serves with its twin's.

    The optimality conditions are linear, and fix the mean at each sample. The violation is how far
    the served means are from those.
    """
    if not len(table):
        return check.EMPTY
    scale, points = check.target_scale(table, prior_scale), check.probes(table)
    few = points[:: len(points) // _DEVIATION_PROBES + 1]
    means, deviations = served(points, False), served(few, True)
    expected = np.array([twin._means(which, points) for which in range(len(means))])
    spread = np.array([twin._deviations(which, few) for which in range(len(means))])
    violation = check.gap(means[:, : len(table)], expected[:, : len(table)], scale)
    gaps = (
        check.gap(means, expected, scale),
        check.gap(deviations, spread, max(scale, spread.max())),
    )
    max_gap = float(np.max(gaps))
    return Verification(max_gap <= check.PROMISE, violation, max_gap, None, condition, "batch twin")
