"""python -m benchmarks.gp [SECTION ...]: the Gaussian processes, against scikit-learn."""

import sys
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from benchmarks import workloads
from benchmarks.timing import check, one_thread, seconds, table
from benchmarks.workloads import dicts
from streamlearn import RBF, GaussianProcess, SparseGaussianProcess, batch
from streamlearn.solvers.lanes import Floats

Row = Sequence[object]
STEPS = 500


def _split(data: Floats) -> tuple[Floats, Floats]:
    return np.ascontiguousarray(data[:, :-1]), data[:, -1].copy()


def _kin8nm() -> tuple[Floats, Floats]:
    data = workloads.text_file("kin8nm.txt")
    return _split((data - data.mean(axis=0)) / data.std(axis=0))


def _step(model: Any, X: Floats, y: Floats, n: int) -> float:
    """Learn n rows. Return the mean time of a `predict_dist_one` and a `learn_one` on a dict."""
    model.learn_many(dict(zip(dicts(X[:1])[0], X[:n].T, strict=True)), y[:n])
    stream = zip(dicts(X[n : n + 3 * STEPS]), y[n:].tolist(), strict=False)

    def run() -> None:
        for _, (x, target) in zip(range(STEPS), stream, strict=False):
            model.predict_dist_one(x)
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
    table("window | scikit-learn's refit, ms | step, ms | refit ÷ step", map(row, (500, 2000, 500)))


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


SECTIONS = {f.__name__: f for f in (steps, sparse_steps, scales, sparse, descent, coverage)}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - SECTIONS.keys():
        raise SystemExit(f"no section {unknown.pop()}; there are {', '.join(SECTIONS)}")
    batch.GaussianProcess().fit([[0], [1]], [0, 1])  # so that no figure includes compiling
    with one_thread():
        for section in sys.argv[1:] or SECTIONS:
            SECTIONS[section]()
