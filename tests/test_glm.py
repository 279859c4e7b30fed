"""The generalised linear models, against published values and scikit-learn."""

import tracemalloc
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from machine import check_stream
from scipy.linalg import lapack
from sklearn import linear_model
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from support import assert_exact, assert_same, data_file, targets, wave

from streamlearn import (
    GLM,
    ConditionWarning,
    InputError,
    LogisticRegression,
    SoftmaxRegression,
    batch,
)

X, MEASURED, _ = wave(300, d=3, noise=0.5)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, 300)
COUNTS = np.random.default_rng(1).poisson(np.exp(1 + MEASURED))
TIGHT = {"solver": "newton-cholesky", "tol": 1e-13}


def streamed(model, points, y, w=None):
    """One by one, with junk that is learnt and forgotten on the way."""
    for i, (x, target) in enumerate(zip(points, y, strict=True)):
        model.learn_one(x, target, 1.0 if w is None else w[i])
        model.learn_one(3 * x + 1, y[i // 2], id=f"junk {i % 3}")
    model.forget_many(f"junk {i}" for i in range(3))
    return model


@pytest.mark.filterwarnings("ignore::streamlearn.ConditionWarning")
def test_the_admissions_published_coefficients():
    table = np.loadtxt(data_file("cs229/ex2data1.txt"), delimiter=",")
    model = streamed(LogisticRegression(l2=0), table[:, :2], table[:, 2])
    found = [model.intercept, *model.weights.values()]
    assert np.round(found, 3).tolist() == [-25.161, 0.206, 0.201]
    assert model.verify().condition < 1e6
    descended = batch.LogisticRegression(l2=0, solver="gd").fit(table[:, :2], table[:, 2])
    np.testing.assert_allclose([*descended.intercept_, *descended.coef_[0]], found, rtol=1e-6)


@pytest.mark.parametrize("learner", [LogisticRegression, SoftmaxRegression])
@pytest.mark.parametrize("l2", [0.01, 30.0])
def test_classifiers_equal_scikit_learns(learner, l2):
    y = targets(learner, MEASURED)
    theirs = linear_model.LogisticRegression(alpha=l2, **TIGHT).fit(X, y, WEIGHTS)
    model = streamed(learner(l2), X, y, WEIGHTS)
    assert model.classes == tuple(theirs.classes_)
    np.testing.assert_allclose(model.predict_proba_many(X), theirs.predict_proba(X), atol=1e-9)
    assert (model.predict_many(X) == theirs.predict(X)).all()
    np.testing.assert_allclose(
        [*model.predict_proba_one(X[0]).values()], theirs.predict_proba(X)[0]
    )
    if learner is SoftmaxRegression:
        np.testing.assert_allclose([[*w.values()] for w in model.weights.values()], theirs.coef_)


def test_each_family_equals_scikit_learns():
    hits = MEASURED > 0
    poisson = linear_model.PoissonRegressor(alpha=2 / WEIGHTS.sum(), **TIGHT)
    logistic = linear_model.LogisticRegression(alpha=2, **TIGHT).fit(X, hits, WEIGHTS)
    for family, y, expected in (
        ("gaussian", MEASURED, linear_model.Ridge(2).fit(X, MEASURED, WEIGHTS).predict(X)),
        ("poisson", COUNTS, poisson.fit(X, COUNTS, WEIGHTS).predict(X)),
        ("bernoulli", hits, logistic.predict_proba(X)[:, 1]),
    ):
        model = streamed(GLM(family, 2.0), X, y, WEIGHTS)
        np.testing.assert_allclose(model.predict_many(X), expected, atol=1e-9)
        descended = batch.GLM(family, 2.0, solver="gd").fit(X, y, WEIGHTS)
        np.testing.assert_allclose(descended.predict(X), expected, atol=1e-8)
        assert descended.n_iter_ > 1


def test_gradient_descent_says_when_it_stops_early():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        batch.GLM("poisson", solver="gd", max_iter=2).fit(X, COUNTS)


@pytest.mark.parametrize(
    ("family", "y_of"),
    [("bernoulli", lambda y: min(max(y - 0.5, 0), 1)), ("poisson", lambda y: max(y, 0) ** 8)],
    ids=["bernoulli", "poisson"],
)
def test_any_stream_of_a_family_equals_the_twin(family, y_of):
    check_stream(GLM, lambda *units: st.just({"family": family}), 40, y_of=y_of)


@pytest.mark.filterwarnings("ignore::streamlearn.ConditionWarning")
@pytest.mark.parametrize("learner", [GLM, LogisticRegression, SoftmaxRegression])
def test_any_stream_with_a_forced_penalty_equals_the_twin(learner):
    def arguments(_, unit):
        return st.fixed_dictionaries({"l2": st.sampled_from([0, 1e-4 * unit**2, 1e3 * unit**2])})

    def in_range(model):
        return not model._trouble(model._solver())

    check_stream(learner, arguments, 40, in_range)


def test_separable_classes_get_a_finite_answer():
    points, y = load_iris(return_X_y=True)
    model = LogisticRegression()
    model.learn_many(points, y == 0)
    assert (model.predict_many(points) == (y == 0)).all()
    with pytest.warns(ConditionWarning, match="separable.*raise l2"):
        unpenalised = model.with_settings(l2=0)
    shares = unpenalised.predict_proba_many(points)
    np.testing.assert_allclose(shares[:, 1], y == 0, atol=1e-7)
    assert_exact(unpenalised)


def test_repeated_features_need_no_penalty():
    model, single = LogisticRegression(l2=0), LogisticRegression(l2=0)
    model.learn_many(X[:, [0, 1, 2, 0]], MEASURED > 0)
    single.learn_many(X, MEASURED > 0)
    np.testing.assert_allclose(model.decision_many(X[:, [0, 1, 2, 0]]), single.decision_many(X))


@pytest.mark.parametrize(("family", "y"), [("poisson", 0), ("bernoulli", 0), ("bernoulli", 1)])
def test_targets_all_at_one_end_are_predicted_as_they_are(family, y):
    model = GLM(family)
    model.learn_many(X[:20], [y] * 20)
    model.learn_one(X[20], 0.5, id="odd")
    assert 0 < model.predict_one(X[0]) < 1
    model.forget_one("odd")
    assert model.predict_one(X[0]) == y == model.to_batch().predict(X)[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GLM("gamma"), "family must be one of"),
        (lambda: GLM(l2=-1), "l2 must be at least 0"),
        (lambda: GLM("poisson").learn_one([1], -1), "at least 0 for the poisson"),
        (lambda: GLM("bernoulli").learn_many(X[:2], [1, 2]), "row 1: y must be from 0 to 1"),
        (lambda: GLM(l2={"a": 1}).learn_one({"a": 1, "b": 1}, 1), "l2 has no value for .* 'b'"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_long_drifting_stream_stays_exact():
    points, y, _ = wave(6000, noise=0.5)
    frame = pd.DataFrame({"a": points[:, 0], "time": 1.7e9 + 60.0 * np.arange(6000)})
    model, labels = SoftmaxRegression(window=100), targets(SoftmaxRegression, y)
    for row, label in zip(frame.to_dict("records"), labels, strict=True):
        model.learn_one(row, label)
    assert_same(model, model.to_batch(), frame[-100:])
    assert model._engine.resets < 200


def test_many_features_whose_spreads_keep_changing_seldom_need_a_new_hessian(monkeypatch):
    rng, model = np.random.default_rng(0), LogisticRegression(window=50)
    points = rng.normal(size=(80, 200)) * rng.uniform(1, 2, 200)
    model.learn_many(points[:50], points[:50, 0] > 0)
    inversions = Mock(wraps=lapack.dpotri)
    monkeypatch.setattr(lapack, "dpotri", inversions)
    for x in points[50:]:
        model.learn_one(x, x[0] > 0)
    assert inversions.call_count < 10
    assert_exact(model)


def test_a_wide_fit_keeps_near_the_memory_that_it_is_allowed():
    LogisticRegression().learn_many(X, MEASURED > 0)
    limit, points = 25_000_000, np.random.default_rng(0).normal(size=(6, 1000))
    tracemalloc.start()
    try:
        LogisticRegression(max_memory=limit).learn_many(points, [0, 1] * 3)
        assert tracemalloc.get_traced_memory()[1] < 1.1 * limit
    finally:
        tracemalloc.stop()
