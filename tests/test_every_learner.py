"""Each learner runs from a model.toml through the commands, or is told why it cannot."""

import inspect
import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import parsed, targets, wave

from streamlearn import Add
from streamlearn.registry import LEARNERS, from_config
from streamlearn.simulations.tuning import TUNABLE

# One of each kind: with a prior, exact or one-pass, and of numbers or of classes.
REPORTED = {(k.takes_prior, k.forgets, k.classifies): name for name, k in LEARNERS.items()}.values()


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_goes_through_the_commands(command, name):
    expected = from_config({"learner": name})
    X, y, _ = wave(24)
    X, y = pd.DataFrame(X, columns=["a", "b"]), targets(expected, y)
    X.assign(y=y).to_csv("t.csv", index=False)
    Path("m.toml").write_text(f'learner = "{name}"')
    rows = X.to_dict("records")
    expected.apply(map(Add, rows, y, strict=True))

    report = "--report r.html" * (name in REPORTED)
    out, _ = command(f"replay t.csv --target y --config m.toml --save m.slm {report}")
    assert "23 predictions" in out
    assert ("accuracy" if expected.classifies else "RMSE") in out
    if report:
        page = Path("r.html").read_text("utf-8")
        assert "Error over time" in page
        assert ("Gap to batch" in page) == ("checks passed" in page) == expected.forgets

    assert f"{name}, 1 model\nFeatures: a, b" in command("inspect m.slm")[0]
    assert json.loads(command("inspect m.slm --json")[0])["models"]["default"]["n_real"] == 24

    written = [row["prediction"] for row in parsed(command("predict m.slm t.csv")[0])]
    if expected.classifies:
        assert written == [*map(expected.predict_one, rows)]
    else:
        np.testing.assert_allclose(
            [*map(float, written)], [*map(expected.predict_one, rows)], atol=1e-6
        )

    if expected.forgets:
        assert command("verify m.slm")[0].endswith("ok: 1 model\n")
    else:
        assert f"{name} is one-pass" in command("verify m.slm", 2)[1]
        assert "keeps no ids" in command("replay t.csv --target y --id a --config m.toml", 2)[1]

    if name in TUNABLE:
        assert tomllib.loads(command("tune t.csv --target y --config m.toml")[0])["learner"] == name
    else:
        for line in ("tune t.csv", "replay t.csv --tune-after 30"):
            _, err = command(f"{line} --target y --config m.toml", 2)
            assert err.startswith(f"streamlearn: {name} cannot be tuned")


@pytest.mark.parametrize("kind", LEARNERS.values())
def test_help_can_read_every_public_signature(kind):
    methods = dict(inspect.getmembers(kind, inspect.isfunction))
    signatures = {name: inspect.signature(f) for name, f in methods.items() if name[0] != "_"}
    assert "x" in signatures["learn_one"].parameters
