"""Files that users stored in format 1 open, whole, for ever. Never write these files again."""

import json

import numpy as np
import pytest
from support import ROOT, outputs

from streamlearn import (
    RBF,
    Label,
    Legendre,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    RationalQuadratic,
    load,
)
from streamlearn.registry import LEARNERS

FOLDER = ROOT / "tests" / "format_1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))
EVERY_KERNEL = (
    RBF({"a": 2, "b": np.inf}) * Periodic(2, {"a": 3, "b": 5})
    + 0.5 * Matern(2, 2.5)
    + RationalQuadratic(alpha=2) * Linear(limit=1)
    + Polynomial(3, 4, 0.5, {"a": 0, "b": 1})
    + Legendre({"a": [1, 3], "b": [2, 0]}, [[1, 0.5], [0, 2]], {"a": (-2, 1)})
    + Legendre({"b": [1, 2]}, [1, 0.5])
)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learners_file(name):
    model, expected = load(FOLDER / f"{name}.slm"), EXPECTED[name]
    assert (type(model), model.n_samples, model.n_held) == (LEARNERS[name], 12, 1)
    if model.forgets:
        assert [[*sample] for sample in model.samples()] == EXPECTED[expected["samples"]]
    np.testing.assert_allclose(outputs(model, EXPECTED["queries"]), expected["outputs"], atol=1e-6)
    model.apply([Label("waits", "hot" if model.classifies else 1.0)])
    assert model.n_samples == 13


def test_a_file_with_every_kernel():
    model = load(FOLDER / "kernels.slm")
    assert model.kernel == EVERY_KERNEL
    np.testing.assert_allclose(outputs(model, EXPECTED["queries"]), EXPECTED["kernels"], atol=1e-6)


@pytest.mark.parametrize("name", ["Models.slm", "state"])
def test_a_collection_and_a_consumers_state(name):
    models = load(FOLDER / name)
    assert sorted(models) == ["Zürich", "north"]
    for model in models.values():
        assert [[*sample] for sample in model.samples()] == EXPECTED["with priors"]
        assert model.n_held == 1
