"""python -m benchmarks.gp [SECTION ...]: the Gaussian processes, against scikit-learn."""

import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor, kernels

from benchmarks import tasks, workloads
from benchmarks.timing import check, run, seconds, table
from benchmarks.workloads import dicts
from streamlearn import (
    RBF,
    GaussianProcess,
    KernelLogisticRegression,
    PriorGP,
    SparseGaussianProcess,
    batch,
)
from streamlearn.kernel_logistic import DEFAULT_L2
from streamlearn.solvers.lanes import Floats

Row = Sequence[object]
STEPS = 500


def _split(data: Floats) -> tuple[Floats, Floats]:
    return np.ascontiguousarray(data[:, :-1]), data[:, -1].copy()


def _kin8nm() -> tuple[Floats, Floats]:
    data = workloads.text_file("kin8nm.txt")
    return _split((data - data.mean(axis=0)) / data.std(axis=0))


def _step(model: Any, X: Floats, y: Floats, n: int, predict: str = "predict_dist_one") -> float:
    """Learn n rows. Return the mean time of a prediction and a `learn_one` on a dict."""
    model.learn_many(dict(zip(dicts(X[:1])[0], X[:n].T, strict=True)), y[:n])
    stream = zip(dicts(X[n : n + 3 * STEPS]), y[n:].tolist(), strict=False)
    ask = getattr(model, predict)

    def run() -> None:
        for _, (x, target) in zip(range(STEPS), stream, strict=False):
            ask(x)
            model.learn_one(x, target)

    step = seconds(run, 3) / STEPS
    check(model)
    return step


def steps() -> None:
    X, y = _kin8nm()
    peer = GaussianProcessRegressor(kernels.RBF(2.0), alpha=0.3**2, optimizer=None)

    def row(n: int) -> Row:
        refit = seconds(lambda: peer.fit(X[:n], y[:n]).predict(X[[n]], return_std=True), 7)
        step = _step(GaussianProcess(RBF(2.0), 1, 0.3, "none", window=n), X, y, n)
        return n, 1e3 * refit, 1e3 * step, refit / step

    # The large refit leaves pages with the allocator, which spares a later small one its faults.
    runs = ("fresh", 500), ("fresh", 2000), ("warm", 500)
    header = "memory | window | scikit-learn's refit, ms | step, ms | refit ÷ step"
    table(header, ((memory, *row(n)) for memory, n in runs))


def logistic_steps() -> None:
    X, measured = _kin8nm()
    y = measured > 0
    peer = GaussianProcessClassifier(1 / DEFAULT_L2 * kernels.RBF(2.0), optimizer=None)
    twin = batch.KernelLogisticRegression(RBF(2.0))

    def row(n: int) -> Row:
        model = KernelLogisticRegression(RBF(2.0), window=n)
        step = _step(model, X, y, n, "predict_proba_one")
        ours = seconds(lambda: twin.fit(X[:n], y[:n]).predict_proba(X[[n]]), 3)
        theirs = seconds(lambda: peer.fit(X[:n], y[:n]).predict_proba(X[[n]]), 3)
        return n, 1e3 * step, 1e3 * ours, ours / step, 1e3 * theirs, theirs / step

    header = "window | step, ms | twin's refit, ms | ÷ step | scikit-learn's refit, ms | ÷ step"
    table(header, map(row, (2000, 500)))


def sparse_steps() -> None:
    X, y = _split(workloads.friedman(100_000 + 3 * STEPS, features=5))
    points = dicts(X[:200])
    rows = ((n, 1e6 * _step(SparseGaussianProcess(points), X, y, n)) for n in (1000, 100_000))
    table("samples held, on 200 inducing points | step, µs", rows)


def scales() -> None:
    X, y = (part[:1000] for part in _kin8nm())
    kernel = kernels.ConstantKernel(0.5) * kernels.RBF(np.ones(8)) + kernels.WhiteKernel(0.5)
    peer = GaussianProcessRegressor(kernel, alpha=0)
    ours = batch.GaussianProcess(basis="none", scales="each")
    theirs, own = seconds(lambda: peer.fit(X, y), 2), seconds(lambda: ours.fit(X, y), 2)
    likelihoods = peer.log_marginal_likelihood_value_, ours.log_likelihood_
    table(
        "scikit-learn, s | streamlearn, s | ratio | its log likelihood | ours",
        [(theirs, own, theirs / own, *(f"{value:.6f}" for value in likelihoods))],
    )


def _large(n: int, model: batch.GaussianProcess) -> None:
    X, y = _split(workloads.friedman(n + 2000, features=5))
    tracemalloc.start()
    time = seconds(lambda: model.fit(X[:n], y[:n]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    methods, blocks = f"{model.fit_method_}, {model.predict_method_}", "–"
    blocks = model.bcd_.iterations if model.bcd_ else blocks
    error = model.loss(X[n:], y[n:]) ** 0.5
    table(
        "rows | methods | blocks | fit, s | peak, MB | an n×n matrix, MB | test RMSE (noise 1)",
        [(n, methods, blocks, time, peak / 1e6, 8e-6 * n * n, error)],
    )


def sparse() -> None:
    _large(100_000, batch.GaussianProcess(fit_method="fic", active_set_size=200))


def descent() -> None:
    _large(20_000, batch.GaussianProcess())


def coverage() -> None:
    sets: dict[str, Callable[[], Floats]] = {
        "kin8nm": lambda: workloads.text_file("kin8nm.txt"),
        "power plant": workloads.power_plant,
        "concrete": lambda: workloads.text_file("concrete.txt"),
        "wine": workloads.wine,
        "California": workloads.california,
    }

    def rows() -> Iterator[Row]:
        for name, read in sets.items():
            X, y = _split(workloads.shuffled(read())[:1000])
            online, cells = GaussianProcess(), []
            online.learn_many(X[:500], y[:500])
            for mean, std in (
                (online.predict_many(X[500:]), online.predict_std_many(X[500:])),
                batch.GaussianProcess().fit(X[:500], y[:500]).predict(X[500:], return_std=True),
            ):
                errors = np.abs(mean - y[500:])
                cells += [np.mean(errors**2) ** 0.5 / y.std(), np.mean(errors < 1.96 * std)]
            yield name, *cells

    table("raw data | online RMSE ÷ std | covered | batch RMSE ÷ std | covered", rows())


def prior_coverage() -> None:
    def covered(task: tasks.Task, seed: int) -> Iterator[float]:
        split, model = task.split(seed), PriorGP()
        model.learn_many(split.X, np.append(split.y, [np.nan] * task.n_prior), prior=split.z)
        for prior in (None, split.z_test):
            errors = model.predict_many(split.X_test, prior=prior) - split.y_test
            yield np.mean(np.abs(errors) < 1.96 * model.predict_std_many(split.X_test, prior=prior))

    real = (task for task in tasks.DEVELOPED_ON if not task.noise)
    rows = ((t.title, *np.mean([[*covered(t, seed)] for seed in range(20)], axis=0)) for t in real)
    table("task | covered | given the prior's value", rows)


if __name__ == "__main__":
    batch.GaussianProcess().fit([[0], [1]], [0, 1])  # so that no figure includes compiling
    run(steps, logistic_steps, sparse_steps, scales, sparse, descent, coverage, prior_coverage)
