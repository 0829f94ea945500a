"""Bootstrap bands, against Greenwood's and against known laws."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sksurv.linear_model import CoxPHSurvivalAnalysis
from torch import nn

from survlib import Bootstrap, CompetingRisks, IndividualCPS, KaplanMeier, SurvivalFlow, target
from survlib.baselines.peers import Cox
from survlib.covariates import UnfamiliarRows
from survlib.estimator import predict_distribution

ONE = [[0]]


def cohort(rows, seed, **more):
    """The hazard is 0.1 exp(0.7 x)."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=rows), "noise": rng.normal(size=rows)})
    time, end = rng.exponential(10 / np.exp(0.7 * X["x"])), rng.uniform(5, 30, rows)
    return X, target(np.minimum(time, end), time <= end, **more)


def width(d, t, **which):
    low, high = d.band(t, **which)
    return high - low


def pooled(y, **more):
    model = Bootstrap(KaplanMeier(), refits=200, random_state=0)
    return model.fit(None, y, **more).predict_distribution(ONE)


def test_around_kaplan_meier_it_is_greenwoods_band_also_later_and_after_late_entry():
    _, y = cohort(1000, 0)
    entry = np.where(np.arange(1000) % 2, np.random.default_rng(0).uniform(0, 3, 1000), 0)
    seen = y["time"] > entry
    y = target(y["time"][seen], y["event"][seen], entry=entry[seen])
    ours, greenwood = pooled(y), KaplanMeier().fit(None, y).predict_distribution(ONE)
    for view in lambda d: d, lambda d: d.given_survival(4), lambda d: d.remaining(4):
        for confidence in 0.8, 0.95:
            a, b = (width(view(d), [6, 12], confidence=confidence) for d in (ours, greenwood))
            np.testing.assert_allclose(a, b, rtol=0.15)
    assert not width(ours.given_survival(4), [1, 4]).any()


def test_counts_are_subjects_and_a_subjects_rows_are_one():
    _, y = cohort(200, 1)
    once, four_times = width(pooled(y), 8), np.repeat(np.arange(200), 4)
    assert width(pooled(y, sample_weight=np.full(200, 4)), 8) == pytest.approx(once / 2, rel=0.2)
    assert width(pooled(y, sample_weight=np.full(200, 4.5)), 8) == pytest.approx(once, rel=0.2)
    assert width(pooled(y[four_times], groups=four_times), 8) == pytest.approx(once, rel=0.2)


def test_a_cox_models_band_is_as_wide_as_its_estimates_vary_between_cohorts():
    new = pd.DataFrame({"x": [-1.5, 0, 1], "noise": 0})
    repeats = [Cox().fit(*cohort(300, seed)).predict_distribution(new).sf(6) for seed in range(60)]
    d = Bootstrap(Cox(), refits=60, random_state=0).fit(*cohort(300, 60)).predict_distribution(new)
    np.testing.assert_allclose(width(d, 6), 2 * 1.96 * np.std(repeats, axis=0), rtol=0.3)


def test_where_nobody_had_the_event_the_band_is_not_a_point():
    low, high = pooled(target(np.arange(50, 150), np.ones(100))).band(10)
    assert high == 1 and low == pytest.approx(0.025 ** (1 / 100), abs=0.002)


def test_each_cause_has_a_band_even_one_that_some_refits_never_meet():
    cause = np.where(np.arange(600) % 3, "relapse", "death").astype(object)
    X, y = cohort(600, 2, cause=cause)
    y["cause"][np.flatnonzero(y["event"])[0]] = "struck by lightning"
    model = Bootstrap(CompetingRisks(KaplanMeier()), refits=100, random_state=0).fit(X, y)
    d, exact = model.predict_distribution(X[:1]), model.estimator_.predict_distribution(X[:1])
    for view in lambda d: d, lambda d: d.remaining(3):
        a, b = (width(view(each), 10, cause="death") for each in (d, exact))
        assert a == pytest.approx(b, rel=0.2)
    low, high = d.band(20, cause="struck by lightning")
    assert low == 0 < d.incidence(20, "struck by lightning") < high < 0.03


@pytest.mark.parametrize(
    "estimator",
    [
        SurvivalFlow(members=2, max_steps=10, random_state=0),
        IndividualCPS(Cox(), random_state=0),
        CoxPHSurvivalAnalysis(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_model_keeps_its_curves_and_gains_a_band_around_them(estimator):
    X, y = cohort(200, 3)
    model = pickle.loads(pickle.dumps(Bootstrap(estimator, 3, random_state=0).fit(X, y)))
    d = model.predict_distribution(X.iloc[5:9, ::-1])
    alone = predict_distribution(estimator.fit(X, y), X[5:9])
    np.testing.assert_allclose(d.sf([2, 9]), alone.sf([2, 9]))
    np.testing.assert_allclose(d.lower_bound(0.8), alone.lower_bound(0.8))
    low, high = d.band([2, 9])
    assert (low < d.sf([2, 9])).all() and (d.sf([2, 9]) < high).all()
    np.testing.assert_allclose(d[2].band([2, 9]), (low[[2]], high[[2]]))
    assert d.index.tolist() == [5, 6, 7, 8]


def test_a_flow_with_an_encoder_and_intervals():
    signals = np.random.default_rng(4).normal(size=(60, 1, 5))
    y = target(np.arange(60), np.ones(60), upper=np.arange(60) + 2)
    flow = SurvivalFlow(encoder=nn.Conv1d(1, 2, 3), members=1, max_steps=3)
    d = Bootstrap(flow, refits=2, random_state=0).fit(signals, y).predict_distribution(signals)
    assert (width(d[:2], 30) > 0).all()


def test_an_extrapolated_curve_has_no_band():
    X, y = cohort(200, 5)
    d = Bootstrap(Cox(), 3, random_state=0).fit(X, y).predict_distribution(X[X["x"] < -1])
    np.testing.assert_allclose(d.extrapolated().band(5), d.band(5))
    assert np.isnan(d.extrapolated().band(50)).all() and (d.extrapolated().sf(50) > 0).all()


def test_a_seed_repeats_the_band_and_new_labels_warn_once(capsys):
    X, y = cohort(100, 6)
    X["site"] = ["rare"] + ["a", "b", "c"] * 33
    first, second = (Bootstrap(Cox(), 4, 1, verbose=shown).fit(X, y) for shown in (False, True))
    assert "Bootstrap" in capsys.readouterr().err
    with pytest.warns(UnfamiliarRows) as caught:
        band = first.predict_distribution(X.replace("a", "new")).band(5)
    assert len(caught) == 1
    np.testing.assert_array_equal(
        np.array(band)[:, 2], np.ravel(second.predict_distribution(X[2:3]).band(5))
    )


def test_what_cannot_be_refitted_is_refused():
    X, y = cohort(50, 7)
    with pytest.raises(ValueError, match="FrozenEstimator"):
        Bootstrap(FrozenEstimator(Cox().fit(X, y))).fit(X, y)
    with pytest.raises(ValueError, match="refits"):
        Bootstrap(Cox(), refits=1).fit(X, y)
