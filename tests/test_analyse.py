"""The leak guards, the hazard ratios, the predictions, and the command from file to report."""

import base64
import csv
import io
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from lifelines import CoxPHFitter
from sksurv.datasets import load_flchain

from survlib import KaplanMeier, lesson, target
from survlib.__main__ import main
from survlib.analysis import report, validation
from survlib.analysis.cox import hazard_ratios
from survlib.analysis.predictions import BEYOND, prediction_table, write_predictions
from survlib.analysis.reading.columns import DATES
from survlib.analysis.reading.leaks import find_leaks
from survlib.analysis.study import read_study
from survlib.baselines.peers import Cox
from survlib.course import runner
from survlib.datasets import SHIPPED, load_shipped
from survlib.datasets.example import example_table
from survlib.distribution import StepDistribution

TABLE = example_table(400)
X = TABLE[["load", "vibration", "seal", "coastal"]].astype(
    {"seal": "category", "coastal": "category"}
)
Y = target(TABLE["days"], TABLE["failed"])
TIME, EVENT = Y["time"], Y["event"]
NOISE = np.random.default_rng(0).random(len(Y))
DAYS = {"time": "days", "event": "failed", "id": "pump"}


def study_of(table, tmp_path, **more):
    table.to_csv(tmp_path / "table.csv", index=False)
    return read_study(tmp_path / "table.csv", **{**DAYS, **more})


