"""python -m benchmarks.accuracy: what a prior is worth, against co-kriging. See docs/tuning.md."""

import io
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout

import numpy as np
import sklearn.svm
from joblib import Parallel, delayed
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from smt.applications import MFK

from benchmarks.tasks import DEVELOPED_ON, KEPT_ASIDE, Split, Task
from benchmarks.timing import check, one_thread, seconds, table
from streamlearn import SVR, PriorSVR, tune
from streamlearn.solvers.lanes import Floats

SPLITS, TIMED_SPLITS = 20, 3
RATIOS = (
    "task | tuned ÷ `MFK` | tuned ÷ default `MFK` | tuned ÷ `MFK`, with outliers | "
    "useless prior ÷ plain | time ÷ `MFK`'s"
)

# Takes a split, and returns predictions at its test points.
Method = Callable[[Split], Floats]


def _filled(split: Split) -> PriorSVR:
    model, absent = PriorSVR(), np.full(len(split.z) - len(split.y), np.nan)
    model.learn_many(split.X, np.r_[split.y, absent], prior=split.z)
    return model


def untuned(split: Split) -> Floats:
    return _filled(split).predict_many(split.X_test)


def tuned(split: Split) -> Floats:
    return tune(_filled(split)).predict_many(split.X_test)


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
    return default_co_kriging(split, theta0=[1.0] * split.X.shape[1], eval_noise=True)


def default_co_kriging(split: Split, **options: object) -> Floats:
    model, n = MFK(**options, print_global=False), len(split.y)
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
        methods = (
            tuned,
            co_kriging,
            default_co_kriging,
            plain,
            less_mean_bias,
            untuned,
            scikit_learn,
        )
        ours, theirs, default, alone, *_ = errors = [median(m, task)[0] for m in methods]
        harmed = [median(method, task, outliers=True)[0] for method in (tuned, co_kriging)]
        misled = median(tuned, task, useless=True)[0]
    return errors, [ours / theirs, ours / default, harmed[0] / harmed[1], misled / alone]


def time_ratio(task: Task) -> float:
    ours, theirs = (median(method, task, TIMED_SPLITS)[1] for method in (tuned, co_kriging))
    return ours / theirs


def mean_row(title: str, rows: list[list[float]]) -> tuple[object, ...]:
    return title, *np.exp(np.log(rows).mean(axis=0)).tolist()


def compare(tasks: list[Task]) -> list[list[float]]:
    """Errors are found on every core, and then times on one."""
    results = Parallel(n_jobs=-1)(delayed(accuracy)(task.name) for task in tasks)
    table(
        "task (real + prior samples) | tuned | `MFK` | default `MFK` | tuned plain SVR | "
        "prior minus mean bias | untuned | scikit-learn's SVR",
        ((task.title, *errors) for task, (errors, _) in zip(tasks, results, strict=True)),
    )
    ratios = [[*row, time_ratio(task)] for task, (_, row) in zip(tasks, results, strict=True)]
    rows = [(task.name, *row) for task, row in zip(tasks, ratios, strict=True)]
    table(RATIOS, [*rows, mean_row("geometric mean", ratios)])
    return ratios


def large() -> None:
    def row(task: Task) -> tuple[object, ...]:
        model, results = _filled(task.split(0)), []
        taken = seconds(lambda: results.append(tune(model)))
        check(*results)
        return task.title, taken

    tasks = DEVELOPED_ON[4], DEVELOPED_ON[9]
    sizes = (20, 9980), (2000, 8000)
    table(
        "task | seconds to tune",
        (row(task._replace(n_real=real, n_prior=prior)) for task in tasks for real, prior in sizes),
    )


if __name__ == "__main__":
    with one_thread():
        large()
        table(RATIOS, [mean_row("all tasks", compare(DEVELOPED_ON) + compare(KEPT_ASIDE))])
