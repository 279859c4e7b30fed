"""The online Gaussian processes, beyond the contract that every learner keeps."""

import copy
import math
import pickle
import tomllib

import numpy as np
import pytest
from hypothesis import strategies as st
from machine import check_stream
from river.proba import Gaussian
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as theirs
from support import assert_exact, assert_same, wave

from streamlearn import (
    RBF,
    SVR,
    ConditionWarning,
    GaussianProcess,
    InputError,
    KernelRidge,
    Linear,
    Matern,
    Models,
    Periodic,
    Polynomial,
    PriorGP,
    SolverError,
    SparseGaussianProcess,
    batch,
    load,
)
from streamlearn.registry import from_config

LEARNERS = [GaussianProcess, KernelRidge, SparseGaussianProcess, PriorGP]
X, Y, Z = wave(120)
QUERIES = wave(15, seed=1)[0]


def streamed(model, x=X, y=Y):
    for i in range(len(x)):
        model.learn_one(x[i], y[i], id=i)
    return model


def moments(model, queries=QUERIES, **prior):
    return np.array([[(d := model.predict_dist_one(x, **prior)).mu, d.sigma] for x in queries]).T


def close(ours, expected, tolerance=1e-9):
    np.testing.assert_allclose(ours, expected, rtol=0, atol=tolerance)


@pytest.mark.filterwarnings("ignore::streamlearn.ConditionWarning")
@pytest.mark.parametrize("learner", LEARNERS)
def test_any_stream_with_tiny_noise_and_any_basis_equals_the_twin(learner):
    def arguments(y, x):
        kernels = [None, RBF(x), Matern(nu=0.5), Polynomial(), RBF() * Periodic(period=3 * x)]
        ratios = st.sampled_from([1e-4, 3e-3, 1.0])
        options = {
            "kernel": st.sampled_from(kernels),
            "basis": st.sampled_from(["constant", "linear", "quadratic"]),
        }
        if learner is KernelRidge:
            return st.fixed_dictionaries(options | {"alpha": ratios.map(lambda r: r * r)})
        options |= {"signal": st.sampled_from([y, None]), "noise": ratios.map(lambda r: r * y)}
        if learner is SparseGaussianProcess:
            options |= {"method": st.sampled_from(["sr", "fic"]), "inducing": st.integers(1, 20)}
        return st.fixed_dictionaries(options)

    check_stream(learner, arguments, 25, lambda model: model._solver().condition() <= 1e6)


def test_a_window_equals_scikit_learns_refit():
    model = streamed(GaussianProcess(Matern(0.8, 2.5), 1.3, 0.2, "none", window=70))
    kernel = 1.3**2 * theirs.Matern(0.8, nu=2.5) + theirs.WhiteKernel(0.04)
    peer = GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(X[50:], Y[50:])
    expected = peer.predict(QUERIES, return_std=True)
    close(moments(model), expected)
    close([model.predict_many(QUERIES), model.predict_std_many(QUERIES)], expected)


@pytest.mark.parametrize("window", [1, 2, 3, 4, 5, 8, 9, 33])
@pytest.mark.parametrize("basis", ["none", "constant"])
def test_whatever_is_asked_between_window_steps_has_the_twins_answer(window, basis):
    """A step leaves a deletion to the next call, and takes a solve from the last."""
    model, rng = GaussianProcess(RBF(1), basis=basis, window=window), np.random.default_rng(window)
    streamed(model, X[:60])
    for i in range(60, 120):
        (mean,), (std,) = model.to_batch().predict(X[[i]], return_std=True)
        for question in rng.integers(7, size=i % 3):
            match question:
                case 0:
                    close(model.predict_one(X[i]), mean)
                case 1:
                    close(model.predict_many(X[[i]]), mean)
                case 2:
                    close(model.predict_std_many(X[[i]]), std)
                case 3:
                    model.predict_dist_one(X[0])
                case _:
                    close(moments(model, X[[i]]), [[mean], [std]])
        if i % 11 == 0:
            model.forget_one(i - 2)
        model.learn_one(X[i], Y[i], id=i)


