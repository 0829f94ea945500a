"""The folds of a cross-fit, trained side by side."""

import numpy as np
import pandas as pd
import pytest
import torch

from survlib import IndividualCPS, SurvivalFlow, crossfit, target
from survlib.flow import together
from survlib.flow.clock import Clock
from survlib.flow.latent import LATENTS
from survlib.flow.likelihood import Observations, Spans, log_likelihood

ROWS, TIMES = 1000, np.array([0.2, 0.5, 1, 2])
FOLDS = np.arange(ROWS) % 5


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["a", "b", "c"])
    return X, np.exp(X["a"] * X["b"] / 2 + X["c"] / 2).to_numpy() * rng.weibull(2, ROWS)


def fold_models(X, time, folds=FOLDS, n_jobs=None, **settings):
    flow, y = SurvivalFlow(members=2, **settings), target(time, np.ones(len(time)))
    return crossfit.fit_folds(flow, X, y, folds, np.random.default_rng(0), n_jobs)


def curves(model, X):
    return model.predict_distribution(X).sf(TIMES)


@pytest.mark.parametrize("fold", [0, 4])
def test_a_fold_model_learns_nothing_from_its_fold_not_even_when_to_stop(cohort, fold):
    X, time = cohort
    changed = np.where(fold == FOLDS, np.exp(3 * np.abs(X["a"])), time)
    before, after = fold_models(X, time), fold_models(X, changed)
    assert before[fold].n_steps_ != after[fold].n_steps_  # the others did stop at another time
    np.testing.assert_allclose(curves(before[fold], X), curves(after[fold], X), atol=1e-6)
    assert np.abs(curves(before[fold - 1], X) - curves(after[fold - 1], X)).mean() > 0.02


def test_folds_together_are_as_close_to_the_truth_as_folds_apart(cohort, monkeypatch):
    X, time = cohort
    scale = np.exp(X["a"] * X["b"] / 2 + X["c"] / 2).to_numpy()
    truth = np.exp(-((TIMES / scale[:, None]) ** 2))

    def error():
        d = crossfit.out_of_fold(fold_models(X, time), FOLDS, X)
        return np.mean((d.sf(TIMES) - truth) ** 2)

    side_by_side = error()
    monkeypatch.setattr(together, "MAX_CELLS", 0)
    apart = error()
    assert side_by_side != apart
    assert side_by_side < 1.25 * apart < 0.25 * truth.var(axis=0).mean()


@pytest.mark.parametrize(
    "settings",
    [{}, {"hierarchy": "continuous"}, {"plain": True}, {"early_stopping": False, "max_steps": 60}],
)
@pytest.mark.filterwarnings("ignore::survlib.covariates.UnfamiliarRows")
def test_a_fold_that_lacks_a_label_keeps_its_other_columns_in_place(cohort, settings):
    X, time = cohort
    X = X.assign(site=np.where(np.arange(ROWS) == 0, "rare", "usual"))[["site", "a", "b", "c"]]
    models = fold_models(X, time, **settings)
    assert len({len(model.flow_.network.layer(0)[0][0, 0]) for model in models}) == 2
    y = target(time, np.ones(ROWS))
    assert min(model.score(X, y) for model in models) > 0.68


def test_stacked_observations_keep_each_rows_likelihood():
    clock, never = Clock(np.zeros(1), np.zeros(1), 1, 0), np.full(2, -np.inf)
    start = np.array([1.0, 2.0])
    spans = [
        Spans(start, np.array([1, np.inf]), never),
        Spans(start, np.array([1, np.inf]), np.array([0.5, -np.inf])),
        Spans(start, np.array([3, 2.0]), never),
    ]
    parts = [Observations.of(span, np.array([1, 2.0]), clock) for span in spans]

    def total(rows):
        z = rows.readings
        return log_likelihood(LATENTS["logistic"], z, torch.zeros_like(z), rows).item()

    whole = Observations.stacked(parts)
    assert whole.points == ("start", "end", "entry")
    for i, part in enumerate(parts):
        assert total(whole[torch.tensor([2 * i, 2 * i + 1])]) == pytest.approx(total(part))


def test_the_number_of_processes_changes_no_answer(cohort):
    X, time = cohort
    one, two = (fold_models(X, time, n_jobs=n, max_steps=20)[1] for n in (None, 2))
    np.testing.assert_array_equal(curves(one, X), curves(two, X))


def test_uneven_folds_are_fitted_apart(cohort, monkeypatch):
    X, time = cohort
    monkeypatch.delattr(SurvivalFlow, "_fit_together")
    models = fold_models(X, time, folds=(np.arange(ROWS) < 100).astype(int), max_steps=5)
    assert [model.training_.rows for model in models] == [100, 900]


def test_progress_is_shown_only_on_request(cohort, capsys):
    X, time = cohort
    for verbose in (False, True):
        IndividualCPS(SurvivalFlow(max_steps=5), verbose=verbose).fit(X, target(time, time > 0))
        assert ("5 steps" in capsys.readouterr().err) == verbose
