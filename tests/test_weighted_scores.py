"""Scores at the edges of follow-up, for one cause, and with weights from the covariates."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hazardous import metrics as hazardous
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from sksurv.nonparametric import cumulative_incidence_competing_risks

from survlib import KaplanMeier, metrics, target
from survlib.baselines.cox import Cox
from survlib.distribution import Gathered, IncidenceCurves
from survlib.distribution.weibull import WeibullMixture

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
GRID = np.array([0.2, 0.5, 1.0, 1.5])


def censor(time, end, **columns):
    return target(np.minimum(time, end), time <= end, **columns)


def study(rows, end, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 1))
    return X, censor(rng.exponential(np.exp(-X[:, 0])), rng.uniform(0, end, rows))


def competing(rows=400, seed=0):
    """Two causes of constant hazards; the status is 0, 1 or 2, and the curves are the truth."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 1))
    rates = {1: 0.5 * np.exp(x), 2: 0.4 * np.exp(-x / 2)}
    total = rates[1] + rates[2]
    time, end = rng.exponential(1 / total[:, 0]), rng.uniform(0, 4, rows)
    status = np.where(rng.random((rows, 1)) < rates[1] / total, 1, 2)[:, 0] * (time <= end)
    tables = {k: rate / total * -np.expm1(-total * GRID) for k, rate in rates.items()}
    y = censor(time, end, cause=status)
    return y, IncidenceCurves(GRID, tables), pd.DataFrame({"event": status, "duration": y["time"]})


AT_A_TIME = {
    "brier": metrics.brier_score,
    "auc": metrics.auc,
    "integral": lambda y, d, t, **more: metrics.integrated_brier_score(y, d, [0.1, t], **more),
    "calibration_at": lambda y, d, t, **more: metrics.calibration_at(y, d, t, 2, **more).observed,
    "validate": lambda y, d, t, **more: metrics.validate(y, d, t, **more).to_numpy(),
    "curve": lambda y, d, t, **more: metrics.calibration_curve(y, d, t, **more).to_numpy(),
    "net_benefit": lambda y, d, t, **more: metrics.net_benefit(y, d, t, 0.3, **more).to_numpy(),
}


# The ends of follow-up


@pytest.fixture(scope="module")
def outlasting():
    """Test rows followed to time 6, and curves from a study that ended at time 2."""
    X, y = study(200, 6, seed=1)
    return y, Cox().fit(*study(300, 2)).predict_distribution(X.clip(-2, 2))


@pytest.mark.parametrize("name", AT_A_TIME)
def test_a_time_past_the_curves_is_nan_with_one_warning(name, outlasting):
    assert np.isfinite(AT_A_TIME[name](*outlasting, 1)).all()
    for time in 3, 9:  # the second is past the test rows too
        with pytest.warns(UserWarning, match="extrapolated") as caught:
            assert np.isnan(AT_A_TIME[name](*outlasting, time)).all()
        assert len(caught) == 1


def test_only_the_late_times_are_nan_and_extrapolated_curves_score_them(outlasting):
    y, d = outlasting
    with pytest.warns(UserWarning) as caught:
        scores = metrics.brier_score(y, d, [3, 1, 4])
    assert len(caught) == 1 and np.isnan(scores).tolist() == [True, False, True]
    whole = metrics.brier_score(y, d.extrapolated(), [3, 1, 4])
    assert np.isfinite(whole).all() and whole[1] == pytest.approx(scores[1])


def test_subjects_followed_longer_than_anyone_in_training_are_scored(outlasting):
    y, d = outlasting
    assert (y["time"][y["event"]] > d.follow_up).sum() > 5
    harrell = metrics.concordance(y, d.cdf(1))
    assert metrics.antolini_concordance(y, d) == pytest.approx(harrell, abs=0.005)
    assert metrics.d_calibration(y, d).p_value > 0.05
    assert metrics.bound_summary(y["time"], d).notna().all(axis=None)
    # Curves from two folds end at different times.
    other = Cox().fit(*study(300, 3)).predict_distribution(study(200, 6, seed=1)[0].clip(-2, 2))
    mixed = Gathered([d, other], np.arange(200) % 2, np.arange(200))
    assert metrics.antolini_concordance(y, mixed) == pytest.approx(harrell, abs=0.02)


