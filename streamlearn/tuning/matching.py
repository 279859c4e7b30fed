"""The ε-insensitive loss that comes nearest to a squared one, on the samples at hand."""

from functools import cache
from itertools import product

import numpy as np

from streamlearn.svr import SVR
from streamlearn.tuning.averaging import Average
from streamlearn.tuning.surrogate import Data, standard, summed

TUBE = 0.5  # as a multiple of the noise
_TUBES = TUBE, 0.3, 0.7, 0.12, 0.9, 1.2
_GAINS = 1.0, 0.5, 2.0, 0.25, 4.0
_REFINEMENTS = (1.3, 0.07), (1.1, 0.03)  # steps about the best of those


def match(target: Average, data: Data) -> tuple[float, float]:
    """Return the factor of the kernel, and the tube, with which an SVR is most like the average.

    An SVR rests on a few of its samples, so this undoes much of the chance in which those are.
    `data` includes any gross errors, since the SVR will hold them.
    """
    if not data.X.size:  # no feature varies
        return 1.0, TUBE
    (kernel, signal), noise = summed(target.terms), target.noise
    kernel = kernel.resolved(standard(data.X.shape[1]))

    @cache
    def distance(option: tuple[float, float]) -> float:
        model = SVR(kernel, C=option[0] * signal**2 / noise, epsilon=option[1] * noise)
        model.learn_many(data.X, data.t - target.slope * data.u, data.w)
        return float(np.linalg.norm(model.predict_many(target.probes) - target.mean))

    best = min(product(_GAINS, _TUBES), key=distance)
    for gain, tube in _REFINEMENTS:
        near = product((best[0], best[0] / gain, best[0] * gain), best[1] + tube * np.r_[0, -1, 1])
        best = min(((g, float(t)) for g, t in near), key=distance)
    return best