@pytest.mark.parametrize("learner", LEARNERS)
def test_default_error_bars_are_the_twins_and_can_be_frozen(learner):
    model = streamed(learner(window=70))
    expected = model.to_batch().predict(QUERIES, return_std=True)
    close(moments(model), expected)
    close(moments(model.with_settings(**model.settings)), expected)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_stream_that_decays_to_nothing_is_learnt_to_its_end(learner):
    decay = 1e-3 ** np.arange(120)
    model = learner(window=5)
    for x, y in zip(X * decay[:, None], Y * decay, strict=True):
        model.learn_one(x, y)
        assert model.predict_dist_one(x).sigma > 0
    assert_exact(model)


def test_a_variance_of_four_gives_a_sigma_of_two():
    model = GaussianProcess(RBF(1), signal=3**0.5, noise=1)
    assert model.predict_dist_one({"a": 0}).sigma == pytest.approx(2)
    model.learn_one({"a": 100}, 5.0)
    dist = model.predict_dist_one({"a": 0})
    assert isinstance(dist, Gaussian) and (dist.mu, dist.sigma) == pytest.approx((5, 2))
    assert dist.cdf(7) == pytest.approx(0.841344746)
    assert abs(copy.deepcopy(dist).sample() - 5) < 20


def test_the_prior_model_is_co_kriging():
    y, z = np.where(np.arange(120) < 30, Y, np.nan), np.where(np.arange(120) >= 10, Z, np.nan)
    model = PriorGP(RBF(0.8), RBF(3), 1.3, 0.2, 0.05, bias_penalty=4, prior_scale=2)
    for i in range(120):
        model.learn_many(X[[i]], y[[i]], prior=z[[i]] / 2)
    x, t, u = np.r_[X[:30], X[10:]], np.r_[Y[:30], Z[10:]], np.r_[[0] * 30, [1] * 110]
    f, g = 1.3**2 * theirs.RBF(0.8), 1.3**2 / 4 * theirs.RBF(3)
    C = f(x) + np.outer(u, u) * g(x) + np.diag(np.where(u, 0.05, 0.2) ** 2)
    H = np.c_[np.ones(140), u]
    beta = np.linalg.solve(H.T @ np.linalg.solve(C, H), H.T @ np.linalg.solve(C, t))

    def posterior(k, intercept, variance):
        gains = np.linalg.solve(C, k.T)
        return intercept + (t - H @ beta) @ gains, np.sqrt(variance - (k.T * gains).sum(axis=0))

    close(moments(model), posterior(f(QUERIES, x), beta[0], 1.3**2 + 0.2**2))
    bias, std = posterior(g(QUERIES, x) * u, beta[1], 1.3**2 / 4 + 0.2**2 + 0.05**2)
    close(moments(model, prior=0.5), [1 - bias, std])
    close(model.to_batch().predict(QUERIES, True, prior=[0.5] * 15), [1 - bias, std])
    close(model.predict_std_many(QUERIES, prior=[0.5] * 15), std)
    assert_exact(model)


@pytest.mark.parametrize("basis", ["none", "constant"])
def test_the_prior_models_error_bars_match_its_leave_one_out_errors(basis):
    model, y = PriorGP(RBF(1), basis=basis, window=20, prior_window=15), Y + np.sin(40 * Z)
    for i in range(120):
        prior = Z[i] if i % 3 else None
        model.learn_one(X[i], y[i] if i % 3 < 2 else None, 1 + i % 2, prior=prior, id=i)
        close(moments(model, X[:1]), model.to_batch().predict(X[:1], return_std=True))
    fixed, squares = model.with_settings(**model.settings | {"prior_window": None}), []
    for s in (s for s in model.samples() if s.y is not None):
        without = copy.deepcopy(fixed)
        without.forget_one(s.id)
        without.learn_one(s.x, s.y, s.w - 1)
        if s.prior is not None:
            without.learn_one(s.x, None, s.w, prior=s.prior)
        dist = without.predict_dist_one(s.x)
        squares += [((s.y - dist.mu) / dist.sigma) ** 2] * int(s.w)
    assert np.mean(squares) == pytest.approx(1, abs=0.2)