def test_weights_from_a_shorter_study_are_refused():
    (X, y), (_, short) = study(1000, 6), study(1000, 1, seed=1)
    d = WeibullMixture(1, np.exp(-X[:, 0]), horizon=6)
    for score in [
        *(lambda name=n: AT_A_TIME[name](y, d, 2, y_train=short) for n in list(AT_A_TIME)[:3]),
        lambda: metrics.uno_concordance(y, X[:, 0], 2, short),
        lambda: metrics.uno_concordance(y, X[:, 0], y_train=short),
        lambda: metrics.censoring_weights(y, short),
    ]:
        with pytest.raises(ValueError, match="y_train ends at"):
            score()
    assert 0.6 < metrics.uno_concordance(y, X[:, 0], 0.5, short) < 1


def test_uno_stops_where_training_did_in_the_fold_with_the_last_events():
    X, y = study(300, 1000)
    test = (np.arange(300) % 5 == 0) | (y["time"] >= np.sort(y["time"])[-3])
    end = y["time"][~test].max()
    assert metrics.uno_concordance(y[test], X[test, 0], y_train=y[~test]) == pytest.approx(
        metrics.uno_concordance(y[test], X[test, 0], end, y[~test])
    )


# Times


@pytest.mark.parametrize("name", [*AT_A_TIME, "uno", "bounds"])
def test_durations_are_refused(name, outlasting):
    scores = AT_A_TIME | {
        "uno": lambda y, d, t: metrics.uno_concordance(y, d.cdf(1), t),
        "bounds": lambda y, d, t: metrics.bound_summary([t] * len(d), d),
    }
    with pytest.raises(ValueError, match="unit"):
        scores[name](*outlasting, pd.Timedelta(days=1))


@pytest.mark.parametrize("nudge", [1 - 1e-13, 1 + 1e-13])
def test_times_that_differ_by_rounding_tie(nudge):
    X, y = study(200, 4)
    months, noise = np.ceil(4 * y["time"]), 1 + 1e-13 * np.sin(np.arange(200))

    def scores(time, t):
        y_now = target(time, y["event"])
        d = Cox().fit(X, y_now).predict_distribution(X)
        return [
            metrics.uno_concordance(y_now, X[:, 0], t, target(months, y["event"])),
            metrics.antolini_concordance(y_now, d),
            metrics.d_calibration(y_now, d).statistic,
            metrics.bound_summary(time, d).error.sum(),
            *(np.ravel(score(y_now, d, t))[0] for score in AT_A_TIME.values()),
        ]

    assert scores(months * noise, 3 * nudge) == pytest.approx(scores(months, 3))


def test_d_calibration_takes_a_smooth_curve_on_whole_years():
    rng = np.random.default_rng(0)
    scale = 3 * np.exp(rng.normal(size=4000) / 2)
    y = censor(np.ceil(rng.exponential(scale)), rng.integers(1, 12, 4000))
    assert metrics.d_calibration(y, WeibullMixture(1, scale, horizon=5)).p_value > 0.05
    assert metrics.d_calibration(y, WeibullMixture(1, 1.3 * scale, horizon=5)).p_value < 1e-3


def test_late_entry_is_scored_from_when_the_curves_can_be_trusted():
    rng = np.random.default_rng(0)
    x, entry = rng.normal(size=(3000, 1)), rng.uniform(50, 70, 3000)
    time = entry + rng.exponential(15 * np.exp(-x[:, 0] / 2))
    time[:2], entry[:2] = [30, 41], [20, 40]  # lone early entrants
    y = censor(time, np.full(3000, 95), entry=entry)
    d = Cox().fit(x, y).predict_distribution(x)
    assert d.trusted_from > 50
    assert metrics.d_calibration(y, d).p_value > 0.05
    table = metrics.calibration_at(y, d, 60, groups=4)
    assert table.since.between(50, 52).all()
    assert table.observed.to_numpy() == pytest.approx(table.predicted, abs=0.08)


# Causes


