"""Long streams, large models, starting up and being interrupted."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Iterator

import numpy as np

from benchmarks import workloads
from benchmarks.svr import Row, margin_rows, step_times
from benchmarks.timing import check, seconds, table
from streamlearn import RBF, SVR

FIRST_USE = """
from streamlearn import SVR
model = SVR(window=20)
for i in range(40):
    model.learn_one({"x": i}, i % 7)
model.predict_one({"x": 1})
"""


def flat() -> None:
    data, model = workloads.sine(200_000, noise=0.3), SVR(window=200)

    def rows() -> Iterator[Row]:
        for k, part in enumerate(np.split(data, 4), 1):
            step = step_times(model, part[:, :-1], part[:, -1]).mean()
            yield 50_000 * k, 1e3 * step, model._raw_memory_usage / 1e6
        check(model)

    table("steps so far | mean of the last 50,000, ms | river's measure of memory, MB", rows())


def large() -> None:
    n, data = 100_000, workloads.sine(100_200, noise=0.1)
    X, y, model = data[:, :-1], data[:, -1], SVR(RBF(0.35), 1, 0.2, n)
    columns = dict(zip(workloads.dicts(X[:1])[0], X[:n].T, strict=True))
    tracemalloc.start()
    cold = seconds(lambda: model.learn_many(columns, y[:n]))
    step = step_times(model, X[n:], y[n:]).mean()
    peak, m = tracemalloc.get_traced_memory()[1], margin_rows(model)
    tracemalloc.stop()
    check(model)
    table(
        "samples | margin rows | cold, s | step, ms | peak, MB | peak ÷ (8 × rows × margin rows)",
        [(n, m, cold, 1e3 * step, peak / 1e6, peak / (8 * n * m))],
    )


def start() -> None:
    with tempfile.TemporaryDirectory() as cache:

        def run() -> None:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", FIRST_USE], env=environment, check=True)

        times = [(seconds(run), seconds(run, 3))]
    table("to a first prediction with an empty cache, s | later, s", times)


def interrupt() -> None:
    data = workloads.friedman(30_000)

    def latency(after: float) -> float:
        timer = threading.Timer(after, signal.raise_signal, [signal.SIGINT])
        started = time.perf_counter()
        timer.start()
        try:
            SVR(C=1e3).learn_many(data[:, :-1], data[:, -1])
        except KeyboardInterrupt:
            return time.perf_counter() - started - after
        timer.cancel()
        raise SystemExit("the solve ended before it could be interrupted")

    table("slowest of four answers to Ctrl-C, s", [[max(map(latency, (0.3, 1.0, 2.0, 4.0)))]])
