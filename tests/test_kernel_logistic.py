"""Kernel logistic regression, beyond the contract that every learner keeps."""

import numpy as np
import pytest
from hypothesis import strategies as st
from machine import check_stream
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from support import assert_exact, assert_same, targets, wave

from streamlearn import (
    RBF,
    ConditionWarning,
    InputError,
    KernelLogisticRegression,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    batch,
)

X, MEASURED, _ = wave(150, noise=0.5)
TWO, THREE = MEASURED > 0.3, targets(KernelLogisticRegression, MEASURED)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, 150)
QUERIES = wave(20, seed=1)[0]


def streamed(model, x, y, w=None):
    for i in range(len(x)):
        model.learn_one(x[i], y[i], 1.0 if w is None else w[i], id=i)
    return model


def squares(points):
    """The features whose dot product is (1 + x·x′)²."""
    a, b = points.T
    return np.c_[a**0, 2**0.5 * a, 2**0.5 * b, a * a, 2**0.5 * a * b, b * b]


@pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])
def test_a_window_equals_scikit_learn_on_an_exact_feature_map(y):
    kernel, classes = Polynomial(2, 1.0, centre=0.0), np.unique(y)
    model = streamed(KernelLogisticRegression(kernel, 0.5, window=90), X, y, WEIGHTS)
    peer = LogisticRegression(alpha=0.5, solver="newton-cholesky", tol=1e-13)
    each = np.column_stack(
        [
            peer.fit(squares(X[60:]), y[60:] == c, WEIGHTS[60:]).predict_proba(squares(QUERIES))[
                :, 1
            ]
            for c in classes
        ]
    )
    for ours in (
        model.predict_proba_many(QUERIES),
        [[model.predict_proba_one(x)[c] for c in classes] for x in QUERIES],
        model.to_batch().predict_proba(QUERIES),
    ):
        np.testing.assert_allclose(ours, each / each.sum(axis=1, keepdims=True), atol=1e-9, rtol=0)


@pytest.mark.filterwarnings("ignore::streamlearn.ConditionWarning")
def test_any_stream_with_forced_settings_equals_the_twin():
    def arguments(_, x):
        kernels = [None, RBF(x), Matern(nu=0.5), Linear(), Polynomial(), Periodic(period=3 * x)]
        l2 = [1e-8, 1e-4, 0.01, 1.0, 1e6]
        return st.fixed_dictionaries(
            {"kernel": st.sampled_from(kernels), "l2": st.sampled_from(l2)}
        )

    def in_range(model):
        return not model._solver().inner or model._solver().inner.condition <= 1e6

    check_stream(KernelLogisticRegression, arguments, 30, in_range)


def test_a_long_window_neither_drifts_nor_keeps_refactoring(monkeypatch):
    x, y, _ = wave(20_000, noise=0.5)
    x[::3] = x[0]
    model = streamed(KernelLogisticRegression(RBF(1), 0.1, window=100), x[:100], y[:100] > 0)
    solver, calls = model._inner(), []
    factorise = solver._factorise
    monkeypatch.setattr(solver, "_factorise", lambda *given: calls.append(factorise(*given)))
    for row, label in zip(x, y > 0, strict=True):
        model.learn_one(row, label)
    assert model._inner() is solver and len(calls) < 100
    assert model.verify().max_gap < 1e-9


@pytest.mark.parametrize("share", [1e-30, 1e-9, 1e9])
def test_a_class_of_extreme_weight_is_exact_and_leaves_no_trace(share):
    model = streamed(KernelLogisticRegression(RBF(1)), X[:60], TWO, np.where(TWO, share, 1.0))
    assert_exact(model)
    streamed(model, X[:60], TWO)
    assert_same(model, batch.KernelLogisticRegression(RBF(1)).fit(X[:60], TWO[:60]), QUERIES)


def test_heavy_samples_that_disagree_warn_and_leave_no_trace():
    model = streamed(KernelLogisticRegression(RBF(1)), X[:60], TWO)
    with pytest.warns(ConditionWarning, match="raise l2"):
        model.learn_many(X[[0, 0]], [False, True], [1e10, 1e10], ids=["a", "b"])
    model.forget_many(["a", "b"])
    assert_exact(model)


def test_a_feature_that_no_sample_has_counts_through_a_given_length_scale():
    sparse, dense = (KernelLogisticRegression(RBF(1), sparse=s) for s in (True, False))
    sparse.learn_many({"a": X[:, 0]}, THREE)
    dense.learn_many({"a": X[:, 0], "b": 0 * X[:, 0]}, THREE)
    x = {"a": 1, "b": 0.5}
    assert sparse.predict_proba_one(x) == pytest.approx(dense.predict_proba_one(x))


def test_the_twin_takes_a_users_kernel_or_its_matrix():
    def own(a, b):
        return rbf_kernel(a, b, gamma=0.5)

    w = np.where(np.arange(150) % 7, WEIGHTS, 0)
    expected = batch.KernelLogisticRegression(RBF(1)).fit(X, THREE, w).predict_proba(QUERIES)
    called = batch.KernelLogisticRegression(own).fit(X, THREE, w)
    given = batch.KernelLogisticRegression("precomputed").fit(own(X, X), THREE, w)
    np.testing.assert_allclose(called.predict_proba(QUERIES), expected, atol=1e-9)
    np.testing.assert_allclose(given.predict_proba(own(QUERIES, X)), expected, atol=1e-9)
    with pytest.raises(InputError, match="Mercer"):
        given.fit(np.tanh(X @ X.T), THREE)


def test_verify_notices_a_damaged_solution():
    model = streamed(KernelLogisticRegression(), X, TWO)
    model._inner()._fits[0].notes[0, 5] += 1e-4
    assert not model.verify().ok


def test_a_penalty_of_zero_is_refused():
    with pytest.raises(InputError, match="l2 must be above 0"):
        KernelLogisticRegression(l2=0)