@pytest.mark.parametrize("cause", [1, 2])
@pytest.mark.filterwarnings("ignore::UserWarning:hazardous")
def test_a_causes_scores_equal_hazardous(cause):
    (y, d, frame), (train, _, train_frame) = competing(), competing(2000, seed=1)
    risk, which = d.incidence(GRID, cause), {"event_of_interest": cause}
    # hazardous draws straight lines between the steps of its censoring curve.
    theirs = hazardous.brier_score_incidence(train_frame, frame, risk, GRID, **which)
    assert metrics.brier_score(y, d, GRID, train, cause) == pytest.approx(theirs, rel=1e-3)
    theirs = hazardous.integrated_brier_score_incidence(train_frame, frame, risk, GRID, **which)
    ours = metrics.integrated_brier_score(y, d, GRID, train, cause)
    assert ours == pytest.approx(theirs, rel=1e-3)

    which |= {"time_grid": GRID, "tied_tol": 0}
    theirs = hazardous.concordance_index_incidence(frame, risk, train_frame, taus=1.0, **which)
    ours = metrics.uno_concordance(y, risk[:, 2], 1, train, cause)
    assert ours == pytest.approx(theirs[0], rel=1e-4)
    theirs = hazardous.concordance_index_incidence(frame, risk, ipcw_estimator=None, **which)
    assert metrics.concordance(y, risk[:, -1], cause) == pytest.approx(theirs[0])


def test_a_causes_auc_equals_scikit_learns_on_weighted_rows():
    y, d, frame = competing()
    ended = y["time"] <= 1
    weight = metrics.censoring_weights(y) * ended
    weight[~ended] = (len(y) - weight.sum()) / (~ended).sum()
    risk = d.incidence(1, 1).round(1)  # with ties
    theirs = roc_auc_score(ended & (frame.event == 1), risk, sample_weight=weight)
    assert metrics.auc(y, IncidenceCurves([1], {1: risk[:, None]}), 1, cause=1) == pytest.approx(
        theirs
    )


def test_a_causes_calibration_is_observed_by_aalen_and_johansen():
    y, d, frame = competing(3000)
    times, incidence = cumulative_incidence_competing_risks(frame.event, frame.duration)
    observed = incidence[2, times.searchsorted(1) - 1]
    assert metrics.calibration_at(y, d, 1, 1, cause=2).observed[0] == pytest.approx(observed)
    ratio = metrics.validate(y, d, 1, cause=2).estimate["O:E"]
    assert ratio == pytest.approx(observed / d.incidence(1, 2).mean())
    table = metrics.calibration_at(y, d, 1, 4, cause=2)
    assert table.observed.to_numpy() == pytest.approx(table.predicted, abs=0.04)
    assert (table.lower < table.observed).all() and (table.observed < table.upper).all()


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.tuples(st.integers(0, 4), *[st.integers(0, 2)] * 2), min_size=2, max_size=12))
def test_a_causes_concordances_equal_brute_force_under_ties(rows):
    time, status, risk = map(np.array, zip(*rows, strict=True))
    y = target(time, status > 0, cause=status)
    weight = metrics.censoring_weights(y)
    earlier = (status == 2) & (time <= time[:, None])
    later = (time > time[:, None]) | ((time == time[:, None]) & (status == 0))
    right = (risk[:, None] > risk) + (risk[:, None] == risk) / 2
    plain = (status == 1)[:, None] * (earlier | later)
    weighted = plain * weight[:, None] * np.where(earlier, weight, weight[:, None])
    d = IncidenceCurves([0], {1: risk[:, None] / 4, 2: np.zeros((len(y), 1))})
    with warnings.catch_warnings(action="ignore"):
        harrell, uno = ((pairs * right).sum() / pairs.sum() for pairs in (plain, weighted))
        ours = [
            metrics.concordance(y, risk, 1),
            metrics.antolini_concordance(y, d, 1),
            metrics.uno_concordance(y, risk, cause=1),
        ]
    assert ours == pytest.approx([harrell, harrell, uno], nan_ok=True)


@pytest.mark.parametrize("name", AT_A_TIME)
def test_causes_that_do_not_line_up_are_refused(name):
    y, d, _ = competing(50)
    single = KaplanMeier().fit(None, y[["event", "time"]]).predict_distribution(np.zeros((50, 1)))
    renamed = IncidenceCurves(GRID, {"relapse": d.incidence(GRID, 1)})
    for outcome, curves, cause, message in [
        (y, d, None, "cannot use competing causes"),
        (y[["event", "time"]], d, 1, "does not say which cause"),
        (y, single, 1, "IncidenceCurves"),
        (y, d, 3, "in the same way"),
        (y, renamed, "relapse", "in the same way"),
    ]:
        with pytest.raises(ValueError, match=message):
            AT_A_TIME[name](outcome, curves, 1, cause=cause)


