"""IndividualCPS, its parts, and CSD-iPOT."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.tree import SurvivalTree

from survlib import IndividualCPS, KaplanMeier, metrics, target
from survlib.baselines.peers import Cox
from survlib.censoring import CensoringModel
from survlib.conformal import CSDiPOT
from survlib.conformal.grid import Grid
from survlib.distribution import StepDistribution, product_limit
from survlib.distribution.weibull import WeibullMixture
from survlib.estimator import SurvivalEstimator
from survlib.outcome import check_target


class Guess(SurvivalEstimator):
    """A Weibull law that ignores the data. The defaults are the truth of ``cohort``."""

    def __init__(self, shape=1.5, scale=4.0, slope=0.5):
        self.shape, self.scale, self.slope = shape, scale, slope

    def fit(self, X, y, sample_weight=None):
        self._start_fit(X, y)
        self.rows_ = set(X.index)
        return self

    def predict_distribution(self, X):
        scale = self.scale * np.exp(self.slope * np.asarray(X)[:, 0])
        return WeibullMixture(self.shape, scale, horizon=self.horizon_)


def cohort(n, seed, rounding=np.abs, dependence=0.0, follow_up=6.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    time = rounding(4 * rng.weibull(1.5, n) * np.exp(X[:, 0] / 2))
    censoring = rounding(rng.exponential(follow_up, n) * np.exp(dependence * X[:, 0]))
    return X, target(np.minimum(time, censoring), time <= censoring), time


def point_mass(t):
    return np.where((t > 2) & (t < 4), 3, t)


@pytest.mark.parametrize("rounding", [np.abs, np.ceil, lambda t: t // 2, point_mass])
@pytest.mark.parametrize("base", [Guess(4, 2, 0.2), Guess(0.6, 9, -0.5)])
def test_a_wrong_model_is_calibrated_whatever_the_ties(base, rounding):
    X, y, _ = cohort(8000, 0, rounding)
    new, _, true = cohort(20_000, 1, rounding)
    model = IndividualCPS(base, random_state=0).fit(X, y)
    d = model.predict_distribution(new)
    raw = model.estimators_[0].predict_distribution(new)
    assert metrics.ks_distance(raw.p_value(true, random_state=0)) > 0.1
    p = d.p_value(true, random_state=0)
    assert metrics.ks_distance(p) < 0.02
    assert metrics.ks_distance(p[new[:, 0] > 0.84]) < 0.05
    assert (true < d.lower_bound(0.9)).mean() < 0.115


def test_censoring_weights_mend_what_kaplan_meier_gets_wrong():
    X, y, _ = cohort(8000, 0, dependence=-0.8, follow_up=10)
    new, _, true = cohort(20_000, 1)
    pooled, calibrated = (
        metrics.ks_distance(model.fit(X, y).predict_distribution(new).p_value(true, 0))
        for model in (KaplanMeier(), IndividualCPS(Guess(slope=0), random_state=0))
    )
    assert calibrated < 0.025 and pooled > 0.05


def test_a_right_model_is_left_nearly_alone():
    X, y, _ = cohort(8000, 0)
    model = IndividualCPS(Guess(), random_state=0).fit(X, y)
    truth = model.estimators_[0].predict_distribution(X[:500]).sf([1, 3, 6])
    curves = model.predict_distribution(X[:500]).sf([1, 3, 6])
    assert np.abs(curves - truth).mean() < 0.02
    assert len(np.unique(curves[:, 1])) == 500


def test_groups_stay_in_one_fold_and_no_model_sees_its_own():
    X, y, _ = cohort(300, 0)
    groups = np.array([f"id{i}" for i in np.arange(300) % 70], dtype=object)
    groups[:20] = None
    model = IndividualCPS(Guess(), random_state=0).fit(X, y, groups=groups)
    assert pd.Series(model.folds_).groupby(groups).nunique().eq(1).all()
    assert len(set(model.folds_[:20])) > 1
    for fold, estimator in enumerate(model.estimators_):
        assert estimator.rows_ == set(np.flatnonzero(model.folds_ != fold))
    # The fold models are alike here, so the two routes must agree row by row.
    np.testing.assert_allclose(model.out_of_fold().sf(3), model.predict_distribution(X).sf(3), 0.2)


def test_folds_fitted_in_parallel_give_the_same_curves():
    X, y, _ = cohort(200, seed=0)
    alone, together = (
        IndividualCPS(SurvivalTree(max_features=1), random_state=0, n_jobs=n).fit(X, y)
        for n in (None, 2)
    )
    assert np.array_equal(alone.predict(X), together.predict(X))


def test_a_model_that_memorises_gains_nothing_out_of_fold():
    _, y, _ = cohort(400, 0)
    noise = np.random.default_rng(1).normal(size=(400, 3))
    model = IndividualCPS(SurvivalTree(), random_state=0).fit(noise, y)
    assert model.estimators_[0].score(noise, y) > 0.7
    assert metrics.concordance(y, model.out_of_fold().cdf(3)) < 0.56


@pytest.mark.parametrize(("rows", "follow_up"), [(30, 6), (60, 0.9)])
def test_few_rows_or_events_cost_little_against_kaplan_meier(rows, follow_up):
    new, _, true = cohort(500, 99)
    scores = []
    for seed in range(6):
        X, y, _ = cohort(rows, seed, follow_up=follow_up)
        models = (IndividualCPS(Cox(), random_state=0), KaplanMeier())
        curves = (m.fit(X, y).predict_distribution(new).extrapolated().sf([1, 2]) for m in models)
        scores.append([np.mean((s - (true[:, None] > [1, 2])) ** 2) for s in curves])
    ours, pooled = np.mean(scores, axis=0)
    assert ours < 1.05 * pooled


@pytest.mark.parametrize(
    "estimator",
    [
        CoxPHSurvivalAnalysis(),
        make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis()),
        FrozenEstimator(make_pipeline(StandardScaler(), Cox()).fit(*cohort(200, 5)[:2])),
    ],
)
def test_wraps_peers_pipelines_and_fitted_models(estimator):
    X, y, _ = cohort(200, 0)
    assert IndividualCPS(estimator, random_state=0).fit(X, y).score(X, y) > 0.62


def test_nothing_is_promised_past_a_rows_horizon():
    X, y, _ = cohort(2000, 0, dependence=-1.5)
    d = IndividualCPS(Guess(), random_state=0).fit(X, y).predict_distribution([[-1, 0], [2, 0]])
    assert d.horizon[0] > 5 * d.horizon[1]
    assert d.lower_bound(0.5)[1] == d.horizon[1]
    high, low = d.sf_range(d.horizon + 1)
    np.testing.assert_array_equal(high, d.sf(d.horizon[:, None])[:, 0])
    assert (low == 0).all()


def test_memory_is_linear_in_the_rows():
    X, y, _ = cohort(40_000, 0)
    tracemalloc.start()
    IndividualCPS(Guess(), random_state=0).fit(X, y).out_of_fold().restricted_mean(5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * len(X)


def test_refusals():
    X, y, _ = cohort(20, 0)
    with pytest.raises(TypeError, match="Ridge does not"):
        IndividualCPS(Ridge()).fit(X, y)
    with pytest.raises(ValueError, match="at least two"):
        IndividualCPS(Guess()).fit(X, y, groups=np.zeros(20))
    with pytest.raises(ValueError, match="groups has shape"):
        IndividualCPS(Guess()).fit(X, y, groups=[1, 2])


def test_the_censoring_model_matches_scikit_survivals_cox():
    X, y, _ = cohort(400, 0, dependence=-1)
    model = CensoringModel(pd.DataFrame(X), check_target(y, "test"))
    matrix = model.covariates.transform(X)
    peer = CoxPHSurvivalAnalysis(10 + matrix.shape[1]).fit(matrix, target(y["time"], ~y["event"]))
    np.testing.assert_allclose(model.coefficients, peer.coef_, atol=2e-3)


def test_without_covariates_the_censoring_weights_are_kaplan_meiers():
    y = target([1, 2, 2, 3, 3] * 1000, [1, 1, 0, 1, 0] * 1000)
    model = CensoringModel(pd.DataFrame(np.zeros((5000, 1))), check_target(y, "test"))
    np.testing.assert_allclose(model.weight(np.ones(1), np.array([[1, 2, 3]])), [[1, 1, 1.5]], 1e-4)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 400), st.sampled_from([0, 1, 6]))
def test_grid_curves_equal_their_dense_steps(seed, rows, decimals):
    rng = np.random.default_rng(seed)
    time, event = rng.exponential(5, rows).round(decimals), rng.random(rows) < 0.8
    event[0] = True
    grid = Grid(check_target(target(time, event), "test"))
    table = np.append(1, grid.pooled) ** np.array([[1], [0.3], [4]])
    d = grid.curves(table, np.full(3, time.max()))[[0, 2, 1]]
    dense = StepDistribution(grid.times, d.sf(grid.times), None, time.max(), grid.tied)
    pooled = product_limit(time, event, unseen=1)
    np.testing.assert_allclose(d.sf(pooled.times)[0], pooled.survival)
    assert (np.diff(dense.survival) <= 0).all()
    ends, levels = rng.uniform(0, time.max(), (3, 4)), rng.random(5)
    np.testing.assert_allclose(d.restricted_mean(ends), dense.restricted_mean(ends))
    np.testing.assert_allclose(d.restricted_mean(ends[0]), dense.restricted_mean(ends[0]))
    np.testing.assert_array_equal(d.quantile(levels), dense.quantile(levels))
    np.testing.assert_array_equal(d.lower_bound(levels), dense.lower_bound(levels))


def test_ipot_mends_a_wrong_model_fully_only_without_censoring():
    new, _, true = cohort(10_000, 1)
    distances = []
    for follow_up in (1e9, 4):
        X, y, _ = cohort(10_000, 0, follow_up=follow_up)
        d = CSDiPOT(Guess(1.5, 8), random_state=0).fit(X, y).predict_distribution(new)
        distances.append(metrics.ks_distance(d.p_value(true)))
        d = d.extrapolated()
        np.testing.assert_allclose(d.cdf(d.quantile([0.2, 0.7])) - [0.2, 0.7], 0, atol=1e-4)
    assert distances[0] < 0.03 and distances[1] > 0.1
