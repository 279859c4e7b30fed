import numpy as np
import pytest
from scipy.optimize import approx_fprime
from support import assert_exact, assert_same, wave

from streamlearn import (
    RBF,
    SVR,
    GaussianProcess,
    InputError,
    Linear,
    Matern,
    Models,
    Periodic,
    Polynomial,
    Predict,
    PriorSVR,
    load,
    tune,
)
from streamlearn.registry import LEARNERS, from_config
from streamlearn.tuning import averaging, posterior
from streamlearn.tuning.kinds import KINDS, Kind, Shape
from streamlearn.tuning.projection import Projection
from streamlearn.tuning.surrogate import Data, Surrogate, standard

X, Y, Z = wave(600, noise=0.03)
TRUTH = np.sin(X.sum(axis=1))
NAMES = "PriorSVR", "SVR", "PriorGP", "GaussianProcess", "SparseGaussianProcess", "KernelRidge"
TUNABLE = {name: LEARNERS[name] for name in NAMES}


def filled(learner, y=Y, z=Z, n_real=20, n_prior=100, **arguments):
    model, n = learner(**arguments), n_real + n_prior
    if model.takes_prior:
        model.learn_many(X[:n], np.where(np.arange(n) < n_real, y[:n], np.nan), prior=z[:n])
    else:
        model.learn_many(X[:n_real], y[:n_real])
    return model


def error(model, **prior):
    return np.sqrt(np.mean((model.predict_many(X, **prior) - TRUTH) ** 2))


@pytest.mark.parametrize("learner", TUNABLE.values(), ids=TUNABLE)
def test_tuning_helps_stays_exact_and_fixes_every_setting(learner):
    model = filled(learner, n_real=40, window=100)
    model.apply([Predict(X[0], id="q", hold=True)])
    tuned = tune(model)
    assert (tuned.samples(), tuned.n_held, tuned.window) == (model.samples(), 1, 100)
    assert error(tuned) < 0.8 * error(model)
    assert_exact(tuned)
    assert tuned.verify().condition <= 1e6
    assert from_config(tuned.config).config == tuned.config
    free = {name for name, value in tuned.config.items() if value is None}
    assert free <= {"prior_window"}


def test_the_result_depends_on_neither_order_nor_earlier_settings():
    model, other = filled(PriorSVR), PriorSVR(Linear(), C=5, prior_scale=3)
    for sample in reversed(model.samples()):
        other.learn_one(sample.x, sample.y, prior=sample.prior)
    assert tune(model).config == tune(other).config


@pytest.mark.parametrize("scale", [1e-6, 0.1, 10, 40, 1e6])
def test_a_prior_in_other_units_is_scaled(scale):
    tuned = tune(filled(PriorSVR, z=Z / scale + 7))
    assert tuned.prior_scale == pytest.approx(scale, rel=0.05)
    assert max(error(tuned), error(tuned, prior=Z / scale + 7)) < 0.05


@pytest.mark.parametrize("n_prior", [0, 100])
def test_gross_outliers_do_little_harm(n_prior):
    wrong = Y + 8 * np.isin(np.arange(600), [3, 11])
    assert error(tune(filled(PriorSVR, wrong, n_prior=n_prior)), prior=Z) < 0.06


def test_a_useless_prior_does_no_harm():
    useless = np.cos(5 * X[:, 0] * X[:, 1])
    tuned, plain = (tune(filled(learner, z=useless, n_real=30)) for learner in (PriorSVR, SVR))
    assert max(error(tuned), error(tuned, prior=useless)) < 1.1 * error(plain)
    assert tuned.kernel == plain.kernel


def test_two_measurements_do_not_tilt_the_prior():
    """They lie close together, where the bias happens to be steep."""
    x = np.r_[0.48, 0.52, np.linspace(0, 1, 60)]
    truth = np.sin(9 * x)
    z = truth + 1 + 0.1 * np.sin(40 * (x - 0.5))
    model = PriorSVR()
    model.learn_many(x[:, None], np.r_[truth[:2], [np.nan] * 60], prior=z)
    corrected = tune(model).predict_many(x[:, None], prior=z)
    assert np.std(corrected - truth) < 2 * np.std(z - truth)


