"""A sweep gives the same rows in this process and on a Dask cluster."""

import os

import joblib
import psutil
import pytest
from distributed import Client, LocalCluster

from streamlearn import InputError
from streamlearn.simulations.scenarios import scenario
from streamlearn.simulations.sweep import sweep
from streamlearn.simulations.trial import ALONE, run_trial

CASES = ["forrester", "sinc-linear"], range(2), {"window": [3, None]}


@pytest.fixture(scope="module")
def here():
    return sweep(*CASES)


def test_there_is_a_row_for_each_scenario_seed_and_setting(here):
    assert [(row["scenario"], row["seed"], row["window"]) for row in here] == [
        (name, seed, window) for name in CASES[0] for seed in (0, 1) for window in (3, None)
    ]
    assert len({row[ALONE] for row in here}) == len(here)


def test_a_row_has_the_errors_of_the_whole_trial(here):
    trial = run_trial(scenario("sinc-linear", 1), {"window": 3})
    assert trial.model.n_real == 3
    assert {name: here[-2][name] for name in trial.rmse} == pytest.approx(trial.rmse, rel=1e-4)


def test_the_same_call_runs_on_a_dask_cluster(here, tmp_path):
    cluster = LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        # Even without a dashboard it serves health checks, by default on a fixed port.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    )
    with cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            there = sweep(*CASES)
        ours = [psutil.Process(pid) for pid in (None, *client.run(os.getpid).values())]
        bound = {c.laddr.ip for p in ours for c in p.net_connections() if c.status == "LISTEN"}
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert bound == {"127.0.0.1"}
    assert sum(executed.values()) > 0
    assert there == [pytest.approx(row, abs=1e-6) for row in here]


@pytest.mark.parametrize(
    ("name", "grid", "message"),
    [("moon", None, "no scenario 'moon'"), ("pump", {"windw": [1]}, "no setting 'windw'")],
)
def test_a_mistake_is_named(name, grid, message):
    with pytest.raises(InputError, match=message):
        sweep(name, [0], grid)
