"""The commands, run in process as a user would type them."""

import json
import math
import shlex
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from support import data_file, parsed

from streamlearn import SVR, Add, Label, Models, Predict, PriorSVR, load, tune
from streamlearn.cli.csv_output import write_rows
from streamlearn.events import encode
from streamlearn.registry import from_config
from streamlearn.simulations.scenarios import SCENARIOS

ROWS = [(i, "07" if i % 2 else "7", i * 7 % 10 / 4, round(math.sin(i), 3)) for i in range(20)]
RUNS = "day,site,load,head,sim\n" + "".join(f"{d},{s},{x},{y},{y + x}\n" for d, s, x, y in ROWS)
REPLAY = "replay runs.csv --target head --prior sim --features load"


@pytest.fixture
def run(command):
    """As `command`, in a folder that holds runs.csv."""
    Path("runs.csv").write_text(RUNS)
    return command


def test_replay_prints_errors_and_saves_the_model_that_python_would_learn(run):
    out, err = run(f"{REPLAY} --window 8 --save m.slm")
    assert "19 predictions with a prior" in out
    assert "prior minus its mean bias" in out
    assert err == ""
    expected = PriorSVR(window=8)
    expected.apply([Add({"load": x}, y, y + x) for _, _, x, y in ROWS])
    point = {"load": 0.6}
    assert load("m.slm").predict_one(point) == pytest.approx(expected.predict_one(point), abs=1e-6)


def test_replay_by_a_column_saves_many_models(run):
    out, _ = run(f"{REPLAY} --by site --time day --delay 4 --save m.slm --json")
    result = json.loads(out)
    assert (result["rows"], result["n_real"], result["with_prior"]["rows"]) == (20, 20, 16)
    assert sorted(load("m.slm")) == ["07", "7"]


def test_replay_takes_its_learner_from_the_config(run):
    Path("m.toml").write_text(
        'learner = "SVR"\nwindow = 3\nkernel = {type = "RBF", length_scale = 2.0}'
    )
    run(f"{REPLAY} --config m.toml --window 5 --save m.slm")
    assert (type(load("m.slm")), load("m.slm").n_samples) == (SVR, 5)
    assert '"length_scale": 2.0' in run("inspect m.slm")[0]


def test_replay_reads_events(run):
    events = [Add([0], 1.0), Predict([0], id="q", hold=True), Label("q", 3.0), Label("gone", 1.0)]
    Path("e.jsonl").write_bytes(b"\n".join([*map(encode, events), b"{"]))
    assert "e.jsonl, line 5: not an event" in run("replay e.jsonl", 2)[1]
    result = json.loads(run("replay e.jsonl --on-bad-row skip --json")[0])
    assert (result["rows"], result["skipped"], result["unknown_ids"]) == (5, 1, 1)
    assert result["without_prior"]["errors"]["model"]["mae"] == pytest.approx(2)


def test_a_terminal_gets_a_progress_bar(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "0/21" in run(REPLAY)[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("replay nowhere.csv --target head", "nowhere.csv: No such file"),
        ("replay runs.csv", "needs --target"),
        ("replay runs.csv --target haed", "no column 'haed' among 'day', 'site'"),
        ("replay bad.csv --target y --save kept.slm", r"bad.csv, row 3, column 'x': '\x1b[2J'"),
        (f"{REPLAY} --ignore day", "not allowed with"),
        (f"{REPLAY} --delay 1d", "--time and --delay go together"),
        (f"{REPLAY} --time day --delay soon", "'soon' is not a span"),
        (f"{REPLAY} --window 0", "window"),
        (f"{REPLAY} --encoding klingon", "unknown encoding"),
        (f"{REPLAY} --config runs.csv", "runs.csv: "),
        (f"{REPLAY} --config bad.toml", "bad.toml: "),
        (f"{REPLAY} --save ./runs.csv", "would overwrite the input"),
        (f"{REPLAY} --save .", "must be a file"),
        ("replay bad.csv --target y --save nowhere/m.slm", "cannot write there"),
        (f"{REPLAY} --report runs.csv", "--report runs.csv would overwrite the input"),
        (f"{REPLAY} --save kept.slm --report ./kept.slm", "name the same file"),
        (f"{REPLAY} --tune-after 0", "--tune-after"),
        (f"{REPLAY} --tune-after 2 --time day --delay 5", "no sample has been learnt"),
        ("tune bad.csv --target y", "bad.csv, row 3, column 'x'"),
        ("demo --report nowhere/r.html", "cannot write there"),
        ("verify runs.csv", "runs.csv"),
        ("inspect nowhere.slm", "nowhere.slm"),
        ("demo moon", "choose from: pump"),
    ],
)
def test_a_mistake_gets_one_line_and_costs_no_file(run, line, message):
    Path("bad.csv").write_text("x,y\n1,2\n\x1b[2J,3\n")
    Path("bad.toml").write_text("windw = 3")
    Path("kept.slm").write_text("an earlier model")
    out, err = run(line, 2)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert Path("runs.csv").read_text() == RUNS
    assert Path("kept.slm").read_text() == "an earlier model"