def test_thousands_of_samples_stay_inside_the_exact_range_in_any_order():
    x, y, z = wave(3200, noise=0.03)
    y[300:] = np.nan
    models = PriorSVR(), PriorSVR()
    for model, order in zip(models, (slice(None), slice(None, None, -1)), strict=True):
        model.learn_many(x[order], y[order], prior=z[order])
    tuned, other = map(tune, models)
    assert tuned.config == other.config and len(tuned.samples()) == 3200
    assert np.std(tuned.predict_many(x) - np.sin(x.sum(axis=1))) < 0.015
    verdict = tuned.verify()
    assert verdict.ok and verdict.condition <= 2e5


@pytest.mark.parametrize("learner", [k for k in TUNABLE.values() if k.takes_prior])
@pytest.mark.parametrize("n_real", [0, 1, 2, 4])
def test_no_or_few_real_samples(learner, n_real):
    tuned = tune(filled(learner, z=TRUTH, n_real=n_real))
    assert error(tuned) < 0.1
    assert_exact(tuned)


@pytest.mark.parametrize("learner", TUNABLE.values(), ids=TUNABLE)
@pytest.mark.parametrize(
    "samples",
    [[(1, 5)], [(1, 5)] * 8, [(1, y) for y in range(8)], [(x, 5e9) for x in range(8)]],
    ids=["one", "repeats", "constant x", "constant y"],
)
def test_degenerate_samples(learner, samples):
    model = learner()
    for x, y in samples:
        model.learn_one([x], y)
    tuned = tune(model)
    assert tuned.predict_one([1]) == pytest.approx(np.mean(samples, axis=0)[1])
    assert_exact(tuned)


def test_noise_free_data_stays_inside_the_exact_range():
    tuned = tune(filled(PriorSVR, TRUTH, n_prior=400))
    assert error(tuned) < 2e-3
    assert_exact(tuned)
    assert_same(tuned, tuned.to_batch(), X)


def test_measurements_that_lie_close_together_do_not_spoil_the_prior():
    rng = np.random.default_rng(0)
    for centre in X[:5]:
        x = np.r_[centre + rng.normal(0, 0.02, (12, 2)), X[:100]]
        truth, model = np.sin(x.sum(axis=1)), PriorSVR()
        y = np.where(np.arange(112) < 12, truth + rng.normal(0, 0.03, 112), np.nan)
        model.learn_many(x, y, prior=truth + 1)
        assert error(tune(model)) < TRUTH.std() / 4


def test_a_tuned_polynomial_stays_exact_when_later_samples_lie_far_away():
    tuned = tune(filled(PriorSVR, z=TRUTH + X[:, 0] ** 4, window=50))
    assert "Polynomial" in repr(tuned.bias_kernel)
    tuned.learn_many(X[:60] + np.geomspace(1, 1e6, 60)[:, None], Y[:60], prior=Z[:60])
    assert_exact(tuned)


def test_a_composed_kernel_keeps_its_form():
    t = np.linspace(0, 10, 60)
    model = GaussianProcess(Periodic(period=1.98) + RBF())
    model.learn_many(t[:, None], np.sin(np.pi * t) + t / 5)
    assert tune(model).predict_one([11.5]) == pytest.approx(1.3, abs=0.05)


def test_a_composed_kernel_may_name_a_sparse_feature_that_no_sample_has():
    model = GaussianProcess(RBF() * Linear({"t": 1, "b": 1}, {"t": 0, "b": 1}), sparse=True)
    model.learn_many({"t": X[:30, 0]}, np.sin(X[:30, 0]))
    assert tune(model).predict_one({"t": 0.5}) == pytest.approx(np.sin(0.5), abs=0.01)


def test_what_cannot_be_tuned_is_refused():
    with pytest.raises(InputError, match="no samples"):
        tune(SVR())
    for model in [Models(SVR()), *(LEARNERS[name]() for name in LEARNERS.keys() - TUNABLE)]:
        with pytest.raises(InputError, match=f"one SVR.* not {type(model).__name__}"):
            tune(model)


@pytest.mark.parametrize(
    "families", [[RBF()], [Matern(nu=2.5)], [Linear()], [RBF(), Polynomial(2, limit=1)]], ids=repr
)
def test_the_surrogates_gradient_matches_finite_differences(families):
    data = Data(X[:15], Y[:15], 1 + np.arange(15) % 3, Z[:15])
    logs = np.append([0.2, 1, -0.3, 0.5, 0.1, -1][: 3 * len(families)], -2)
    expected = approx_fprime(logs, lambda at: Surrogate(families, data, at).evidence, 1e-6)
    assert Surrogate(families, data, logs).gradient() == pytest.approx(expected, rel=1e-3)


