"""Competing risks against hand-worked cases, scikit-survival, and laws whose answer is known."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import cumulative_incidence_competing_risks

from survlib import CompetingRisks, IndividualCPS, KaplanMeier, SurvivalFlow, target
from survlib.baselines.peers import Cox
from survlib.covariates import UnfamiliarRows
from survlib.distribution.aalen_johansen import aalen_johansen

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ONE = pd.DataFrame({"x": [0.0]})


def sample(rows, seed=0, step=None):
    """Cause 1 at rate exp(x) / 4, cause 2 at rate 1 / 4, and uniform censoring."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    clocks = [rng.uniform(0, 8, rows), rng.exponential(4 / np.exp(x)), rng.exponential(4, rows)]
    time, status = np.min(clocks, axis=0), np.argmin(clocks, axis=0)
    return pd.DataFrame({"x": x}), time if step is None else np.ceil(time / step) * step, status


def outcome(time, status, entry=None):
    return target(time, status > 0, entry, cause=status)


def true_incidence(x, t):
    rate = np.exp(np.asarray(x))[:, None] / 4
    return rate / (rate + 0.25) * -np.expm1(-(rate + 0.25) * np.asarray(t))


def assert_adds_to_one(d, t):
    parts = [d.sf(t), *(d.incidence(t, cause) for cause in d.causes)]
    assert np.min(parts) >= 0
    np.testing.assert_allclose(sum(parts), 1, atol=1e-9)


@pytest.mark.parametrize("step", [None, 0.5])
def test_around_kaplan_meier_it_is_scikit_survivals_aalen_johansen(step):
    _, time, status = sample(150, step=step)
    times, expected, limits = cumulative_incidence_competing_risks(
        status, time, conf_type="log-log", var_type="Dinse_Approx"
    )
    d = CompetingRisks(KaplanMeier()).fit(None, outcome(time, status)).predict_distribution(ONE)
    np.testing.assert_allclose(d.cdf(times)[0], expected[0], atol=1e-12)
    for cause in (1, 2):
        np.testing.assert_allclose(d.incidence(times, cause)[0], expected[cause], atol=1e-12)
        told = (expected[cause] > 0) & (expected[0] < 1)
        band = np.vstack(d.band(times, cause=cause))
        np.testing.assert_allclose(band[:, told], limits[cause][:, told], atol=1e-8)


def test_without_censoring_the_variance_is_binomial_and_an_unseen_cause_is_not_ruled_out():
    status = np.array([1] * 6 + [2] * 14)
    second = aalen_johansen(np.arange(1.0, 21), status > 0, status == 2)
    np.testing.assert_allclose(second.variance([10, 20]), [0.2 * 0.8 / 20, 0.7 * 0.3 / 20])
    np.testing.assert_allclose(second.band(5), [0, 1 - 0.025 ** (1 / 20)])
    np.testing.assert_allclose(second.band(20, survived=6), [0.025 ** (1 / 14), 1])


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(seed=st.integers(0, 10**6), rows=st.integers(3, 40))
def test_weights_repeat_rows_and_conditioning_drops_them(seed, rows):
    _, time, status = sample(rows, seed, step=0.5)
    weight, t = np.random.default_rng(seed).integers(1, 4, rows), np.arange(1.0, 5)

    def answers(rows, weight=None, survived=-np.inf):
        estimate = aalen_johansen(time[rows], status[rows] > 0, status[rows] == 1, None, weight)
        return [estimate.incidence(t, survived), *estimate.band(t, survived)]

    everyone = np.arange(rows)
    np.testing.assert_allclose(answers(everyone, weight), answers(everyone.repeat(weight)), 1e-6)
    if (time > 0.5).any():
        np.testing.assert_allclose(answers(everyone, survived=0.5), answers(time > 0.5), 1e-6)


def test_around_cox_the_causes_own_curves_multiply():
    X, time, status = sample(70)
    model = CompetingRisks(Cox()).fit(X, outcome(time, status))
    first, second = (Cox().fit(X, target(time, status == k)) for k in (1, 2))
    t = np.sort(time)
    alone = [m.predict_distribution(X).sf(t) for m in (first, second)]
    d = model.predict_distribution(X)
    np.testing.assert_allclose(d.sf(t), alone[0] * alone[1], atol=1e-9)
    falls = -np.diff(alone[0], prepend=1) * alone[1]
    np.testing.assert_allclose(d.incidence(t, 1), falls.cumsum(axis=1), atol=1e-9)


@pytest.mark.parametrize("model", [Cox(), CoxPHSurvivalAnalysis()])
def test_it_finds_the_true_incidence(model):
    X, time, status = sample(3000)
    new, t = pd.DataFrame({"x": [-1.0, 0, 1]}), [0.5, 2, 4]
    d = CompetingRisks(model).fit(X, outcome(time, status)).predict_distribution(new)
    np.testing.assert_allclose(d.incidence(t, 1), true_incidence(new["x"], t), atol=0.03)
    # Constant hazards have no memory.
    later = d.remaining(1).incidence(t, 1)
    np.testing.assert_allclose(later, true_incidence(new["x"], t), atol=0.05)