def test_copies_give_the_prior_model_the_error_bars_of_a_weight():
    weighted, copied, w = PriorGP(), PriorGP(), 1 + np.arange(120) % 3
    y = np.where(np.arange(120) < 15, Y + np.sin(40 * Z), np.nan)
    weighted.learn_many(X, y, w, prior=Z)
    copied.learn_many(X.repeat(w, axis=0), y.repeat(w), prior=Z.repeat(w))
    close(moments(weighted), moments(copied))


@pytest.mark.filterwarnings("ignore::streamlearn.ConditionWarning")
def test_the_bias_keeps_its_constant_however_precise_the_measurements():
    model = PriorGP(Linear(), signal=1, noise=1e-6, noise_prior=1, bias_penalty=1)
    model.learn_one([1], 0.0)
    for z in (0, 4, 1, 2, 2, 3, 3, 3):
        model.learn_one([1], prior=z)
    close(model.predict_bias_one([1]), 2.25)
    assert_exact(model)


def test_a_sample_from_a_batch_leaves_the_sparse_model_without_a_trace():
    x = np.repeat([0.0, 1, 2], 8)[:, None] + 1e-4 * X[:24, :1]
    model = SparseGaussianProcess(x[::2], RBF(1), 1, 1e-3, window=12)
    model.learn_many(x[:12], Y[:12])
    solver = model._solver()
    streamed(model, x[12:], Y[12:])
    assert model._solver() is solver and model.verify().ok
    # The twin's own rounding is as large as a trace would be, so a fresh solve is the judge.
    between = (x[12:] + x[11:-1]) / 2
    trace = model.predict_many(between) - model.with_settings().predict_many(between)
    assert np.abs(trace).max() < 1e-7 * Y[12:24].std()


def test_a_light_sample_far_out_on_a_polynomial_kernel_warns():
    model = SparseGaussianProcess(7, Polynomial(4), 1, 1)
    with pytest.warns(ConditionWarning):
        model.learn_many(X[:3], Y[:3], [1e3, 1e-3, 1e-3])


@pytest.mark.filterwarnings("error::streamlearn.ConditionWarning")
def test_a_bias_that_is_constant_but_for_rounding_leaves_some_noise():
    model = PriorGP()
    model.learn_many(X, Y, prior=Y + 2)
    assert model.verify().condition < 1e5
    close(model.predict_bias_many(QUERIES), 2, 0.05)


def test_prior_samples_cut_the_error_and_estimated_settings_cut_it_again():
    y, truth = np.where(np.arange(120) < 8, Y, np.nan), np.sin(QUERIES.sum(axis=1))
    model = PriorGP()
    model.learn_many(X, y, prior=Z)
    tuned = model.with_settings(**batch.PriorGP(fit_method="exact").fit(X, y, prior=Z).settings_)
    plain = streamed(GaussianProcess(), X[:8])
    errors = [np.std(m.predict_many(QUERIES) - truth) for m in (tuned, model, plain)]
    assert errors == sorted(errors) and errors[1] < errors[2] / 2
    assert_exact(model)
    assert_exact(tuned)


@pytest.mark.parametrize("method", ["sr", "fic"])
def test_the_sparse_learner_is_exact_when_every_point_induces(method):
    sparse = streamed(SparseGaussianProcess(X[60:], window=60, method=method))
    close(moments(sparse), moments(streamed(GaussianProcess(window=60))), 1e-6)


def test_given_inducing_points_seldom_need_a_new_solve_as_the_stream_drifts():
    x, y, _ = wave(4000)
    x *= np.linspace(0.01, 4, 4000)[:, None]
    model = streamed(SparseGaussianProcess(X[:30], basis="linear"), x, y)
    assert model._engine.resets <= 4
    assert_exact(model)