LEAKS = {
    "copy of the event, with slips": 1.0 * (EVENT ^ (NOISE < 0.02)),
    "cause, often unrecorded": pd.Categorical(np.where(EVENT & (NOISE < 0.5), "heart", None)),
    "cost of the repair": EVENT * (1 + NOISE),
    "any failure": pd.Categorical(np.where(EVENT | (NOISE < 0.4), "stopped", "running")),
    "months": np.round(TIME / 30),
    "days to failure": np.where(EVENT, TIME, 0),
    "lasted a year": 1.0 * (TIME > 365),
    "band of time": pd.Categorical((TIME // 500).astype(str)),
    "services": 1.0 * np.random.default_rng(1).poisson(TIME / 60),
    "days to first repair": np.where(NOISE < 0.4, TIME, np.round(TIME * NOISE[::-1] ** 3)),
}


@pytest.mark.parametrize("name", LEAKS)
def test_each_kind_of_leak_is_found_and_nothing_else(name):
    assert list(find_leaks(X.assign(**{name: LEAKS[name]}), Y)) == [name]


@pytest.mark.parametrize("blanks", [0, 0.3])
@pytest.mark.parametrize(
    ("first", "last"),
    [
        (40 + 40 * NOISE, 40 + 40 * NOISE + TIME / 365),
        (100**NOISE, 100**NOISE * TIME / 30),
        (100**NOISE, 100**NOISE / TIME),
    ],
    ids=["ages", "monthly and total charges", "cost and cost a day"],
)
def test_two_columns_that_give_the_time_between_them(first, last, blanks):
    both = X.assign(first=first, last=np.where(NOISE[::-1] < blanks, np.nan, last))
    assert set(find_leaks(both, Y)) == {"first", "last"}


def test_a_total_goes_and_its_rate_stays():
    charges = X.assign(monthly=6**NOISE, total=6**NOISE * TIME / 30)
    assert find_leaks(charges, Y) == {"total": "together with 'monthly' it gives the time"}


def test_strong_prognosis_is_no_leak():
    rng = np.random.default_rng(0)
    stress, size = rng.lognormal(size=(2, 400))
    fatigue = target(size**2 / stress**3 * rng.weibull(10, 400), np.ones(400))
    assert find_leaks(pd.DataFrame({"stress": stress, "size": size}), fatigue) == {}
    life, end = stress * rng.weibull(3, 400), rng.uniform(0, 4, 400)
    worn = target(np.minimum(life, end), life <= end)
    assert find_leaks(pd.DataFrame({"strength": stress, "enrolled": -end}), worn) == {}
    term = rng.choice([12.0, 24, 36], 400)
    contracts = target(np.where(NOISE < 0.5, term, rng.integers(1, 60, 400)), EVENT)
    assert find_leaks(pd.DataFrame({"term": term}), contracts) == {}


@pytest.mark.parametrize("name", SHIPPED)
def test_honest_cohorts_lose_no_column(name):
    assert find_leaks(*load_shipped(name)) == {}


def test_flchain_loses_its_cause_of_death_unless_asked(tmp_path):
    table, y = load_flchain()
    table = table.assign(days=y["futime"], failed=y["death"])
    study = study_of(table, tmp_path, id=None)
    assert list(study.left_out.index) == ["chapter"] and "'chapter'" in study.cautions[0]
    kept = study_of(table.head(2000), tmp_path, id=None, keep=["chapter"])
    assert "chapter" in kept.X and "used as asked" in kept.cautions[0]


def test_the_honest_half_of_a_pair_is_kept_without_alarm(tmp_path):
    ages = TABLE.assign(first=40 + 40 * NOISE, last=40 + 40 * NOISE + TIME / 365)
    study = study_of(ages, tmp_path, keep=["first"])
    assert "first" in study.X and "last" not in study.X
    assert "used as asked" not in "".join(study.cautions)


def test_identifiers_and_dates_are_not_covariates(tmp_path):
    study = study_of(TABLE.assign(n=np.arange(400), site="A"), tmp_path, id=None)
    assert set(study.left_out.index) == {"pump", "installed", "fault", "n", "site"}
    years = study_of(TABLE, tmp_path, keep=["installed"]).X["installed"]
    assert years.iloc[0] == pytest.approx(
        pd.Timestamp(TABLE["installed"][0]).toordinal() / 365.2425 + 1, abs=0.01
    )
    repeated = study_of(pd.concat([TABLE] * 2).drop(columns="pump"), tmp_path, id=None)
    assert any("400 rows repeat" in caution for caution in repeated.cautions)


def test_dates_are_left_out_however_they_are_written(tmp_path):
    seen = pd.to_datetime(TABLE["installed"])
    days = (seen - pd.Timestamp(0)).dt.days
    spellings = ["%Y%m%d", "%Y-%m", "%m/%Y", "%b %Y", "%b-%y", "%A, %d %B %Y", "%a %b %d %Y"]
    dates = {spelling: seen.dt.strftime(spelling) for spelling in spellings}
    dates |= {"excel": days + 25_569.5, "unix": days * 86_400, "ms": days * 86_400_000}
    honest = {"pay": 20_000 + 60_000 * NOISE, "lot": np.where(NOISE < 0.5, "Lot-17", "Mark 12")}
    study = study_of(TABLE.assign(**dates, **honest), tmp_path)
    assert set(study.left_out.index[study.left_out == DATES]) == {"installed", *dates}


@pytest.mark.parametrize("name", ["Patient", "customerid", "Account No.", "id_subject", "USUBJID"])
def test_repeated_subjects_are_never_split_unasked(tmp_path, name):
    table = TABLE.assign(**{name: np.arange(400) // 2 * 7})
    with pytest.raises(ValueError, match="give it to --id"):
        study_of(table, tmp_path, id=None)


def test_the_labels_of_filtered_rows_are_not_a_covariate(tmp_path):
    TABLE[NOISE < 0.3].to_csv(tmp_path / "table.csv")
    assert "row number" in read_study(tmp_path / "table.csv", **DAYS).left_out["column 1"]


@pytest.mark.parametrize("design", ["ties", "entry", "repeated subjects"])
def test_hazard_ratios_equal_lifelines(design):
    frame = pd.DataFrame({"load": X["load"], "coastal": X["coastal"] == "yes", "event": EVENT})
    frame["time"] = TIME + NOISE if design == "repeated subjects" else np.ceil(TIME / 200)
    more, entry, groups = {}, None, None
    if design == "entry":
        # Off the event times, where lifelines' conventions cannot differ.
        entry = frame["entry"] = (np.floor(frame["time"] * NOISE) - 0.5).clip(0)
        more = {"entry_col": "entry"}
    if design == "repeated subjects":
        groups = frame["id"] = np.argsort(np.argsort(TIME)) // 4
        more = {"cluster_col": "id"}
    theirs = CoxPHFitter().fit(frame, "time", "event", **more).summary
    ours = hazard_ratios(X[["load", "coastal"]], target(frame["time"], EVENT, entry), groups)
    assert list(ours.index) == ["load", "coastal=yes (against no)"]
    columns = ["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%"]
    assert ours.iloc[:, :3].to_numpy() == pytest.approx(theirs[columns].to_numpy(), rel=1e-3)
    assert ours["p"].to_numpy() == pytest.approx(theirs["p"].to_numpy(), rel=0.02)


def test_hazard_ratios_that_the_data_do_not_determine():
    odd = X.assign(twice=2 * X["load"], spared=1.0 * (~EVENT & (NOISE < 0.1)))
    ratios = hazard_ratios(odd, Y)["ratio"]
    assert set(ratios.index[ratios.isna()]) == {"load", "twice", "spared"}
    assert not hazard_ratios(X[:20], Y[:20])["adjusted"].any()


def test_subjects_stay_whole_and_rare_events_are_kept():
    groups = np.arange(400) % 100
    rows = validation.subsample(Y, groups, 20, random_state=0)
    assert len(rows) == 100 and set(np.bincount(groups[rows])) == {0, 4}
    folds = validation.deal_folds(Y, groups, random_state=0)
    assert (pd.Series(folds).groupby(groups).nunique() == 1).all()
    rare = target(TIME, np.arange(400) < 4)
    assert rare["event"][validation.subsample(rare, np.arange(400), 10, 0)].sum() == 4


def test_held_out_curves_come_from_the_model_that_did_not_see_the_row():
    folds = validation.deal_folds(Y, np.arange(400), random_state=0)
    d = validation.HeldOut.of(validation.cross_fit(Cox(), X, Y, folds), folds, X)
    other = Cox().fit(X[folds != folds[7]], Y[folds != folds[7]]).predict_distribution(X[7:8])
    assert d.sf(TIME[:, None])[7] == other.sf(TIME[7])
    assert d[[9, 7]].quantile(0.2)[1] == other.quantile(0.2)


def test_workers_are_held_to_the_cores_and_the_memory(monkeypatch):
    monkeypatch.setattr(validation, "cpu_count", lambda: 4)
    labels = pd.DataFrame({"site": pd.Categorical(np.arange(600_000) % 100)})
    tables = [X, labels[:10_000], labels[:400_000], labels, labels.astype(float)]
    assert list(map(validation.workers, tables)) == [1, 4, 2, 1, 4]


def test_a_wide_table_is_screened_before_shuffling(monkeypatch):
    monkeypatch.setattr(validation, "MAX_SHUFFLED", 3)
    wide = X.assign(a=NOISE, b=NOISE[::-1], c=pd.Categorical((NOISE * 1000).astype(int) % 3))
    folds = np.arange(400) % 2
    falls = validation.importance(validation.cross_fit(Cox(), wide, Y, folds), folds, wide, Y, 0)
    assert len(falls) == 3 and set(falls.index) < set(X) and falls["fall"]["vibration"] > 0.02


def test_the_verdict_admits_a_loss():
    flow = np.array([0.20, 0.22, 0.18, 0.21, 0.19])
    slip = np.array([1, -1, 1, -1, 0]) / 1000
    models = {
        "flow": flow,
        "Cox": flow - 0.01 + slip,
        "forest": flow + slip,
        "KM": flow + 0.1 + slip,
    }
    scores = pd.DataFrame(models).T.stack().rename_axis(["model", "fold"]).to_frame("Brier")
    assert report.verdict(scores) == (
        "By Brier, the flow is better than KM; not clearly different from forest; worse than Cox."
    )


def test_predictions_by_hand(tmp_path):
    ids = ["=1+1", "007", "é", "-5", *TABLE["pump"][4:12]]
    table = TABLE.head(12).assign(pump=ids, days=[1, 2, 5, 8] * 3, failed=[1, 0, 0, 0] * 3)
    study = study_of(table.drop(columns="fault"), tmp_path, keep=["load"])
    d = StepDistribution([1, 3, 4, 6], [[0.9, 0.85, 0.5, 0.4]], np.zeros(12, int), horizon=8)
    write_predictions(prediction_table(study, [3, 9], d), tmp_path / "p.csv")
    with (tmp_path / "p.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["pump"] for row in rows[:4]] == ["'=1+1", "007", "é", "-5"]
    assert list(rows[1].values())[3:] == ["0.8500", BEYOND, "4", "0", "1", "3", "4", "1", ""]
    assert [row["remaining_median"] for row in rows[:4]] == ["", "4", BEYOND, BEYOND]


def test_with_late_entry_predictions_start_at_each_entry(tmp_path):
    study = study_of(TABLE.assign(entry=np.floor(TIME * NOISE / 2)), tmp_path, entry="entry")
    d = KaplanMeier().fit(None, study.y).predict_distribution(study.X)
    expected = np.minimum(d.sf(500) / d.sf(study.y["entry"][:, None])[:, 0], 1)
    assert prediction_table(study, [500], d)["survival_at_500"].to_numpy() == pytest.approx(
        expected
    )


def test_only_the_last_of_a_subjects_spells_has_a_remaining_life(tmp_path):
    table = TABLE.drop(columns="fault").assign(entry=0)
    spells = [("a", 0, 5, 0), ("A", 5, 9, 0), ("b", 0, 5, 0), ("c", 5, 7, 1), ("c", 0, 5, 0)]
    table.loc[:4, ["pump", "entry", "days", "failed"]] = spells
    study = study_of(table, tmp_path, entry="entry")
    d = KaplanMeier().fit(None, study.y).predict_distribution(study.X)
    left = prediction_table(study, [500], d)["remaining_lower_bound_90"]
    assert left[:5].notna().tolist() == [False, True, True, False, False]


def test_bad_input_is_refused_before_any_kernel_starts(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(runner, "run_notebook", None)
    TABLE.to_csv(tmp_path / "predictions.csv", index=False)
    start = ["analyse", str(tmp_path / "predictions.csv"), "--event", "failed", "--out"]
    for rest, message in [
        ([tmp_path / "out", "--time", "dayz"], "Did you mean 'days'?"),
        ([tmp_path, "--time", "days"], "would be overwritten"),
        ([tmp_path / "predictions.csv", "--time", "days"], "cannot write"),
    ]:
        assert main([*start, *map(str, rest)]) == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_name_that_the_console_cannot_show_is_escaped(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    monkeypatch.setattr(runner, "run_notebook", lambda *_, **__: None)
    TABLE.rename(columns={"fault": "Störung"}).to_csv(tmp_path / "a.csv", index=False)
    files = [str(tmp_path / "a.csv"), "--out", str(tmp_path)]
    assert main(["analyse", *files, "--time", "days", "--event", "failed"]) == 0
    assert rb"Left out 'St\xf6rung'" in sys.stdout.buffer.getvalue()


def test_a_failed_run_leaves_earlier_results_whole(clone, tmp_path, capsys):
    write = "open(out + '/report.html', 'w').write('half')"
    clone("10_fails", write, "1 / 0", parameters="file = None\noptions = {}")
    (tmp_path / "report.html").write_text("earlier")
    example = str(lesson.packaged("data") / "example.csv")
    assert main(["analyse", example, "--time", "days", "--event", "failed", "--out", "."]) == 1
    assert "ZeroDivisionError" in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == "earlier"


def test_an_interrupt_ends_the_run_in_two_lines(clone, tmp_path):
    interrupt = "import os, time\nos.kill(os.getppid(), 15)\ntime.sleep(600)"
    clone("10_slow", interrupt, parameters="file = None\noptions = {}")
    script = (
        "import pathlib, sys; from survlib import __main__; from survlib.course import runner;"
        "runner.packaged = pathlib.Path; sys.exit(__main__.main())"
    )
    options = ["--time", "days", "--event", "failed", "--out", "out"]
    command = [sys.executable, "-c", script, "analyse", lesson.packaged("data") / "example.csv"]
    run = subprocess.run([*command, *options], capture_output=True, text=True, timeout=300)
    assert run.returncode == 1 and not list((tmp_path / "out").iterdir())
    assert run.stderr.splitlines() == [
        "survlib analyse: 10_slow, code cell 2 (import os, time): interrupted",
        "Nothing in out was changed.",
    ]


@pytest.mark.parametrize("late", [False, True])
def test_the_command_from_file_to_report(tmp_path, late):
    name, label = '<script>"{{ 1 }}" $x^$ \\', "<img src=x> $\\frac$"
    table = TABLE.head(120).assign(entry=np.floor(TIME * NOISE / 3)[:120] * late)
    table = table.replace({"packing": label}).rename(columns={"seal": name, "pump": "=id"})
    table["=id"] = [f"@{120 - row // 2}" for row in range(120)]
    table["failed"] = table["failed"].mask((NOISE[:120] < 0.2) & ~EVENT[:120], 2)
    table.to_csv(tmp_path / "it's.csv", index=False, sep=";", decimal=",")
    new = table.head(2).drop(columns=["days", "failed"]).assign(load=[50, 900])
    new.to_csv(tmp_path / "new.csv", index=False)
    options = "--time days --event failed --event-value 1 --id =id --entry entry --at 400 9000"
    files = [tmp_path / "it's.csv", "--predict", tmp_path / "new.csv", "--out", tmp_path / "out"]
    assert main(["analyse", *map(str, files), "--keep", name, *options.split()]) == 0
    assert sorted(f.name for f in (tmp_path / "out").iterdir()) == [
        "predictions.csv",
        "report.html",
    ]

    written = pd.read_csv(tmp_path / "out" / "predictions.csv", keep_default_na=False)
    assert written["'=id"].tolist() == ["'" + i for i in [*table["=id"], *new["=id"]]]
    assert written["source"].tolist() == ["training"] * 120 + ["new"] * 2
    assert set(written["survival_at_9000"]) == {BEYOND}
    assert written["survival_at_400"].between(0, 1).all()
    assert (written["remaining_median"] != "").tolist() == [*(table["failed"] != 1), False, False]
    assert "load is outside" in written["note"][121] and "load" not in written["note"][120]

    page = BeautifulSoup((tmp_path / "out" / "report.html").read_bytes(), "html.parser")
    text = re.sub(r"\s+", " ", page.get_text())
    assert not page.find_all("script") and name in text and label in text
    assert "cause-specific" in text and "'fault' was left out" in text
    assert ("not recalibrated" in text) == late == ("Brier" not in text) == ("forest" not in text)
    images = [base64.b64decode(image["src"].split(",")[1]) for image in page.find_all("img")]
    assert len(images) == 5 and name in ElementTree.fromstring(images[-1]).itertext()
