"""From a study to its results: layouts, ratios, predictions, forecasts, words, and the command."""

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

from survlib import KaplanMeier, target
from survlib.__main__ import main
from survlib.analysis import analyse, drivers, fitting, report, steps, validation, wording
from survlib.analysis.forecast import forecast
from survlib.analysis.overview import compare_groups, whole_curve
from survlib.analysis.predictions import BEYOND, CAPPED, prediction_table, write_predictions
from survlib.analysis.ratios import hazard_ratios
from survlib.analysis.study import read_study
from survlib.analysis.task import Task, chosen_window, rows_of, task_of
from survlib.baselines.peers import Cox
from survlib.datasets.example import example_table
from survlib.distribution import StepDistribution

TABLE = example_table(400)
X = TABLE[["load", "vibration", "seal", "coastal"]].astype(
    {"load": float, "seal": "category", "coastal": "category"}
)
Y = target(TABLE["days"], TABLE["failed"])
TIME, EVENT = Y["time"], Y["event"]
NOISE = np.random.default_rng(0).random(len(Y))
DAYS = {"time": "days", "event": "failed", "id": "pump"}
COLUMNS = ["--time", "days", "--event", "failed"]


@pytest.fixture
def read(tmp_path):
    def save_and_read(table, **more):
        table.to_csv(tmp_path / "table.csv", index=False)
        return read_study(tmp_path / "table.csv", **{**DAYS, **more})

    return save_and_read


@pytest.fixture
def quick(monkeypatch):
    """Cox stands in for the flow and the forest, where they are not what is tested."""
    for module, name in [(steps, "SurvivalFlow"), (validation, "Forest")]:
        monkeypatch.setattr(module, name, lambda *_, **__: Cox())


class Given:
    """A model whose curves are given."""

    def __init__(self, d):
        self.out_of_fold = lambda: d


def text_of(results):
    return re.sub(r"\s+", " ", BeautifulSoup(report.page(results), "html.parser").get_text())


def visits(subjects=400, seed=0):
    """Start/stop rows of 100 days. A pump that has begun to run hot fails eight times as fast."""
    rng, rows = np.random.default_rng(seed), []
    for pump in range(subjects):
        hot, end = False, rng.integers(300, 1500)
        for start in range(0, end, 100):
            stop, life = min(start + 100, end), np.ceil(rng.exponential(250 if hot else 2000))
            failed = start + life <= stop
            rows.append((f"P{pump}", start, min(start + life, stop), int(failed), int(hot)))
            if failed:
                break
            hot = hot or rng.random() < 0.08
    return pd.DataFrame(rows, columns=["pump", "start", "days", "failed", "hot"])


SPELLS = visits()
FINAL = SPELLS.groupby("pump")[["days", "failed"]].transform("last")


# Layouts


def test_spells_and_visits_are_stopped_with_the_option_that_they_need(read):
    with pytest.raises(ValueError, match="--entry start"):
        read(SPELLS)
    with pytest.raises(ValueError, match="--entry COL"):
        read(SPELLS.drop(columns="start"))
    with pytest.raises(ValueError, match="--visit COL"):
        read(SPELLS.assign(**FINAL))
    with pytest.raises(ValueError, match="one outcome for each subject"):
        read(SPELLS, visit="start")
    with pytest.raises(ValueError, match="'start' must not be before.*row 3.*overlap"):
        read(SPELLS.assign(start=SPELLS["start"].replace(100, 90)), entry="start")


def test_spells_and_visits_give_the_curve_of_one_row_a_subject(read):
    lives = SPELLS.groupby("pump").last()
    curve = KaplanMeier().fit(None, target(lives["days"], lives["failed"]))
    times = np.array([250.0, 900])
    shuffled = SPELLS.assign(**FINAL).sample(frac=1, random_state=0)
    for study in (read(SPELLS, entry="start"), read(shuffled, visit="start")):
        assert study.layout == "history" and list(study.X) == ["hot"]
        ours = whole_curve(study).at(times)["estimate"]
        assert ours.to_numpy() == pytest.approx(curve.predict_distribution([[0]]).sf(times)[0])
        assert task_of(study).outcome.entry is None