@pytest.mark.parametrize("model", [Cox(), SurvivalFlow(members=2, random_state=0)])
def test_causes_that_tie_are_not_made_to_queue(model):
    # In every month 30% leave for each cause. Multiplying the two curves would keep 49%, not 40%.
    rng = np.random.default_rng(0)
    month, status = rng.geometric(0.6, 3000), rng.integers(1, 3, 3000)
    X, y = rng.normal(size=(3000, 1)), outcome(month.clip(max=3), status * (month <= 3))
    d = CompetingRisks(model).fit(X, y).predict_distribution([[0.0]])
    np.testing.assert_allclose(d.sf([1, 2])[0], [0.4, 0.16], atol=0.025)
    np.testing.assert_allclose(d.incidence([1, 2], 1)[0], [0.3, 0.42], atol=0.025)


@pytest.mark.parametrize("model", [KaplanMeier(), Cox(), IndividualCPS(Cox(), random_state=0)])
def test_late_entry_is_allowed_for(model):
    X, time, status = sample(8000)
    entry = np.random.default_rng(1).uniform(-0.5, 3, len(X)).clip(0)
    seen = time > entry
    fitted = CompetingRisks(model).fit(X[seen], outcome(time[seen], status[seen], entry[seen]))
    found = fitted.predict_distribution(X[:2000]).incidence([1, 3], 1).mean(axis=0)
    np.testing.assert_allclose(found, true_incidence(X["x"], [1, 3]).mean(axis=0), atol=0.03)


def test_a_weighted_row_is_so_many_subjects():
    X, time, status = sample(12, seed=3, step=1)
    weight = np.array([0, *range(5, 16)])
    rows = np.arange(12).repeat(weight)
    weighted = CompetingRisks(Cox()).fit(X, outcome(time, status), sample_weight=weight)
    repeated = CompetingRisks(Cox()).fit(X.iloc[rows], outcome(time[rows], status[rows]))
    assert set(weighted.estimators_) == {1, 2}
    first, second = (m.predict_distribution(X[1:]).incidence(2, 1) for m in (weighted, repeated))
    np.testing.assert_allclose(first, second, atol=1e-3)  # Cox weighs ties approximately


def test_every_cause_shares_the_folds_and_a_rare_one_is_pooled():
    X, time, status = sample(300)
    lone = np.flatnonzero(status)[0]
    status[lone], subjects = 3, np.arange(300) // 2
    model = CompetingRisks(IndividualCPS(Cox(), random_state=0))
    model.fit(X.set_axis(X.index + 7), outcome(time, status), groups=subjects)
    assert list(model.rare_) == [3] and (model.folds_[::2] == model.folds_[1::2]).all()
    for inner in model.estimators_.values():
        np.testing.assert_array_equal(inner.folds_, model.folds_)
    alone = CompetingRisks(IndividualCPS(Cox(), random_state=0)).fit(X, outcome(time, status))
    assert all(np.ptp(np.bincount(alone.folds_[status == cause])) <= 1 for cause in (1, 2))

    held_out, t = model.out_of_fold(), [time[lone], 5]
    assert held_out.index[0] == 7 and held_out.causes == (1, 2, 3)
    np.testing.assert_array_equal(held_out.incidence(5, 3) == 0, model.folds_ == model.folds_[lone])
    assert_adds_to_one(held_out, t)
    assert 0 < model.predict_distribution(X).incidence(5, 3).mean() < 0.02
    assert not hasattr(CompetingRisks(Cox()), "out_of_fold")


@settings(derandomize=True, max_examples=15, deadline=None, database=None)
@given(seed=st.integers(0, 10**6), rows=st.integers(4, 200), step=st.sampled_from([None, 1]))
def test_everything_adds_to_one_even_for_extreme_rows(seed, rows, step):
    X, time, status = sample(rows, seed, step)
    status[0] = 3
    X["leak"] = -np.log(time)
    for model in (KaplanMeier(), Cox(alpha=0.01)):
        d = CompetingRisks(model).fit(X, outcome(time, status)).predict_distribution(X)
        end = time.max()
        assert_adds_to_one(d, [0, end / 2, end])
        alive = d[d.sf(end / 2) > 0]
        assert_adds_to_one(alive.given_survival(end / 2), [0, 0.7 * end, end])
        assert_adds_to_one(alive.remaining(end / 2), [0, end / 4])
        for survived in (0, end / 2, 2 * end):
            assert_adds_to_one(d.extrapolated().remaining(survived), [0, end / 4, 3 * end])


def test_unfamiliar_rows_get_one_warning():
    X, time, status = sample(200)
    model = CompetingRisks(Cox()).fit(X, outcome(time, status))
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict_distribution(pd.DataFrame({"x": [500.0]}))
    assert [w.category for w in caught] == [UnfamiliarRows]


def test_what_cannot_work_is_refused():
    X, time, status = sample(50)
    y, plain = outcome(time, status), target(time, status > 0)
    with pytest.raises(ValueError, match="CompetingRisks\\(model\\)"):
        Cox().fit(X, y)
    with pytest.raises(ValueError, match="cause="):
        CompetingRisks(Cox()).fit(X, plain)
    with pytest.raises(TypeError, match="survival curves"):
        CompetingRisks(Ridge()).fit(X, y)
    with pytest.raises(ValueError, match="FrozenEstimator"):
        CompetingRisks(IndividualCPS(FrozenEstimator(Cox().fit(X, plain)))).fit(X, y)
    with pytest.raises(ValueError, match="interval-censored"):
        CompetingRisks(Cox()).fit(X, target(time, np.ones(50), upper=time + 1, cause=status))