def test_a_cause_that_a_fold_lacks():
    y, d, frame = competing()
    only_first = IncidenceCurves(GRID, {1: d.incidence(GRID, 1)})
    with pytest.warns(UserWarning, match="taken as 0"):
        score = metrics.brier_score(y, only_first, 1, cause=2)
    assert score == pytest.approx(metrics.calibration_at(y, d, 1, 1, cause=2).observed[0])
    rest = (frame.event != 2).to_numpy()
    assert 0 < metrics.brier_score(y[rest], d[rest], 1, cause=2) < 0.2
    with pytest.warns(RuntimeWarning, match="No event has cause 2"):
        assert np.isnan(metrics.concordance(y[rest], d[rest].incidence(1, 2), cause=2))
    with pytest.raises(ValueError, match="cannot use competing causes"):
        metrics.d_calibration(y, d)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"a": [[0.3, 0.2]]}, "never falls"),
        ({"a": [[np.nan, 0.2]]}, "row 0 has nan"),
        ({"a": [[0.3, 0.6]], "b": [[0.1, 0.5]]}, "at most 1"),
        ({"a": [[0.3]]}, "a column for each"),
        ({}, "one or more causes"),
    ],
)
def test_tables_that_are_not_incidences_are_refused(tables, message):
    with pytest.raises(ValueError, match=message):
        IncidenceCurves([1, 2], tables)


# Weights from the covariates


def by_year(end, rows=4000):
    """Later entrants have a higher hazard and, by ``end``, a shorter follow-up."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=rows), "year": rng.random(rows)})
    rate = 0.5 * np.exp(0.7 * X.x + 1.5 * (X.year - 0.5)).to_numpy()
    time = rng.exponential(1 / rate)
    return X, rate, time, censor(time, end(X.year.to_numpy(), rng))


def test_weights_from_covariates_recover_the_uncensored_scores():
    X, rate, time, y = by_year(lambda year, rng: rng.exponential(2 * np.exp(1.5 - 3 * year)))
    whole, d = censor(time, np.inf), WeibullMixture(1, 1 / rate / (1 + 5 * X.year), horizon=3)
    truth = metrics.brier_score(whole, d, 1)
    assert metrics.brier_score(y, d, 1, X=X) == pytest.approx(truth, abs=0.012)
    assert metrics.brier_score(y, d, 1) != pytest.approx(truth, abs=0.024)
    # The year alone ranks the events a little, and seems to do better than it does.
    for score in (
        lambda y, **more: metrics.uno_concordance(y, X.year, 1, **more),
        lambda y, **more: metrics.auc(y, WeibullMixture(1, 2 - X.year, horizon=3), 1, **more),
    ):
        assert score(y, X=X) == pytest.approx(score(whole), abs=0.015)
    assert score(y) > score(whole) + 0.03


def test_gloom_does_not_pay_where_the_year_of_entry_sets_the_censoring_time():
    X, rate, _, y = by_year(lambda year, _: 2.5 * (1 - year))
    true, gloomy = (
        WeibullMixture(1, 1 / rate / np.where(X.year > 0.5, k, 1), horizon=3) for k in (1, 2)
    )
    assert metrics.brier_score(y, gloomy, 1) < metrics.brier_score(y, true, 1)
    assert metrics.brier_score(y, gloomy, 1, X=X) > metrics.brier_score(y, true, 1, X=X)
    assert metrics.validate(y, true, 1, X=X).estimate["O:E"] == pytest.approx(1, abs=0.05)


def test_covariates_that_say_nothing_give_kaplan_and_meiers_weights():
    y, d, _ = competing()
    X, risk = np.zeros((len(y), 1)), d.incidence(1, 1)
    for score in (
        lambda **more: metrics.brier_score(y, d, 1, cause=1, **more),
        lambda **more: metrics.uno_concordance(y, risk, 1, cause=1, **more),
    ):
        assert score(X=X) == pytest.approx(score(), rel=1e-3)
        with pytest.raises(ValueError, match="not both"):
            score(X=X, y_train=y)
        with pytest.raises(ValueError, match="X has 3 rows"):
            score(X=X[:3])
