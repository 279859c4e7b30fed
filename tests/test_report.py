"""A report shows what happened, keeps users' names as text, and loads nothing."""

import base64
import math
import pickle
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from streamlearn import SVR, Add, Label, Linear, Models, Predict, PriorSVR, Remove
from streamlearn.simulations.replay import replay
from streamlearn.simulations.report import replay_report, trial_report
from streamlearn.simulations.scenarios import scenario
from streamlearn.simulations.scores import WITH_PRIOR
from streamlearn.simulations.section import section
from streamlearn.simulations.trace import FORGET, LEARN, PREDICT, Curves, Latencies, Trace
from streamlearn.simulations.trial import run_trial

CHARTS = {
    "The fit",
    "The learnt bias",
    "Error over time",
    "Error against real samples",
    "Gap to batch",
    "Step latency",
}


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def stream(n, feature="x", models=("default",)):
    xs = np.random.default_rng(0).uniform(0, 6, n).tolist()
    return [
        Add({feature: x}, math.sin(x), math.sin(x) + 1 + x / 4, model=models[i % len(models)])
        for i, x in enumerate(xs)
    ]


def report(model, events, title="title", target="y"):
    trace = Trace()
    return replay_report(replay(model, events, trace=trace), trace, title, target)


@pytest.mark.parametrize("name", ["sinc-linear", "series"])
def test_a_trial_s_report_has_every_chart_and_loads_nothing(name):
    trial = run_trial(scenario(name), tuned=False)
    page = trial_report(trial, name)
    assert {panel.title for panel in page.panels} == CHARTS
    parsed = Parsed(page.html())
    assert all(f"{rmse:#.3g}" in parsed.text for rmse in trial.rmse.values())
    assert "script" not in dict(parsed.tags)
    assert not re.search(r"url\(|@import|//", parsed.text)
    icon, *images = (value for key, value in parsed.attributes if key in ("src", "href"))
    assert (icon, len(images)) == ("data:,", len(CHARTS))
    for image in images:
        svg = base64.b64decode(image.removeprefix("data:image/svg+xml;base64,"), validate=True)
        assert ElementTree.fromstring(svg).tag.endswith("svg")


def test_names_from_a_user_s_file_stay_text(tmp_path):
    def parsed(name):
        events = stream(6, f"feature{name}", (f"model{name}", "other"))
        page = report(Models(PriorSVR()), events, f"title{name}\udcff", f"target{name}")
        page.save(tmp_path / "report.html")
        return Parsed((tmp_path / "report.html").read_text("utf-8"))

    name = "</title></p>\"'><script>alert(1)</script><img src=x onerror=y> {{ 7*7 }} $\\x{$ &lt; 温"
    hostile = parsed(name)
    assert hostile.tags == parsed("").tags
    for role in ("feature", "model", "title", "target"):
        assert role + name in hostile.text


@pytest.mark.parametrize(
    ("model", "events", "charts"),
    [
        (SVR(), [], set()),
        (SVR(), [Add([0], 1.0)], {"The fit", "Gap to batch", "Step latency"}),
        (SVR(), [Add([0], 1.0)] * 3, CHARTS - {"The learnt bias"}),
        (SVR(sparse=True), [Add({}, 1.0)] * 3, CHARTS - {"The fit", "The learnt bias"}),
        (PriorSVR(), [Add([0], prior=1.0)], {"The fit", "The learnt bias", "Gap to batch"}),
        (Models(SVR()), [Add([0], 1.0, id=1), Remove(1)], {"Step latency"}),
    ],
)
def test_a_stream_with_little_to_show_gets_the_charts_that_it_can(model, events, charts):
    assert {panel.title for panel in report(model, events).panels} == charts


def test_a_trace_changes_no_score_and_agrees_with_them():
    events = [
        *(Add({"x": x}, prior=2.0, id=x) for x in range(5)),
        *stream(20),
        Predict({"x": 1}, 2.0, "q", hold=True),
        Remove(0),
        Label("q", 1.0),
    ]
    trace = Trace()
    plain, traced = (replay(PriorSVR(), events, trace=t).with_prior for t in (None, trace))
    (held, lines), rows = trace.curves[WITH_PRIOR].by_size(), [1, 2, 4, 8, 5]
    assert held.tolist() == [1, 2.5, 5.5, 11.5, 18]
    # The first row met no real sample, so a logarithmic axis has no place for it.
    first = (events[5].prior - events[5].y) ** 2
    total = np.dot(rows, lines["prior as is"] ** 2) + first
    assert math.sqrt(total / 21) == pytest.approx(plain.errors["prior as is"].rmse)
    assert traced.errors["model"].rmse == pytest.approx(plain.errors["model"].rmse, abs=1e-6)
    steps = {kind: len(times) for kind, times in trace.latencies.items()}
    assert steps == {LEARN: 21, PREDICT: 21, FORGET: 1}
    assert [learnt for learnt, check in trace.checks if check.ok] == [4, 8, 16, 21]


def test_a_long_stream_s_curves_stay_small_and_true():
    curves = Curves(["a"])
    for row in range(40_000):
        curves.add([1.0 if row < 20_000 else -3.0], row, row)
    ((positions, lines), span) = curves.in_time()
    assert len(pickle.dumps((curves._in_time, dict(curves._by_size)))) < 20_000
    assert lines["a"][positions < 19_000] == pytest.approx(1)
    assert lines["a"][positions > 20_000 + span] == pytest.approx(3)


def test_quantiles_of_latency_are_within_a_bin():
    times, latencies = np.random.default_rng(0).lognormal(-8, 1, 5000), Latencies()
    for seconds in times:
        latencies.add(seconds)
    for share in (0.5, 0.99):
        assert latencies.quantile(share) == pytest.approx(np.quantile(times, share), rel=0.03)


def test_a_section_follows_the_strongest_feature_and_moves_the_dots_onto_it():
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 30))
    exact = {"C": 100, "C_bias": 100, "epsilon": 0, "epsilon_bias": 0, "bias_penalty": 1}
    model = PriorSVR(Linear(), **exact)
    model.learn_many({"a": a, "b": b}, a + 5 * b, prior=3 * a + 6 * b)
    cut = section(model)
    assert cut.feature == "b"
    for name in ("model", "measurements"):
        (at, y), (_, bias) = cut.fit[name], cut.bias[name]
        assert y == pytest.approx(np.median(a) + 5 * at, abs=1e-5)
        assert bias == pytest.approx(2 * np.median(a) + at, abs=1e-5)
