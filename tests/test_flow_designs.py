"""Counts, repeated subjects, rounded times, late entry and inspections, against known laws."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

from survlib import SurvivalFlow, metrics, target
from survlib.flow import sample as sample_module
from survlib.flow.sample import Sample
from survlib.outcome import Outcome


def flow(**settings):
    return SurvivalFlow(random_state=0, **settings)


def censor(time, end, **more):
    return target(np.minimum(time, end), time <= end, **more)


def counted_table(subjects):
    """Three plans and two regions, followed for 18 whole months."""
    rng = np.random.default_rng(1)
    plan, north = rng.integers(3, size=subjects), rng.integers(2, size=subjects)
    month = np.ceil(rng.exponential(1 / (np.array([0.04, 0.15, 0.08])[plan] * 1.5**north)))
    rows = {"plan": np.array(["a", "b", "c"])[plan], "north": north}
    table = pd.DataFrame(rows | {"time": np.minimum(month, 18), "event": month <= 18})
    table = table.value_counts().reset_index()
    return table[["plan", "north"]], target(table["time"], table["event"]), table["count"]


@pytest.mark.parametrize("plain", [False, True])
def test_a_table_of_counts_gives_the_curves_of_its_rows_written_out(plain):
    X, y, count = counted_table(1500)
    rows = np.repeat(np.arange(len(y)), count)
    counted = flow(max_steps=30, plain=plain).fit(X, y, count)
    written = flow(max_steps=30, plain=plain).fit(X.iloc[rows], y[rows])
    a, b = (model.predict_distribution(X).sf([1, 4.5, 18]) for model in (counted, written))
    np.testing.assert_allclose(a, b, atol=1e-4)


def test_counts_too_large_to_write_out_keep_their_effects(monkeypatch):
    monkeypatch.setattr(sample_module, "MAX_COPIES", 3000)
    X, y, count = counted_table(60_000)
    rate = X["plan"].map({"a": 0.04, "b": 0.15, "c": 0.08}) * 1.5 ** X["north"]
    survival = flow(max_steps=300).fit(X, y, count).predict_distribution(X).sf(6)
    np.testing.assert_allclose(survival, np.exp(-6 * rate), atol=0.02)


def test_of_weights_that_cannot_be_counts_only_the_ratios_matter():
    rng = np.random.default_rng(2)
    x, weight = rng.normal(size=(300, 2)), rng.uniform(1, 3, 300)
    y = censor(rng.exponential(np.exp(x[:, 0])), 3)
    small, large = (flow(max_steps=20).fit(x, y, k * weight).predict(x) for k in (1e-3, 5000))
    np.testing.assert_allclose(small, large, atol=1e-3)
    whole = flow(max_steps=20).fit(x, y, np.round(5000 * weight), groups=range(300)).predict(x)
    np.testing.assert_allclose(whole, large, atol=1e-3)


@pytest.mark.parametrize("subjects", [2, 7, 200])
def test_no_member_trains_on_a_subject_that_it_holds_out(subjects):
    rng = np.random.default_rng(3)
    groups = np.repeat(np.arange(subjects), rng.integers(1, 30, subjects))
    outcome = Outcome(np.ones(len(groups)), groups % 3 == 0)
    sample = Sample(outcome, np.ones(len(groups)), groups)
    own, held = (groups[rows.numpy()] for rows in sample.split(5, rng))
    assert sample.size == subjects == len(np.unique(held))
    for trained, judged in zip(own, held, strict=True):
        assert set(trained) == set(groups) - set(judged)


def test_monthly_rows_of_the_same_subjects_are_not_learned_by_heart():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(1300, 5))
    scale = 20 * np.exp(0.6 * x[:, 0] - 0.4 * x[:, 1])
    life, end = scale * rng.exponential(size=1300), rng.uniform(20, 60, 1300)
    who, month = np.nonzero(np.minimum(life, end)[:300, None] > np.arange(36))
    X, y = np.c_[x[who], month], censor(life[who] - month, end[who] - month)

    def error(groups):
        model = flow(max_steps=300).fit(X, y, groups=groups)
        survival = model.predict_distribution(np.c_[x[300:], np.full(1000, 6)]).sf(12)
        return np.abs(survival - np.exp(-12 / scale[300:])).mean()

    assert error(who) < min(0.06, 0.6 * error(None))


@pytest.fixture(scope="module", params=["quarters", "visits"])
def rounded(request):
    """Events recorded at the next visit, while censoring falls anywhere."""
    rng = np.random.default_rng(5)
    visits = {"quarters": np.arange(3.0, 900, 3), "visits": 3 * 2.0 ** np.arange(12)}[request.param]
    x = rng.normal(size=(6000, 2))
    time = visits[np.searchsorted(visits, 12 * np.exp(0.5 * x[:, 0]) * rng.weibull(1.2, 6000))]
    y = censor(time, rng.uniform(0, 90, 6000))
    return flow().fit(x[:3000], y[:3000]).predict_distribution(x[3000:]), time[3000:], y[3000:]


def test_p_values_of_rounded_times_are_uniform(rounded):
    d, time, y = rounded
    assert kstest(d.p_value(time, random_state=0), "uniform").statistic < 0.04
    assert metrics.d_calibration(y, d).p_value > 0.001
    alive = time > 5
    later = d[alive].given_survival(5).p_value(time[alive], random_state=0)
    assert kstest(later, "uniform").statistic < 0.04


def test_a_curve_between_visits_is_that_of_the_recorded_time(rounded):
    d, time, _ = rounded
    t = np.array([2.9, 3, 5, 6, 11, 23])
    np.testing.assert_allclose(d.sf(t).mean(0), (time[:, None] > t).mean(0), atol=0.03)
    np.testing.assert_array_equal(d.sf(0.1 * 3 * 20), d.sf(6))
    np.testing.assert_allclose(d[:9].restricted_mean(7), d[:9].sf([0, 3, 6]) @ [3, 3, 1])
    draws = d[:50].sample(20, random_state=0)
    assert (draws[draws < 24] % 3 == 0).all()


@pytest.mark.parametrize("survived", [0, 3, 5.9, 7])
def test_bounds_on_rounded_times_reach_the_next_visit_and_still_cover(rounded, survived):
    d, time, _ = rounded
    alive = time > survived
    next_visit = time[alive].min()
    for confidence in 0.9, 0.6:
        bound = d[alive].given_survival(survived).lower_bound(confidence)
        assert bound.min() == next_visit and np.mean(time[alive] >= bound) >= confidence - 0.01
        left = d[alive].remaining(survived).lower_bound(confidence)
        np.testing.assert_allclose(left, bound - survived)


def test_chance_ties_among_whole_days_leave_the_curves_smooth():
    rng = np.random.default_rng(6)
    x = rng.normal(size=(800, 2))
    y = censor(np.ceil(900 * np.exp(0.3 * x[:, 0]) * rng.weibull(1.5, 800)), 2000)
    d = flow(max_steps=20).fit(x, y).predict_distribution(x[:3])
    assert (np.diff(d.sf(np.linspace(200, 2000, 5000))) < 0).all()


@pytest.mark.parametrize(("pioneers", "allowed"), [(0, 0.03), (6, 0.04)])
def test_late_entry_where_nobody_is_watched_early(pioneers, allowed):
    rng = np.random.default_rng(7)
    x = rng.normal(size=(3000, 2))
    risk, entry = np.exp(0.6 * x[:, 0]), rng.uniform(60, 80, 3000)

    def cumulative_hazard(age):
        return risk * np.exp((age - 85) / 9)

    age = 85 + 9 * np.log((cumulative_hazard(entry) + rng.exponential(size=3000)) / risk)
    # Each pioneer defies the law, and dies before the next arrives: Kaplan–Meier falls to zero.
    entry[:pioneers] = 30 + 4 * np.arange(pioneers)
    age[:pioneers] = entry[:pioneers] + 1
    d = flow().fit(x, censor(age, entry + 12, entry=entry)).predict_distribution(x)
    for start in 62, 75:
        truth = np.exp(cumulative_hazard(start) - cumulative_hazard(start + 10))
        assert np.abs(d.given_survival(start).sf(start + 10) - truth).mean() < allowed
    with pytest.warns(UserWarning, match="given_survival"):
        d.sf(70)


@pytest.mark.parametrize("shape", [0.5, 3])
def test_the_curve_before_the_first_inspection_is_not_passed_off_as_known(shape):
    rng = np.random.default_rng(8)
    x = rng.normal(size=(2000, 2))
    scale = 8 * np.exp(0.2 * x[:, 0])
    time = scale * rng.weibull(shape, 2000)
    last_well = np.minimum(5 * np.floor(time / 5), 20)
    y = target(last_well, time < 20, upper=np.where(time < 20, last_well + 5, np.inf))
    d = flow().fit(x, y).predict_distribution(x)
    assert np.mean(time >= d.lower_bound(0.9)) >= 0.89
    assert np.abs(d.sf(5) - np.exp(-((5 / scale) ** shape))).mean() < 0.03
    with pytest.warns(UserWarning, match="first inspection, at 5"):
        d.sf(2)
    guess = d.extrapolated().sf(2.5)
    assert np.abs(guess - np.exp(-((2.5 / scale) ** shape))).mean() < 0.1
