"""How everything is timed and reported."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numba
from threadpoolctl import threadpool_limits


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Give streamlearn and BLAS this many threads each."""
    before, numba.config.NUMBA_NUM_THREADS = numba.config.NUMBA_NUM_THREADS, count
    try:
        with threadpool_limits(count):
            yield
    finally:
        numba.config.NUMBA_NUM_THREADS = before


def one_thread():
    return threads(1)


def seconds(action: Callable[[], object], repeats: int = 1) -> float:
    """Return the shortest of the runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)
