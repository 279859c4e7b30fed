"""A model seen along one feature, with the others at their medians."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlearn.shell.regressor import PriorRegressor, Regressor
from streamlearn.simulations.scores import MODEL
from streamlearn.simulations.stages import Points, World
from streamlearn.solvers.lanes import Floats

GRID = 200
MOST_DOTS = 300  # of each kind, the newest
MOST_FEATURES = 50  # tried as the axis

Series = dict[str, tuple[Floats, Floats]]

TRUTH, PRIOR = "truth", "prior"
MEASUREMENTS, PRIOR_SAMPLES = "measurements", "prior samples"


@dataclass(frozen=True)
class Section:
    """Lines and dots over `feature`, for f and for the bias g; `bias` is empty if there is none.

    A dot is moved onto the section by what the model makes of its other features, so it lies as
    far from the model's line as its sample does from the model.
    """

    feature: str
    has_others: bool
    prior_scale: float
    fit: Series
    bias: Series


def section(
    model: Regressor[Any] | PriorRegressor[Any],
    world: World | None = None,
    feature: str | None = None,
) -> Section:
    """Cut a model that holds samples, by default along the feature that changes it most."""
    samples = model.samples()
    real = [s for s in samples if s.y is not None][-MOST_DOTS:]
    samples = real + [s for s in samples if s.y is None][-MOST_DOTS:]
    x = {name: np.array([s.x.get(name, 0.0) for s in samples]) for name in model.features}
    y, z = np.array([(s.y, s.prior) for s in samples], float).T
    middle = {name: np.median(values) for name, values in x.items()}

    def along(feature: str, values: Floats) -> Points:
        return {name: np.full(len(values), at) for name, at in middle.items()} | {feature: values}

    def grid_along(feature: str) -> Points:
        return along(feature, np.linspace(x[feature].min(), x[feature].max(), GRID))

    if feature is None:
        tried = model.features[:MOST_FEATURES]
        feature = max(tried, key=lambda name: np.ptp(model.predict_many(grid_along(name))))
    grid, moved = grid_along(feature), along(feature, x[feature])

    def dots(values: Floats) -> tuple[Floats, Floats]:
        known = ~np.isnan(values)
        return x[feature][known], values[known]

    axis, scale = grid[feature], model.prior_scale
    f_shift = model.predict_many(moved) - model.predict_many(x)
    fit = {MODEL: (axis, model.predict_many(grid)), MEASUREMENTS: dots(y + f_shift)}
    bias: Series = {}
    if isinstance(model, PriorRegressor) and not np.isnan(z).all():
        g_shift = model.predict_bias_many(moved) - model.predict_bias_many(x)
        fit[PRIOR_SAMPLES] = dots(np.where(np.isnan(y), z + (f_shift + g_shift) / scale, np.nan))
        bias[MODEL] = axis, model.predict_bias_many(grid)
        bias[MEASUREMENTS] = dots(scale * z - y + g_shift)
    if world:
        truth, prior = world(grid)
        fit |= {TRUTH: (axis, truth), PRIOR: (axis, prior)}
        bias[TRUTH] = axis, scale * prior - truth
    return Section(feature, len(x) > 1, scale, fit, bias)
