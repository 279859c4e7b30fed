"""A file that is well formed but says anything at all gets a clear error, or a sound model."""

import io
import json
import random
import zipfile

import numpy as np
import pytest
from support import targets, wave

from streamlearn import Models, Predict, StreamlearnError
from streamlearn.registry import LEARNERS, from_bytes

X, MEASURED, _ = wave(12)
ODD = [
    *(None, True, 0, 1, 3, -1, 0.5, 1e-300, 1e300, 2**31, 2**70, float("inf"), float("nan")),
    *("", "0", "a", "\ud800", "RBF", "precomputed", [], [0], [[]], ["0", "0"], [2, 2**40], {}),
    *({"0": 1}, {"type": "Sum"}, {"type": "Polynomial", "degree": 20}, {"type": ["RBF"]}),
    *({"type": "Legendre"}, {"type": "Legendre", "degrees": {"0": [127]}, "weights": [[1e100]]}),
]
ODD_NUMBERS = [0, -1, 0.5, 2, 1e3, 1e-320, 1e99, -1e99, 1e300, np.inf, np.nan]


def members(learner, folder):
    model = learner()
    model.learn_many(X, targets(learner, MEASURED), ids=range(12))
    model.apply([Predict([0.5, 0.5], id="waits", hold=True)])
    model.save(folder / "m.slm")
    with zipfile.ZipFile(folder / "m.slm") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def places(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def altered(parts, rng):
    parts, name = dict(parts), rng.choice(["streamlearn.json"] * 3 + [*parts])
    if name.endswith("json"):
        header = json.loads(parts[name])
        owner, key = rng.choice([*places(header)])
        if rng.random() < 0.1:
            del owner[key]
        else:
            owner[key] = rng.choice(ODD)
        parts[name] = json.dumps(header)
    elif len(values := np.frombuffer(parts[name]).copy()):
        values[rng.randrange(len(values))] = rng.choice(ODD_NUMBERS)
        parts[name] = values.tobytes()
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return data.getvalue()


def use(model, y):
    x = dict.fromkeys(model.features, 0.25)
    prediction = model.predict_one(x)
    assert model.classifies or np.isfinite(prediction)
    assert model.settings and model.n_samples >= 0
    model.learn_one(x, y)
    if model.forgets:
        verdict = model.verify()
        assert verdict.ok or verdict.condition > 1e6, verdict


@pytest.mark.filterwarnings("ignore::streamlearn.ConditionWarning")
@pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)
def test_an_altered_file_is_refused_or_sound(learner, tmp_path, seeds=range(120)):
    parts, used = members(learner, tmp_path), 0
    for seed in seeds:
        try:
            loaded = from_bytes(altered(parts, random.Random(seed)))
            for model in loaded.values() if isinstance(loaded, Models) else [loaded]:
                use(model, targets(learner, 1.0))
                used += 1
        except StreamlearnError:
            pass
    assert 0.1 < used / len(seeds) < 0.9
