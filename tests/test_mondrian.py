"""MondrianCPS: hand-worked bins, crepes, validity under censoring, and what it can wrap."""

import numpy as np
import pandas as pd
import pytest
from crepes import ConformalPredictiveSystem
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge

from survlib import MondrianCPS, metrics, target
from survlib.baselines.peers import Cox

IDENTITY = FrozenEstimator(LinearRegression().fit([[0], [1]], [0, 1]))


def one_bin(time, event):
    model = MondrianCPS(IDENTITY, bins=1).fit(np.zeros((len(time), 1)), target(time, event))
    return model.predict_distribution([[0]])


def cohort(n, seed, rounding=lambda t: t):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    time = rounding(4 * rng.weibull(1.5, n) * np.exp(X[:, 0] / 2))
    censoring = rounding(rng.exponential(6, n))
    return X, target(np.minimum(time, censoring), time <= censoring), time


def test_a_censored_bin_by_hand():
    d = one_bin([1, 2, 3, 4], [1, 0, 1, 1])
    np.testing.assert_allclose(d.sf([1, 2, 3, 4]), [[4 / 5, 4 / 5, 8 / 15, 4 / 15]])
    low, high = 1 - np.array(d[[0] * 4].sf_range([0.5, 2.5, 3, 9]))
    np.testing.assert_allclose(low, [0, 1 / 5, 1 / 5, 11 / 15])
    np.testing.assert_allclose(high, [1 / 5, 7 / 15, 11 / 15, 1])


def test_a_95_percent_bound_needs_19_rows():
    with pytest.warns(UserWarning, match="too few calibration rows"):
        assert one_bin(np.arange(3, 13), np.ones(10)).lower_bound(0.95) == 0
    assert one_bin(np.arange(3, 22), np.ones(19)).lower_bound(0.95) == 3


def test_uncensored_bins_agree_with_crepes():
    X, _, time = cohort(900, 0)
    X, new, time, true = X[:600, :1], X[600:, :1], time[:600], time[600:]
    model = MondrianCPS(IDENTITY, bins=4).fit(X, target(time, np.ones(600)))
    assert model.bin_sizes_.tolist() == [150] * 4
    np.testing.assert_allclose(model.thresholds_, np.sort(X[:, 0])[[149, 299, 449]])
    peer = ConformalPredictiveSystem().fit(time, bins=model.predict_bins(X))
    d, bins, zero = model.predict_distribution(new), model.predict_bins(new), np.zeros(300)
    p = peer.predict_p(zero, true, bins=bins, smoothing=False)
    np.testing.assert_allclose(1 - d.sf_range(true)[1], p)
    bound = peer.predict_percentiles(zero, bins=bins, lower_percentiles=[10])
    np.testing.assert_allclose(d.lower_bound(0.9), np.ravel(bound))


@pytest.mark.parametrize("rounding", [np.abs, np.ceil, np.floor])
def test_p_values_are_uniform_under_censoring_and_ties(rounding):
    X, y, _ = cohort(20_000, 0, rounding)
    new, _, true = cohort(20_000, 1, rounding)
    d = MondrianCPS(LinearRegression(), random_state=0).fit(X, y).predict_distribution(new)
    assert metrics.ks_distance(d.p_value(true, random_state=0)) < 0.02
    assert (true < d.lower_bound(0.9)).mean() < 0.11


@pytest.mark.parametrize(
    "estimator",
    [
        Cox(),
        CoxPHSurvivalAnalysis(),
        IPCRidge(),
        make_pipeline(StandardScaler(), Ridge()),
        GridSearchCV(Ridge(), {"alpha": [1, 10]}, cv=2),
    ],
)
def test_wraps_regressors_and_survival_estimators(estimator):
    X, y, _ = cohort(600, 0)
    assert MondrianCPS(estimator, bins=5, random_state=0).fit(X, y).score(X, y) > 0.62


def test_tied_predictions_share_a_bin():
    X, y, _ = cohort(200, 0)
    assert MondrianCPS(DummyRegressor(), random_state=0).fit(X, y).bin_sizes_.tolist() == [100]


@pytest.mark.parametrize("bins", ["arm", lambda X: X["arm"].str.upper()])
def test_own_categories_may_be_eventless_or_unseen(bins):
    X = pd.DataFrame({"arm": list("aaabbb")})
    model = MondrianCPS(None, bins).fit(X, target([1, 2, 3, 4, 5, 6], [1, 1, 1, 0, 0, 0]))
    with pytest.warns(UserWarning, match="unseen in calibration.*in 1 row"):
        d = model.predict_distribution(pd.DataFrame({"arm": ["a", "B ", "c"]}))
    with pytest.warns(UserWarning, match="1 of 3 rows"):
        assert d.lower_bound(0.75).tolist() == [1, 4, 0]
    assert d.median().tolist() == [2, np.inf, np.inf]
    with pytest.warns(UserWarning, match="1 of 3 rows have NaN"):
        np.testing.assert_array_equal(d.restricted_mean(4), [2.5, 4, np.nan])
    assert np.hstack(d[[2]].sf_range(3)).tolist() == [1, 0]


def test_a_lone_event_goes_to_training():
    y = target(np.arange(1, 11), np.arange(10) == 3)
    for seed in range(6):
        model = MondrianCPS(Cox(), bins=1, random_state=seed).fit(np.arange(10)[:, None], y)
        assert model.bin_sizes_.tolist() in ([4], [5]) and model.estimator_.training_.events == 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MondrianCPS(Ridge(), bins=0), "positive whole number"),
        (MondrianCPS(Ridge(), bins=2.5), "positive whole number"),
        (MondrianCPS(Ridge(), calibration_size=1), "FrozenEstimator"),
        (MondrianCPS(Ridge(), bins="arm"), "estimator=None"),
        (MondrianCPS(None), "estimator=None"),
        (MondrianCPS(None, bins="arm"), "'arm', which X does not have"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*cohort(20, 0)[:2])