def test_skipping_every_row_is_a_mistake(run):
    Path("bad.csv").write_text("x,y\n" + "1,?\n" * 50)
    _, err = run("replay bad.csv --target y --on-bad-row skip --save m.slm", 2)
    assert err.endswith("no row could be used\n")
    assert err.count("\n") < 10
    assert not Path("m.slm").exists()


def test_predict_adds_a_column(run):
    run(f"{REPLAY} --save m.slm")
    model = load("m.slm")
    Path("new.csv").write_text("Sim,note,LOAD\n2.5,a,0.3\n,b,0.4\n")
    first, second = parsed(run("predict m.slm new.csv --prior sim")[0])
    assert list(first) == ["Sim", "note", "LOAD", "prediction"]
    assert float(first["prediction"]) == pytest.approx(model.predict_one({"load": 0.3}, prior=2.5))
    assert float(second["prediction"]) == pytest.approx(model.predict_one({"load": 0.4}))


def test_predict_answers_in_the_file_s_dialect_and_keeps_a_row_for_each_skipped_one(run):
    run(f"{REPLAY} --save m.slm")
    Path("new.csv").write_text("n;load\n1;x\n2;-0,5\n")
    assert run("predict m.slm new.csv", 2)[0] == ""
    bad, good = parsed(run("predict m.slm new.csv --on-bad-row skip")[0], delimiter=";")
    assert (bad["prediction"], good["load"]) == ("", "-0,5")
    assert "." not in good["prediction"]
    expected = load("m.slm").predict_one({"load": -0.5})
    assert float(good["prediction"].replace(",", ".")) == pytest.approx(expected)


def test_predict_chooses_among_many_models(run):
    run(f"{REPLAY} --by site --save m.slm")
    models = load("m.slm")
    for flag, names in (("--by site", ["7", "07"]), ("--model 07", ["07", "07"])):
        rows = parsed(run(f"predict m.slm runs.csv {flag}")[0])[:2]
        expected = [
            models[n].predict_one({"load": r[2]}) for n, r in zip(names, ROWS, strict=False)
        ]
        assert [float(row["prediction"]) for row in rows] == pytest.approx(expected)
    assert "--model NAME or --by COL" in run("predict m.slm runs.csv", 2)[1]
    assert "no model '8'" in run("predict m.slm runs.csv --model 8", 2)[1]
    assert "row 2: model '0'" in run("predict m.slm runs.csv --by day", 2)[1]


def test_predict_answers_events_and_learns_none(run):
    run(f"{REPLAY} --save m.slm")
    events = [Add({"load": 1}, 99.0), Predict({"load": 1}, id="007", hold=True)]
    Path("e.jsonl").write_bytes(b"\n".join(map(encode, events)))
    (row,) = parsed(run("predict m.slm e.jsonl")[0])
    assert row["id"] == "007"
    assert float(row["prediction"]) == pytest.approx(load("m.slm").predict_one({"load": 1}))


