"""python -m benchmarks.accuracy: what a prior is worth, against co-kriging. See docs/tuning.md."""

import numpy as np
from joblib import Parallel, delayed

from benchmarks.rivals import accuracy, co_kriging, filled, median, tuned
from benchmarks.tasks import DEVELOPED_ON, KEPT_ASIDE, Task
from benchmarks.timing import check, one_thread, seconds, table
from streamlearn import tune

TIMED_SPLITS = 2
RATIOS = "task | tuned ÷ `MFK` | with outliers | useless prior ÷ plain | time ÷ `MFK`'s"


def time_ratio(task: Task) -> float:
    ours, theirs = (median(method, task, TIMED_SPLITS)[1] for method in (tuned, co_kriging))
    return ours / theirs


def mean_row(title: str, rows: list[list[float]]) -> tuple[object, ...]:
    return title, *np.exp(np.log(rows).mean(axis=0)).tolist()


def compare(tasks: list[Task]) -> list[list[float]]:
    """Errors are found on every core, and then times on one."""
    results = Parallel(n_jobs=-1)(delayed(accuracy)(task.name) for task in tasks)
    table(
        "task (real + prior samples) | tuned | `MFK` | tuned plain SVR | "
        "prior minus mean bias | untuned | scikit-learn's SVR",
        ((task.title, *errors) for task, (errors, _) in zip(tasks, results, strict=True)),
    )
    ratios = [[*row, time_ratio(task)] for task, (_, row) in zip(tasks, results, strict=True)]
    rows = [(task.name, *row) for task, row in zip(tasks, ratios, strict=True)]
    table(RATIOS, [*rows, mean_row("geometric mean", ratios)])
    return ratios


def large() -> None:
    def row(task: Task) -> tuple[object, ...]:
        model, results = filled(task.split(0)), []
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
