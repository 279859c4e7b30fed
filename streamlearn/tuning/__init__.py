"""Choosing every setting from the samples that a model holds. See docs/tuning.md."""

import math
import warnings
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from streamlearn import batch
from streamlearn.errors import ConditionWarning, InputError
from streamlearn.shell.base import Learner
from streamlearn.shell.files import Snapshot
from streamlearn.shell.learner import MOST_CONDITION
from streamlearn.svr import SVR, PriorSVR
from streamlearn.tuning.estimate import Estimate, estimate, some

_SVR = SVR | PriorSVR
_CONDITION = MOST_CONDITION / 5  # room for the samples that are still to come
_MOST_C = 1e4  # times f's size
_PRIOR_TUBE = 0.3  # times the noise
_REHEARSED = 1500  # samples
_KERNELS = "kernel", "bias_kernel"
_KEPT = "basis", "inducing", "method"


def _for_svr(found: Estimate) -> dict[str, Any]:
    """The ε-insensitive loss stands for noise σ when C = signal²/σ and ε is near σ/2."""
    f, g, prior_noise, prior_scale, tied = found
    share = 0.5 if tied else 1.0
    weight = min(f.signal**2, _MOST_C * f.signal * min(f.noise, g.noise))
    penalty = weight / g.signal**2
    return {
        "kernel": f.kernel,
        "bias_kernel": g.kernel,
        "C": share * weight / f.noise,
        # g's weights are θ/λ, so a small λ lowers the C that stays in the exact range.
        "C_bias": share * min(weight / g.noise, _MOST_C * f.signal * penalty),
        "C_prior": min(weight / prior_noise, _MOST_C * f.signal),
        "epsilon": f.noise * f.tube,
        "epsilon_bias": g.noise * g.tube,
        # A tube far narrower than the measurements' noise costs breakpoints and gains nothing.
        "epsilon_prior": max(prior_noise, g.noise / 20) * _PRIOR_TUBE,
        "bias_penalty": penalty,
        "prior_scale": prior_scale,
    }


def _for_gaussian_process(found: Estimate) -> dict[str, Any]:
    f, g, prior_noise, prior_scale, tied = found
    return {
        "kernel": f.kernel,
        "bias_kernel": g.kernel,
        "signal": f.signal,
        "noise": min(f.noise, g.noise),
        "alpha": (f.noise / f.signal) ** 2,
        "noise_prior": prior_noise if tied else math.hypot(prior_noise, g.noise) / 2,
        "bias_penalty": (f.signal / g.signal) ** 2,
        "prior_scale": prior_scale,
    }


def _by_likelihood(model: Any) -> dict[str, Any]:
    """A kernel of a kind that tuning never chooses keeps its form, with its numbers estimated."""
    snapshot, given = model._snapshot(), model._get_params()
    twin = batch.PriorGP() if model.takes_prior else batch.GaussianProcess()
    shape = {name: given[name] for name in (*_KERNELS, "basis") if name in given}
    twin.set_params(**shape, fit_method="exact", scales="each", fixed=())
    found = twin._fit_table(snapshot.features, some(snapshot.table, 1000)).settings_
    found = found | {"alpha": (found["noise"] / found["signal"]) ** 2}
    return {name: found[name] for name in given if name in found and name not in _KEPT}


def _condition(model: Any) -> float:
    """Leave out what a Gaussian process's basis causes, which no tuned setting can lower."""
    solver = model._solver()
    return solver.condition if isinstance(model, _SVR) else solver.noise_condition(0.0)


def _gentler(model: Any, most: float) -> dict[str, Any]:
    """Return changes that lower the model's condition."""
    # Rounded, so that the result does not depend on the solver's last digits.
    excess = 2.0 ** math.ceil(math.log2(_condition(model) / most) + 0.5)
    if isinstance(model, _SVR):
        name = ("C", "C_bias", "C_prior")[model._solver().heaviest_kind()]
        changes = {name: getattr(model, name) / excess}
        if name == "C_prior":
            # Prior samples lose less by a wider tube than by the lower bound alone.
            changes["epsilon_prior"] = model.settings["epsilon_prior"] * min(excess, 16) ** 0.3
        return changes
    if hasattr(model, "alpha"):
        return {"alpha": model.alpha * excess}
    noises = {
        name: getattr(model, name) for name in ("noise", "noise_prior") if hasattr(model, name)
    }
    floor = min(noises.values()) * math.sqrt(excess)
    return {name: max(noise, floor) for name, noise in noises.items()}


def _in_range(model: Any, most: float = _CONDITION) -> Any:
    while _condition(model) > most:
        model = model.with_settings(**_gentler(model, most))
    return model


def _rehearsed(empty: Any, snapshot: Snapshot) -> dict[str, Any]:
    """Return settings that leave a part of the samples its share of the condition.

    A solve of many samples is slowest when it is out of range, and would then be thrown away.
    """
    table, n = some(snapshot.table, _REHEARSED), _REHEARSED
    empty._restore(Snapshot(snapshot.features, [None] * n, [], table, np.zeros((n, 2))))
    return _in_range(empty, _CONDITION * n / len(snapshot.ids))._get_params()


def tune[L: Learner](model: L) -> L:
    """Return a model of the same samples, with every setting chosen afresh and fixed.

    The result depends only on the samples. Windows and limits are kept.
    """
    if not (isinstance(model, Learner) and model._tunable):
        raise InputError(
            f"tune takes one SVR, Gaussian process or kernel ridge, not {type(model).__name__}"
        )
    snapshot, given = model._snapshot(), model._get_params()
    if not snapshot.ids:
        raise InputError("the model holds no samples to tune on")
    is_svr = isinstance(model, _SVR)
    with warnings.catch_warnings(action="ignore", category=ConditionWarning):
        if all(given.get(name) is None or given[name].compiled for name in _KERNELS):
            with threadpool_limits(1, "blas"):  # on such small matrices, threads only wait
                found = estimate(snapshot.features, snapshot.table, is_svr)
            changes = _for_svr(found) if is_svr else _for_gaussian_process(found)
        else:
            changes = _by_likelihood(model)
        changes = {name: value for name, value in changes.items() if name in given}
        if is_svr and len(snapshot.ids) > 2 * _REHEARSED:
            changes = _rehearsed(model.clone(changes), snapshot)
        return _in_range(model.with_settings(**changes))
