"""Classes are read alike from every format, and a classifier's replay has scores of its own."""

import json
from collections import Counter
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from river import datasets
from sklearn import metrics
from support import parsed

from streamlearn import (
    SVC,
    SVR,
    Add,
    Label,
    LogisticRegression,
    Predict,
    SoftmaxRegression,
    load,
)
from streamlearn.connectors import Columns, from_iterable
from streamlearn.events import encode
from streamlearn.simulations.replay import replay
from streamlearn.simulations.report import replay_report
from streamlearn.simulations.trace import Trace

CLASSES = Columns("y", features=["x"], classes=True)


def stream(n, labels=("low", "mid", "high")):
    x, noise = np.random.default_rng(0).normal(size=(2, n))
    places = np.digitize(x + noise / 2, [-0.5, 0.5]) % len(labels)
    return [({"x": value}, labels[k]) for value, k in zip(x.tolist(), places, strict=True)]


def typed(labels):
    return [(type(label), label) for label in labels]


def test_cells_become_text_whole_numbers_or_truths():
    cells = ["1", " 1.0", "+1", "1.000e+00", "-1", "TRUE", "false", "007", "2E5", "none", "v1.5"]
    read = [r.event.y for r in from_iterable([{"x": 0, "y": c} for c in cells], CLASSES)]
    assert typed(read) == typed([1, 1, 1, 1, -1, True, False, "007", "2E5", "none", "v1.5"])
    faults = [r.event for r in from_iterable([{"x": 0, "y": c} for c in ("NA", 1.5)], CLASSES)]
    assert [*map(str, faults)] == [
        "the value is missing",
        "'1.5' is a fraction, which cannot be a class",
    ]


@pytest.mark.parametrize("labels", [("=a", "b.c"), (0.0, 1.0), (False, True), (-1, 12)], ids=str)
def test_every_format_gives_the_same_classes_and_predict_writes_them(command, labels):
    samples = stream(12, labels)
    frame = pd.DataFrame([{**x, "y": y} for x, y in samples])
    frame.to_csv("t.csv", index=False, sep=";", decimal=",")
    frame.to_parquet("t.parquet")
    Path("t.jsonl").write_bytes(b"\n".join(encode(Add(x, y)) for x, y in samples))
    Path("m.toml").write_text('learner = "LogisticRegression"')
    expected = LogisticRegression()
    expected.apply(Add(x, y) for x, y in samples)
    for given in ("t.csv --target y", "t.parquet --target y", "t.jsonl"):
        command(f"replay {given} --config m.toml --save m.slm")
        assert typed(load("m.slm").classes) == typed(expected.classes)
    assert f"Classes: {expected.classes[0]}, {expected.classes[1]}" in command("inspect m.slm")[0]

    Path("q.jsonl").write_bytes(b"\n".join(encode(Predict(x)) for x, _ in samples))
    for name, separator in (("t.csv", ";"), ("q.jsonl", ",")):
        rows = parsed(command(f"predict m.slm {name}")[0], delimiter=separator)
        for row, (x, _) in zip(rows, samples, strict=True):
            best = expected.predict_one(x)
            assert row["prediction"] == str(best).replace("=", "'=")
            probability = float(row["probability"].replace(",", "."))
            assert probability == pytest.approx(expected.predict_proba_one(x)[best])


