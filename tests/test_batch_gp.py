"""The batch Gaussian process, against MATLAB, scikit-learn and textbook formulas."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import kernel_ridge
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as theirs
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator
from support import data_file, wave

from streamlearn import (
    RBF,
    Custom,
    InputError,
    Legendre,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    RationalQuadratic,
    batch,
)
from streamlearn.batch import gp_kernels
from streamlearn.batch.gp import GaussianProcess

X, Y, Z = wave(60)
W = 1.0 + np.arange(60) % 3
QUERIES = wave(15, seed=1)[0]
GIVEN = {"kernel": RBF(0.8), "signal": 1.3, "noise": 0.2}
K = theirs.ConstantKernel(1.3**2) * theirs.RBF(0.8)


def close(ours, expected, tolerance=1e-9):
    np.testing.assert_allclose(ours, expected, rtol=0, atol=tolerance)


def laplacian(a, b, width, height):
    return height * np.exp(-np.abs(a[:, None] - b).sum(axis=2) / width)


@pytest.mark.parametrize(
    ("arguments", "tolerance"),
    [
        (
            {
                "kernel": RBF(0.386370514454926),
                "signal": 1.505132511329997,
                "noise": 0.006877618228324,
            },
            1e-9,
        ),
        ({}, 1e-4),
        ({"scales": "one"}, 1e-4),
    ],
)
def test_matlabs_values(arguments, tolerance):
    x = np.linspace(0, 1, 20)
    model = GaussianProcess(**arguments).fit(
        x[:, None], np.sin(2 * np.pi * x) + 0.1 * np.cos(7 * x)
    )
    mean, std = model.predict([[0.05], [0.33], [0.5], [0.77], [0.95]], return_std=True)
    residuals, effective = model.leave_one_out()
    length = model.kernel_.length_scale
    ours = [length if isinstance(length, float) else length["0"], model.signal_, model.noise_]
    ours += [*model.beta_, model.log_likelihood_, effective, *mean, *std, *residuals[:4]]
    matlab = """
        0.386370514454926 1.505132511329997 0.006877618228324
        -0.072781321631854 47.574057509534278 7.186830203018070
        0.404401855406521 0.809355242891053 -0.093708552144171 -0.928420803239529 -0.217104024154071
        0.008117035802727 0.007747238553279 0.007727093294465 0.007796728197045 0.008117035802754
        0.006483807954955 -0.002405391043015 -0.000899188010473 0.000975297024791
    """
    close(ours, np.array(matlab.split(), float), tolerance)


def test_mauna_loas_published_likelihood():
    data = pd.read_csv(data_file("mauna_loa.csv"))
    kernel = (
        34.4**2 * RBF(41.8)
        + 3.27**2 * RBF(180) * Periodic(1.44, period=1)
        + 0.446**2 * RationalQuadratic(0.957, alpha=17.7)
        + 0.197**2 * RBF(0.138)
    )
    model = GaussianProcess(kernel, signal=1, noise=0.0336**0.5, basis="none")
    y = data["value"] - data["value"].mean()
    model.fit(data[["time"]], y)
    # The published settings are the optimum's, rounded to three digits.
    assert -83.215 < model.log_likelihood_ < -83.214
    model.set_params(fixed=["signal", "period"]).fit(data[["time"]], y)
    assert round(model.log_likelihood_, 3) == -83.214


@pytest.mark.parametrize(
    ("kernel", "reference", "d"),
    [
        (RBF([0.5, 2]), theirs.RBF([0.5, 2]), 2),
        (Matern(0.7, 1.5), theirs.Matern(0.7, nu=1.5), 2),
        (Matern([0.5, 2], 2.5), theirs.Matern([0.5, 2], nu=2.5), 2),
        (Periodic(0.9, 1.7), theirs.ExpSineSquared(0.9, 1.7), 1),
        (
            RBF(2) * Matern(1) + 3 * RBF(0.2),
            theirs.RBF(2) * theirs.Matern(1) + 3 * theirs.RBF(0.2),
            2,
        ),
        (lambda a, b: theirs.RBF(0.4)(a, b), theirs.RBF(0.4), 2),
    ],
)
def test_it_agrees_with_scikit_learn(kernel, reference, d):
    ours = GaussianProcess(kernel, 1.3, 0.2, "none").fit(X[:, :d], Y)
    peer = GaussianProcessRegressor(
        1.3**2 * reference + theirs.WhiteKernel(0.04), alpha=0, optimizer=None
    ).fit(X[:, :d], Y)
    close(ours.predict(QUERIES[:, :d], True), peer.predict(QUERIES[:, :d], True))
    close(ours.log_likelihood_, peer.log_marginal_likelihood_value_)
    close(ours.alpha_, peer.alpha_)


@pytest.mark.parametrize(("scales", "start"), [("one", 1.0), ("each", [1.0, 1.0])])
def test_it_finds_scikit_learns_optimum(scales, start):
    ours = GaussianProcess(Matern(nu=2.5), basis="none", scales=scales).fit(X, Y)
    peer = GaussianProcessRegressor(1.0 * theirs.Matern(start, nu=2.5) + theirs.WhiteKernel())
    close(ours.log_likelihood_, peer.fit(X, Y).log_marginal_likelihood_value_, 1e-6)


def test_kernel_ridge_is_scikit_learns():
    ours = batch.KernelRidge(RBF(0.5), alpha=0.3, basis="none").fit(X, Y, W)
    peer = kernel_ridge.KernelRidge(0.3, kernel="rbf", gamma=2).fit(X, Y, W)
    close(ours.predict(QUERIES), peer.predict(QUERIES))


def cubic(x):
    return np.c_[np.ones(len(x)), x[:, 0] ** 3]


@pytest.mark.parametrize(
    ("basis", "terms"),
    [
        ("constant", lambda x: np.ones((len(x), 1))),
        ("linear", lambda x: np.c_[np.ones(len(x)), x]),
        ("quadratic", lambda x: np.c_[np.ones(len(x)), x, x**2]),
        (cubic, cubic),
    ],
)
@pytest.mark.parametrize("method", ["exact", "sr", "fic"])
def test_every_basis_and_method_matches_the_dense_formulas(basis, terms, method):
    x, queries, active = X + 3, QUERIES + 3, np.arange(0, 60, 4)
    model = GaussianProcess(**GIVEN, basis=basis, fit_method=method, active_set=active).fit(x, Y)

    def Q(a, b):
        u = x[active]
        return K(a, b) if method == "exact" else K(a, u) @ np.linalg.solve(K(u), K(u, b))

    C, H = Q(x, x), terms(x)
    C += np.diag(0.04 + (method == "fic") * (1.3**2 - C.diagonal()))
    beta = np.linalg.solve(H.T @ np.linalg.solve(C, H), H.T @ np.linalg.solve(C, Y))
    gains = np.linalg.solve(C, Q(x, queries))
    mean = terms(queries) @ beta + (Y - H @ beta) @ gains
    std = np.sqrt(1.3**2 + 0.04 - (Q(x, queries) * gains).sum(axis=0))
    close(model.beta_, beta, 1e-7)
    close(model.predict(queries, return_std=True), [mean, std], 1e-7)
    close(model.log_likelihood_, stats.multivariate_normal(H @ beta, C).logpdf(Y), 1e-6)
    known = model.set_params(beta=beta + 1).fit(x, Y)
    expected = mean + terms(queries).sum(axis=1) - H.sum(axis=1) @ gains
    close(known.predict(queries), expected, 1e-6)


def test_a_basis_function_of_time_stamps_keeps_its_slope():
    t = 1.7e9 + 60 * np.arange(40.0)[:, None]
    model = GaussianProcess(RBF(100), 1, 0.1, lambda x: np.c_[np.ones(len(x)), x, 2 * x])
    close(model.fit(t, np.arange(40.0)).predict(t[-1:] + 6000), 139, 1e-5)


@pytest.mark.parametrize("method", ["sd", "sr", "fic"])
def test_a_sparse_method_is_exact_when_every_point_is_active(method):
    for arguments, tolerance in ((GIVEN, 1e-7), ({}, 1e-5)):
        exact = GaussianProcess(**arguments).fit(X, Y, W)
        sparse = GaussianProcess(**arguments, fit_method=method, predict_method=method).fit(X, Y, W)
        assert len(sparse.active_set_) == 60
        close(sparse.predict(QUERIES, True), exact.predict(QUERIES, True), tolerance)
        close(sparse.log_likelihood_, exact.log_likelihood_, 1e-5)


def assert_gradient(model, fit):
    """Move each number of the settings both ways, and fit again."""
    settings, checked = fit(model).settings_, 0

    def likelihood(path, k, step):
        root = path.partition(".")[0]
        value = settings[root]
        if "." not in path:
            return fit(model.set_params(**settings | {root: value * np.exp(step)})).log_likelihood_
        number = dict(gp_kernels.numbers(value, root))[path]
        if isinstance(number, float):
            number *= np.exp(step)
        else:
            number = np.array([*number.values()] if isinstance(number, dict) else number)
            number[k] *= np.exp(step)
        moved = gp_kernels.with_numbers(value, root, {path: number})
        return fit(model.set_params(**settings | {root: moved})).log_likelihood_

    for path, slopes in model.log_likelihood_gradient().items():
        for k, slope in enumerate(np.ravel(slopes)):
            difference = (likelihood(path, k, 1e-5) - likelihood(path, k, -1e-5)) / 2e-5
            assert slope == pytest.approx(difference, rel=1e-5, abs=1e-5), (path, k)
            checked += 1
    return checked


@pytest.mark.parametrize("method", ["exact", "sd", "sr", "fic"])
@pytest.mark.parametrize(
    ("kernel", "count"),
    [
        (RBF(0.8), 1),
        (RBF([0.7, 1.1]), 2),
        *((Matern([0.7, 1.1], nu), 2) for nu in (0.5, 1.5, 2.5)),
        (RationalQuadratic(0.7, 2), 2),
        (2 * Periodic(1.2, [1.5, 2.5]) * RBF(2) + Linear([2, 3]), 7),
        (Polynomial(3, [2, 3]) + RBF(0.5), 3),
        (Legendre({0: [1, 3], 1: [2, 0]}, [1, 2]) * RBF(2) + 2 * Legendre({1: [1]}, [1]), 2),
        (Custom(laplacian, (1.5, 0.7)), 2),
    ],
)
def test_gradients_match_finite_differences(kernel, count, method):
    model = GaussianProcess(kernel, 1.3, 0.3, "linear", fit_method=method, active_set=range(12))
    assert assert_gradient(model, lambda model: model.fit(X, Y, W)) == count + 2


def test_the_prior_models_gradient_matches_finite_differences():
    y = np.where(np.arange(60) < 20, Y, np.nan)
    model = batch.PriorGP(RBF([0.7, 1.1]), Matern(2.0), 1.3, 0.3, 0.1, 4.0)
    assert assert_gradient(model, lambda model: model.fit(X, y, W, prior=Z)) == 7


def test_what_is_given_stays_unless_it_is_only_a_start():
    kernel = RBF(3) * Periodic(period=6)
    held = GaussianProcess(kernel, noise=0.5).fit(X, Y)
    assert (held.noise_, held.kernel_.kernel, held.kernel_.other_kernel.period) == (0.5, RBF(3), 6)
    free = GaussianProcess(kernel, noise=0.5, fixed=["period"]).fit(X, Y)
    assert free.kernel_.other_kernel.period == 6 and 0.07 < free.noise_ < 0.13
    slopes = free.log_likelihood_gradient()
    close([slopes[path] for path in slopes if "period" not in path], 0, 1e-3)


def test_a_default_fit_does_not_depend_on_units_and_finds_a_short_wave():
    stretch, shift = np.array([3600, 1e-4]), np.array([1.7e9, 0])
    raw = GaussianProcess().fit(X * stretch + shift, Y * 1e6 + 1e9)
    expected = GaussianProcess().fit(X, Y).predict(QUERIES)
    close((raw.predict(QUERIES * stretch + shift) - 1e9) / 1e6, expected, 1e-6)
    x, y, _ = wave(150, 1)
    assert GaussianProcess().fit(x, y - np.sin(x[:, 0]) + np.sin(20 * x[:, 0])).noise_ < 0.15


def test_standardizing_equals_scaling_first():
    x, queries = X * [100, 0.1] + 7, QUERIES * [100, 0.1] + 7

    def scaled(points):
        return (points - x.mean(axis=0)) / x.std(axis=0, ddof=1)

    ours = GaussianProcess(RBF(1), basis="linear", standardize=True, inducing=x[:20]).fit(x, Y)
    plain = GaussianProcess(RBF(1), basis="linear", inducing=scaled(x[:20])).fit(scaled(x), Y)
    close(ours.predict(queries, True), plain.predict(scaled(queries), True), 1e-7)
    close(ours.beta_, plain.beta_, 1e-7)


@pytest.mark.parametrize(
    ("x", "y"), [([[1.0]], [3.0]), (np.ones((5, 2)), [1, 2, 3, 4, 5]), (X, 0 * Y + 3)]
)
@pytest.mark.parametrize("method", ["exact", "fic"])
def test_one_sample_and_constant_data(x, y, method):
    mean, std = GaussianProcess(basis="quadratic", fit_method=method).fit(x, y).predict(x, True)
    close(mean, 3, 1e-6)
    assert (std > 0).all()


def test_leave_one_out_equals_refitting():
    model = GaussianProcess(**GIVEN, basis="linear")
    residuals, effective = model.fit(X, Y, W).leave_one_out()
    hat = 0
    for i, row in enumerate(np.eye(60)):
        close(residuals[i], Y[i] - model.fit(X, Y, W * (1 - row)).predict(X[[i]])[0])
        hat += model.fit(X, row, W).predict(X[[i]])[0]
    close(effective, hat)


def test_intervals_and_losses():
    model = GaussianProcess(**GIVEN).fit(X, Y, W)
    expected = stats.norm(*model.predict(QUERIES, return_std=True)).interval(0.9)
    close(model.predict_interval(QUERIES, 0.9).T, expected)
    errors = Y - model.resubstitution_predict()
    close(errors, Y - model.predict(X))
    close(model.loss(X, Y), np.mean(errors**2))
    close(model.resubstitution_loss(), W @ errors**2 / W.sum())
    close(model.resubstitution_loss(lambda y, f, w: np.abs(y - f).max()), np.abs(errors).max())


@pytest.mark.parametrize("method", ["exact", "bcd", "sd", "fic"])
def test_a_compact_model_predicts_the_same_without_the_targets(method):
    x, y, _ = wave(300)
    model = GaussianProcess(**GIVEN, basis="none", predict_method=method, active_set_size=40)
    stored = pickle.dumps(model.fit(x, y).compact())
    assert y[-1].tobytes() in pickle.dumps(model) and y[-1].tobytes() not in stored
    assert (x[np.setdiff1d(range(300), model.active_set_)[0], 0].tobytes() in stored) == (
        method in ("exact", "bcd")
    )
    assert len(stored) < 40_000
    close(pickle.loads(stored).predict(QUERIES, True), model.predict(QUERIES, True), 1e-12)
    with pytest.raises(InputError, match="compact model"):
        pickle.loads(stored).resubstitution_loss()


@pytest.mark.parametrize("method", ["sgma", "entropy", "likelihood"])
def test_each_greedy_choice_is_the_best_by_brute_force(method):
    x, y, noise = X[:25], Y[:25], np.diag(0.04 / W[:25])

    def criterion(rows):
        if method == "entropy":
            own = np.ix_(rows, rows)
            return np.linalg.slogdet(np.eye(len(rows)) + K(x[rows]) / noise[own].diagonal())[1] / 2
        Q = K(x, x[rows]) @ np.linalg.solve(K(x[rows]), K(x[rows], x))
        if method == "sgma":
            return W[:25] @ Q.diagonal() / 1.3**2
        return stats.multivariate_normal(cov=Q + noise).logpdf(y)

    model = GaussianProcess(**GIVEN, basis="none", fit_method="sr", active_set_size=6)
    model.set_params(active_set_method=method).fit(x, y, W[:25])
    chosen, gains = model.active_set_.tolist(), model.active_set_history_[-1].gains
    for k in range(1, 6):
        best = max(criterion([*chosen[:k], i]) for i in set(range(25)) - set(chosen[:k]))
        close(criterion(chosen[: k + 1]), best, 1e-7)
        close(gains[k], best - criterion(chosen[:k]), 1e-7)


@pytest.mark.parametrize("method", ["sd", "sr", "fic"])
@pytest.mark.parametrize("selection", ["random", "sgma", "entropy", "likelihood"])
def test_selection_takes_turns_with_estimation(method, selection):
    x, y, _ = wave(300)
    weights = np.arange(300) >= 50
    model = GaussianProcess(fit_method=method, active_set_size=40, active_set_method=selection)
    history = model.fit(x, y, weights).active_set_history_
    assert len(history) == (1 if selection == "random" else 3)
    assert len(set(model.active_set_)) == 40 and model.active_set_.min() >= 50
    assert (history[-1].active_set == model.active_set_).all()
    assert history[-1][2:] == (model.kernel_, model.signal_, model.noise_, model.log_likelihood_)
    close(model.predict(QUERIES), np.sin(QUERIES.sum(axis=1)), 0.15)


def test_block_coordinate_descent_reaches_the_exact_solution():
    x, y, _ = wave(300)
    model = GaussianProcess(RBF(0.8), 1, 0.5, predict_method="bcd", bcd_tolerance=1e-9)
    descent = model.set_params(bcd_block_size=100, bcd_greedy=20).fit(x, y).bcd_
    close(
        model.predict(QUERIES, True),
        GaussianProcess(RBF(0.8), 1, 0.5).fit(x, y).predict(QUERIES, True),
        1e-7,
    )
    C, t = theirs.RBF(0.8)(x) + 0.25 * np.eye(300), y - model.beta_
    close(descent.gradient, C @ model.alpha_ - t, 1e-11)
    close(descent.objective, -t @ np.linalg.solve(C, t) / 2)
    assert descent.selection_counts.sum() == 100 * descent.iterations > 100
    with pytest.warns(ConvergenceWarning, match="bcd_iterations"):
        model.set_params(bcd_iterations=2).fit(x, y)


@pytest.mark.parametrize(
    ("arguments", "methods"),
    [({"fit_method": "fic"}, ("fic", "fic")), ({"bcd_block_size": 300}, ("sd", "bcd"))],
)
def test_large_fits_never_hold_an_n_by_n_matrix(arguments, methods):
    x, y, _ = wave(10_001, noise=0.5)
    tracemalloc.start()
    model = GaussianProcess(RBF(1), active_set_size=50, bcd_tolerance=0.5, **arguments).fit(x, y)
    model.predict(x, return_std=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (model.fit_method_, model.predict_method_) == methods
    assert peak < 8 * 10_001**2 / 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fit_method": "fitc"}, "fit_method must be one of"),
        ({"basis": "cubic"}, "basis must be one of"),
        ({"kernel": "rbf"}, "kernel must be a kernel"),
        ({"kernel": RBF}, "kernel must be a kernel"),
        ({"noise": -1}, "noise must be at least 0"),
        ({"fixed": ["sigma"]}, "fixed must be one of"),
        ({"beta": [1, 2]}, "each of 1 terms"),
        ({"basis": lambda x: x[0]}, "basis function must return"),
        ({"kernel": lambda a, b: a}, "kernel function must return"),
        ({"active_set": [60]}, "active_set must be"),
        ({"active_set_size": 0}, "active_set_size must be a whole number"),
        ({"inducing": [[1.0]]}, "inducing points lack the feature '1'"),
        ({"inducing": X, "fit_method": "exact", "predict_method": "exact"}, "'sr' and 'fic'"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        GaussianProcess(**arguments).fit(X, Y)


def test_a_kernel_that_is_no_covariance_is_refused():
    with pytest.raises(InputError, match="Mercer's condition"):
        GaussianProcess(lambda a, b: -(a @ b.T), 1, 0.1).fit(X, Y)


def test_scikit_learns_checks_with_estimation():
    check_estimator(GaussianProcess(), on_skip=None)


@pytest.mark.parametrize("twin", [batch.GaussianProcess, batch.KernelRidge, batch.PriorGP])
def test_a_precomputed_kernel_gives_what_its_function_does(twin):
    (x, y, _), queries, own = wave(40), wave(9, seed=1)[0], theirs.Matern(0.8)
    w = np.arange(40) % 3
    expected = twin(Matern(0.8)).fit(x, y, w).predict(queries)
    given = twin("precomputed").fit(own(x), y, w)
    np.testing.assert_allclose(given.predict(own(queries, x)), expected, rtol=0, atol=1e-6)
    scores = cross_val_score(given, own(x), y, cv=2), cross_val_score(twin(Matern(0.8)), x, y, cv=2)
    np.testing.assert_allclose(*scores, rtol=0, atol=1e-6)
    with pytest.raises(InputError, match="no values between new points"):
        given.predict(own(queries, x), return_std=True)
    with pytest.raises(InputError, match="must be square"):
        given.fit(own(x)[:, 1:], y)


@pytest.mark.parametrize("twin", [batch.GaussianProcess, batch.KernelRidge, batch.PriorGP])
@pytest.mark.parametrize(
    ("kernel", "fault"),
    [
        (lambda a, b: np.tanh(a @ b.T), "has the eigenvalue -"),
        (lambda a, b: theirs.RBF()(a, b + 0.1), "is not symmetric"),
    ],
    ids=["sigmoid", "lopsided"],
)
def test_a_kernel_that_fails_mercers_condition_is_refused(twin, kernel, fault):
    x, y, _ = wave(40)
    for model, given in ((twin(kernel), x), (twin("precomputed"), kernel(x, x))):
        with pytest.raises(InputError, match=f"fails Mercer's condition.*{fault}"):
            model.fit(given, y)
