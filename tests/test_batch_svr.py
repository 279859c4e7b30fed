"""The twins, judged by solvers from elsewhere."""

import clarabel
import numpy as np
import pytest
import sklearn.svm
from scipy import optimize, sparse
from sklearn.gaussian_process import kernels
from support import wave

from streamlearn import RBF, Linear, Matern, batch
from streamlearn.solvers.intercepts import midpoints


def primal_by_clarabel(K, K_g, y, z, w, s):
    """Minimise over w, w_g, b, b_g and the slacks, with explicit feature maps. Return f and g."""

    def feature_map(gram):
        values, vectors = np.linalg.eigh(gram)
        return (vectors * np.sqrt(values.clip(0)))[:, values > 1e-14]

    phi, psi, one = feature_map(K), feature_map(K_g), np.ones((len(y), 1))
    f, g = np.hstack([phi, 0 * psi, one, 0 * one]), np.hstack([0 * phi, psi, 0 * one, one])
    real = ~np.isnan(y)
    terms = [
        (real, f, y, s["C"], s["epsilon"]),
        (real & ~np.isnan(z), g, z - y, s["C_bias"], s["epsilon_bias"]),
        (~real, f + g, z, s["C_prior"], s["epsilon_prior"]),
    ]
    A = np.vstack([design[rows] for rows, design, *_ in terms])
    t = np.concatenate([target[rows] for rows, _, target, *_ in terms])
    cost = np.concatenate([C * w[rows] for rows, *_, C, _ in terms])
    tube = np.concatenate([np.full(rows.sum(), epsilon) for rows, *_, epsilon in terms])
    penalty = [1.0] * phi.shape[1] + [s["bias_penalty"]] * psi.shape[1] + [0.0] * (2 + len(t))
    slack = -np.eye(len(t))

    options = clarabel.DefaultSettings()
    options.verbose = False
    options.tol_gap_abs = options.tol_gap_rel = 1e-15
    options.iterative_refinement_abstol = options.iterative_refinement_reltol = 1e-15
    options.tol_feas, options.tol_ktratio = 1e-14, 1e-10
    options.static_regularization_constant = 1e-13
    solution = clarabel.DefaultSolver(
        sparse.diags(penalty, format="csc"),
        np.r_[np.zeros(A.shape[1]), cost],
        sparse.csc_matrix(np.block([[A, slack], [-A, slack], [0 * A, slack]])),
        np.r_[t + tube, tube - t, 0 * t],
        [clarabel.NonnegativeConeT(3 * len(t))],
        options,
    ).solve()
    found = np.array(solution.x)[: A.shape[1]]
    return f @ found, g @ found


@pytest.mark.parametrize("seed", range(24))
def test_the_twin_solves_the_primal(seed):
    rng = np.random.default_rng(seed)
    X, y, z = wave(45, d=1 + seed % 3, seed=seed)
    X[30:35] = X[:5]
    y[18:], z[:4] = np.nan, np.nan
    w = rng.uniform(0.5, 2, 45)  # uneven, so that the intercepts are unique
    s = {name: rng.choice([0.3, 3, 100]) for name in ("C", "C_bias", "C_prior")}
    s |= {name: rng.choice([0, 0.02, 0.1]) for name in ("epsilon", "epsilon_bias", "epsilon_prior")}
    s["bias_penalty"] = rng.choice([0.1, 1, 30])
    bias_kernel, K_g = [
        (Matern(2, 1.5), kernels.Matern(2, nu=1.5)(X)),
        (Linear(1, centre=0), X @ X.T),
    ][seed % 2]

    twin = batch.PriorSVR(RBF(0.8), bias_kernel, **s).fit(X, y, w, prior=z)
    f, g = primal_by_clarabel(kernels.RBF(0.8)(X), K_g, y, z, w, s)
    np.testing.assert_allclose([twin.predict(X), twin.predict_bias(X)], [f, g], atol=1e-6, rtol=0)


@pytest.mark.parametrize("C", [0.01, 1, 10])
def test_the_plain_twin_agrees_loosely_with_libsvm(C):
    X, y, _ = wave(150)
    libsvm = sklearn.svm.SVR(gamma=0.5, C=C, epsilon=0.1, tol=1e-9).fit(X, y)
    ours = batch.SVR(RBF(1), C, 0.1).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), libsvm.predict(X), atol=1e-4)


def midpoints_by_linear_program(U, r, epsilon, C):
    slack, bounds = -np.eye(len(r)), [(None, None)] * 2 + [(0, None)] * len(r)
    A, b, cost = (
        np.block([[U, slack], [-U, slack]]),
        np.r_[r + epsilon, epsilon - r],
        np.r_[0, 0, C],
    )
    best = optimize.linprog(cost, A, b, bounds=bounds).fun
    ends = [
        optimize.linprog(sign * axis, [*A, cost], [*b, best + 1e-10], bounds=bounds).x[:2]
        @ axis[:2]
        for axis in np.eye(len(cost))[:2]
        for sign in (1, -1)
    ]
    return np.reshape(ends, (2, 2)).mean(axis=1), np.ptp(np.reshape(ends, (2, 2)), axis=1).max()


def test_both_intercept_rules_agree_with_a_linear_program():
    rng, not_unique = np.random.default_rng(0), 0
    for _ in range(120):
        n = rng.integers(2, 7)
        y, z = rng.integers(0, 5, (2, n)).astype(float)
        lacking = rng.integers(0, 3, n)
        lacking[:2] = 0, rng.integers(1, 3)
        y[lacking == 1], z[lacking == 0] = np.nan, np.nan
        w, epsilon = rng.choice([0.1, 0.2, 0.3], n), rng.choice([0, 0.25, 1])
        targets = np.array([y, z - y, np.where(np.isnan(y), z, np.nan)])
        kinds, sample = np.nonzero(~np.isnan(targets))
        r, C, tubes = targets[kinds, sample], w[sample], np.full(len(kinds), epsilon)
        U = np.array([[1, 0], [0, 1], [1, 1]])[kinds]
        expected, width = midpoints_by_linear_program(U, r, tubes, C)
        not_unique += width > 0.1

        assert midpoints(kinds, r, tubes, -C, C) == pytest.approx(expected, abs=1e-7)
        # At one point, the kernels are constants and only the intercepts are left.
        X = np.zeros((n, 1))
        twin = batch.PriorSVR(None, None, 1, 1, 1, epsilon, epsilon, epsilon).fit(X, y, w, prior=z)
        assert [twin.predict(X)[0], twin.predict_bias(X)[0]] == pytest.approx(expected, abs=1e-7)
    assert not_unique > 40
