"""What only large models meet: threads, memory and the cold start's other routes."""

import shutil
import subprocess
import sys
import tracemalloc

import numba
import numpy as np
import pytest
from support import ROOT, assert_exact, assert_same, wave

from streamlearn import RBF, SVR, PriorSVR
from streamlearn.solvers import threads


def test_work_that_is_cut_into_parts_and_shared_gives_the_same_model(monkeypatch):
    X, y, z = wave(700, d=20)
    y[::3] = np.nan

    def run():
        model = PriorSVR(window=400)
        model.learn_many(X[:650], y[:650], prior=z[:650])
        for i in range(650, 700):
            model.learn_one(X[i], prior=z[i])
        return model

    whole = run()
    monkeypatch.setattr(threads, "SHARED_WORK", 100)
    monkeypatch.setattr(threads, "WORK_PER_CALL", 50_000)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    shared = run()
    assert_same(shared, whole, X, scale=1e-3)
    assert_exact(shared)


def test_memory_follows_the_margin_and_not_the_warm_start():
    X, y, _ = wave(20_050)
    model = SVR(RBF(0.35), 1, 0.2, window=20_000)
    SVR().learn_many(X[:50], y[:50])
    tracemalloc.start()
    try:
        model.learn_many(X[:20_000], y[:20_000])
        for x, value in zip(X[20_000:], y[20_000:], strict=True):
            model.learn_one(x, value)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * 8 * 20_000 * model._solver().at.m
    assert model.verify().ok


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_cold_start_with_a_large_c(noise):
    X, y, _ = wave(1000, noise=noise)
    model = SVR(RBF(1), 300, 1e-3)
    model.learn_many(X, y)
    assert_exact(model)
    assert model.with_settings()._solver().at.breakpoints < 10, "a copy starts from the solution"


def test_any_change_to_the_solvers_source_gets_a_new_cache(tmp_path):
    shutil.copytree(
        ROOT / "streamlearn", tmp_path / "streamlearn", ignore=shutil.ignore_patterns("__pycache__")
    )
    command = [sys.executable, "-c", "from streamlearn.solvers import jit; print(jit._CACHE)"]
    before, again = (subprocess.check_output(command, cwd=tmp_path) for _ in range(2))
    with open(tmp_path / "streamlearn" / "solvers" / "vectors.py", "a") as callee:
        callee.write("\n")
    assert before == again != subprocess.check_output(command, cwd=tmp_path)
