"""Awkward input to the conformal estimators and the quantile forest."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GridSearchCV

from survlib import IndividualCPS, MondrianCPS, target
from survlib.baselines.peers import Cox
from survlib.baselines.quantile_forest import QuantileForest
from survlib.conformal import CSDiPOT

MODELS = [
    MondrianCPS(RandomForestRegressor(3), bins=3, random_state=0),
    IndividualCPS(QuantileForest(3), random_state=0),
    CSDiPOT(Cox(), random_state=0),
    QuantileForest(5, random_state=0),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
TIMES = np.linspace(0, 10, 21)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": np.where(rng.random(200) < 0.1, np.nan, rng.normal(size=200)),
            "arm": pd.Categorical(rng.choice(list("ab"), 200)),
            "site": rng.choice(["north", "south", None], 200),
            "smoker": rng.random(200) < 0.5,
            "visits": pd.array(rng.choice([1, 2, None], 200), dtype="Int64"),
        },
        index=rng.integers(50, size=200),
    )
    time, event = rng.exponential(2 + 3 * X["smoker"]).clip(0, 10), rng.random(200) < 0.7
    time[:2], event[:2] = 0, [True, False]
    return X, target(time, event)


def assert_curves(d):
    survival = d.sf(TIMES)
    assert ((survival >= 0) & (survival <= 1)).all() and (np.diff(survival) <= 0).all()


@each_model
def test_frames_work_together_or_row_by_row(model, data):
    X, y = data
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    fitted = clone(model).fit(X, y)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    assert_curves(fitted.predict_distribution(X.assign(site="unseen", age=1e6)))
    bounds = fitted.predict_distribution(X[:5]).lower_bound([0.9, 0.8])
    assert (bounds[:, 0] <= bounds[:, 1]).all()
    for row in range(5):
        for one in (X.iloc[[row]], X.iloc[row]):
            assert (fitted.predict_distribution(one).lower_bound([0.9, 0.8]) == bounds[row]).all()
    np.testing.assert_array_equal(clone(model).fit(X, y).predict(X), fitted.predict(X))
    with pytest.raises(ValueError, match="lacks.*age"):
        fitted.predict(X.drop(columns="age"))


@each_model
@pytest.mark.parametrize("events", [3, 200])
def test_three_events_or_all_give_curves(model, data, events):
    X, y = data
    fitted = clone(model).fit(X, target(y["time"], np.arange(200) >= 200 - events))
    assert_curves(fitted.predict_distribution(X))


@each_model
def test_the_unit_of_time_does_not_matter(model, data):
    X, y = data
    days, other = (
        clone(model).fit(X, target(unit * y["time"], y["event"])).predict_distribution(X)
        for unit in (1, 64)
    )
    np.testing.assert_allclose(days.sf(TIMES), other.sf(64 * TIMES), atol=1e-9)


@each_model
def test_what_cannot_be_used_is_refused(model, data):
    X, y = data
    time, event, blank = y["time"] + 1, y["event"], y.copy()
    blank["time"][7] = np.nan
    for bad, weights, message in [
        (blank, None, "row 7 is blank"),
        (target(time, np.zeros(200)), None, "1 means observed"),
        (target(time, event, entry=time / 2), None, "entry times"),
        (target(time, event, upper=np.where(event, time + 1, np.inf)), None, "interval"),
        (y, np.ones(200), "sample weights"),
    ]:
        with pytest.raises(ValueError, match=message):
            clone(model).fit(X, bad, weights)


def test_grid_search_and_pickling_into_a_new_process(data):
    X, y = data
    grid = {"bins": [1, 2], "estimator__max_depth": [1]}
    search = GridSearchCV(MODELS[0], grid, cv=2, error_score="raise").fit(X, y)
    assert search.best_params_["bins"] == 2
    models = [search.best_estimator_, *(clone(model).fit(X, y) for model in MODELS[1:])]
    script = (
        "import pickle, sys; models, X = pickle.load(sys.stdin.buffer); "
        "ds = [m.predict_distribution(X) for m in models]; "
        "pickle.dump([(d.sf(3), d.lower_bound(0.8)) for d in ds], sys.stdout.buffer)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps((models, X))
    )
    for model, there in zip(models, pickle.loads(output), strict=True):
        d = model.predict_distribution(X)
        np.testing.assert_array_equal(there, (d.sf(3), d.lower_bound(0.8)))