def test_text_stays_text_in_csv_and_in_terminals(run, monkeypatch):
    Path("odd.csv").write_text('@g,x,y\n=1+1,-1,2\n"\x1b[2J\rb",1,2\n', newline="")
    run("replay odd.csv --target y --by @g --save m.slm")
    rows = parsed(run("predict m.slm odd.csv --by @g")[0])
    assert (rows[0]["'@g"], rows[0]["x"], len(rows)) == ("'=1+1", "-1", 2)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    for line in ("inspect m.slm", "verify m.slm", "predict m.slm odd.csv --by @g"):
        out, _ = run(line)
        assert r"\x1b[2J" in out
        assert "\x1b" not in out


@pytest.mark.parametrize(
    ("cell", "inert"),
    [
        *(
            (cell, False)
            for cell in ("=1", "+A1", "-2+3", "@1", " =a", "\0=a", "\r=a", "＝a", "-1\0*a")
        ),
        *((cell, True) for cell in ("-1", "+1,5", "-1e-05", "-.5", "a=1", "2024-01-31", 'a"\r\n')),
    ],
    ids=ascii,
)
def test_only_a_formula_gets_an_apostrophe(capsys, cell, inert):
    write_rows([[cell, "a"], ["a", cell]])
    shown = cell if inert else f"'{cell}"
    assert parsed(capsys.readouterr().out) == [{shown: "a", "a": shown}]


def test_control_characters_reach_no_terminal_log_or_page(run):
    name = "\x1b[2J\x9b\u202e"
    Path(f"{name}.csv").write_text(
        f"{name},c,note{name},y\n" + f"1,{name},z,{name}\n2,b,z,b\n{name},b,z,b\n" * 2, "utf-8"
    )
    Path("e.jsonl").write_text(json.dumps({"op": "add", name: 1}))
    Path("m.toml").write_text('learner = "LogisticRegression"')
    flags = "--categories c --on-bad-row skip"
    shown = [
        *run(f"replay {name}.csv --target y {flags} --config m.toml --save m.slm --report r.html"),
        Path("r.html").read_text("utf-8"),
        run("inspect m.slm")[0],
        run("replay e.jsonl", 2)[1],
        run(f"replay runs.csv --target {name}", 2)[1],
    ]
    for text in shown:
        assert r"\x1b[2J\x9b\u202e" in text
        assert text.replace("\n", "").isprintable()
    Path("t.csv").write_text(RUNS.replace("load", name), "utf-8")
    toml = run("tune t.csv --target head --ignore day")[0]
    assert name in tomllib.loads(toml)["kernel"]["length_scale"]
    assert toml.replace("\n", "").isprintable()


def test_predictions_made_at_once_keep_each_bad_row_s_place(run):
    run(f"{REPLAY} --save m.slm")
    lines = [f"{i / 9},{i if i % 2 else 'NA'}" for i in range(30)]
    bad = {3: "?,1", 7: "1,?", 11: "1e200,1", 12: ",1", 20: "1,1,1", 25: "1,nope"}
    Path("q.csv").write_text("\n".join(["load,sim", *map(bad.get, range(30), lines, strict=True)]))
    assert "row 5, column 'load'" in run("predict m.slm q.csv --prior sim", 2)[1]
    rows, model = parsed(run("predict m.slm q.csv --prior sim --on-bad-row skip")[0]), load("m.slm")
    assert [i for i, row in enumerate(rows) if not row["prediction"]] == [*bad]
    for i in set(range(30)) - set(bad):
        expected = model.predict_one({"load": i / 9}, prior=i if i % 2 else None)
        assert float(rows[i]["prediction"]) == pytest.approx(expected)


def test_verify_exits_1_if_any_model_fails(run, monkeypatch):
    models = Models(SVR())
    models.apply([Add([0], 1.0, model="a"), Add([0], 1.0, model="b"), Add([1], 2.0, model="b")])
    models.save("m.slm")
    assert run("verify m.slm")[0].endswith("ok: 2 models\n")
    verify = SVR.verify
    monkeypatch.setattr(SVR, "verify", lambda self: replace(verify(self), ok=self.n_samples == 1))
    assert run("verify m.slm", 1)[0].endswith("FAILED: 1 of 2 models\n")
    checks = json.loads(run("verify m.slm --json", 1)[0])
    assert {name: check["ok"] for name, check in checks.items()} == {"a": True, "b": False}


