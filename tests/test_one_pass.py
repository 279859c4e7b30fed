"""The one-pass learners, against river, plain references, and what every learner promises."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from river import checks, linear_model, optim
from scipy.special import expit, softmax
from sklearn.datasets import load_wine
from sklearn.metrics.pairwise import rbf_kernel
from support import outputs, targets, wave

from streamlearn import (
    LMS,
    RBF,
    SVR,
    Add,
    InputError,
    KernelLMS,
    KernelPerceptron,
    Label,
    Legendre,
    Linear,
    Models,
    Polynomial,
    Predict,
    Remove,
    SGDClassifier,
    SGDRegressor,
    SolverError,
    load,
)
from streamlearn.registry import LEARNERS

X, MEASURED, _ = wave(700)
ROWS = [{"a": a, "b": b} for a, b in X.tolist()]
FRAME = pd.DataFrame(ROWS)
ONE_PASS = {name: learner for name, learner in LEARNERS.items() if not learner.forgets}
each = pytest.mark.parametrize("learner", ONE_PASS.values(), ids=ONE_PASS)


def trained(learner, n=700, **arguments):
    model = learner(**arguments)
    for row, y in zip(ROWS[:n], targets(learner, MEASURED), strict=False):
        model.learn_one(row, y)
    return model


def assert_identical(model, other):
    assert model.n_samples == other.n_samples
    np.testing.assert_array_equal(outputs(model, FRAME), outputs(other, FRAME))


@each
@pytest.mark.parametrize("sparse", [False, True])
def test_rivers_checks(learner, sparse):
    checks.check_estimator(learner(sparse=sparse))


@each
def test_rows_chunks_events_and_restarts_give_one_model(learner, tmp_path):
    Y, chunked, applied = targets(learner, MEASURED), learner(), learner()
    for start in range(0, 700, 70):
        chunked.learn_many(FRAME[start : start + 70], Y[start : start + 70])
        chunked.save(tmp_path / "m.slm")
        chunked = pickle.loads(pickle.dumps(load(tmp_path / "m.slm")))
    for i, (row, y) in enumerate(zip(ROWS, Y, strict=True)):
        applied.apply([Predict(row, id=i, hold=True), Add(row, y, w=0), Label(i, y)])
    assert_identical(chunked, trained(learner))
    assert_identical(applied, chunked)
    assert applied.predict_one(ROWS[0]) == applied.predict_many(FRAME)[0]


@each
def test_forgetting_is_refused_and_a_failed_call_changes_nothing(learner):
    model = trained(learner, 50)
    before = copy.deepcopy(model)
    for call, message in (
        (lambda: model.forget_one("a"), "one-pass.*cannot forget"),
        (lambda: model.apply([Add(ROWS[0], 7), Remove("a")]), "cannot forget"),
        (model.verify, "no batch twin"),
        (model.to_batch, "no batch twin"),
        (model.samples, "keeps no samples"),
        (lambda: model.learn_one({"a": 1, "b": "x"}, 7), "feature 'b'"),
        (lambda: model.learn_one({"a": 1}, 7), "missing feature 'b'"),
        (lambda: model.learn_many(X[:2], [7, 8]), "unknown feature"),
        (lambda: Models(SVR())._take_over({"m": model}), "keeps no samples|not fit"),
    ):
        with pytest.raises(InputError, match=message):
            call()
    assert_identical(model, before)
    model.apply([Predict(ROWS[0], id="q", hold=True), Remove("q")])
    assert model.n_held == 0


@each
def test_sparse_features_are_dense_ones_with_zeros(learner):
    Y, sparse, dense = targets(learner, MEASURED), learner(sparse=True), learner()
    for row, y in zip(ROWS, Y, strict=True):
        sparse.learn_one({name: value for name, value in row.items() if value > 0}, y)
    dense.learn_many(FRAME.clip(lower=0), Y)
    np.testing.assert_allclose(outputs(sparse, FRAME), outputs(dense, FRAME), atol=1e-9)
    np.testing.assert_allclose(outputs(sparse, FRAME.assign(c=1)), outputs(sparse, FRAME))


@each
def test_defaults_do_not_mind_units(learner):
    model, gain = learner(), 1 if learner.classifies else 1e6
    y = targets(learner, MEASURED) if learner.classifies else gain * MEASURED + 1e9
    model.learn_many(raw := FRAME * [3600, 1e-6] + [1.7e9, 0], y)
    ours = (outputs(model, raw) - 1e9 * (gain > 1)) / gain
    np.testing.assert_allclose(ours, outputs(trained(learner), FRAME), atol=1e-6)


def test_lms_is_rivers_rule():
    # River's loss has no ½, so its rate is half.
    theirs = linear_model.LinearRegression(optim.SGD(0.01), intercept_lr=0.01)
    for row, y in zip(ROWS, MEASURED, strict=True):
        theirs.learn_one(row, y)
    assert trained(LMS, rate=0.02).predict_one(ROWS[0]) == pytest.approx(
        theirs.predict_one(ROWS[0])
    )


def test_two_classes_are_rivers_logistic_regression():
    theirs = linear_model.LogisticRegression(optim.SGD(0.1), intercept_lr=0.1)
    ours, bernoulli = SGDClassifier(0.1), SGDRegressor("bernoulli", 0.1)
    for row, y in zip(ROWS, (MEASURED < 0).tolist(), strict=True):
        for model in (theirs, ours, bernoulli):
            model.learn_one(row, y)
    assert ours.predict_proba_one(ROWS[0]) == pytest.approx(theirs.predict_proba_one(ROWS[0]))
    assert bernoulli.predict_one(ROWS[0]) == pytest.approx(theirs.predict_proba_one(ROWS[0])[True])


def test_softmax_steps_follow_the_gradient():
    y, design = np.append([0, 1, 2], np.digitize(MEASURED[3:], [-0.4, 0.4])), np.c_[X, np.ones(700)]
    weights = np.zeros((3, 3))
    for i, (z, label) in enumerate(zip(design, y, strict=True)):
        known = 2 if i < 2 else 3
        residuals = softmax(weights[:known] @ z) - np.eye(known)[label]
        weights[:known] -= 0.05 * np.outer(residuals, z)
    model = SGDClassifier(0.1)
    model.learn_many(X, y)
    np.testing.assert_allclose(model.predict_proba_many(X), softmax(design @ weights.T, axis=1))


@pytest.mark.parametrize("family", ["gaussian", "bernoulli", "poisson"])
def test_the_automatic_rate_finds_the_true_mean(family):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(20_000, 4))
    eta = z @ [0.5, -0.3, 0.2, 0]
    mean = {"gaussian": eta, "bernoulli": expit(2 * eta), "poisson": 1e3 * np.exp(eta)}[family]
    draw = {"gaussian": rng.normal, "poisson": rng.poisson}.get(
        family, lambda p: rng.binomial(1, p)
    )
    model = SGDRegressor(family)
    model.learn_many(raw := z * [1, 1e3, 1e-3, 1] + 50, draw(mean))
    assert np.std(model.predict_many(raw) - mean) < 0.3 * np.std(mean)


def test_a_rate_that_diverges_is_named():
    model = LMS(rate=1.0)
    with pytest.raises(SolverError, match="lower rate"):
        model.learn_many(100 * X, MEASURED)
    assert model.n_samples == 0
    with pytest.raises(InputError, match="cannot go on with another rate"):
        trained(LMS).with_settings(rate=0.1)
    assert trained(LMS, rate=0.1).with_settings(rate=0.01).n_samples == 700


def test_kernel_lms_is_the_plain_rule_within_its_budget():
    K, alpha = rbf_kernel(X, gamma=0.5), np.zeros(700)
    for i in range(700):
        alpha[i] = 0.3 * (MEASURED[i] - MEASURED[: i + 1].mean() - K[i] @ alpha)
    model = trained(KernelLMS, kernel=RBF(1), rate=0.3, budget=700)
    np.testing.assert_allclose(model.predict_many(FRAME), MEASURED.mean() + K @ alpha, atol=1e-12)


def test_the_kernel_perceptron_is_the_plain_rule_within_its_budget():
    K, signs, alpha = rbf_kernel(X, gamma=0.5), np.sign(MEASURED), np.zeros(700)
    for i in range(700):
        alpha[i] = signs[i] * (signs[i] * (K[i] @ alpha) <= 0)
    model = KernelPerceptron(RBF(1))
    model.learn_many(X, signs)
    np.testing.assert_allclose(model.decision_many(X), K @ alpha, atol=1e-12)


@pytest.mark.parametrize(
    "kernel",
    [None, Polynomial(5), RBF() + Legendre({0: [1, 3]}, [1, 1])],
    ids=["RBF", "Polynomial", "Legendre"],
)
def test_a_small_budget_keeps_what_was_learnt(kernel):
    points, y, _ = wave(20_000, seed=1)
    model = KernelLMS(kernel, budget=50)
    errors = []
    for start in range(0, 20_000, 1000):
        model.learn_many(points[start : start + 1000], y[start : start + 1000])
        errors.append(np.std(model.predict_many(X) - MEASURED))
    assert np.mean(errors[5:]) < 0.25 < np.std(MEASURED) / 2
    assert len(pickle.dumps(model)) < 3000


@pytest.mark.parametrize(
    "model", [SGDClassifier(), KernelPerceptron(budget=15), KernelPerceptron(Linear())], ids=str
)
def test_raw_wine_is_classified(model):
    points, y = load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    seen, unseen = np.tile(order[:120], 3), order[120:]
    model.learn_many(points[seen], y[seen])
    assert np.mean(model.predict_many(points[unseen]) == y[unseen]) > 0.85


def test_kernel_lms_is_not_thrown_by_a_sample_near_a_linear_kernels_centre():
    x, y, _ = wave(3000, d=1, noise=1.0)
    model, y = KernelLMS(Linear()), 20 * x[:, 0] + y
    errors = []
    for point, target in zip(x, y, strict=True):
        errors.append(model.predict_one(point) - target)
        model.learn_one(point, target)
    assert np.std(errors[500:]) < 1.5


@pytest.mark.parametrize("learner", [LMS, SGDClassifier])
def test_the_automatic_rate_does_not_mind_the_weights_unit(learner):
    models, w = (learner(), learner()), 1.0 + np.arange(700) % 3
    for model, weights in zip(models, (w, w / w.sum()), strict=True):
        model.learn_many(X, targets(learner, MEASURED), weights)
    np.testing.assert_allclose(*(outputs(model, X) for model in models), atol=1e-12)


@pytest.mark.parametrize("rate", [None, 0.01])
def test_the_weights_give_the_predictions(rate):
    assert (SGDRegressor("poisson", rate).intercept, SGDClassifier(rate).weights) == (0, {})
    counts, classes = SGDRegressor("poisson", rate), trained(SGDClassifier, rate=rate)
    counts.learn_many(FRAME, np.exp(MEASURED))
    line = trained(LMS, rate=rate)
    for model, link in ((line, np.asarray), (counts, np.log)):
        scores = FRAME @ pd.Series(model.weights) + model.intercept
        np.testing.assert_allclose(scores, link(model.predict_many(FRAME)), atol=1e-12)
    scores = FRAME @ pd.DataFrame(classes.weights) + pd.Series(classes.intercepts)
    np.testing.assert_allclose(scores, classes.decision_many(FRAME), atol=1e-12)


def test_a_small_budget_follows_an_endless_drift():
    rng, model = np.random.default_rng(0), KernelLMS(RBF(1), budget=50)
    x = np.arange(300_000) / 100 + rng.normal(size=300_000)
    y, errors = np.sin(x) + 0.1 * rng.normal(size=len(x)), []
    model.learn_many(x[:-3000, None], y[:-3000])
    for point, target in zip(x[-3000:, None], y[-3000:], strict=True):
        errors.append(model.predict_one(point) - target)
        model.learn_one(point, target)
    assert np.std(errors) < 0.2
