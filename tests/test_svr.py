"""The online support vector regressions, on the inputs that break such solvers."""

import math
import warnings

import numpy as np
import pytest
import sklearn.svm
from hypothesis import strategies as st
from machine import check_stream
from river import evaluate, metrics
from support import assert_exact, assert_same, data_file, wave

from streamlearn import (
    RBF,
    SVR,
    Add,
    ConditionWarning,
    InputError,
    Legendre,
    Linear,
    Matern,
    Polynomial,
    Predict,
    PriorSVR,
    RationalQuadratic,
    Remove,
    SolverError,
)
from streamlearn.solvers import path, svr


def kernels(unit):
    fixed = [RBF(unit), RBF(0.3 * unit), Linear(unit), Matern(unit, 0.5), Polynomial(2, 2 * unit)]
    fixed.append(RBF(unit) + 0.1 * Linear(unit))
    fixed.append(RBF(unit) + Legendre({0: [1, 4]}, [[1, 0.5]], {0: (-unit, 2 * unit)}))
    automatic = [Matern(nu=2.5), RationalQuadratic(), Linear(), Polynomial(), 3 * RBF() + Linear()]
    return st.sampled_from(fixed + automatic)


def forced(learner):
    def arguments(y_unit, x_unit):
        C = st.sampled_from([0.01, 0.02, 1, 10, 1e3, 1e5]).map(lambda c: c * y_unit)
        tube = st.sampled_from([0, 0.01, 0.1, 0.5, 2]).map(lambda e: e * y_unit)
        chosen = {"kernel": kernels(x_unit), "C": C, "epsilon": tube}
        if learner.takes_prior:
            chosen |= {
                "bias_kernel": st.none() | kernels(x_unit),
                "C_bias": C,
                "C_prior": C,
                "epsilon_bias": tube,
                "epsilon_prior": tube,
                "bias_penalty": st.sampled_from([1e-4, 0.01, 1, 100, 1e12]),
                "prior_scale": st.sampled_from([1, 1, 2]),
            }
        return st.fixed_dictionaries(chosen)

    return arguments


@pytest.mark.filterwarnings("ignore::streamlearn.ConditionWarning")
@pytest.mark.parametrize("learner", [SVR, PriorSVR])
def test_any_stream_with_forced_settings_equals_the_twin(learner):
    check_stream(learner, forced(learner), 150, lambda model: model._solver().condition <= 1e6)


def one_by_one(model, X, y):
    for x, value in zip(X, y, strict=True):
        model.learn_one(np.atleast_1d(x), value)
    return model


def test_every_row_at_its_bound():
    model = one_by_one(SVR(RBF(1), 0.01, 0.1), [0, 1, 2, 3], [0, 10, 0, 10])
    assert model.predict_one([1e3]) == pytest.approx(5, abs=1e-9)


@pytest.mark.parametrize("apart", [0, 1e-12])
def test_repeated_points_all_count(apart):
    model = one_by_one(SVR(RBF(1), 1, 0.1), 1 + apart * np.arange(4), [0, 1, 2, 3])
    assert model.predict_one([1]) == pytest.approx(1.5, abs=1e-9)


def test_weights_that_balance_only_in_decimals_still_give_the_midpoint():
    model = SVR(RBF(1), 1, 0)
    model.learn_many(np.ones((3, 1)), [0, 0, 10], [0.1, 0.2, 0.3])
    assert model.predict_one([1]) == pytest.approx(5)


@pytest.mark.parametrize(
    ("X", "y"),
    [([1], [7]), ([1, 2], [7, 9]), ([1, 2, 3], [7, 7, 7]), ([5, 5, 5], [1, 2, 6])],
    ids=["one", "two", "constant target", "constant x"],
)
def test_the_smallest_problems(X, y):
    model = one_by_one(SVR(), X, y)
    assert_exact(model)
    assert model.predict_one([np.mean(X)]) == pytest.approx(np.median(y))
    assert model.settings["epsilon"] > 0


def test_a_large_constant_feature_under_a_polynomial():
    model = one_by_one(SVR(Polynomial(degree=2)), [(1, 99999), (2, 99999)], [0, 1])
    assert_exact(model)
    assert model.predict_one([2, 0]) == model.predict_one([2, 99999]) > 0.5


def test_a_feature_that_wakes_up_late():
    X, y, _ = wave(1000)
    X[:, 1] = np.arange(1000) == 999
    model = one_by_one(SVR(), X, y)
    assert np.isfinite(model.predict_many(X)).all()
    assert_exact(model)


@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_1024_identical_samples(epsilon):
    model = PriorSVR(epsilon=epsilon, epsilon_bias=epsilon, epsilon_prior=epsilon)
    for i in range(1024):
        model.learn_one([1, 2], 3.0 if i % 4 else None, prior=5.0)
    assert (model.predict_one([1, 2]), model.predict_bias_one([1, 2])) == pytest.approx((3, 2))