def test_inspect_describes_each_model(run):
    run(f"{REPLAY} --by site --window 4 --save m.slm")
    assert "PriorSVR, 2 models" in run("inspect m.slm")[0]
    model = json.loads(run("inspect m.slm --json")[0])["models"]["07"]
    assert (model["n_real"], model["features"], model["settings"]["window"]) == (4, ["load"], 4)


def test_the_demo_shows_the_prior_helping_and_the_model_equal_to_its_twin(run):
    lines = run("demo")[0].splitlines()

    def figure(start):
        return next(float(line.split()[-1]) for line in lines if line.startswith(start))

    rivals = min(figure("SVR"), figure("prior minus"), figure("prior as is"))
    assert max(figure("PriorSVR, without"), figure("PriorSVR, correcting")) < rivals / 2
    assert figure("largest relative gap") < 1e-6
    assert "The learnt bias" in Path("streamlearn-report.html").read_text("utf-8")


def test_the_demo_lists_its_scenarios(run):
    assert [line.split()[0] for line in run("demo --list")[0].splitlines()] == [*SCENARIOS]


@pytest.mark.parametrize("learner", ["PriorSVR", "SVR", "PriorGP"])
def test_tune_prints_the_config_that_python_would_choose(run, learner):
    Path("odd.csv").write_text(RUNS.replace("load", '"a.b ""=é"').replace("\n", ",1\n"), "utf-8")
    Path("m.toml").write_text(f'learner = "{learner}"')
    line = "tune odd.csv --target head --prior sim --ignore day,site --config m.toml --window 15"
    expected = from_config({"learner": learner, "window": 15})
    for _, _, x, y in ROWS:
        expected.apply([Add({'a.b "=é': x, "1": 1}, y, y + x if expected.takes_prior else None)])
    assert from_config(tomllib.loads(run(line)[0])).config == tune(expected).config


def test_a_replay_tuned_on_all_its_rows_saves_the_settings_of_tune(run):
    config = tomllib.loads(run(REPLAY.replace("replay", "tune") + " --by site")[0])
    run(f"{REPLAY} --by site --tune-after 20 --save m.slm --report r.html")
    assert load("m.slm")["7"].config == from_config(config).config
    page = Path("r.html").read_text("utf-8")
    assert "Replay of runs.csv" in page
    assert "18 predictions with a prior" in page


def test_help_imports_nothing_heavy():
    code = "import sys, streamlearn.cli as c; c.parser().format_help(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "streamlearn.cli" in modules
    assert not {"numpy", "numba", "duckdb", "river", "sklearn"} & set(modules)


def test_a_plain_replay_imports_nothing_for_charts_or_tuning():
    code = "import sys, streamlearn.cli.replay; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "jinja2", "sklearn"} & set(modules)


def test_the_weather_forecast_is_corrected(run):
    ldaps = data_file("ldaps.csv")
    out, _ = run(
        f"replay {shlex.quote(str(ldaps))} --target Next_Tmax --prior LDAPS_Tmax_lapse "
        "--features Present_Tmax,LDAPS_RHmin,LDAPS_Tmax_lapse,LDAPS_WS,LDAPS_CC3 --by station "
        "--time Date --delay 1d --window 300 --on-bad-row skip --save ldaps.slm --json"
    )
    errors = json.loads(out)["with_prior"]["errors"]
    used = "station Next_Tmax Present_Tmax LDAPS_RHmin LDAPS_Tmax_lapse LDAPS_WS LDAPS_CC3"
    rows = pd.read_csv(ldaps).dropna(subset=used.split())
    bias = rows["LDAPS_Tmax_lapse"] - rows["Next_Tmax"]
    so_far = bias.groupby(rows["station"]).transform(lambda b: b.expanding().mean().shift())
    assert errors["prior as is"]["mae"] == pytest.approx(bias[so_far.notna()].abs().mean())
    assert errors["prior minus its mean bias"]["mae"] == pytest.approx((bias - so_far).abs().mean())
    assert errors["model"]["rmse"] < errors["prior minus its mean bias"]["rmse"]
    assert run("verify ldaps.slm")[0].endswith("ok: 25 models\n")
