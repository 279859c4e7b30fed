"""The methods whose accuracy is compared, and their errors on a task."""

import io
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout

import numpy as np
import sklearn.svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from smt.applications import MFK

from benchmarks.tasks import DEVELOPED_ON, KEPT_ASIDE, Split, Task
from benchmarks.timing import one_thread
from streamlearn import SVR, PriorSVR, tune
from streamlearn.solvers.lanes import Floats

SPLITS = 20

# Takes a split, and returns predictions at its test points.
Method = Callable[[Split], Floats]


def filled(split: Split) -> PriorSVR:
    model, absent = PriorSVR(), np.full(len(split.z) - len(split.y), np.nan)
    model.learn_many(split.X, np.r_[split.y, absent], prior=split.z)
    return model


def untuned(split: Split) -> Floats:
    return filled(split).predict_many(split.X_test)


def tuned(split: Split) -> Floats:
    return tune(filled(split)).predict_many(split.X_test)


def plain(split: Split) -> Floats:
    model = SVR()
    model.learn_many(split.X[: len(split.y)], split.y)
    return tune(model).predict_many(split.X_test)


def scikit_learn(split: Split) -> Floats:
    pipeline = make_pipeline(StandardScaler(), sklearn.svm.SVR())
    model = TransformedTargetRegressor(pipeline, transformer=StandardScaler())
    return model.fit(split.X[: len(split.y)], split.y).predict(split.X_test)


def less_mean_bias(split: Split) -> Floats:
    """Unlike the others, this needs the prior at the test points."""
    return split.z_test - np.mean(split.z[: len(split.y)] - split.y)


def co_kriging(split: Split) -> Floats:
    """It is told to estimate the noise, without which it interpolates every reading."""
    model = MFK(theta0=[1.0] * split.X.shape[1], eval_noise=True, print_global=False)
    n = len(split.y)
    model.set_training_values(np.roll(split.X, -n, axis=0), np.roll(split.z, -n), name=0)
    model.set_training_values(split.X[:n], split.y)
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        model.train()
    return model.predict_values(split.X_test).ravel()


def trial(method: Method, task: Task, seed: int, **harm: bool) -> tuple[float, float]:
    """Return the test RMSE and the time."""
    split = task.split(seed, **harm)
    start = time.perf_counter()
    off = method(split) - split.y_test
    return float(np.sqrt(np.mean(off**2))), time.perf_counter() - start


def median(method: Method, task: Task, splits: int = SPLITS, **harm: bool) -> Floats:
    return np.median([trial(method, task, seed, **harm) for seed in range(splits)], axis=0)


def accuracy(name: str) -> tuple[list[float], list[float]]:
    """Return a task's errors, and its ratios."""
    (task,) = (task for task in DEVELOPED_ON + KEPT_ASIDE if task.name == name)
    with one_thread():
        methods = tuned, co_kriging, plain, less_mean_bias, untuned, scikit_learn
        errors = [median(method, task)[0] for method in methods]
        ours, theirs, alone, *_ = errors
        harmed = [median(method, task, outliers=True)[0] for method in (tuned, co_kriging)]
        misled = median(tuned, task, useless=True)[0]
    return errors, [ours / theirs, harmed[0] / harmed[1], misled / alone]