def test_hundreds_of_repeats_on_a_grid_do_not_make_the_path_cycle():
    rng = np.random.default_rng(0)
    model = PriorSVR(C=10, C_bias=1, C_prior=1e3, epsilon=0, epsilon_prior=0, window=150)
    for _ in range(600):
        x = rng.integers(0, 4, 2)
        model.learn_one(x, rng.integers(3) if rng.random() < 0.6 else None, prior=np.sin(x.sum()))
    assert model._solver().at.breakpoints < 100 * 600
    assert_exact(model)


@pytest.mark.parametrize("kernel", [RBF(0.5), Linear(), Matern()], ids=repr)
@pytest.mark.parametrize("noise", [0, 0.2])
def test_batches_of_500_adds_and_removals(kernel, noise):
    X, y, z = wave(2000, d=1, noise=noise)
    y[np.arange(2000) % 5 > 0] = np.nan
    model = PriorSVR(kernel)
    model.learn_many(X[:1000], y[:1000], prior=z[:1000], ids=range(1000))
    adds = [Add(X[i], None if i % 5 else y[i], z[i], id=i) for i in range(1000, 2000)]
    model.apply([*adds[:250], *map(Remove, range(250))])
    model.apply([*adds[250:750], *map(Remove, range(250, 750))])
    assert model.n_samples == 1000
    assert_exact(model)


def test_dense_noise_free_data_without_a_tube():
    X, y, _ = wave(200, d=1, noise=0)
    assert_exact(one_by_one(SVR(RBF(1), 10, 0, window=120), X, y))


def test_100000_steps_through_a_window_stay_exact_flat_and_on_the_path():
    X, y, _ = wave(100_000)
    model = one_by_one(SVR(RBF(1), 1, 0.1, window=200), X[:10_000], y[:10_000])
    memory, resets = model._raw_memory_usage, model._engine.resets
    at = model._solver().at
    breakpoints = at.breakpoints
    one_by_one(model, X[10_000:], y[10_000:])
    assert model._engine.resets == resets
    assert (at.breakpoints - breakpoints) / 90_000 < 1.2 * breakpoints / 10_000
    assert model._raw_memory_usage < 1.5 * memory
    assert_exact(model)


def test_a_sample_inside_the_tube_costs_no_round():
    X, y, _ = wave(100)
    model = one_by_one(SVR(RBF(1), 1, 0.1), X, y)
    at = model._solver().at
    rounds = at.rounds
    model.learn_one([0.3, 0.3], model.predict_one([0.3, 0.3]), id="idle")
    model.forget_one("idle")
    assert at.rounds == rounds and model._solver().at is at


def test_forgetting_a_heavy_sample_leaves_no_rounding_error():
    X, y, _ = wave(60)
    model = one_by_one(SVR(RBF(1), 1, 0.1), X, y)
    with pytest.warns(ConditionWarning):
        model.learn_many([[0, 0], [0, 0]], [1, -1], [1e11, 1e11], ids=["a", "b"])
    model.forget_many(["a", "b"])
    assert model.verify().kkt_violation < 1e-10


def test_a_warm_start_far_larger_than_the_solution_leaves_no_rounding_error():
    X, _, _ = wave(20)
    model = one_by_one(SVR(RBF(1), 1e12, 0), X[:10], np.zeros(10))
    model.learn_many(X[10:], np.arange(10) * 1e9, ids=range(10))
    model.forget_many(range(10))
    assert model.predict_many(X) == pytest.approx(0, abs=1e-9)


def test_real_data_agrees_loosely_with_libsvm():
    table = np.loadtxt(data_file("power_plant.txt"))[:900]
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    X, y = table[:, :-1], table[:, -1]
    model = one_by_one(SVR(RBF(2**0.5), 1, 0.1, window=600), X, y)
    libsvm = sklearn.svm.SVR(gamma=0.25, tol=1e-9).fit(X[300:], y[300:])
    np.testing.assert_allclose(model.predict_many(X), libsvm.predict(X), atol=1e-5)


def test_the_prior_helps_and_its_bias_is_learnt():
    X, y, z = wave(1000, noise=0.02)
    truth = np.sin(X.sum(axis=1))
    model, plain = PriorSVR(), SVR()
    model.learn_many(X[:300], prior=z[:300])
    assert model.predict_one(X[0], prior=4.0) == 4.0
    model.learn_many(X[300:315], y[300:315], prior=z[300:315])
    plain.learn_many(X[300:315], y[300:315])

    def error(predictions):
        return np.sqrt(np.mean((predictions - truth) ** 2))

    assert error(model.predict_many(X)) < 0.5 * error(plain.predict_many(X))
    assert error(model.predict_many(X, prior=z)) < 0.5 * np.std(z - truth)
    mixed = model.predict_many(X[:2], prior=[math.nan, 4.0])
    assert mixed == pytest.approx([model.predict_one(X[0]), 4 - model.predict_bias_one(X[1])])
    assert mixed == pytest.approx(model.to_batch().predict(X[:2], prior=[math.nan, 4.0]))


