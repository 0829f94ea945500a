"""What every estimator promises to scikit-learn's and scikit-survival's tools."""

import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from awkward import awkward
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import as_concordance_index_ipcw_scorer, as_integrated_brier_score_scorer

from survlib import IndividualCPS, KaplanMeier, MondrianCPS, SurvivalFlow, target
from survlib.covariates import Covariates
from survlib.estimator import predict_distribution

NUMBERS, Y, TIMES, _ = awkward("skewed", 300, seed=0)
X = pd.DataFrame(
    {
        "dose": pd.array(np.where(np.arange(300) % 9, NUMBERS[:, 0], np.nan), "Float64"),
        "arm": pd.Categorical(np.where(NUMBERS[:, 1] > 1, "a", "b")),
        "site": np.where(NUMBERS[:, 2] > 1, "north", None),
        "smokes": NUMBERS[:, 3] > 1,
    },
    index=np.arange(300)[::-1] // 2,
)
FLOW = SurvivalFlow(members=2, max_steps=20, random_state=0)
MODELS = [
    FLOW,
    KaplanMeier(),
    MondrianCPS(FLOW, bins=3, random_state=0),
    IndividualCPS(FLOW, random_state=0),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def random_states():
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()))  # noqa: NPY002


@every_model
def test_frames_in_any_order_with_blanks_and_new_categories(model):
    before = random_states()
    fitted = clone(model).fit(X, Y)
    assert random_states() == before
    curves = fitted.predict_distribution(X).sf(TIMES)
    assert np.isfinite(curves).all()
    backwards = fitted.predict_distribution(X.iloc[::-1, ::-1]).sf(TIMES)
    np.testing.assert_allclose(backwards, curves[::-1], rtol=1e-12)
    np.testing.assert_allclose(fitted.predict_distribution(X.iloc[0]).sf(TIMES), curves[:1])
    assert np.isfinite(fitted.predict(X.assign(arm="new"))).all()
    with pytest.raises(ValueError, match="dose"):
        fitted.predict(X.drop(columns="dose"))


@every_model
def test_bad_outcomes_are_refused(model):
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    with pytest.raises(ValueError, match="1 means observed"):
        clone(model).fit(X, target(Y["time"], np.zeros(300)))
    with pytest.raises(ValueError, match="300 rows, but y has 299"):
        clone(model).fit(X, Y[1:])
    spoiled = Y.copy()
    spoiled["time"][4] = -2
    with pytest.raises(ValueError, match="time must not be negative, but row 4"):
        clone(model).fit(X, spoiled)


@every_model
def test_scikit_survivals_curves_and_scorers(model):
    fitted = clone(model).fit(X, Y)
    array = fitted.predict_survival_function(X[:3], return_array=True)
    curve = fitted.predict_survival_function(X[:3])[2]
    np.testing.assert_array_equal(curve(fitted.unique_times_), array[2])
    assert curve(0) == 1
    if array[2, -1] >= 0.01:
        with pytest.warns(UserWarning, match="extrapolated"):
            assert np.isnan(curve(1e6))
    brier = as_integrated_brier_score_scorer(clone(model), times=TIMES).fit(X, Y).score(X, Y)
    assert -0.25 < brier < 0
    assert as_concordance_index_ipcw_scorer(clone(model), tau=10).fit(X, Y).score(X, Y) >= 0.5


def test_pipelines_and_grid_searches_give_distributions():
    search = GridSearchCV(
        make_pipeline(Covariates(), FLOW), {"survivalflow__n_bases": [2, 4]}, cv=2
    )
    assert search.fit(X, Y).best_score_ > 0.6
    assert predict_distribution(search, X).median().shape == (300,)
    cox = make_pipeline(Covariates(), CoxPHSurvivalAnalysis(alpha=1)).fit(X, Y)
    theirs = cox.predict_survival_function(X[:1])[0](TIMES)
    np.testing.assert_allclose(predict_distribution(cox, X[:1]).sf(TIMES)[0], theirs)


def test_pickles_give_identical_answers_in_a_new_process():
    fitted = [clone(model).fit(X, Y) for model in MODELS]
    answer = "[[*m.predict(X), *m.predict_distribution(X).lower_bound(0.8)] for m in fitted]"
    program = (
        "import pickle, sys; fitted, X = pickle.load(sys.stdin.buffer); "
        f"pickle.dump({answer}, sys.stdout.buffer)"
    )
    command, data = [sys.executable, "-c", program], pickle.dumps((fitted, X[:5]))
    result = subprocess.run(command, input=data, capture_output=True, check=True)
    assert pickle.loads(result.stdout) == eval(answer, {"fitted": fitted, "X": X[:5]})


def test_a_flows_size_does_not_grow_with_its_rows():
    small, large = (
        len(pickle.dumps(clone(FLOW).fit(*awkward("cured", n, 0)[:2]))) for n in (1000, 20_000)
    )
    assert large < 1.05 * small


def test_a_row_of_no_weight_is_left_out_of_the_flow():
    weight = np.arange(300) % 3
    dropped = clone(FLOW).fit(X[weight > 0], Y[weight > 0], weight[weight > 0])
    np.testing.assert_allclose(
        clone(FLOW).fit(X, Y, weight).predict(X), dropped.predict(X), atol=1e-6
    )
    with pytest.raises(ValueError, match="sample_weight must not be negative, but row 0"):
        clone(FLOW).fit(X, Y, weight - 1)


def test_flows_fitted_in_threads_repeat_and_leave_global_random_state_alone():
    X, y = np.arange(60.0)[:, None], target(np.arange(1, 61), np.ones(60))

    def risk(seed):
        return SurvivalFlow(max_steps=10, random_state=seed).fit(X, y).predict(X)

    before = torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(risk, range(6)))
    assert np.array_equal(together, list(map(risk, range(6))))
    assert torch.equal(before, torch.get_rng_state())