def test_the_average_equals_a_weighted_sum_over_gaussian_processes_drawn_from_the_prior(
    monkeypatch,
):
    options = [Shape(Linear((2, 1)), "straight", 1 / 2), Shape(RBF((1, 2)), "curved")]
    monkeypatch.setitem(KINDS, "straight", Kind(0.5, main=6, lesser=2, term=1))
    monkeypatch.setitem(KINDS, "curved", Kind(1.0, main=1, lesser=4))
    monkeypatch.setattr(averaging, "shapes", lambda *_: options)
    monkeypatch.setattr(posterior, "_STEPS", 3_000_000)
    monkeypatch.setattr(posterior, "_DRAWS", 60_000)
    x, t, w, u = data = Data(X[:7], Y[:7], 1.0 + np.arange(7) % 3, Y[:7] + X[7:14, 0])
    mode = Surrogate([RBF()], data, np.zeros(4))
    found = averaging.average(mode, mode, 0.0, X[20:25], span=2.0)

    rng, n = np.random.default_rng(0), 200_000
    kernels = [option.kernel.covariance(standard(2)) for option in options]
    spreads = [(k(X[20:25], X[20:25]) * (np.eye(5) - 1 / 5)).sum() / 5 for k in kernels]
    K = np.array([k(np.r_[x, found.probes], x) / v for k, v in zip(kernels, spreads, strict=True)])
    noisy = rng.normal(size=(n, 1))
    term, count = np.divmod(rng.choice(8, n, p=posterior._COUNTS.ravel()), 4)
    filled = np.c_[term, np.arange(3) < count[:, None]]
    curved = rng.random((n, 4)) < [0, 0.25, 0.8, 0.8]
    sizes = 2 * np.where(curved, 1, 0.5) * np.exp(rng.normal(size=(n, 4)) + 0.6 * noisy)
    sizes *= filled * np.repeat([1, posterior._LESSER_SIZE], 2)
    variances = np.array([(sizes**2 * (curved == k)).sum(axis=1) for k in (0, 1)]).T
    sloped = rng.random(n) < np.take(posterior._SLOPED, np.where(count, 2, term))
    slope = (sloped * posterior._USUAL_SLOPE * rng.lognormal(0, posterior._SLOPE_DOUBT, n)) ** 2
    covariance = np.tensordot(variances, K, 1) + 1e4
    A = covariance[:, :7] + slope[:, None, None] * np.outer(u, u)
    A += (2 * 0.065 * np.exp(1.2 * noisy))[..., None] ** 2 * np.diag(1 / w)
    alpha = np.linalg.solve(A, t)
    chances = np.exp(-(alpha @ t + np.linalg.slogdet(A)[1]) / 2)
    results = np.c_[slope * (alpha @ u), np.einsum("npi,ni->np", covariance[:, 7:], alpha)]
    expected = np.average(results, axis=0, weights=chances)
    assert [found.slope, *found.mean] == pytest.approx(expected, abs=0.02)  # both are sampled


def test_a_bias_of_two_shapes_is_learnt_from_few_samples():
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, (500, 4))
    truth = np.sin(2 * x[:, 0] + x[:, 1]) + x[:, 2] * x[:, 3]
    z = truth + 2 * x[:, 1] ** 4 - x[:, 3]
    model = PriorSVR()
    y = np.where(np.arange(220) < 20, truth[:220] + rng.normal(0, 0.02, 220), np.nan)
    model.learn_many(x[:220], y, prior=z[:220])
    tuned = tune(model)
    assert np.sqrt(np.mean((tuned.predict_many(x) - truth) ** 2)) < 0.025
    assert_exact(tuned)
    assert tune(tuned).config == tuned.config


@pytest.mark.parametrize(("slope", "unknowns"), [(0, 1), (2, 2)], ids=["constant", "one feature"])
def test_a_simple_bias_is_learnt_nearly_as_well_as_if_its_form_were_known(slope, unknowns):
    rng, errors = np.random.default_rng(0), []
    for _ in range(10):
        x = rng.uniform(-1, 1, (400, 6))
        truth = np.sin(2 * x[:, 0]) + x[:, 1]
        y, z = truth + rng.normal(0, 0.1, 400), truth + 1 + slope * x[:, 4]
        model = PriorSVR()
        model.learn_many(x[:80], np.where(np.arange(80) < 20, y[:80], np.nan), prior=z[:80])
        errors.append(tune(model).predict_many(x, prior=z) - truth)
    least_squares = 0.1 * np.sqrt(unknowns / 20)  # its expected error, given the form
    assert np.sqrt(np.mean(np.square(errors))) < 1.5 * least_squares


