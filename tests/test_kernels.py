import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import eval_legendre
from sklearn.gaussian_process import kernels as theirs
from sklearn.metrics.pairwise import polynomial_kernel
from support import assert_exact, assert_same, wave

from streamlearn import (
    RBF,
    SVR,
    GaussianProcess,
    InputError,
    Legendre,
    Linear,
    Matern,
    Polynomial,
    RationalQuadratic,
)
from streamlearn.kernels import Columns
from streamlearn.registry import from_config
from streamlearn.solvers.gram import diagonal, gram
from streamlearn.solvers.statistics import Statistics

COLUMNS = Columns(["0", "1", "2"], np.ones(3), np.zeros(3))
SCALES = [0.5, 2.0, 7.0]
DEGREES = {"2": [0, 1, 5, 2, 5], "0": [3, 0, 2, 7, 2]}
ROWS = np.sin(np.arange(15)).reshape(3, 5)


def series(weights):
    def polynomials(x):
        u, v = np.clip([(x[:, 2:] - 1) / 2, x[:, :1]], -1, 1)
        return (eval_legendre(DEGREES["2"], u) * eval_legendre(DEGREES["0"], v)) @ weights.T

    return lambda a, b: polynomials(a) @ polynomials(b).T


@pytest.mark.parametrize(
    ("ours", "reference"),
    [
        (RBF(0.3), theirs.RBF(0.3)),
        (RBF(SCALES), theirs.RBF(SCALES)),
        *((Matern(SCALES, nu), theirs.Matern(SCALES, nu=nu)) for nu in (0.5, 1.5, 2.5)),
        *((RationalQuadratic(0.7, a), theirs.RationalQuadratic(0.7, a)) for a in (0.1, 1, 17.7)),
        (Linear(2, centre=1), lambda a, b: (a - 1) @ (b - 1).T / 4),
        (Polynomial(3, 2, offset=0.5), lambda a, b: polynomial_kernel(a, b, 3, 0.25, 0.5)),
        (
            Polynomial(3, 2, offset=0.5, limit=0.4),
            lambda a, b: polynomial_kernel(*(x.clip(-0.8, 0.8) for x in (a, b)), 3, 0.25, 0.5),
        ),
        (Legendre(DEGREES, ROWS, {"2": (-1, 3)}), series(ROWS)),
        (
            2 * Legendre(DEGREES, ROWS[1], {"2": (-1, 3)}) + RBF(0.3),
            lambda a, b: 2 * series(np.diag(ROWS[1]))(a, b) + theirs.RBF(0.3)(a, b),
        ),
        (3 * RBF(0.3), 3 * theirs.RBF(0.3)),
        (
            Matern(SCALES) + 2 * (RBF(0.3) + 5 * Polynomial(2, 1)),
            theirs.Matern(SCALES) + 2 * theirs.RBF(0.3) + 10 * theirs.DotProduct() ** 2,
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_match_scikit_learn_and_scipy(ours, reference):
    a, b = wave(70, 3)[0], wave(45, 3, seed=1)[0]
    form = ours.form(COLUMNS)
    np.testing.assert_allclose(gram(form, a, b), reference(a, b), rtol=1e-13, atol=1e-14)
    np.testing.assert_allclose(diagonal(form, a), reference(a, a).diagonal(), rtol=1e-13)


@pytest.mark.parametrize("kernel", [RBF(1e-90), Matern(1e-90, 2.5), RationalQuadratic(1e-90)])
def test_distances_that_overflow_give_zero(kernel):
    values = gram(kernel.form(COLUMNS), np.full((1, 3), 1e100), np.full((1, 3), -1e100))
    assert 0 <= values[0, 0] < 1e-50


def test_a_series_of_the_most_products_is_accurate():
    x = wave(70, 3)[0] / 2
    values = eval_legendre(127, x[:, 1].clip(-1, 1))
    found = gram(Legendre({1: [127]}, [1]).form(COLUMNS), x, x)
    np.testing.assert_allclose(found, np.outer(values, values), atol=1e-13)


@pytest.mark.parametrize("seen", [False, True], ids=["unseen", "forgotten"])
@pytest.mark.parametrize("learner", [SVR, GaussianProcess])
@pytest.mark.parametrize(
    "kernel",
    [
        Legendre({"a": [1, 2, 0], "b": [2, 1, 1]}, ROWS[:, :3], {"b": (-1, 4)}),
        Polynomial(3, {"a": 2, "b": 1}, centre={"a": 0, "b": 2}, limit=1.5),
    ],
    ids=lambda kernel: type(kernel).__name__,
)
def test_a_sparse_feature_that_no_sample_has_counts_as_zero(kernel, learner, seen):
    sparse, dense = learner(kernel, window=4, sparse=True), learner(kernel)
    if seen:
        sparse.learn_one({"b": 1}, 0)
    for a in (-0.9, -0.2, 0.4, 0.8):
        sparse.learn_one({"a": a}, a**2)
        dense.learn_one({"a": a, "b": 0}, a**2)
    assert sparse.predict_one({"a": 0.5}) == pytest.approx(dense.predict_one({"a": 0.5, "b": 0}))
    x = {"a": 0.5, "b": 3}
    assert sparse.predict_one(x) == pytest.approx(dense.predict_one(x))
    assert_exact(sparse)


def test_length_scales_go_by_name():
    X, y, _ = wave(30)
    named, positional = SVR(RBF({"b": 1, "a": math.inf})), SVR(RBF(1))
    named.learn_many(pd.DataFrame(X, columns=["b", "a"]), y)
    positional.learn_many(X[:, :1], y)
    assert named.predict_one({"a": 9, "b": 1}) == pytest.approx(positional.predict_one([1]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RBF(0), "length_scale must be above 0"),
        (lambda: RBF("1"), "length_scale must be a finite number"),
        (lambda: Matern(nu=2), "nu must be"),
        (lambda: Polynomial(1.5), "degree must be a whole number"),
        (lambda: from_config({"kernel": "Legendre"}), "Legendre needs the setting 'degrees'"),
        (lambda: from_config({"kernel": "Sum"}), "Sum needs the setting 'kernel'"),
        (lambda: Legendre([1, 2], [1, 1]), "degrees must be a dict"),
        (lambda: Legendre({"a": 1}, [1]), "degrees must hold a list"),
        (lambda: Legendre({"a": [-1]}, [1]), "degrees must be a whole number from 0"),
        (lambda: Legendre({}, [1]), "one number for each product"),
        (lambda: Legendre({"a": [1, 2]}, [[1, 2], [3]]), "one number for each product"),
        (lambda: Legendre({"a": [1, 2]}, [1, [2, 3]]), "one number for each product"),
        (lambda: Legendre({"a": [1]}, [math.nan]), "weights must be a finite number"),
        (lambda: Legendre({"a": [10**30]}, [1]), "at most 128 products"),
        (lambda: Legendre({"a": [100, 0], "b": [0, 100]}, [1, 1]), "at most 128 products"),
        (lambda: Legendre({"a": [1]}, [1], {"b": (0, 1)}), "for features in degrees"),
        (lambda: Legendre({"a": [1]}, [1], {"a": (1, 1)}), "range of 'a' must be above 0"),
        (lambda: SVR(Legendre({"z": [1]}, [1])).learn_one({"a": 1}, 0), "unknown feature 'z'"),
        (lambda: SVR(RBF([1, 2])).learn_one({"a": 1, "b": 2}, 0), "give a dict"),
        (lambda: SVR(RBF([1, 2])).learn_one([1, 2, 3], 0), "no value for feature '2'"),
        (lambda: SVR(RBF({"a": 1, "z": 1})).learn_one({"a": 1}, 0), "unknown feature 'z'"),
    ],
)
def test_a_bad_kernel_is_explained(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_automatic_settings_make_units_irrelevant():
    X, y, _ = wave(60)
    raw, plain = SVR(), SVR()
    raw.learn_many(X * [2**20, 2**-9] + [1.7e9, 0], y)
    plain.learn_many(X, y)
    assert raw.predict_many(X * [2**20, 2**-9] + [1.7e9, 0]) == pytest.approx(
        plain.predict_many(X), abs=1e-9
    )
    assert_same(plain, plain.to_batch(), X)


def test_running_statistics_equal_fresh_ones_and_round_the_true_values():
    rng = np.random.default_rng(0)
    table = np.c_[
        rng.integers(0, 2, (600, 2)), rng.normal(1e9, 3, (600, 2)), rng.integers(1, 4, 600)
    ]
    table[100::150, 0] = 1e12
    running = Statistics(table, np.arange(4), 1.0)
    for i in range(4, 600):
        held = np.arange(i - 3, i + 1)
        fresh = Statistics(table, held, 1.0)
        if running.track(table, held[-1:], held[:1] - 1) is None:
            running = Statistics(table, held, 1.0)
        assert (running.spread == fresh.spread).all() and (running.centre == fresh.centre).all()
        spread = table[held, :-1].repeat(table[held, -1].astype(int), axis=0).std(axis=0)
        assert (spread / 1.5 <= fresh.spread[:-1]).all() and (
            fresh.spread[:-1] <= spread * 1.5
        ).all()
