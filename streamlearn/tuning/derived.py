"""Shapes of a bias that come from the prior itself: the ways in which a simulator goes wrong."""

from collections.abc import Iterator

import numpy as np

from streamlearn.solvers.lanes import Floats
from streamlearn.tuning.kinds import Shape
from streamlearn.tuning.projection import Projection
from streamlearn.tuning.surrogate import Surrogate

_MOST_FEATURES, _MOST_ENDED = 10, 3  # in a series, and with a factor that grows from an end
_LEAST_TRUST = 0.05
_STEP = 0.1  # of the differences, in a feature's spreads


def _shapes(
    series: Projection, source: Surrogate, zero: float, features: list[int], relevance: Floats
) -> Iterator[Shape]:
    z, x = source.mean(series.points), series.points[:, features]
    steps = _STEP * (np.array(features)[:, None] == np.arange(series.points.shape[1]))
    above, below = (np.array([source.mean(series.points + s) for s in steps * k]) for k in (1, -1))
    slopes, plane = (above - below).T, np.c_[x, np.ones(len(x))]

    def spanned(kind: str, *values: Floats, share: float = 1.0) -> Shape:
        return Shape(series.spanned(np.column_stack(values)), kind, share)

    # Its terms have the wrong coefficients, each alone or those of the same features together.
    products, evened, effects = series.parts(z)
    yield from (Shape(products, "products"), Shape(evened, "evened products"))
    if len(features) > 1:  # or else these would only take over a part of the prior's scale
        yield Shape(effects, "effects")
        yield spanned("curvature", z - plane @ np.linalg.lstsq(plane, z)[0])
    # Its inputs are shifted, or stretched too.
    yield spanned("shifted", slopes)
    yield spanned("stretched", slopes, slopes * x)
    # It is blurred, as by a coarse grid.
    yield spanned("blurred", (above + below - 2 * z).sum(axis=0))
    # Its output is bent, or off by a factor that varies slowly.
    yield spanned("bent output", z**2, 0.3 * z**3)
    slow, value = x * np.sqrt(0.75 * relevance + 0.25 / len(features)) / 2, (z - zero)[:, None]
    yield spanned("sloping factor", value * slow)
    yield spanned("curving factor", value * slow, value * slow**2)
    # It is right at one end of a feature's range, as a law for small angles is.
    leading = x.T[:_MOST_ENDED, :, None]
    for own in leading:
        for away in (own - own.min(), own - own.max()):
            yield spanned("growing factor", value * away, share=1 / len(leading))
            yield spanned("growing square", value * away**2, share=1 / len(leading))


def derived(source: Surrogate, zero: float, samples: Floats, relevance: Floats) -> Iterator[Shape]:
    """`zero` is the prior's 0, in `source`'s units."""
    varying = np.flatnonzero(np.ptp(samples, axis=0))
    features = varying[np.argsort(-relevance[varying], kind="stable")[:_MOST_FEATURES]].tolist()
    if not features:
        return
    # Where features move together, the samples say little of what each alone does to the prior.
    volume = np.linalg.det(np.atleast_2d(np.corrcoef(samples[:, features].T)))
    trust = max(abs(volume) ** (2 / len(features)), _LEAST_TRUST)
    series = Projection(samples, features, relevance[features])
    for shape in _shapes(series, source, zero, features, relevance[features]):
        yield shape._replace(share=trust * shape.share)
