"""The one Cox routine, against lifelines, scikit-survival and rows written out."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from sksurv.linear_model import CoxPHSurvivalAnalysis

from survlib import KaplanMeier, target
from survlib.baselines.peers import Cox
from survlib.cox import RiskSets
from survlib.outcome import check_target


def table(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"income": rng.normal(5e4, 1e4, rows)})
    X["arm"] = rng.choice(["a", "b", "c"], rows, p=[0.2, 0.5, 0.3])
    life = rng.exponential(10 * np.exp((X["income"] - 5e4) / 2e4 - (X["arm"] == "c")))
    return X, life, rng


@pytest.mark.parametrize("case", ["plain", "tied", "late entry", "repeated subjects"])
def test_hazard_ratios_and_intervals_are_lifelines(case):
    X, life, rng = table()
    time, event = np.ceil(life) if case == "tied" else life, rng.random(400) < 0.8
    entry = time * rng.random(400) * (case == "late entry")
    groups = np.arange(400) // 4 if case == "repeated subjects" else None
    ours = Cox(alpha=0).fit(X, target(time, event, entry), groups=groups).hazard_ratios()
    assert list(ours.index) == ["income", "arm=a (against b)", "arm=c (against b)"]

    frame = pd.get_dummies(X, dtype=float).drop(columns="arm_b").assign(time=time, event=event)
    options = {"entry_col": "entry"} if case == "late entry" else {}
    options |= {} if groups is None else {"cluster_col": "id"}
    frame = frame.assign(entry=entry, id=groups)[[*frame, *options.values()]]
    theirs = CoxPHFitter().fit(frame, "time", "event", **options).summary
    limits = theirs[["coef", "coef lower 95%", "coef upper 95%"]]
    np.testing.assert_allclose(np.log(ours[["ratio", "low", "high"]]), limits, rtol=2e-3)
    np.testing.assert_allclose(ours["p"], theirs["p"], atol=1e-3)


def test_the_penalty_is_scikit_survivals():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(60, 30)), target(rng.integers(1, 9, 60), rng.random(60) < 0.7)
    theirs = CoxPHSurvivalAnalysis(3.0, ties="efron").fit(x, y).coef_
    np.testing.assert_allclose(RiskSets(check_target(y, "")).fit(x, 3.0), theirs, atol=1e-5)


def test_a_table_of_counts_is_its_rows_written_out():
    X, life, _ = table(6000)
    rows = X[["arm"]].assign(time=np.ceil(life / 4).clip(max=6), event=life < 24)
    counts = rows.value_counts().reset_index()
    whole = Cox().fit(rows[["arm"]], target(rows["time"], rows["event"]))
    brief = Cox().fit(counts[["arm"]], target(counts["time"], counts["event"]), counts["count"])
    np.testing.assert_allclose(
        brief.hazard_ratios()[["ratio", "low"]], whole.hazard_ratios()[["ratio", "low"]], 1e-3
    )
    curves = [model.predict_distribution(X[:9]).sf([1, 3, 5]) for model in (whole, brief)]
    np.testing.assert_allclose(*curves, atol=1e-3)


def test_on_coarse_times_the_baseline_follows_kaplan_meier():
    time = np.random.default_rng(0).geometric(0.4, 3000)
    X, y = np.zeros((3000, 1)), target(time, np.ones(3000))
    cox, pooled = (
        m.fit(X, y).predict_distribution(X[:1]).sf([1, 2, 4]) for m in (Cox(), KaplanMeier())
    )
    np.testing.assert_allclose(cox, pooled, atol=1e-3)


@pytest.mark.parametrize("codes", [(0, 1), (1, 2), (100, -5), (0.001, 0.002)])
def test_a_rare_flag_counts_however_it_is_coded(codes):
    rng = np.random.default_rng(1)
    flag = np.arange(8000) < 25
    X, y = (
        np.array(codes)[1 * flag, None],
        target(rng.exponential(np.where(flag, 0.1, 1)), np.ones(8000)),
    )
    assert Cox().fit(X, y).predict_distribution(X[:1]).sf(0.2)[0] == pytest.approx(
        np.exp(-2), abs=0.12
    )
