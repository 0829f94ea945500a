"""The adaptors agree with the libraries they wrap, and behave like any survlib estimator."""

import os
import pickle
import random
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis

from survlib import KaplanMeier, target
from survlib.baselines import peers
from survlib.baselines.peers import Cox, Forest, WeibullAFT
from survlib.covariates import UnfamiliarRows, familiar_rows
from survlib.distribution import StepDistribution

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
every_peer = pytest.mark.parametrize("name", peers.__all__)


def small(name):
    model = getattr(peers, name)()
    settings = {"random_state": 0, "n_estimators": 10, "max_trees": 20, "max_epochs": 20}
    if name == "LightGBM":  # whose trees take smaller steps
        settings["max_trees"] = 200
    return model.set_params(**{k: v for k, v in settings.items() if k in model.get_params()})


def cohort(n, seed=0):
    """Weibull times of shape 2 and scale exp(-dose), in a frame with every kind of column."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "dose": rng.normal(size=n),
            "arm": pd.Categorical(rng.choice(["a", "b"], n)),
            "site": rng.choice(np.array(["x", "y", None]), n),
            "smoker": rng.random(n) < 0.3,
            "visits": pd.array(rng.choice(np.array([1, 2, 5, None]), n), dtype="Int64"),
            "constant": 7.0,
        }
    )
    time, censoring = np.exp(-X["dose"]) * rng.weibull(2, n), rng.exponential(4, n)
    return X, target(np.minimum(time, censoring), time <= censoring)


def assert_sound(survival):
    assert ((survival >= 0) & (survival <= 1)).all()
    assert (np.diff(survival) <= 1e-12).all()


@every_peer
def test_learns_the_law_from_a_raw_frame_with_an_absurd_cell(name):
    (X, y), (X_new, y_new) = cohort(500), cohort(300, seed=1)
    X.loc[0, "dose"] = 1e9
    model = small(name).fit(X, y)
    times = np.array([0.3, 1, 2])
    truth = np.exp(-((times * np.exp(X_new[["dose"]].to_numpy())) ** 2))
    error, marginal = (
        np.mean((m.predict_distribution(X_new).sf(times) - truth) ** 2)
        for m in (model, KaplanMeier().fit(X, y))
    )
    assert error < marginal / 3
    assert model.score(X_new, y_new) > 0.75

    odd = X_new[:4].assign(dose=[-10, 10, np.nan, 0], site="unseen")
    with pytest.warns(UnfamiliarRows, match="'dose'.*'site'") as caught:
        survival = model.predict_distribution(odd).extrapolated().sf(np.arange(40))
    assert len(caught) == 1
    assert_sound(survival)
    copy = pickle.loads(pickle.dumps(model))
    with familiar_rows():
        alone = copy.predict_distribution(odd.iloc[2]).extrapolated().sf(np.arange(40))
    assert alone[0] == pytest.approx(survival[2], abs=1e-5)


@every_peer
def test_repeats_with_the_seed_and_leaves_no_trace(name, tmp_path, monkeypatch):
    def state():
        generators = random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()  # noqa: NPY002
        return pickle.dumps(generators), list(warnings.filters), dict(os.environ)

    monkeypatch.chdir(tmp_path)
    X, y = cohort(81)
    first = small(name).fit(X, y)
    before = state()
    assert np.array_equal(clone(first).fit(X, y).predict(X), first.predict(X))
    if "random_state" in first.get_params():
        first.set_params(random_state=None).fit(X, y).predict(X)
    assert state() == before
    assert not list(tmp_path.iterdir())


@every_peer
@pytest.mark.parametrize("case", ["three events", "no censoring", "whole years from zero"])
def test_awkward_outcomes_give_sound_curves(name, case):
    X, y = cohort(200)
    y = {
        "three events": target(y["time"], np.arange(200) < 3),
        "no censoring": target(y["time"], np.ones(200)),
        "whole years from zero": target(np.floor(y["time"]), y["event"]),
    }[case]
    assert_sound(
        small(name).fit(X, y).predict_distribution(X).extrapolated().sf(np.linspace(0, 9, 19))
    )


@every_peer
def test_refuses_what_it_cannot_use(name):
    X, y = cohort(20)
    if name != "Cox":
        with pytest.raises(ValueError, match="sample weights"):
            small(name).fit(X, y, sample_weight=np.ones(20))
    with pytest.raises(ValueError, match="1 means observed"):
        small(name).fit(X, target(y["time"], np.zeros(20)))
    if name not in ("Cox", "WeibullAFT"):
        with pytest.raises(ValueError, match="entry times"):
            small(name).fit(X, target(y["time"], y["event"], entry=y["time"] / 2))


@pytest.mark.parametrize("name", ["Cox", "WeibullAFT", "Forest"])
@pytest.mark.parametrize("case", ["wide", "separated", "constant", "one event", "tiny unit"])
def test_the_reports_models_survive_degenerate_tables(name, case):
    rng = np.random.default_rng(0)
    time, event = rng.exponential(size=30), np.arange(30) % 2 == 0
    X = {
        "wide": rng.normal(size=(30, 60)),
        "separated": np.column_stack([event, time, time]),
        "constant": np.ones((30, 1)),
    }.get(case, rng.normal(size=(30, 2)))
    time = time * (1e-9 if case == "tiny unit" else 1)
    y = target(time, np.arange(30) == 0 if case == "one event" else event)
    assert_sound(small(name).fit(X, y).predict_distribution(X).sf(np.sort(time)))


def test_cox_curves_are_scikit_survivals():
    X, y = cohort(150)
    X = np.column_stack([X["dose"] > 0, X["smoker"]]).astype(float)
    theirs = CoxPHSurvivalAnalysis(2.0, ties="efron").fit(X, y)
    table = theirs.predict_survival_function(X, return_array=True)
    steps = np.isin(theirs.unique_times_, y["time"][y["event"]])
    dense = StepDistribution(theirs.unique_times_[steps], table[:, steps], horizon=y["time"].max())
    d = Cox(2.0).fit(X, y).predict_distribution(X)
    assert d.sf(theirs.unique_times_) == pytest.approx(table, abs=1e-6)
    assert d.median() == pytest.approx(dense.median())
    assert d.lower_bound(0.8) == pytest.approx(dense.lower_bound(0.8))
    assert d[5:9].restricted_mean([1, 3]) == pytest.approx(dense[5:9].restricted_mean([1, 3]))


def test_a_few_times_need_no_table_of_all_times():
    model, (X, _) = Cox().fit(*cohort(2500)), cohort(5000)
    tracemalloc.start()
    model.predict_distribution(X).sf([0.5, 1, 2])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * len(model.event_times_) * 8 / 20


def test_forest_can_be_scikit_survivals_default():
    X, y = cohort(100)
    X = X[["dose", "smoker"]].astype(float)
    theirs = RandomSurvivalForest(5, random_state=0).fit(X, y)
    ours = Forest(5, min_samples_leaf=3, time_bins=None, random_state=0).fit(X, y)
    table = theirs.predict_survival_function(X, return_array=True)
    assert np.array_equal(ours.predict_distribution(X).sf(theirs.unique_times_), table)


def test_binning_times_barely_moves_a_forest_that_cannot_split():
    X, y = cohort(2000)
    X, times = X[["constant"]], np.linspace(0, 3, 50)
    forest, marginal = (
        m.fit(X, y).predict_distribution(X[:1]).sf(times)
        for m in (Forest(random_state=0), KaplanMeier())
    )
    assert forest == pytest.approx(marginal, abs=0.015)


def test_binning_values_keeps_a_forests_ranking_and_a_rare_indicator():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(size=1200), np.arange(1200) % 100 == 0])
    y = target(rng.weibull(4, 1200) / X[:, 0] / (1 + 30 * X[:, 1]), np.ones(1200))
    exact, binned = (Forest(20, 5, random_state=0, value_bins=n).fit(X, y) for n in (None, 64))
    assert np.corrcoef(exact.predict(X), binned.predict(X))[0, 1] > 0.99
    common, rare = binned.predict_distribution([[1, 0], [1, 1]]).sf(0.2)
    assert rare < common - 0.2


def test_weibull_corrects_for_late_entry():
    rng = np.random.default_rng(0)
    x, entry = rng.normal(size=(4000, 1)), rng.uniform(0, 1.5, 4000)
    time = np.exp(-x[:, 0] / 2) * rng.weibull(2, 4000)
    seen = time > entry
    y = target(time[seen], np.ones(seen.sum()), entry=entry[seen])
    median = WeibullAFT().fit(x[seen], y).predict_distribution([[0], [1]]).median()
    assert median == pytest.approx(np.log(2) ** 0.5 * np.exp([0, -0.5]), rel=0.05)


def test_grid_search_prefers_the_forest_that_can_split():
    search = GridSearchCV(Forest(5, random_state=0), {"min_samples_leaf": [100, 5]}, cv=2)
    assert search.fit(*cohort(150)).best_params_ == {"min_samples_leaf": 5}
