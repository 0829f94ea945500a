"""The metrics against scikit-survival, lifelines, pycox, brute force and cases worked by hand."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines.utils import concordance_index
from scipy import stats
from sklearn.model_selection import GridSearchCV
from sksurv import metrics as peer
from sksurv.nonparametric import kaplan_meier_estimator

from survlib import KaplanMeier, metrics, target
from survlib.distribution import StepDistribution

GRID = np.array([0.2, 0.5, 1.0, 1.5])


def cohort(rows=300, seed=0, decimals=12):
    """Weibull times of two shapes, so that the true curves cross, under independent censoring."""
    rng = np.random.default_rng(seed)
    risk, shape = rng.normal(size=rows), rng.choice([0.7, 2.0], rows)
    time = (rng.exponential(size=rows) / np.exp(risk)) ** (1 / shape)
    censor = rng.uniform(0, 4, rows)
    knots = np.geomspace(1e-4, 4, 400)
    d = StepDistribution(knots, np.exp(-np.exp(risk)[:, None] * knots ** shape[:, None]))
    return target(np.minimum(time, censor).round(decimals), time <= censor), risk, d


def flat(rows, value=0.5):
    return StepDistribution([0], [[value]], np.zeros(rows, int), horizon=100)


def brute_force(time, event, risk, weight=None, entry=None):
    right = pairs = 0.0
    for i in np.flatnonzero(event):
        for j in range(len(time)):
            outlasts = time[j] > time[i] or (time[j] == time[i] and not event[j])
            if outlasts and (entry is None or entry[j] < time[i] or entry[j] == 0):
                w = 1 if weight is None else weight[i]
                right += w * ((risk[i] > risk[j]) + (risk[i] == risk[j]) / 2)
                pairs += w
    return right / pairs if pairs else np.nan


@pytest.mark.parametrize("decimals", [12, 1])
def test_harrell_equals_scikit_survival_and_lifelines(decimals):
    y, risk, _ = cohort(decimals=decimals)
    risk = risk.round(decimals)
    ours = metrics.concordance(y, risk)
    assert ours == pytest.approx(peer.concordance_index_censored(y["event"], y["time"], risk)[0])
    assert ours == pytest.approx(concordance_index(y["time"], -risk, y["event"]))


@pytest.mark.parametrize("separate", [False, True])
def test_weighted_scores_equal_scikit_survival_without_ties(separate):
    y, risk, d = cohort()
    given_train = cohort(2000, seed=1)[0] if separate else None
    train = y if given_train is None else given_train
    uno = peer.concordance_index_ipcw(train, y, risk, tau=2)[0]
    assert metrics.uno_concordance(y, risk, 2, given_train) == pytest.approx(uno)
    brier = peer.brier_score(train, y, d.sf(GRID), GRID)[1]
    assert metrics.brier_score(y, d, GRID, given_train) == pytest.approx(brier)
    integral = peer.integrated_brier_score(train, y, d.sf(GRID), GRID)
    assert metrics.integrated_brier_score(y, d, GRID[::-1], given_train) == pytest.approx(integral)
    area = peer.cumulative_dynamic_auc(train, y, -d.sf(GRID), GRID, tied_tol=0)[0]
    assert metrics.auc(y, d, GRID, given_train) == pytest.approx(area)


def test_antolini_equals_pycox(monkeypatch, tmp_path):
    monkeypatch.setenv("PYCOX_DATA_DIR", str(tmp_path))
    from pycox.evaluation.concordance import concordance_td

    y, risk, d = cohort(2000, decimals=3)
    y = target(y["time"] + 0.001, y["event"])
    time, event = y["time"].copy(), y["event"].astype("int32")
    theirs = concordance_td(time, event, d.sf(time).T.copy(), np.arange(len(y)), "antolini")
    assert metrics.antolini_concordance(y, d) == pytest.approx(theirs)
    assert theirs > metrics.concordance(y, risk)


@pytest.mark.filterwarnings("ignore:No pair")
@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3, st.booleans()), min_size=1, max_size=12))
def test_every_concordance_equals_brute_force_under_ties(rows):
    time, risk, entry, event = map(np.array, zip(*rows, strict=True))
    entry = np.minimum(entry, np.maximum(time - event, 0))
    y = target(time, event)
    d = StepDistribution([0], 1 - risk[:, None] / 5)
    ours = [
        metrics.concordance(y, risk),
        metrics.antolini_concordance(y, d),
        metrics.uno_concordance(y, risk),
        metrics.concordance(target(time, event, entry), risk),
    ]
    expected = [
        *[brute_force(time, event, risk)] * 2,
        brute_force(time, event, risk, metrics.censoring_weights(y) ** 2),
        brute_force(time, event, risk, entry=entry),
    ]
    assert ours == pytest.approx(expected, nan_ok=True)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), min_size=1, max_size=12))
def test_the_weights_of_cases_and_survivors_rebuild_kaplan_meier(rows):
    time, event = map(np.array, zip(*rows, strict=True))
    times, survival = kaplan_meier_estimator(event, time)
    y = target(time, event)
    assert metrics.brier_score(y, flat(len(y), 0), times) == pytest.approx(survival)
    assert metrics.brier_score(y, flat(len(y), 1), times) == pytest.approx(1 - survival)


def test_brier_score_at_the_last_test_time():
    assert metrics.brier_score(target([2, 4, 6], [1, 1, 1]), flat(3, 0.3), 6) == pytest.approx(0.09)


@pytest.mark.parametrize("score", [metrics.brier_score, metrics.auc])
def test_a_test_event_after_training_follow_up_changes_nothing_earlier(score):
    train = target([1, 3, 4, 7, 10], [1, 0, 1, 1, 0])
    d = StepDistribution([1], [[0.2], [0.7], [0.6], [0.9]], horizon=10)
    late, early = (target([2, 4, 8, last], [1, 1, 0, 1]) for last in (15, 9))
    assert 0 < score(late, d, 5, train) == score(early, d, 5, train) < 1


def test_censoring_weights_are_taken_just_before_each_event():
    weights = metrics.censoring_weights(target([1, 2, 3, 3], [1, 0, 1, 0]))
    assert weights == pytest.approx([1, 0, 1.5, 0])


def test_an_event_tied_with_a_censoring():
    y, risk = target([2, 2, 4, 6], [1, 0, 1, 0]), [3, 4, 2, 1]
    assert metrics.concordance(y, risk) == 0.75
    assert metrics.uno_concordance(y, risk) == pytest.approx((2 + 1.5**2) / (3 + 1.5**2))


def test_integer_times_do_not_round_the_grid():
    d = StepDistribution([1.1, 1.5, 2.2], np.linspace([0.9, 0.5, 0.1], [1, 0.9, 0.8], 4), None, 3)
    rows = [(True, 1), (True, 2), (False, 3), (True, 4)]
    whole, real = (
        metrics.brier_score(np.array(rows, [("dead", "?"), ("days", kind)]), d, [1.2, 1.7, 2.5])
        for kind in (int, float)
    )
    assert whole.tolist() == real.tolist() and len(set(whole)) == 3


def test_no_comparable_pair_is_nan_and_a_search_finishes():
    y = target([1, 2, 3], [0, 0, 1])
    for score, prediction in [
        (metrics.concordance, [1, 2, 3]),
        (metrics.uno_concordance, [1, 2, 3]),
        (metrics.antolini_concordance, flat(3)),
    ]:
        with pytest.warns(RuntimeWarning, match="No pair is comparable"):
            assert np.isnan(score(y, prediction))
    both = np.concatenate([y, target([1, 2, 3], [1, 1, 1])])
    with pytest.warns(Warning):
        search = GridSearchCV(KaplanMeier(), {}, cv=2).fit(np.zeros((6, 1)), both)
    assert search.cv_results_["split1_test_score"] == [0.5]


def test_identical_curves_score_a_half():
    y, _, d = cohort(decimals=1)
    same = d[np.zeros(len(y), int)]
    assert metrics.concordance(y, same.cdf(1)) == 0.5
    assert metrics.uno_concordance(y, same.cdf(1)) == pytest.approx(0.5)
    assert metrics.antolini_concordance(y, same) == 0.5
    assert metrics.auc(y, same, GRID) == pytest.approx(0.5)


def test_scores_that_the_data_cannot_support_are_nan():
    y = target([1, 2, 3], [1, 1, 0])
    with pytest.warns(RuntimeWarning, match="Follow-up ends at 3"):
        assert np.isnan(metrics.brier_score(y, flat(3), [3, 4])).tolist() == [False, True]
    with pytest.warns(RuntimeWarning, match="needs an event"):
        assert np.isnan(metrics.auc(y, flat(3), 0.5))


def test_d_calibration_by_hand_and_against_scipy():
    d = StepDistribution([1], [[0.95], [0.4], [0.75]], horizon=9)
    result = metrics.d_calibration(target([2, 2, 2], [1, 1, 0]), d, bins=2)
    # The censored row has CDF 0.25, so a third of it lies below a half.
    counts = np.array([1 + 1 / 3, 1 + 2 / 3])
    assert result.histogram == pytest.approx(counts / 3)
    assert (result.statistic, result.p_value) == pytest.approx(tuple(stats.chisquare(counts)))


def test_d_calibration_finds_kaplan_meier_flat_however_tied():
    y = cohort(decimals=0)[0]
    times, survival = kaplan_meier_estimator(y["event"], y["time"])
    d = StepDistribution(times, survival, np.zeros(len(y), int))
    assert metrics.d_calibration(y, d).histogram == pytest.approx(np.full(10, 0.1))


def test_calibration_accepts_the_truth_and_rejects_a_distortion_with_late_entry_too():
    y, _, d = cohort(4000)
    entry = np.random.default_rng(1).uniform(-0.3, 0.7, len(y)).clip(0)
    seen = y["time"] > entry
    for outcome, truth in [
        (y, d),
        (target(y["time"][seen], y["event"][seen], entry[seen]), d[seen]),
    ]:
        wrong = StepDistribution(truth.times, truth.survival**1.5, truth.curve)
        assert metrics.d_calibration(outcome, truth).p_value > 0.01
        assert metrics.d_calibration(outcome, wrong).p_value < 1e-6
        table = metrics.calibration_at(outcome, truth, 1, groups=4)
        assert table.observed.to_numpy() == pytest.approx(table.predicted, abs=0.05)


def test_calibration_at_a_time_equals_scikit_survival_in_each_group():
    y, _, d = cohort(decimals=2)
    table = metrics.calibration_at(y, d, 0.5, groups=3)
    groups = pd.qcut(d.sf(0.5), 3, labels=False)
    for group, row in table.iterrows():
        part = y[groups == group]
        times, survival, band = kaplan_meier_estimator(
            part["event"], part["time"], conf_type="log-log"
        )
        step = np.searchsorted(times, 0.5, side="right") - 1
        expected = [100, d.sf(0.5)[groups == group].mean(), survival[step], *band[:, step]]
        assert row.tolist() == pytest.approx(expected)
    assert len(metrics.calibration_at(y, flat(len(y)), 0.5)) == 1
    assert metrics.calibration_at(target([1, 2], [1, 0]), flat(2), 3).observed.isna().all()


def test_kolmogorov_smirnov_equals_scipy():
    p = np.random.default_rng(0).random(200) ** 1.2
    theirs = stats.kstest(p, "uniform")
    assert (metrics.ks_distance(p), metrics.ks_test(p)) == pytest.approx(tuple(theirs))


def test_bound_summary_by_hand():
    d = StepDistribution([1, 2, 6], [[0.95, 0.5, 0], [0.99, 0.92, 0], [0.99, 0.98, 0.9]])
    summary = metrics.bound_summary([1, 2.5, 7], d, [0.9])
    bounds = [1 + 0.05 / 0.45, 2 + 4 * 0.02 / 0.92, 6]  # each step is spread over the gap before it
    expected = {"error": 1 / 3, "mean": np.mean(bounds), "median": bounds[1]}
    assert summary.loc[0.9].to_dict() == pytest.approx(expected)


SCORES = {
    "concordance": lambda y: metrics.concordance(y, [1, 2, 3]),
    "d_calibration": lambda y: metrics.d_calibration(y, flat(3)),
    "calibration_at": lambda y: metrics.calibration_at(y, flat(3), 2),
    "uno": lambda y: metrics.uno_concordance(y, [1, 2, 3]),
    "antolini": lambda y: metrics.antolini_concordance(y, flat(3)),
    "brier": lambda y: metrics.brier_score(y, flat(3), 2),
    "y_train": lambda y: metrics.brier_score(target([1, 2, 3], [1, 1, 1]), flat(3), 2, y),
    "integral": lambda y: metrics.integrated_brier_score(y, flat(3), [1, 2]),
    "auc": lambda y: metrics.auc(y, flat(3), 2),
}


@pytest.mark.parametrize("name", SCORES)
def test_every_metric_refuses_what_it_cannot_use(name):
    for bad in (np.nan, -2):
        y = np.array([(True, 1), (True, bad), (False, 3)], [("dead", "?"), ("days", float)])
        with pytest.raises(ValueError, match="days.*row 1"):
            SCORES[name](y)
    with pytest.raises(ValueError, match="interval"):
        SCORES[name](target([0, 1, 5], [1, 1, 0], upper=[2, 4, np.inf]))
    if name not in ("concordance", "d_calibration", "calibration_at"):
        with pytest.raises(ValueError, match="entry"):
            SCORES[name](target([2, 5, 4], [1, 1, 1], entry=[0, 0, 3]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda y: metrics.concordance(y, [1, 2]), "each of 3 rows"),
        (lambda y: metrics.concordance(y, [1, np.nan, 2]), "row 1"),
        (lambda y: metrics.concordance(y, flat(3)), "antolini"),
        (lambda y: metrics.brier_score(y, np.ones((3, 1)), 1), "predict_distribution"),
        (lambda y: metrics.brier_score(y, flat(2), 1), "2 predicted"),
        (lambda y: metrics.auc(y, flat(3), [1, -1]), "negative"),
        (lambda y: metrics.integrated_brier_score(y, flat(3), [1, 1]), "two distinct"),
        (lambda y: metrics.ks_distance([0.5, np.nan]), "between 0 and 1"),
    ],
)
def test_bad_predictions_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(target([1, 2, 3], [1, 1, 0]))


def test_antolini_never_holds_every_pair():
    rows = 6000
    y = target(np.arange(rows), np.ones(rows))
    tracemalloc.start()
    metrics.antolini_concordance(y, flat(rows))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows**2


def test_antolini_on_few_steps_equals_a_brute_force_count():
    rng = np.random.default_rng(0)
    time, event = rng.integers(1, 300, 600) / 50, rng.random(600) < 0.7
    d = StepDistribution([1, 2, 4], -np.sort(-rng.random((600, 3)).round(1)))
    at_event = d.sf(np.minimum(time, 4)).T
    own = np.diag(at_event)[:, None]
    comparable = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    expected = ((own < at_event) + (own == at_event) / 2)[comparable].mean()
    assert metrics.antolini_concordance(target(time, event), d) == pytest.approx(expected)
