import json
import math
import os
import zipfile

import numpy as np
import pytest
from support import assert_exact, assert_same, wave

from streamlearn import RBF, InputError, Polynomial, PriorSVR, load
from streamlearn.registry import from_bytes, from_config

X, Y, Z = wave(12)


@pytest.fixture
def saved(tmp_path):
    model = PriorSVR(RBF([1, math.inf]), Polynomial(3), C=np.float32(2), window=np.int64(20))
    model.learn_many(X, Y, prior=Z, ids=range(12))
    model.save(tmp_path / "m.slm")
    return model, tmp_path / "m.slm"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in members.items():
            archive.writestr(member, data)


def test_a_file_keeps_settings_and_samples(saved):
    model, path = saved
    loaded = load(path)
    assert (loaded.settings, loaded.samples()) == (model.settings, model.samples())
    assert_same(loaded, model, X)


def test_a_cut_or_altered_file_is_refused_or_unharmed(saved):
    model, path = saved
    data = path.read_bytes()
    for i in range(len(data)):
        for damaged in (data[:i], data[:i] + bytes([data[i] ^ 0x55]) + data[i + 1 :]):
            try:
                loaded = from_bytes(damaged)
            except InputError:
                continue
            assert (loaded.config, loaded.samples()) == (model.config, model.samples())


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("streamlearn.json", lambda d: json.dumps(json.loads(d) | {"format": 2}), "upgrade"),
        ("streamlearn.json", lambda d: d.replace(b"PriorSVR", b"os.system"), "learner must be"),
        ("streamlearn.json", lambda d: d.replace(b'["0", "1"]', b'["0"]'), "do not match"),
        ("0/table.f64", lambda d: np.float64("nan").tobytes() + d[8:], "finite"),
        ("0/warm.f64", lambda d: d[:96], "do not match"),
    ],
)
def test_a_well_formed_but_wrong_file_is_refused(saved, name, change, message):
    rewrite(saved[1], name, change)
    with pytest.raises(InputError, match=message):
        load(saved[1])


def test_the_stored_solution_is_only_a_hint(saved):
    rewrite(saved[1], "0/warm.f64", lambda d: np.tile([np.nan, 1e300, -0.3], 8).tobytes())
    assert_exact(load(saved[1]))


def test_a_failed_save_keeps_the_old_file(saved, monkeypatch):
    model, path = saved
    before = path.read_bytes()
    model.forget_one(0)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*m\.slm"):
        model.save(path)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before


def test_saving_keeps_a_private_file_private(saved):
    model, path = saved
    path.chmod(0o600)
    model.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_misspelt_setting_is_named():
    with pytest.raises(InputError, match="no setting 'lengthscale'"):
        from_config({"kernel": {"type": "Matern", "lengthscale": 1}})
