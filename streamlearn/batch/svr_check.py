"""Judging an online support vector regression from its samples alone."""

import numpy as np

from streamlearn.batch import check
from streamlearn.batch.svr_dual import Dual
from streamlearn.errors import SolverError
from streamlearn.shell.learner import Verification
from streamlearn.solvers.lanes import Floats

MOST_VIOLATION = 1e-8
MOST_ROWS = 3000  # for the twin, whose time grows with their cube


def verify(
    dual: Dual, table: Floats, shares: Floats, values: Floats, scale: float, condition: float
) -> Verification:
    """Check a model's θ/C, and the values of f, or of f and g, that it serves at the probes."""
    theta = shares[dual.sample, (dual.kind == 1).astype(int)] * dual.C
    r = dual.residuals(theta)
    intercepts = dual.intercepts(r)
    h = dual.U @ intercepts - r

    # θ is optimal exactly when a proximal gradient step leaves it where it is.
    size = np.max(dual.diagonal) or 1 / max(dual.C.max(), 1.0)
    step = np.clip(-size * theta, -h - dual.epsilon, -h + dual.epsilon)
    step = np.clip(step, -size * (dual.C + theta), size * (dual.C - theta))
    imbalance = np.abs(theta @ dual.U).max() - 8 * np.spacing(np.abs(theta).sum())
    violation = max(np.abs(step).max(), size * imbalance)
    loss = dual.C @ np.maximum(np.abs(h) - dual.epsilon, 0)
    primal = theta @ (dual.t - r) / 2 + loss
    duality_gap = abs(loss + dual.epsilon @ np.abs(theta) + theta @ h) / (primal + dual.C.sum())

    probes = check.probes(table)

    def gap_to(theta: Floats, intercepts: Floats) -> float:
        expected = [function(probes) for function in dual.functions(theta, intercepts)]
        return check.gap(values, np.array(expected[: len(values)]), scale)

    violation = max(violation * dual.scale / scale, gap_to(theta, intercepts))
    max_gap, ok = (
        None,
        max(violation, duality_gap) <= MOST_VIOLATION + check.rounding(values) / scale,
    )
    method = f"duality gap in blocks, as {len(theta):,} rows are too many for the batch twin"
    if len(theta) <= MOST_ROWS:
        try:
            twin = dual.solve()
        except SolverError as error:
            method, ok = f"duality gap only, as {error}", False
        else:
            max_gap = float(gap_to(twin, dual.intercepts(dual.residuals(twin))))
            method, ok = "batch twin", ok and max_gap <= check.PROMISE
    return Verification(bool(ok), float(violation), max_gap, float(duality_gap), condition, method)
