import math

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import kernels as theirs
from sklearn.metrics.pairwise import polynomial_kernel
from support import assert_same, wave

from streamlearn import RBF, SVR, InputError, Linear, Matern, Polynomial, RationalQuadratic
from streamlearn.kernels import Columns
from streamlearn.solvers.gram import diagonal, gram
from streamlearn.solvers.statistics import Statistics

COLUMNS = Columns(["0", "1", "2"], np.ones(3), np.zeros(3))
SCALES = [0.5, 2.0, 7.0]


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
        (3 * RBF(0.3), 3 * theirs.RBF(0.3)),
        (
            Matern(SCALES) + 2 * (RBF(0.3) + 5 * Polynomial(2, 1)),
            theirs.Matern(SCALES) + 2 * theirs.RBF(0.3) + 10 * theirs.DotProduct() ** 2,
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_match_scikit_learn(ours, reference):
    a, b = wave(70, 3)[0], wave(45, 3, seed=1)[0]
    form = ours.form(COLUMNS)
    np.testing.assert_allclose(gram(form, a, b), reference(a, b), rtol=1e-13, atol=1e-14)
    np.testing.assert_allclose(diagonal(form, a), reference(a, a).diagonal(), rtol=1e-13)


@pytest.mark.parametrize("kernel", [RBF(1e-90), Matern(1e-90, 2.5), RationalQuadratic(1e-90)])
def test_distances_that_overflow_give_zero(kernel):
    values = gram(kernel.form(COLUMNS), np.full((1, 3), 1e100), np.full((1, 3), -1e100))
    assert 0 <= values[0, 0] < 1e-50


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