@pytest.mark.parametrize("learner", [GaussianProcess, SparseGaussianProcess, PriorGP])
def test_no_drift_over_100_000_window_steps(learner):
    x, y, z = wave(100_000)
    x[::3] = x[0]
    inducing = {"inducing": X[:30]} if learner is SparseGaussianProcess else {}
    model = learner(kernel=RBF(1), signal=1, noise=0.02, window=40, **inducing)
    if learner is PriorGP:
        model = model.with_settings(noise_prior=0.02, bias_penalty=4)
    for i, (row, target, prior) in enumerate(zip(x, y.tolist(), z.tolist(), strict=True)):
        model.learn_one(row, target, **{"prior": prior} if learner is PriorGP else {})
        if i == 1000:
            memory = model._raw_memory_usage
    assert model._engine.resets < (100 if inducing else 10)
    assert model._raw_memory_usage < 1.5 * memory
    assert model.verify().max_gap < 1e-9


@pytest.mark.parametrize("noise", [None, 1e-3])
@pytest.mark.filterwarnings("ignore::streamlearn.ConditionWarning")
def test_close_points_with_a_pole_equal_the_refit(noise):
    x = np.linspace(0, 1, 1000)[:, None]
    y = 1 / (x[:, 0] - 0.3001)
    assert_exact(streamed(GaussianProcess(noise=noise and noise * y.std()), x, y))


@pytest.mark.parametrize("noise", [0, 1e-8])
def test_repeats_without_noise_interpolate_and_warn_once_they_disagree(noise):
    model = GaussianProcess(RBF(0.3), 1, noise)
    streamed(model, np.tile(X[:10], (5, 1)), np.tile(Y[:10], 5))
    close(model.predict_many(X[:10]), Y[:10])
    assert_exact(model)
    with pytest.warns(ConditionWarning, match="raise noise") as caught:
        streamed(model, X[:10], Y[:10] + 5)
    assert len(caught) == 1
    close(model.predict_many(X[:10]), Y[:10] + 1, 1e-3)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.filterwarnings("ignore::streamlearn.ConditionWarning")
def test_more_terms_than_samples_with_heavy_tails_equal_the_twin_or_warn(learner):
    x = np.random.default_rng(0).standard_cauchy((100, 7))
    model, judged = learner(basis="quadratic", window=12), 0
    for row in x:
        model.learn_one(row, np.sin(row.sum()))
        verdict = model.verify()
        judged += verdict.condition <= 1e6
        assert verdict.ok or (verdict.condition > 1e6 and model._warned)
    assert judged > 50


@pytest.mark.parametrize("learner", [GaussianProcess, SparseGaussianProcess, PriorGP])
@pytest.mark.parametrize("automatic", [False, True])
def test_95_percent_intervals_cover_data_drawn_from_the_model(learner, automatic):
    rng, inside = np.random.default_rng(0), []
    arguments = {"kernel": RBF(1)} | ({} if automatic else {"signal": 3, "noise": 0.75})
    if learner is PriorGP and not automatic:
        arguments |= {"noise_prior": 0.3, "bias_penalty": 4}
    for _ in range(30):
        x = rng.uniform(-2, 2, (200, 2))
        root = np.linalg.cholesky(theirs.RBF(1)(x) + 1e-10 * np.eye(200))
        f, g = 3 * root @ rng.normal(size=200), 1.5 * root @ rng.normal(size=200)
        y, z = 10 + f + 0.75 * rng.normal(size=200), f + g + 0.3 * rng.normal(size=200)
        model, prior = learner(**arguments), {"prior": z[:100]} if learner is PriorGP else {}
        model.learn_many(x[:100], y[:100], **prior)
        errors = np.abs(model.predict_many(x[100:]) - y[100:])
        inside.append(errors < 1.96 * model.predict_std_many(x[100:]))
    assert np.mean(inside) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_feature_that_no_sample_has_counts_through_a_given_length_scale(learner):
    sparse, dense = (learner(kernel=RBF(1) + Linear(2), sparse=s) for s in (True, False))
    sparse.learn_many({"a": X[:, 0]}, Y)
    dense.learn_many({"a": X[:, 0], "b": 0 * Y}, Y)
    close(moments(sparse, [{"a": 1, "b": 0.5}]), moments(dense, [{"a": 1, "b": 0.5}]), 1e-7)


