"""Judging an online support vector regression from its samples alone."""

from collections.abc import Callable

import numpy as np

from streamlearn.batch.svr_dual import Dual
from streamlearn.errors import SolverError
from streamlearn.shell.files import Snapshot
from streamlearn.shell.learner import Verification
from streamlearn.solvers.lanes import Floats
from streamlearn.solvers.table import W, Y, Z
from streamlearn.svr_settings import Settings

PROMISE = 1e-6
MOST_VIOLATION = 1e-8
MOST_ROWS = 3000  # for the twin, whose time grows with their cube


def target_scale(table: Floats, prior_scale: float) -> float:
    """Return the largest standard deviation of y, the prior and its bias, or 1 if all are 0."""
    y, z, spreads = table[:, Y], table[:, Z] * prior_scale, [0.0]
    for values in (y, z, z - y):
        known = ~np.isnan(values)
        if known.any():
            values, weights = values[known] - values[known][0], table[known, W]
            deviations = values - np.average(values, weights=weights)
            spreads.append(np.average(deviations**2, weights=weights) ** 0.5)
    return max(spreads) or 1.0


def verify(
    settings: Settings,
    snapshot: Snapshot,
    served: Callable[[Floats], Floats],
    condition: float,
) -> Verification:
    """Check a model's θ, and the f and g that it serves."""
    names, _, _, table, shares = snapshot
    if not len(table):
        return Verification(True, 0.0, 0.0, 0.0, 0.0, "the model is empty")
    dual, scale = Dual(settings, names, table), target_scale(table, settings.prior_scale)
    theta = shares[dual.sample, (dual.kind == 1).astype(int)] * dual.C
    r = dual.residuals(theta)
    intercepts = dual.intercepts(r)
    h = dual.U @ intercepts - r

    # θ is optimal exactly when a proximal gradient step leaves it where it is.
    size = np.max(dual.diagonal) or 1.0
    step = np.clip(-size * theta, -h - dual.epsilon, -h + dual.epsilon)
    step = np.clip(step, -size * (dual.C + theta), size * (dual.C - theta))
    imbalance = np.abs(theta @ dual.U).max() - 8 * np.spacing(np.abs(theta).sum())
    violation = max(np.abs(step).max(), size * imbalance)
    loss = dual.C @ np.maximum(np.abs(h) - dual.epsilon, 0)
    primal = theta @ (dual.t - r) / 2 + loss
    duality_gap = abs(loss + dual.epsilon @ np.abs(theta) + theta @ h) / (primal + dual.C.sum())

    points = table[:, :Y]
    probes = np.vstack([points, (points[1:] + points[:-1]) / 2])
    values = served(probes)
    # No float64 can hold a large value more closely than this.
    rounding = 4 * np.spacing(np.abs(values).max())

    def gap_to(theta: Floats, intercepts: Floats) -> float:
        expected = [function(probes) for function in dual.functions(theta, intercepts)]
        return max(np.abs(values - expected).max() - rounding, 0.0) / scale

    violation = max(violation * dual.scale / scale, gap_to(theta, intercepts))
    max_gap, ok = None, max(violation, duality_gap) <= MOST_VIOLATION + rounding / scale
    method = f"duality gap in blocks, as {len(theta):,} rows are too many for the batch twin"
    if len(theta) <= MOST_ROWS:
        try:
            twin = dual.solve()
        except SolverError as error:
            method, ok = f"duality gap only, as {error}", False
        else:
            max_gap = float(gap_to(twin, dual.intercepts(dual.residuals(twin))))
            method, ok = "batch twin", ok and max_gap <= PROMISE
    return Verification(bool(ok), float(violation), max_gap, float(duality_gap), condition, method)
