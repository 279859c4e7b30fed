"""A replay scores what a model could have known, beside baselines that knew the same."""

import math
from datetime import timedelta

import numpy as np
import pytest

from streamlearn import SVR, Add, InputError, Label, Models, Predict, PriorSVR, Remove, tune
from streamlearn.connectors import Columns, Record, feed, from_iterable
from streamlearn.simulations import replay as replay_module
from streamlearn.simulations.replay import replay
from streamlearn.simulations.schedule import Schedule

BIAS = "prior minus its mean bias"


def rmse(errors):
    return pytest.approx(math.sqrt(np.mean(np.square(errors))), abs=1e-6)


def table(rows, **columns):
    return from_iterable(rows, Columns("y", features=["x"], **columns))


def order(times, delay, models=None):
    """The schedule of real samples at these times: "?2" asks row 2, and "+2" learns it."""
    names = models or "a" * len(times)
    records = [
        Record(Add([0], 1.0, model=name), row, time)
        for row, (time, name) in enumerate(zip(times, names, strict=True))
    ]
    steps = Schedule(delay, takes_prior=True).steps(records)
    return " ".join(f"{'?' if step.probe else '+'}{step.row}" for step in steps)


@pytest.mark.parametrize("chunk", [1, 7, 512])
def test_a_replay_equals_a_loop_of_predict_then_learn(monkeypatch, chunk):
    monkeypatch.setattr(replay_module, "CHUNK", chunk)
    rng = np.random.default_rng(0)
    stream = [
        ({"x": x}, math.sin(x) + 0.1 * noise, {"prior": math.sin(x) + 1 + x / 4})
        for x, noise in rng.normal(size=(40, 2)).tolist()
    ]
    looped, errors, biases = PriorSVR(window=20), [], []
    for x, y, extras in stream:
        prior = extras["prior"]
        if biases:
            guesses = (looped.predict_one(x, prior=prior), prior, prior - np.mean(biases))
            errors.append([guess - y for guess in guesses])
        looped.learn_one(x, y, prior=prior)
        biases.append(prior - y)

    result = replay(PriorSVR(window=20), stream)
    assert (result.rows, result.with_prior.rows, result.without_prior) == (40, 39, None)
    for name, column in zip(("model", "prior as is", BIAS), np.transpose(errors), strict=True):
        assert result.with_prior.errors[name].rmse == rmse(column)
        assert result.with_prior.errors[name].mae == pytest.approx(np.abs(column).mean(), abs=1e-6)


def test_rows_without_a_prior_meet_a_running_mean_of_their_own_model():
    rows = [{"g": g, "x": 0, "y": y} for g, y in zip("ababa", (1, 10, 3, 14, 8), strict=True)]
    result = replay(Models(PriorSVR()), table(rows, by="g"))
    assert result.with_prior is None
    assert result.without_prior.errors["running mean"].rmse == rmse([2, 4, 6])


def test_labels_wait_until_they_are_due_and_the_rest_are_learnt_at_the_end():
    assert order([0, 0, 1, 2, 2], 2) == "?0 ?1 ?2 +0 +1 ?3 ?4 +2 +3 +4"
    assert order([0, 0], 0) == "?0 +0 ?1 +1"
    assert order([0.1, 0.3], 0.2) == "?0 +0 ?1 +1"


def test_a_row_from_the_past_is_never_asked_of_a_model_that_has_seen_later_labels():
    assert order([5, 6, 3, 7], 1) == "?0 +0 ?1 +2 +1 ?3 +3"
    assert order([5, 3, 4], 1) == "?0 ?1 +1 ?2 +2 +0"


def test_each_model_has_its_own_clock():
    assert order([0, 1, 0, 1], 1, "aabb") == "?0 +0 ?1 ?2 +2 ?3 +1 +3"


def test_baselines_wait_for_labels_too(caplog):
    days, biases = (1, 2, 3, 4, 1), (1, 3, 8, 8, 100)
    rows = [
        {"t": f"2024-01-0{d}", "x": 0, "y": 0, "z": z} for d, z in zip(days, biases, strict=True)
    ]
    model = PriorSVR()
    result = replay(model, table(rows, prior="z", time="t"), delay=timedelta(days=2))
    assert result.with_prior.errors[BIAS].rmse == rmse([8 - 1, 8 - 2])
    assert (result.late, model.n_real) == (1, 5)
    assert "sort the rows by time" in caplog.text


@pytest.mark.parametrize(
    ("time", "delay", "message"),
    [
        ("2024-01-01", 1, "needs a unit"),
        (45306, timedelta(1), "without a unit"),
        (1, -1, "0 or more"),
    ],
)
def test_a_delay_must_suit_the_times(time, delay, message):
    with pytest.raises(InputError, match=message):
        replay(SVR(), table([{"t": time, "x": 0, "y": 0}], time="t"), delay=delay)


