import os

# Two test processes share the cores, and BLAS threads would fight over them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_sessionstart():
    # It is given once a process, and would land in whichever test first meets an empty cache.
    from streamlearn.solvers import jit

    jit._announce()