@pytest.mark.parametrize("delay", [0, 3])
def test_scores_equal_scikit_learn_s_on_what_could_have_been_known(delay):
    samples, looped = stream(60), SoftmaxRegression()
    truth, guesses, rated = [], [], []
    for t, (x, y) in enumerate(samples):
        known = samples[: max(0, t + 1 - max(delay, 1))]
        looped.apply(Add(*sample) for sample in known[looped.n_samples :])
        if known:
            counts, majority = Counter(), known[0][1]
            for _, label in known:
                counts[label] += 1
                majority = label if counts[label] > counts[majority] else majority
            truth.append(y)
            guesses.append((looped.predict_one(x), majority, known[-1][1]))
            if y in counts:
                rated.append((looped.predict_proba_one(x)[y], counts[y] / len(known)))

    rows = [{"t": t, **x, "y": y} for t, (x, y) in enumerate(samples)]
    source = from_iterable(rows, Columns("y", time="t", classes=True))
    scored = replay(SoftmaxRegression(), source, delay=delay).classified
    assert scored.rows == len(truth)
    for scores, guess in zip(scored.scores.values(), np.transpose(guesses), strict=True):
        assert scores.accuracy == pytest.approx(metrics.accuracy_score(truth, guess))
        assert scores.macro_f1 == pytest.approx(metrics.f1_score(truth, guess, average="macro"))
    losses = [scores.log_loss for scores in scored.scores.values()]
    assert losses == [*map(pytest.approx, -np.log(rated).mean(axis=0)), None]
    precision, recall, _, n = metrics.precision_recall_fscore_support(
        truth, [guess[0] for guess in guesses], average=None
    )
    found = [(c.precision, c.recall, c.rows) for c in scored.classes]
    np.testing.assert_allclose(found, np.transpose([precision, recall, n]))


def test_a_label_is_scored_as_the_class_that_the_learner_takes_it_for():
    asked = [Predict([0], id=id, hold=True) for id in "abc"]
    events = [Add([0], True), *asked, Label("a", 1.0), Label("b", [1]), Label("c", 0.5)]
    result = replay(LogisticRegression(), events, skip_bad_rows=True)
    assert (result.skipped, result.classified.rows) == (2, 1)
    assert result.classified.scores["model"].accuracy == 1
    assert result.classified.scores["model"].log_loss == 0


def test_a_regressor_s_replay_takes_any_number_and_refuses_the_rest():
    bad = [Add([0], y) for y in ("1", [1], {"a": 1})] + [Add([0], 1.0, z) for z in ("1", 1e300)]
    result = replay(SVR(), [Add([0], True), *bad, Add([0], Decimal(3))], skip_bad_rows=True)
    assert (result.skipped, result.without_prior.errors["running mean"].mae) == (5, 2)


@pytest.mark.parametrize("name", ["Phishing", "Bananas", "ImageSegments"])
def test_river_s_data_sets_replay(name):
    samples = [*getattr(datasets, name)().take(80)]
    result = replay(SVC(), iter(samples))
    assert typed(result.model.classes) == typed(sorted({y for _, y in samples}))
    scores = result.classified.scores
    assert scores["model"].accuracy > scores["majority class"].accuracy
    assert scores["model"].log_loss is None


def test_the_summary_the_json_and_the_report_agree(command):
    pd.DataFrame([{**x, "y": y} for x, y in stream(40)]).to_csv("t.csv", index=False)
    Path("m.toml").write_text('learner = "SoftmaxRegression"')
    line = "replay t.csv --target y --config m.toml"
    scores = json.loads(command(f"{line} --json")[0])["classified"]["scores"]
    out = command(f"{line} --report r.html")[0]
    for name in ("model", "majority class"):
        figures = [f"{value:.3f}" for value in scores[name].values()]
        assert [*name.split(), *figures] in [line.split() for line in out.splitlines()]
        assert "".join(f"<td>{f}</td>" for f in figures) in Path("r.html").read_text("utf-8")


def test_a_classifier_s_charts_show_its_mistakes():
    trace = Trace()
    result = replay(SVC(), stream(33), trace=trace)
    (curves,) = trace.curves.values()
    wrong = np.dot([1, 2, 4, 8, 16, 1], curves.by_size()[1]["model"] ** 2)
    assert wrong / 32 == pytest.approx(1 - result.classified.scores["model"].accuracy)
    charts = {panel.title: panel.y for panel in replay_report(result, trace, "").panels}
    assert charts["Error over time"] == "% of predictions wrong"