def test_a_learner_without_priors_leaves_them_to_the_baselines():
    model = SVR()
    result = replay(model, [Add([0], 1.0, 3.0), Add([1], None, 9.0), Add([0], 1.0, 4.0)])
    assert (result.rows, model.n_samples) == (3, 2)
    assert {name: e.mae for name, e in result.with_prior.errors.items()} == pytest.approx(
        {"model": 0, "prior as is": 3, BIAS: 1}
    )


def test_a_held_prediction_is_scored_as_it_was_made_when_its_label_arrives():
    result = replay(
        PriorSVR(max_held=2),
        [
            Add([0], 0.0, 1.0),
            *(Predict([0], 5.0, id, hold=True) for id in ("dropped", "removed", 7)),
            Remove("removed"),
            Add([0], 0.0, 9.0, w=0.0),
            Label("7", 2.0),
            *(Label(id, 50.0) for id in ("dropped", "removed", 7)),
        ],
    )
    assert (result.with_prior.rows, result.unknown_ids) == (1, 3)
    assert {name: e.mae for name, e in result.with_prior.errors.items()} == pytest.approx(
        {"model": 2, "prior as is": 3, BIAS: 2}
    )


def test_a_row_that_the_model_refuses_counts_once_and_reaches_no_baseline():
    rows = [{"x": x, "y": y} for x, y in [(0, 1), (1e200, 1), (0, 1e200), ("?", 1), (0, 3)]]
    result = replay(SVR(), table(rows), skip_bad_rows=True)
    assert (result.rows, result.skipped, result.without_prior.rows) == (5, 3, 1)
    assert result.without_prior.errors["running mean"].mae == 2
    with pytest.raises(InputError, match="row 2, column 'x'"):
        replay(SVR(), table(rows[:3]))


def test_feed_changes_nothing_when_told_to_stop():
    def stop(record, error):
        raise error

    model = SVR()
    with pytest.raises(InputError):
        feed(model, [Record(Add([0], 1.0), 1), Record(Add(["?"], 1.0), 2)], stop)
    assert model.n_samples == 0


def days(n, secret_from=math.inf):
    """A row a day. The labels from one day on are other than in any earlier stream."""
    xs = np.random.default_rng(0).uniform(0, 6, n).tolist()
    return [
        {"t": t, "x": x, "y": math.sin(x) + (t >= secret_from) * x * x, "z": math.sin(x) + x / 4}
        for t, x in enumerate(xs)
    ]


def test_tuning_in_a_replay_sees_no_label_that_is_still_held_back():
    def settings(rows):
        stream = table(rows, prior="z", time="t")
        result = replay(PriorSVR(), stream, delay=5, tune_after=15)
        assert (result.model.n_real, result.with_prior.rows) == (25, 20)
        return result.model.config

    # The 15th row is day 14, when the labels up to day 9 are due.
    revealed = PriorSVR()
    revealed.apply([Add({"x": r["x"]}, r["y"], r["z"]) for r in days(10)])
    assert settings(days(25)) == settings(days(25, 10)) == tune(revealed).config
    assert settings(days(25)) != settings(days(25, 9))


def test_a_replay_goes_on_with_the_tuned_model_and_its_held_predictions():
    samples = [Add({"x": row["x"]}, row["y"]) for row in days(20)]
    events = [Remove("?"), *samples[:10], Predict({"x": 1}, id="q", hold=True), *samples[10:]]
    result = replay(SVR(window=15), [*events, Label("q", 1.0), Remove("?")], tune_after=12)

    looped, errors = SVR(window=15), []
    for i, sample in enumerate(samples):
        if i == 10:
            errors.append(looped.predict_one({"x": 1}) - 1.0)
            looped = tune(looped)
        errors += [looped.predict_one(sample.x) - sample.y] * (i > 0)
        looped.apply([sample])
    assert result.without_prior.errors["model"].rmse == rmse(errors)
    assert (result.model.n_real, result.model.samples()[-1].id, result.unknown_ids) == (15, "q", 2)


def test_many_models_share_the_settings_tuned_on_the_fullest():
    samples = [Add({"x": r["x"]}, r["y"], model="ab"[r["t"] % 3 > 0]) for r in days(15)]
    models = replay(Models(SVR()), [*samples, Add({"x": 0}, 0.0, model="c")], tune_after=15).model
    assert {name: model.n_real for name, model in models.items()} == {"a": 5, "b": 10, "c": 1}
    assert all(model.config == tune(models["b"]).config for model in models.values())


def test_tuning_before_any_label_is_due_is_a_mistake():
    with pytest.raises(InputError, match="--tune-after 3: no sample has been learnt"):
        replay(SVR(), table(days(9), time="t"), delay=5, tune_after=3)
