"""The support vector regression's settings, and the rule for those that are left automatic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from streamlearn import checks
from streamlearn.kernels import check_compiled
from streamlearn.settings import KernelSettings, columns, units
from streamlearn.solvers.statistics import Statistics
from streamlearn.solvers.svr import Problem
from streamlearn.solvers.table import Y

# As multiples of their targets' spread. Prior values have little noise, so they are fitted closely.
_TUBE, _C, _C_PRIOR = 0.1, 2.0, 8.0
_LEAST_SPREAD = 2.0**-10  # of the largest, so that constant targets still get a C and a tube
_PENALTIES = 1.0, 100.0
_DOUBT = 4.0  # if a prior is mostly bias, g is so much freer, and measurements count so much more


def _either(given: float | None, automatic: float) -> float:
    return automatic if given is None else float(given)


@dataclass(frozen=True)
class Settings(KernelSettings):
    """The arguments of `PriorSVR` that define its problem, checked."""

    C: float | None = None
    C_bias: float | None = None
    C_prior: float | None = None
    epsilon: float | None = None
    epsilon_bias: float | None = None
    epsilon_prior: float | None = None
    bias_penalty: float | None = None
    prior_scale: float = 1.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is None and name != "prior_scale":
                continue
            if not name.endswith("kernel"):
                check = checks.non_negative if name.startswith("epsilon") else checks.positive
                check(value, name)
            else:
                check_compiled(value, name)

    def grounds(self, statistics: Statistics) -> bytes:
        """Return all that `problem` takes from the statistics. Centres change most often."""
        centred = any(kernel.follows_centres for kernel in self.kernels)
        return statistics.spread.tobytes() + statistics.centre[:Y].tobytes() * centred

    def problem(self, names: Sequence[str], statistics: Statistics) -> Problem:
        """Fill in what is automatic from the samples' statistics."""
        least = _LEAST_SPREAD * units(statistics).scale
        y, z, bias = (max(spread, least) for spread in statistics.spread[Y:].tolist())
        ratio = (z / bias) ** 2 if statistics.spread[-1] else math.inf
        usual = min(max(ratio, _PENALTIES[0]), _PENALTIES[1])
        doubt = _DOUBT if ratio <= 1 and y < bias else 1.0
        features, (kernel, bias_kernel) = columns(names, statistics), self.kernels
        form = kernel.form(features)
        return Problem(
            form,
            form if bias_kernel is kernel else bias_kernel.form(features),
            _either(self.bias_penalty, usual / doubt),
            float(self.prior_scale),
            (
                _either(self.C, doubt * _C * y),
                # g's weights are θ/λ, so it takes the factor λ to let g span the bias's spread.
                _either(self.C_bias, _either(self.bias_penalty, usual) * bias),
                _either(self.C_prior, _C_PRIOR * z),
            ),
            (
                _either(self.epsilon, _TUBE * y),
                _either(self.epsilon_bias, _TUBE * bias),
                _either(self.epsilon_prior, _TUBE * z),
            ),
        )

    def resolved(self, names: Sequence[str], statistics: Statistics) -> Self:
        """Return the settings that `problem` uses, with none left automatic."""
        problem = self.problem(names, statistics)
        values: dict[str, Any] = {"bias_penalty": problem.bias_penalty}
        for kind, suffix in enumerate(("", "_bias", "_prior")):
            values |= {f"C{suffix}": problem.C[kind], f"epsilon{suffix}": problem.epsilon[kind]}
        kernel, bias_kernel = (k.resolved(columns(names, statistics)) for k in self.kernels)
        return replace(self, kernel=kernel, bias_kernel=bias_kernel, **values)
