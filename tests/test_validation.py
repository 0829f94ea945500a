"""``validate``, the calibration and decision curves, and their plots."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from matplotlib.figure import Figure
from scipy.optimize import minimize

from survlib import metrics, plots, target
from survlib.baselines.cox import Cox
from survlib.datasets import load_rotterdam_gbsg
from survlib.datasets.published import published
from survlib.distribution import IncidenceCurves, StepDistribution
from survlib.distribution.weibull import WeibullMixture
from survlib.metrics import jackknife
from survlib.metrics.smooth import spline

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def draw(rows, rng, cause=None, effect=0.7, end=3):
    """Constant hazards, and risks by time 1 that are true if the ``effect`` is 0.7."""
    x = rng.normal(size=rows)
    own, other = 0.4 * np.exp(0.7 * x), 0.3 * np.exp(-0.4 * x) * (cause is not None)
    time, censoring = rng.exponential(1 / (own + other)), rng.uniform(0, end, rows)
    kind = np.where(rng.random(rows) < own / (own + other), "a", "b") if cause else None
    y = target(np.minimum(time, censoring), time <= censoring, cause=kind)
    own = 0.4 * np.exp(effect * x)
    risk = (own / (own + other) * -np.expm1(-own - other))[:, None]
    return y, IncidenceCurves([1], {"a": risk}) if cause else StepDistribution([1], 1 - risk)


def test_mclernons_validation_is_matched_to_its_printed_precision():
    def terms(X):
        nodes = spline(X["nodes"].clip(upper=19).to_numpy(float), np.array([0, 1, 9]))
        return X[["size", "grade3"]].assign(nodes=nodes[:, 0], bend=nodes[:, 1])

    X_train, y_train, X, y = load_rotterdam_gbsg()
    d = Cox(alpha=0).fit(terms(X_train), y_train).predict_distribution(terms(X))
    ours = metrics.validate(y, d, 4.99).estimate
    ours["Uno's concordance"] = metrics.uno_concordance(y, d.cdf(5))
    ours["net benefit at 0.23"] = metrics.net_benefit(y, d, 5, 0.23).model.item()
    theirs = published("mclernon_validation")
    assert len(theirs) == len(ours) == 9
    for score, row in theirs.iterrows():
        assert round(ours[score], int(row.decimals)) == pytest.approx(row.estimate), score


@pytest.mark.parametrize("cause", [None, "a"])
def test_the_estimates_are_those_of_the_single_scores(cause):
    y, d = draw(300, np.random.default_rng(0), cause)
    table = metrics.validate(y, d, 1, cause, random_state=0)
    assert list(table) == ["estimate", "low", "high"]
    assert ((table.low <= table.estimate) & (table.estimate <= table.high)).all()
    assert table.equals(metrics.validate(y, d, 1, cause, random_state=0))
    cut = y.copy()
    cut["event"] &= y["time"] <= 1
    risk = d.incidence(1, cause) if cause else d.cdf(1)
    brier = metrics.brier_score(y, d, 1, cause=cause)
    overall = metrics.calibration_at(y, d, 1, 1, cause).observed.item()
    expected = {
        "concordance": metrics.concordance(cut, risk, cause),
        "AUC": metrics.auc(y, d, 1, cause=cause),
        "Brier": brier,
        "IPA": 1 - brier / overall / (1 - overall),
    }
    assert table.estimate[:4].to_dict() == pytest.approx(expected)


def test_the_slope_equals_lifelines_and_for_a_cause_a_direct_fit():
    y, d = draw(400, np.random.default_rng(0), effect=1.2)
    columns = {"t": y["time"].clip(max=1), "e": y["event"] & (y["time"] <= 1)}
    frame = pd.DataFrame(columns | {"x": np.log(-np.log(d.sf(1)))})
    theirs = CoxPHFitter().fit(frame, "t", "e").params_["x"]
    assert metrics.validate(y, d, 1).estimate["slope"] == pytest.approx(theirs, rel=1e-4)

    y, d = draw(400, np.random.default_rng(0), "a", effect=1.2, end=1e9)
    x, case = np.log(-np.log(1 - d.incidence(1, "a"))), (y["cause"] == "a") & (y["time"] <= 1)

    def loss(beta):
        hazard = np.exp(beta[0] + beta[1] * x)
        return np.where(case, -np.log(-np.expm1(-hazard)), hazard).mean()

    direct = minimize(loss, [0, 1]).x[1]
    assert metrics.validate(y, d, 1, "a").estimate["slope"] == pytest.approx(direct, rel=1e-3)


def test_true_curves_that_cross_have_a_slope_of_one():
    rng = np.random.default_rng(0)
    x, end = rng.normal(size=8000), rng.uniform(0, 2, 8000)
    shape = np.exp(0.4 * x)
    d = WeibullMixture(shape, (0.5 * np.exp(0.7 * x)) ** (-1 / shape), horizon=2)
    time = d.sample(1, rng)[:, 0]
    table = metrics.validate(target(np.minimum(time, end), time <= end), d, 1, random_state=0)
    assert table.estimate["slope"] == pytest.approx(1, abs=0.08) and table.low["ICI"] == 0


@pytest.mark.parametrize(("cause", "effect"), [(None, 0.7), ("a", 1.1)])
def test_the_intervals_cover(cause, effect, monkeypatch):
    monkeypatch.setattr(jackknife, "PARTS", 10)  # as valid, and several times quicker
    rng = np.random.default_rng(0)
    truth = metrics.validate(*draw(60_000, rng, cause, effect), 1, cause).estimate
    if effect == 0.7:
        truth[["O:E", "slope", "ICI"]] = 1, 1, 0
    tables = [metrics.validate(*draw(400, rng, cause, effect), 1, cause, rng) for _ in range(50)]
    covered = pd.DataFrame([truth.between(table.low, table.high) for table in tables])
    assert covered.mean().min() >= 0.85 and 0.91 <= covered.mean(axis=None) <= 0.985


def test_copies_of_a_subject_do_not_narrow_the_intervals():
    y, d = draw(200, np.random.default_rng(0))
    copies = np.repeat(np.arange(200), 4)
    once = metrics.validate(y, d, 1, random_state=0)
    grouped = metrics.validate(y[copies], d[copies], 1, random_state=0, groups=copies)
    assert grouped.to_numpy() == pytest.approx(once.to_numpy(), abs=0.02)
    with pytest.raises(ValueError, match="each of the 200 rows"):
        metrics.validate(y, d, 1, groups=copies)


@pytest.mark.parametrize("cause", [None, "a"])
@pytest.mark.parametrize("values", [[0.3], [0], [0, 1], [0.2, 0.5], [0, 0.2, 0.5, 1]])
def test_few_distinct_predictions(values, cause):
    y, _ = draw(120, np.random.default_rng(0), cause)
    risk = np.resize(values, (120, 1))
    d = IncidenceCurves([1], {"a": risk}) if cause else StepDistribution([1], 1 - risk)
    table = metrics.validate(y, d, 1, cause, random_state=0)
    undefined = {"slope"} if len(values) == 1 else set()
    undefined |= {"O:E"} if values == [0] else set()
    assert set(table.index[table.isna().any(axis=1)]) == undefined
    if len(values) == 1:
        observed = metrics.calibration_at(y, d, 1, cause=cause).observed.item()
        gap = (observed if cause else 1 - observed) - values[0]
        assert table.estimate["ICI"] == pytest.approx(abs(gap), abs=0.005)


def test_too_few_events_give_nan_and_say_so():
    d = StepDistribution([1], np.linspace(0.5, 0.9, 30)[:, None], horizon=30)
    y = target(np.arange(1, 31), np.arange(30) == 4)
    with pytest.warns(RuntimeWarning, match="needs an event"):
        assert metrics.validate(y, d, 3).isna().all(axis=None)
    with pytest.warns(RuntimeWarning, match="An interval needs more events"):
        table = metrics.validate(y, d, 10)
    assert table.estimate.notna().all() and table.low.isna().all()


def test_the_calibration_curve_finds_the_true_risk():
    y, d = draw(5000, np.random.default_rng(0), effect=1.4)
    curve = metrics.calibration_curve(y, d, 1, random_state=0)
    true = -np.expm1(-0.4 * np.sqrt(-np.log1p(-curve.predicted) / 0.4))
    assert curve.observed.to_numpy() == pytest.approx(true, abs=0.03)
    assert (
        true.between(curve.low, curve.high).mean() > 0.8 and (curve.high - curve.low).max() < 0.15
    )


def test_net_benefit_without_censoring_is_a_count():
    y, d = draw(300, np.random.default_rng(0), "a", end=1e9)
    case, risk = (y["cause"] == "a") & (y["time"] <= 1), d.incidence(1, "a")
    for level, row in metrics.net_benefit(y, d, 1, [0, 0.2, 0.5, 0.999], "a").iterrows():
        gain = np.where(case, 1, -level / (1 - level))
        assert row.tolist() == pytest.approx([np.mean(gain * (risk > level)), gain.mean()])
    with pytest.raises(ValueError, match="Write 20% as 0.2"):
        metrics.net_benefit(y, d, 1, 20, "a")


@pytest.mark.parametrize("cause", [None, "a"])
def test_the_plots_draw_the_tables_and_share_their_reference_lines(cause):
    y, d = draw(150, np.random.default_rng(0), cause)
    left, right = (figure := Figure()).subplots(1, 2)
    for label in "first", r"$\second$":
        plots.calibration(y, d, 1, cause, left, label=label)
        plots.decision_curve(y, d, 1, cause, right, label=label)
    curve = metrics.calibration_curve(y, d, 1, cause)
    assert left.lines[-1].get_xydata() == pytest.approx(curve.to_numpy()[:, :2])
    benefit = metrics.net_benefit(y, d, 1, cause=cause).model
    assert right.lines[-1].get_ydata() == pytest.approx(benefit.to_numpy(), nan_ok=True)
    assert (len(left.lines), len(right.lines)) == (3, 4)
    figure.draw_without_rendering()


def test_no_plot_says_days_unless_told():
    d = StepDistribution([1], [[0.5]])
    assert plots.survival_curves(d, Figure().subplots()).get_xlabel() == "time"
    assert plots.survival_curves(d, Figure().subplots(), unit="days").get_xlabel() == "time (days)"
