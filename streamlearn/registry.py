"""The learners by name: building one from a configuration, or from a file."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from streamlearn.budgeted import KernelLMS, KernelPerceptron
from streamlearn.errors import InputError
from streamlearn.events import DEFAULT_MODEL
from streamlearn.glm import GLM, LogisticRegression, SoftmaxRegression
from streamlearn.gp import GaussianProcess, KernelRidge, PriorGP, SparseGaussianProcess
from streamlearn.kernel_logistic import KernelLogisticRegression
from streamlearn.kernels import AnyKernel, Kernel
from streamlearn.least_squares import LinearRegression, LocallyWeightedRegression
from streamlearn.models import Models
from streamlearn.random_features import RandomFeatureRegressor
from streamlearn.sgd import LMS, SGDClassifier, SGDRegressor
from streamlearn.shell import files
from streamlearn.shell.base import Learner
from streamlearn.state.checkpoints import read_all
from streamlearn.state.storage import is_url, open_storage
from streamlearn.svc import SVC
from streamlearn.svr import SVR, PriorSVR

LEARNERS: dict[str, type[Learner]] = {
    kind.__name__: kind
    for kind in (
        PriorSVR,
        SVR,
        PriorGP,
        GaussianProcess,
        SparseGaussianProcess,
        KernelRidge,
        RandomFeatureRegressor,
        LinearRegression,
        LocallyWeightedRegression,
        GLM,
        LogisticRegression,
        SoftmaxRegression,
        SVC,
        KernelLogisticRegression,
        LMS,
        SGDClassifier,
        SGDRegressor,
        KernelLMS,
        KernelPerceptron,
    )
}
KERNELS: dict[str, type[Kernel]] = {kind.__name__: kind for kind in get_args(AnyKernel)}


def _build(kinds: Mapping[str, Any], key: str, default: str, config: Mapping[str, Any]) -> Any:
    """Call the class that `config[key]` names with the rest of `config`."""
    arguments = dict(config)
    name = arguments.pop(key, default)
    if not isinstance(name, str) or name not in kinds:
        raise InputError(f"{key} must be one of {', '.join(kinds)}, not {name!r}")
    known = inspect.signature(kinds[name]).parameters
    for argument, value in arguments.items():
        if argument not in known:
            raise InputError(f"{name} has no setting {argument!r}; it has {', '.join(known)}")
        if argument.endswith("kernel") and isinstance(value, str | Mapping):
            table = {"type": value} if isinstance(value, str) else value
            arguments[argument] = _build(KERNELS, "type", "RBF", table)
    for argument, parameter in known.items():
        if parameter.default is parameter.empty and argument not in arguments:
            raise InputError(f"{name} needs the setting {argument!r}")
    return kinds[name](**arguments)


def from_config(config: Mapping[str, Any]) -> Learner:
    """Build an empty learner from a parsed model.toml, or from another's `config`."""
    try:
        return _build(LEARNERS, "learner", "PriorSVR", config)
    except RecursionError:
        raise InputError("the kernels are nested too deeply") from None


def from_bytes(data: bytes) -> Learner | Models:
    """Build what a .slm file's bytes hold."""
    return _from_contents(files.read(data))


def _from_contents(contents: files.Contents) -> Learner | Models:
    config, collection, snapshots = contents
    learner = from_config(config)
    if collection:
        models = Models(learner)
        models._restore(snapshots)
        return models
    if list(snapshots) != [DEFAULT_MODEL]:
        raise InputError("it should hold one model")
    learner._restore(snapshots[DEFAULT_MODEL])
    return learner


def load(path: files.PathLike) -> Any:
    """Read a .slm file as a learner or `Models`, or a consumer's state folder or URL as `Models`.

    The consumer may be running. Nothing that is read is run as code.
    """
    try:
        if is_url(path) or Path(path).is_dir():
            return _from_contents(read_all(open_storage(path)))
        return from_bytes(Path(path).read_bytes())
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
