"""Long compiled loops, cut into parts that other cores can take and Ctrl-C can come between."""

import functools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait

import numba

# Work is counted in multiplications. Below this much, waking a thread costs more than it saves.
SHARED_WORK = 4_000_000
# Compiled code returns to Python, which only then can act on Ctrl-C, after about this much.
WORK_PER_CALL = 500_000_000


def parts(n: int, work_each: int) -> Iterator[tuple[int, int]]:
    """Cut range(n) into stretches that each take a moment."""
    step = max(1, WORK_PER_CALL // max(work_each, 1))
    return ((start, min(start + step, n)) for start in range(0, n, step))


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, as threads do not survive a fork."""
    return ThreadPoolExecutor(thread_name_prefix="streamlearn")


def in_parts(task: Callable[[int, int], None], n: int, work_each: int) -> None:
    """Run `task(start, stop)` over range(n), on up to NUMBA_NUM_THREADS cores if that pays."""
    if n * work_each < SHARED_WORK:
        return task(0, n)
    for start, stop in parts(n, work_each):
        work = (stop - start) * work_each
        threads = max(1, min(numba.config.NUMBA_NUM_THREADS, 2 * work // SHARED_WORK))
        cuts = [start + (stop - start) * k // threads for k in range(threads + 1)]
        pool = _pool(os.getpid())
        others = [pool.submit(task, *cuts[k : k + 2]) for k in range(1, threads)]
        try:
            task(*cuts[:2])
        finally:
            wait(others)
        for other in others:
            other.result()
    return None