def hills(x):
    return np.sin(4 * x[:, 0]) * np.cos(3 * x[:, 1]) + np.cos(5 * x[:, 1])


FAULTS = {
    "shifted": lambda x: hills(x + np.array([0.08, -0.05])),
    "stretched": lambda x: hills(x * [0.9, 1.1]),
    "a term halved": lambda x: hills(x) - np.cos(5 * x[:, 1]) / 2,
    "right at one end": lambda x: hills(x) / (1 + (x[:, 0] + 1) ** 2 / 8),
}


@pytest.mark.parametrize("learner", [TUNABLE["PriorSVR"], TUNABLE["PriorGP"]])
@pytest.mark.parametrize("simulator", FAULTS.values(), ids=FAULTS)
def test_a_bias_as_rough_as_the_truth_is_learnt_from_the_priors_own_shape(
    learner, simulator, tmp_path
):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (500, 2))
    y = np.where(np.arange(200) < 15, hills(x[:200]) + rng.normal(0, 0.02, 200), np.nan)
    model, far = learner(window=40), 1e3 * x + [5e4, 0]
    model.learn_many(far[:200], y, prior=simulator(x[:200]))
    tuned = tune(model)
    assert np.std(tuned.predict_many(far) - hills(x)) < np.std(simulator(x) - hills(x)) / 4
    tuned.save(tmp_path / "tuned.slm")
    assert load(tmp_path / "tuned.slm").config == tuned.config
    assert_same(tuned, tuned.to_batch(), far)
    tuned.learn_many(far[:60] * np.geomspace(1, 1e6, 60)[:, None], Y[:60], prior=Z[:60])
    assert_exact(tuned)


def test_a_projection_spans_the_polynomials_that_it_is_given():
    projection = Projection(X[:100], [1, 0], np.array([0.6, 0.4]))
    a, b = projection.points.T
    values = np.c_[a**3 * b, a - b**2]
    K = projection.spanned(values).covariance(standard(2))(X[:100], X[:100])
    values, centring = values[:100], np.eye(100) - 1 / 100
    found, expected = (centring @ k @ centring for k in (K, values @ values.T))
    assert found / found.trace() == pytest.approx(expected / expected.trace(), abs=1e-3)


def test_leave_one_out_equals_batch_fits_without_each_sample():
    model = filled(PriorSVR, n_real=12, n_prior=30, window=12)
    y, expected = np.where(np.arange(42) < 12, Y[:42], np.nan), []
    for i in range(12):
        rest = np.arange(42) != i
        twin = model.to_batch().fit(X[:42][rest], y[rest], prior=Z[:42][rest])
        expected.append(y[i] - twin.predict(X[[i, i]], prior=[np.nan, Z[i]]))
    found = model.leave_one_out(), model.leave_one_out(corrected=True)
    np.testing.assert_allclose(np.transpose(found), expected, atol=1e-7)
    model.learn_one(X[50], 9.0)
    assert model.leave_one_out()[-1] > 7 and np.isnan(model.leave_one_out(corrected=True)[-1])


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_as_they_say(level):
    points, y, z = wave(4000, noise=0.2)
    model = PriorSVR()
    model.learn_many(points[:400], y[:400], prior=z[:400])
    z[::2] = np.nan
    lower, upper = model.predict_interval_many(points, level, prior=z)
    assert np.mean(((lower < y) & (y < upper))[400:]) == pytest.approx(level, abs=0.04)
    assert model.predict_interval_one(points[0], level) == pytest.approx((lower[0], upper[0]))
    corrected = model.predict_interval_one(points[1], level, prior=z[1])
    assert corrected == pytest.approx((lower[1], upper[1]))


def test_too_few_samples_give_an_endless_interval():
    assert filled(SVR, n_real=8).predict_interval_one(X[0]) == (-np.inf, np.inf)
    assert np.isfinite(filled(SVR, n_real=9).predict_interval_one(X[0])).all()
    with pytest.raises(InputError, match="level"):
        SVR().predict_interval_one(X[0], 95)