def test_a_configuration_with_a_composed_kernel_and_inducing_points_is_saved(tmp_path):
    config = """
        learner = "SparseGaussianProcess"
        inducing = {0 = [-1, 0, 1], 1 = [1, 0, 2]}
        kernel.type = "Sum"
        kernel.kernel = {type = "Periodic", period = [3, inf]}
        kernel.other_kernel = {type = "Scaled", factor = 2, kernel = "RBF"}
    """
    streamed(from_config(tomllib.loads(config))).save(tmp_path / "m.slm")
    kernel = Periodic(period=[3, math.inf]) + 2 * RBF()
    expected = streamed(SparseGaussianProcess([[-1, 1], [0, 0], [1, 2]], kernel))
    assert load(tmp_path / "m.slm").config == expected.config
    assert_same(load(tmp_path / "m.slm"), expected, QUERIES)


def own(a, b):
    return theirs.RBF(0.7)(a, b)


def test_a_users_kernel_works_but_is_neither_saved_nor_loaded(tmp_path):
    model = streamed(GaussianProcess(own, window=30))
    close(moments(model), moments(streamed(GaussianProcess(RBF(0.7), window=30))))
    assert_exact(pickle.loads(pickle.dumps(model)))
    for saved in (model, Models(model)):
        with pytest.raises(InputError, match=r"own function \(own\) cannot be saved"):
            saved.save(tmp_path / "m.slm")
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="type must be one of"):
        from_config({"learner": "KernelRidge", "kernel": {"type": "Custom", "function": "exec"}})


def test_a_kernel_that_is_no_covariance_is_refused_and_changes_nothing():
    model = GaussianProcess(lambda a, b: 1 + np.abs(a - b.T), 1, 0.1)
    model.learn_one([0.0], 1.0)
    with pytest.raises(SolverError, match="not positive definite"):
        model.learn_one([5.0], 2.0)
    assert (model.n_samples, model.predict_one([0.0])) == (1, 1)


@pytest.mark.parametrize("window", [None, 29, 30])
def test_a_query_that_overflows_leaves_the_factor_whole(window):
    model = streamed(KernelRidge(Polynomial(4, 2.0, centre=0.0), window=window), X[:50])
    for i in range(50, 56):
        with pytest.raises(InputError, match="overflows"):
            model.predict_dist_one([1e99, -1e99])
        close(moments(model), model.to_batch().predict(QUERIES, return_std=True))
        model.learn_one(X[i], Y[i])


def test_verify_notices_a_damaged_factor():
    model = streamed(GaussianProcess())
    model._solver().fit.factor.R[0, 1:50] *= 1.001
    assert not model.verify().ok


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GaussianProcess(signal=0), "signal must be above 0"),
        (lambda: GaussianProcess(basis=np.sin), "basis must be one of"),
        (lambda: KernelRidge(alpha=-1), "alpha must be at least 0"),
        (lambda: PriorGP(bias_kernel=3), "bias_kernel must be a kernel"),
        (lambda: SparseGaussianProcess(method="dtc"), "method must be one of"),
        (lambda: SparseGaussianProcess([]), "inducing must have 1 to"),
        (lambda: SparseGaussianProcess([{"a": 1}, {"b": 1}]), "inducing: row . ?: feature"),
        (lambda: SparseGaussianProcess(X, sparse=True), "must be a number of points"),
        (lambda: SparseGaussianProcess([{"a": 1}]).learn_one({"b": 1}, 0), "unknown feature 'a'"),
        (lambda: SVR(RBF() + RBF() * RBF()).learn_one([1], 0), "only for Gaussian processes"),
        (lambda: RBF() + 1, "Sum takes kernels"),
        (lambda: -1 * RBF(), "factor must be above 0"),
        (lambda: streamed(KernelRidge(Polynomial(4))).predict_dist_one([1e99, 0]), "overflows"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