def test_prior_scale_multiplies_every_prior_on_entry():
    X, y, z = wave(40)
    y[10:] = np.nan
    scaled, plain = PriorSVR(prior_scale=3), PriorSVR()
    scaled.learn_many(X, y, prior=z)
    plain.learn_many(X, y, prior=3 * z)
    assert_same(scaled, plain, X)
    assert scaled.predict_one(X[0], prior=1) == pytest.approx(plain.predict_one(X[0], prior=3))


def test_forget_prior_leaves_a_plain_svr():
    X, y, z = wave(60)
    model = PriorSVR()
    model.learn_many(X, np.where(np.arange(60) < 20, y, np.nan), prior=z)
    model.apply([Predict(X[0], 1.0, "q", hold=True)])
    model.forget_prior()
    assert model._held.get("q").prior is None
    assert model.predict_many(X) == pytest.approx(one_by_one(SVR(), X[:20], y[:20]).predict_many(X))
    assert not model.predict_bias_many(X).any()


def test_river_passes_the_prior_to_both_calls():
    X, y, z = wave(200)
    rows = [({"a": a, "b": b}, y[i], {"prior": z[i], "id": i}) for i, (a, b) in enumerate(X)]
    assert evaluate.progressive_val_score(rows, PriorSVR(), metrics.MAE()).get() < 0.13


def test_an_unseen_sparse_feature_counts_under_a_fixed_length_scale():
    X, y, _ = wave(30)
    sparse, dense = SVR(RBF(1), sparse=True), SVR(RBF(1))
    sparse.learn_many(X, y)
    dense.learn_many(np.c_[X, np.zeros(30)], y)
    assert_same(sparse, dense, np.c_[X, X[:, 0]])
    assert sparse.predict_one([0, 0, 1]) == pytest.approx(dense.predict_one([0, 0, 1]))


def test_settings_past_float64_warn_once_and_name_the_setting():
    model = PriorSVR(C_prior=1e8, epsilon_prior=0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for z in range(6):
            model.learn_one([z % 2], prior=z)
    assert [(w.category, w.filename) for w in caught] == [(ConditionWarning, __file__)]
    assert "C_prior" in str(caught[0].message)
    assert model.verify().condition > 1e6


@pytest.mark.parametrize("broken", ["follow", "survey"])
def test_a_failure_inside_the_solver_leaves_the_model_whole(monkeypatch, broken):
    X, y, _ = wave(50)
    model, before = (one_by_one(SVR(window=40), X, y) for _ in range(2))

    def follow_then_fail(state, follow=path.follow):
        follow(state)
        state.rows.theta[:] = np.nan
        raise SolverError

    with monkeypatch.context() as patch, pytest.raises(SolverError):
        if broken == "follow":
            patch.setattr(path, "follow", follow_then_fail)
        else:
            patch.setattr(svr, "survey", lambda state: math.inf)
        model.learn_one([0, 0], 3.0)
    assert model.samples() == before.samples()
    assert_same(model, before, X)


def test_a_kernel_that_overflows_is_refused():
    model = one_by_one(SVR(Polynomial(8, 1.0, centre=0)), [0.1, 0.2], [1, 2])
    with pytest.raises(SolverError, match="overflows"):
        model.learn_one([1e90], 1.0)
    with pytest.raises(InputError, match="overflows"):
        model.predict_one([1e90])
    assert model.n_samples == 2
    assert_exact(model)


@pytest.mark.parametrize(
    "arguments",
    [
        {"C": 0},
        {"C_bias": -1},
        {"epsilon": -0.1},
        {"kernel": "rbf"},
        {"bias_kernel": RBF() * Linear()},
        {"prior_scale": None},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        PriorSVR(**arguments)


@pytest.mark.parametrize("rows", [200, 3100])
def test_verify_sees_a_wrong_model(rows):
    X, y, _ = wave(rows)
    model = SVR()
    model.learn_many(X, y)
    verdict = model.verify()
    assert verdict.ok
    assert ("duality gap in blocks" in verdict.method) == (verdict.max_gap is None) == (rows > 3000)

    function = model._solver().function(0)
    function.intercept += 1e-5
    assert not model.verify().ok
    function.intercept -= 1e-5
    state = model._solver().state
    model._store.table[state.rows.sample[state.margin.row[0]], -3] += 1e-4
    assert not model.verify().ok


def test_a_prior_that_is_mostly_bias_is_trusted_less():
    X, y, _ = wave(400, noise=0.03)
    z, model = y + 4 * np.cos(2 * X[:, 0] * X[:, 1]), PriorSVR()
    model.learn_many(X[:150], np.where(np.arange(150) < 20, y[:150], np.nan), prior=z[:150])
    trusting = model.with_settings(bias_penalty=1, C=model.settings["C"] / 4)
    assert np.std(model.predict_many(X) - y) < 0.7 * np.std(trusting.predict_many(X) - y)
    assert_same(model, model.to_batch(), X)
