"""Exact online learning: add and forget samples, and always equal the batch fit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamlearn import batch
    from streamlearn.budgeted import KernelLMS, KernelPerceptron
    from streamlearn.errors import (
        ConditionWarning,
        InputError,
        MemoryLimitError,
        SolverError,
        StreamlearnError,
    )
    from streamlearn.events import Add, Label, Predict, Remove, Reply
    from streamlearn.glm import GLM, LogisticRegression, SoftmaxRegression
    from streamlearn.gp import GaussianProcess, KernelRidge, PriorGP, SparseGaussianProcess
    from streamlearn.kernel_logistic import KernelLogisticRegression
    from streamlearn.kernels import (
        RBF,
        Custom,
        Legendre,
        Linear,
        Matern,
        Periodic,
        Polynomial,
        Product,
        RationalQuadratic,
        Scaled,
        Sum,
    )
    from streamlearn.least_squares import LinearRegression, LocallyWeightedRegression
    from streamlearn.models import Models
    from streamlearn.random_features import RandomFeatureRegressor
    from streamlearn.registry import load
    from streamlearn.sgd import LMS, SGDClassifier, SGDRegressor
    from streamlearn.svc import SVC
    from streamlearn.svr import SVR, PriorSVR
    from streamlearn.tuning import tune

__all__ = [
    "GLM",
    "LMS",
    "RBF",
    "SVC",
    "SVR",
    "Add",
    "ConditionWarning",
    "Custom",
    "GaussianProcess",
    "InputError",
    "KernelLMS",
    "KernelLogisticRegression",
    "KernelPerceptron",
    "KernelRidge",
    "Label",
    "Legendre",
    "Linear",
    "LinearRegression",
    "LocallyWeightedRegression",
    "LogisticRegression",
    "Matern",
    "MemoryLimitError",
    "Models",
    "Periodic",
    "Polynomial",
    "Predict",
    "PriorGP",
    "PriorSVR",
    "Product",
    "RandomFeatureRegressor",
    "RationalQuadratic",
    "Remove",
    "Reply",
    "SGDClassifier",
    "SGDRegressor",
    "Scaled",
    "SoftmaxRegression",
    "SolverError",
    "SparseGaussianProcess",
    "StreamlearnError",
    "Sum",
    "batch",
    "load",
    "tune",
]

# Searched in this order, lightest first, so that a name costs only the imports that it needs.
_MODULES = (
    "errors",
    "events",
    "kernels",
    "svr",
    "gp",
    "glm",
    "svc",
    "kernel_logistic",
    "least_squares",
    "random_features",
    "sgd",
    "budgeted",
    "models",
    "registry",
    "tuning",
)


def __getattr__(name: str) -> Any:
    if name == "batch":
        return import_module("streamlearn.batch")
    if name in __all__:
        for module_name in _MODULES:
            module = import_module(f"streamlearn.{module_name}")
            if hasattr(module, name):
                return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'streamlearn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
