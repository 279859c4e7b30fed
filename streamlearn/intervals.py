"""Leave-one-out residuals by forgetting and re-adding, and the intervals that they give."""

import math

import numpy as np

from streamlearn import checks
from streamlearn.errors import InputError
from streamlearn.shell.regressor import Regression
from streamlearn.solvers.lanes import Floats


def leave_one_out(model: Regression) -> Floats:
    """Return y − f(x) and y − (prior − g(x)) for each real sample, oldest first, without it."""
    snapshot = model._snapshot()
    copy = model.clone({"max_memory": None})
    copy._restore(snapshot._replace(ids=[*map(str, range(len(snapshot.ids)))], held=[]))
    residuals = []
    for id, x, y, prior, w in copy.samples():
        if y is not None:
            copy._remove(id)
            corrected = math.nan if prior is None else copy._predict(x, prior)
            residuals.append((y - copy._predict(x, None), y - corrected))
            copy._add(x, y, prior, w, id)
    return np.reshape(residuals, (-1, 2)).T


def half_width(residuals: Floats, level: float) -> float:
    """Return the jackknife's: infinite if there are too few residuals for this level."""
    if not 0 < checks.number(level, "level") < 1:
        raise InputError(f"level must be between 0 and 1, not {level}", "level")
    sizes = np.append(np.sort(np.abs(residuals[~np.isnan(residuals)])), math.inf)
    return float(sizes[math.ceil(level * len(sizes) - 1e-9) - 1])