def test_a_history_gives_one_current_row_a_subject(read, quick, tmp_path):
    pd.DataFrame({"hot": [0, 1]}).to_csv(tmp_path / "new.csv", index=False)
    results = analyse(read(SPELLS, entry="start", within=100, predict=tmp_path / "new.csv"))
    table, new = results.predictions[:-2].set_index("pump"), results.predictions[-2:]
    lives = SPELLS.groupby("pump", sort=False).last()
    assert new["risk_within_100"].is_monotonic_increasing and (new["time_so_far"] == 0).all()
    assert table["time_so_far"].to_dict() == lives["days"].to_dict()
    assert (table["status"] == "event").tolist() == (lives["failed"] == 1).tolist()
    risk = table["risk_within_100"].replace(np.inf, np.nan).groupby(lives["hot"]).mean()
    assert risk.tolist() == pytest.approx(1 - np.exp(-100 / np.array([2000, 250])), abs=0.06)
    assert "landmark" in text_of(results)


def test_two_eyes_are_separate_lives_and_repairs_are_episodes(read):
    eyes = read(TABLE.assign(pump=np.arange(400) // 2), by="coastal")
    assert eyes.layout == "separate" and not whole_curve(eyes).has_band
    repaired = SPELLS.assign(failed=SPELLS["failed"] | (SPELLS.index % 9 == 0))
    study = read(repaired, entry="start")
    d = KaplanMeier().fit(None, study.y).predict_distribution(study.X)
    status = prediction_table(study, Given(d), [500], 30)["status"]
    last = ~SPELLS["pump"].duplicated(keep="last")
    assert study.layout == "episodes"
    first = repaired[repaired["failed"] == 1].groupby("pump")["days"].min()
    lives = target(
        first.reindex(SPELLS["pump"][last]).fillna(SPELLS[last].set_index("pump")["days"]),
        SPELLS["pump"][last].isin(first.index).to_numpy(),
    )
    curve = KaplanMeier().fit(None, lives).predict_distribution([[0]])
    assert whole_curve(study).d.sf(600) == pytest.approx(curve.sf(600))
    assert (status == "at risk").tolist() == (last & (repaired["failed"] == 0)).tolist()


def test_competing_events_give_incidence(read, quick):
    rng = np.random.default_rng(0)
    x, (fails, scrapped) = rng.integers(2, size=2000), rng.exponential(size=(2, 2000))
    fails, end = fails / (1 + x), rng.uniform(0.2, 3, 2000)
    status = np.select(
        [end < np.minimum(fails, scrapped), fails < scrapped], ["on", "fail"], "scrap"
    )
    table = pd.DataFrame({"days": np.min([fails, scrapped, end], 0), "failed": status, "x": x})
    options = {"event_value": "fail", "censored": "on", "at": 0.5, "within": 0.5, "by": "x"}
    results = analyse(read(table, id=None, **options))
    truth = np.array([1 / 2 * (1 - np.exp(-1)), 2 / 3 * (1 - np.exp(-1.5))])
    columns = results.predictions.replace(np.inf, np.nan).groupby(x)
    assert columns["incidence_of_fail_at_0.5"].mean().to_numpy() == pytest.approx(truth, abs=0.04)
    assert columns["risk_within_0.5"].median().to_numpy() == pytest.approx(truth, abs=0.08)
    by_x = [
        c.at(np.array([0.5]), "fail")["estimate"].item() for c in results.groups.curves.values()
    ]
    assert by_x == pytest.approx(truth, abs=0.04)
    assert results.ratios["ratio"]["x"] == pytest.approx(2, rel=0.15)
    assert "Aalen–Johansen" in text_of(results)


def test_groups_are_compared_even_if_one_has_no_events(read):
    site = np.where(~EVENT & (NOISE < 0.05), "new", TABLE["coastal"])
    groups = compare_groups(read(TABLE.assign(site=site), by="site", drop="site"))
    assert {name: c.subjects for name, c in groups.curves.items()} == dict(
        pd.Series(site).value_counts()
    )
    assert groups.curves["yes"].d.median() < groups.curves["no"].d.median()
    assert groups.test.p_value < 0.01 and np.isinf(groups.curves["new"].d.median())
    with pytest.raises(ValueError, match="--by needs 2 to 12"):
        read(TABLE, by="load")
    assert "formed during follow-up" in read(TABLE, by="fault").cautions[0]


# Hazard ratios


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


def test_a_repeated_column_or_a_label_without_events_spoils_no_other_ratio():
    plain = hazard_ratios(X, Y)["ratio"]
    repeated = hazard_ratios(X.assign(twice=2 * X["load"], inland=X["coastal"]), Y)["ratio"]
    assert repeated.dropna().to_dict() == pytest.approx(plain.to_dict()) and len(repeated) == 8

    # The label without events is the commonest, and so would be the reference.
    site = pd.Categorical(np.where(~EVENT & (NOISE < 0.8), "new", np.arange(400) % 3))
    ratios = hazard_ratios(X.assign(site=site), Y)
    assert np.isfinite(ratios[["ratio", "low", "high"]]).all(axis=None)
    assert ratios.filter(like="site=new", axis=0)["high"].item() < 0.2
    assert not hazard_ratios(X[:20], Y[:20])["adjusted"].any()


# Fitting and checking


def test_subjects_stay_whole_and_rare_events_are_kept():
    task = Task(X, Y, np.arange(400) % 100)
    rows = fitting.subsample(task, 20, seed=0)
    assert len(rows) == 100 and set(np.bincount(task.groups[rows])) == {0, 4}
    assert (pd.Series(fitting.deal(task, seed=0)).groupby(task.groups).nunique() == 1).all()
    rare = Task(X, target(TIME, np.arange(400) < 4), np.arange(400))
    assert rare.y["event"][fitting.subsample(rare, 10, 0)].sum() == 4


def test_workers_are_held_to_the_cores_and_the_memory(monkeypatch):
    monkeypatch.setattr(fitting, "cpu_count", lambda: 4)
    labels = pd.DataFrame({"site": pd.Categorical(np.arange(600_000) % 100)})
    tables = [X, labels[:10_000], labels[:400_000], labels, labels.astype(float)]
    assert list(map(fitting.workers, tables)) == [1, 4, 2, 1, 4]


def test_a_wide_table_is_screened_before_shuffling(monkeypatch):
    monkeypatch.setattr(drivers, "MAX_SHUFFLED", 3)
    wide = X.assign(a=NOISE, b=NOISE[::-1], c=pd.Categorical((NOISE * 1000).astype(int) % 3))
    fits = fitting.cross_fit(Cox(), Task(wide, Y, np.arange(400)), np.arange(400) % 2)
    falls = drivers.importance(fits, 0)
    assert len(falls) == 3 and set(falls.index) < set(X) and falls["fall"]["vibration"] > 0.02


def test_on_noise_the_report_says_that_the_columns_predict_nothing(read, quick):
    shuffled = TABLE.assign(**X.sample(frac=1, random_state=0).reset_index(drop=True))
    text = text_of(analyse(read(shuffled)))
    assert "the columns predict nothing" in text
    assert not re.search("better than|Most at risk|What drives", text)


def test_the_verdict_admits_a_loss():
    flow = np.array([0.20, 0.22, 0.18, 0.21, 0.19])
    slip = np.array([1, -1, 1, -1, 0]) / 1000
    models = {"flow": flow, "Cox": flow - 0.01, "forest": flow, "KM": flow + 0.1}
    models = {name: values + slip * (name != "flow") for name, values in models.items()}
    scores = pd.DataFrame(models).T.stack().rename_axis(["model", "fold"]).to_frame("Brier")
    assert wording.verdict(scores) == (
        "By Brier, the flow is better than KM; not clearly different from forest; worse than Cox."
    )


@pytest.mark.parametrize(
    ("risks", "words"),
    [
        ([0.1, 0.2, 0.19, 0.4], "rises as it goes from 1 (10%) to 4 (40%)"),
        ([0.1, 0.09, 0.11, 0.5], "changes little from 1 (10%) to 3 (11%), then rises to 4 (50%)"),
        ([0.4, 0.3, 0.2, 0.21], "falls as it goes from 1 (40%) to 4 (21%)"),
        ([0.3, 0.1, 0.2, 0.6], "lowest near 2 (10%), and higher both at 1 (30%) and at 4 (60%)"),
        ([0.1, 0.3, 0.5, 0.2], "highest near 3 (50%)"),
    ],
)
def test_a_drivers_direction_in_words(risks, words):
    assert words in wording.direction(drivers.Driver("x", pd.Series(risks, [1.0, 2, 3, 4])))


def test_new_subjects_with_outcomes_are_validated(read, quick, tmp_path):
    new = example_table(900, random_state=1)  # the first 400 ids were trained on
    new.assign(days=np.ceil(new["days"] / 2)).to_csv(tmp_path / "new.csv", index=False)
    results = analyse(read(TABLE, predict=tmp_path / "new.csv", at=400))
    scores = results.external.scores
    assert (results.external.subjects, results.external.time) == (500, 400)
    assert scores["low"]["O:E"] > 1.3 and scores["low"]["concordance"] > 0.55
    assert "Validation on the new pumps" in text_of(results)


# Predictions and forecasts


def test_predictions_by_hand(read, tmp_path):
    ids = ["=1+1", "007", "é", "-5", *TABLE["pump"][4:12]]
    table = TABLE.head(12).assign(pump=ids, days=[1, 2, 6, 8] * 3, failed=[1, 0, 0, 0] * 3)
    study = read(table, use="load")
    d = StepDistribution([1, 3, 4, 6], [[0.92, 0.85, 0.5, 0.4]], np.zeros(12, int), horizon=8)
    write_predictions(prediction_table(study, Given(d), [3, 9], 2), tmp_path / "p.csv")
    with (tmp_path / "p.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))[:4]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    assert columns["pump"] == ["'=1+1", "007", "é", "-5"]
    assert columns["status"] == ["event", "at risk", "at risk", "at risk"]
    assert columns["risk_within_2"] == ["", f"{1 - 0.5 / 0.92:.4f}", "0.0000", BEYOND]
    assert list(rows[1].values())[6:9] == ["0.8500", BEYOND, "4"]
    assert columns["lower_bound_90"][0] == f"{d.lower_bound(0.9)[0]:.6g}"
    assert columns["remaining_median"] == ["", "4", BEYOND, BEYOND]
    # Two days of follow-up are left at day 6, which says nothing of danger.
    bound = f"{d.remaining(2).lower_bound(0.9)[1]:.6g}"
    assert columns["remaining_lower_bound_90"] == ["", bound, BEYOND, BEYOND]


def test_a_bound_that_stops_with_follow_up_says_so(read):
    d = StepDistribution([1], [[0.99], [0.5]], np.arange(400) % 2, horizon=TIME.max())
    table = prediction_table(read(TABLE), Given(d), [3], 2)
    assert table["note"][:2].tolist() == [CAPPED, ""]
    assert table["lower_bound_90"][:2].tolist() == [TIME.max(), d.lower_bound(0.9)[1]]


def test_with_late_entry_predictions_start_at_each_entry(read):
    entry = np.floor(TIME * NOISE / 2) * (NOISE[::-1] < 0.5)
    study = read(TABLE.assign(entry=entry), entry="entry")
    d = KaplanMeier().fit(None, study.y).predict_distribution(study.X)
    expected = np.minimum(d.sf(500) / d.sf(entry[:, None])[:, 0], 1)
    table = prediction_table(study, Given(d), [500], 30)
    assert table["survival_at_500"].to_numpy() == pytest.approx(expected)


def test_no_risk_is_given_for_times_before_anyone_was_observed(read, quick, tmp_path):
    X[:2].assign(days=[10, 1500]).to_csv(tmp_path / "new.csv", index=False)
    late = TABLE.assign(days=TIME + 1000, entry=1000)
    study = read(late, entry="entry", use=list(X), predict=tmp_path / "new.csv", within=90)
    results = analyse(study)
    young, old = results.predictions["risk_within_90"][-2:]
    assert np.isinf(young) and 0 < old < 1 and "before time 1,000" in "".join(results.cautions)


def test_the_forecasts_interval_covers_the_count_that_follows():
    covered = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        life, age = 12 * rng.weibull(1.5, 600), rng.uniform(0, 10, 600)
        y, alive = target(np.minimum(life, age), life <= age), (life > age) & (age < 6)
        d = KaplanMeier().fit(None, y).predict_distribution(np.zeros((alive.sum(), 1)))
        risk = d.remaining(age[alive]).cdf(3)
        table = pd.DataFrame(
            {"status": "at risk", "time_so_far": age[alive], "risk_within_3": risk}
        )
        count = forecast(table, 3, Task(X, y, None).wanted, seed)
        covered.append(count.low <= np.sum(life[alive] <= age[alive] + 3) <= count.high)
    assert 0.92 <= np.mean(covered) < 0.995


def test_the_window_is_round_and_no_shorter_than_the_times_are_recorded(read):
    assert chosen_window(read(TABLE)) == 180
    years = read(TABLE.assign(years=np.ceil(TIME / 1000)), time="years", drop="days")
    assert chosen_window(years) == 1 and rows_of(years).typical_time == 1


# The command


def test_bad_input_is_refused_before_any_fit(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(steps, "analyse", None)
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


@pytest.mark.parametrize(("error", "status"), [(ZeroDivisionError, 1), (KeyboardInterrupt, 130)])
def test_a_failed_run_leaves_earlier_results_whole(tmp_path, monkeypatch, quick, error, status):
    def fail(results):
        raise error

    monkeypatch.setattr(report, "page", fail)
    # Nor may a name that the console cannot show be what ends the run.
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    TABLE[:100].rename(columns={"fault": "Störung"}).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "predictions.csv").write_text("earlier")
    with pytest.raises(SystemExit, match=str(status)):
        sys.exit(main(["analyse", str(tmp_path / "a.csv"), *COLUMNS, "--out", str(tmp_path)]))
    assert (tmp_path / "predictions.csv").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2
    assert rb"Left out 'St\xf6rung'" in sys.stdout.buffer.getvalue()


def test_the_analysis_needs_no_jupyter():
    script = """
import sys, survlib.analysis.command, survlib.analysis.report
assert not {"nbformat", "papermill", "ipykernel", "survlib.course"} & set(sys.modules)
"""
    assert subprocess.call([sys.executable, "-c", script]) == 0


@pytest.mark.parametrize("late", [False, True])
def test_the_command_from_file_to_report(tmp_path, capsys, request, late):
    if late:
        request.getfixturevalue("quick")
    name, label = '<script>"{{ 1 }}" $x^$ \\', "<img src=x> $\\frac$"
    table = TABLE.assign(entry=np.floor(TIME * NOISE / 3) * late)
    table = table.replace({"packing": label}).rename(columns={"seal": name, "pump": "=id"})
    table["=id"] = "@" + table["=id"]
    table.to_csv(tmp_path / "it's.csv", index=False, sep=";", decimal=",")
    new = table.head(2).drop(columns=["days", "failed"]).assign(load=[50, 900])
    new.to_csv(tmp_path / "new.csv", index=False)
    options = [*COLUMNS, "--by", name, "--id", "=id", "--entry", "entry"]
    options += ["--at", "400", "9000", "--within", "90"]
    files = [tmp_path / "it's.csv", "--predict", tmp_path / "new.csv", "--out", tmp_path / "out"]
    assert main(["analyse", *map(str, files), *options]) == 0
    assert {f.name for f in (tmp_path / "out").iterdir()} == {"predictions.csv", "report.html"}

    written = pd.read_csv(tmp_path / "out" / "predictions.csv", keep_default_na=False)
    assert written["'=id"].tolist() == ["'" + i for i in [*table["=id"], *new["=id"]]]
    assert written["source"].tolist() == ["training"] * 400 + ["new"] * 2
    assert set(written["survival_at_9000"]) == {BEYOND}
    assert (written["risk_within_90"] != "").tolist() == [*~EVENT, True, True]
    assert (written["remaining_median"] != "").tolist() == [*~EVENT, False, False]
    assert "load is outside" in written["note"][401] and "load" not in written["note"][400]

    page = BeautifulSoup((tmp_path / "out" / "report.html").read_bytes(), "html.parser")
    text, terminal = re.sub(r"\s+", " ", page.get_text()), capsys.readouterr().out
    assert not page.find_all("script") and name in text and label in text
    assert "log-rank" in text and "units of" not in text
    cautions = [item.get_text() for item in page.select(".cautions li")]
    assert len(cautions) >= 2 and all(caution in terminal for caution in cautions)
    images = [base64.b64decode(image["src"].split(",")[1]) for image in page.find_all("img")]
    assert any(label in ElementTree.fromstring(image).itertext() for image in images)
    # A lighter load is not always safer, and only the flow can see that.
    assert late or re.search("load: Risk (is lowest near|changes little)", text)
