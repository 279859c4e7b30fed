"""Each scenario is seeded, and shows what the manual says that it shows."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from streamlearn import Add
from streamlearn.simulations.scenarios import SCENARIOS, scenario
from streamlearn.simulations.scores import PRIOR, SHIFTED
from streamlearn.simulations.stages import Scenario, Stage
from streamlearn.simulations.trial import ALONE, CORRECTING, PLAIN, run_trial


@functools.cache
def trial(name):
    return run_trial(scenario(name), every_stage=False)


def events(name, seed):
    return [event for stage in scenario(name, seed).stages for event in stage.events]


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_depends_on_its_seed_alone(name):
    assert events(name, 1) == events(name, 1)
    assert (events(name, 1) == events(name, 2)) == (name == "polls")


@pytest.mark.parametrize(
    ("name", "point", "truth", "prior"),
    [
        ("forrester", {"x": 0.757249}, -6.02074, -5.43788),  # its minimum
        ("currin", {"a": 0.5, "b": 0.5}, 7.40512, 7.44248),
    ],
)
def test_the_published_functions_have_their_known_values(name, point, truth, prior):
    world = scenario(name).stages[0].world
    values = world({feature: np.array([value]) for feature, value in point.items()})
    assert np.ravel(values) == pytest.approx([truth, prior], abs=1e-5)


def test_the_model_beats_the_prior_and_equals_its_twin_in_every_scenario():
    for name in SCENARIOS:
        assert trial(name).rmse[CORRECTING] < trial(name).rmse[PRIOR], name
        assert trial(name).trace.max_gap < 1e-6, name


def test_a_good_prior_halves_the_error_of_both_baselines():
    for name in ("pump", "forrester", "sinc-linear", "sinc-nonlinear", "new-simulator"):
        rmse = trial(name).rmse
        assert rmse[ALONE] < min(rmse[PLAIN], rmse[SHIFTED]) / 2, name


def test_a_useless_prior_does_little_harm():
    assert trial("useless").rmse[ALONE] < 1.25 * trial("useless").rmse[PLAIN]


def test_a_window_follows_drift():
    windowed, endless = (
        run_trial(scenario("drift"), settings, tuned=False, every_stage=False).rmse[CORRECTING]
        for settings in ({}, {"window": None})
    )
    assert windowed < endless / 2


def test_nothing_of_a_replaced_simulator_is_kept():
    model = trial("new-simulator").model
    assert (model.n_prior, model.n_real) == (200, 20)
    kept = [s.prior is not None for s in model.samples() if s.y is not None]
    assert kept == [False] * 10 + [True] * 10


def test_retracted_readings_leave_no_trace():
    whole = scenario("retracted")
    *stages, retraction = whole.stages
    bad = {event.id for event in retraction.events}
    good = [event for stage in stages for event in stage.events if event.id not in bad]
    never = replace(whole, stages=[Stage(good, retraction.world)])
    with_bad, without = (run_trial(each, tuned=False) for each in (whole, never))
    assert with_bad.rmse == pytest.approx(without.rmse, abs=1e-5)
    (_, before), (_, after) = with_bad.tests[-2:]
    assert after[SHIFTED] < before[SHIFTED] / 2


def test_online_errors_come_from_predictions_made_before_the_label():
    stages = [Stage([Add({"x": 0}, y, 5.0)]) for y in (1.0, 4.0)]
    rmse = run_trial(Scenario("", "y", stages), tuned=False).rmse
    assert rmse == pytest.approx({PRIOR: 1} | dict.fromkeys((SHIFTED, PLAIN, ALONE, CORRECTING), 3))


def test_tuning_keeps_the_settings_that_are_given():
    model = run_trial(scenario("forrester"), {"epsilon": 0.5}, every_stage=False).model
    assert model.epsilon == 0.5
    assert model.C is not None
