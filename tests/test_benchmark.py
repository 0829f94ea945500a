"""The folds, the scores, and a grid that resumes but never reuses another run's cells."""

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

from survlib import KaplanMeier
from survlib.baselines.peers import Cox
from survlib.benchmark import cohort_folds, grid, law_split, run_grid, score
from survlib.datasets import PAPER_LAW, Split


@pytest.fixture(scope="module")
def cells():
    return {("veteran", i): (Cox(), split) for i, split in enumerate(cohort_folds("veteran", 3))}


@pytest.fixture
def calls(monkeypatch):
    """The cells that get computed."""
    seen = []
    monkeypatch.setattr(grid, "score", lambda *cell: seen.append(cell) or score(*cell))
    return seen


def assert_same_scores(first, second):
    pd.testing.assert_frame_equal(first.drop(columns="seconds"), second.drop(columns="seconds"))


def test_each_capped_row_is_tested_once_and_never_trained_on():
    folds = cohort_folds("pbc", folds=4, max_rows=100)
    tested = np.concatenate([split.X_test.index for split in folds])
    assert len(tested) == len(set(tested)) == 100
    assert all(set(s.X_train.index) == set(tested) - set(s.X_test.index) for s in folds)


def test_every_score_prefers_cox_to_ignoring_the_covariates():
    split = law_split(PAPER_LAW, rows=1500)
    cox, marginal = (score(model, split, PAPER_LAW) for model in (Cox(), KaplanMeier()))
    assert cox["concordance"] > marginal["concordance"] == 0.5
    assert cox["brier"] < marginal["brier"] and cox["curve_error"] < marginal["curve_error"]


def test_concordance_comes_from_the_curves(cells):
    class Contrary(Cox):
        def predict(self, X):
            return -super().predict(X)

    split = cells["veteran", 0][1]
    assert score(Contrary(), split)["concordance"] == score(Cox(), split)["concordance"] > 0.6


@pytest.mark.filterwarnings("error::UserWarning")
def test_scores_test_rows_that_are_unusual_or_outlive_the_training_rows():
    split = law_split(PAPER_LAW, rows=300)
    early = split.y_train["time"] < 2
    X_test = split.X_test.assign(site=["a"] * 999 + ["new"])
    short = Split(split.X_train[early].assign(site="a"), split.y_train[early], X_test, split.y_test)
    assert short.y_test["time"].max() > 4
    assert np.isfinite(list(score(Cox(), short).values())).all()


def test_resumes_after_an_interruption(cells, calls, tmp_path, monkeypatch):
    def interrupted(*cell):
        if cell[1] is cells["veteran", 2][1]:
            raise KeyboardInterrupt
        return score(*cell)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(grid, "score", interrupted)
        run_grid(cells, tmp_path)
    # Built anew, as a second run would.
    again = {("veteran", i): (Cox(), split) for i, split in enumerate(cohort_folds("veteran", 3))}
    resumed = run_grid(again, tmp_path)
    assert len(calls) == 1
    assert_same_scores(resumed, run_grid(cells))


class UsersCox(Cox):
    """Code that the fingerprint knows nothing of."""


def test_reuses_nothing_computed_otherwise(cells, calls, tmp_path, monkeypatch):
    model, split = cells["veteran", 0]

    def computed(*cell):
        calls.clear()
        run_grid({"cell": cell}, tmp_path)
        return bool(calls)

    assert computed(model, split) and not computed(model, split)
    assert computed(Cox(alpha=9), split)
    assert computed(model, split._replace(y_test=split.y_test[::-1]))
    assert computed(UsersCox(), split) and computed(UsersCox(), split)
    monkeypatch.setattr(grid, "CODE", "edited")
    assert computed(model, split)


def test_the_fingerprint_follows_the_source(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "__file__", str(tmp_path / "benchmark" / "grid.py"))
    (tmp_path / "flow.py").write_text("members = 5")
    before = grid._fingerprint()
    (tmp_path / "flow.py").write_text("members = 6")
    assert grid._fingerprint() != before


def test_a_worker_with_other_code_refuses(cells):
    with pytest.raises(RuntimeError, match="other survlib source"):
        grid._run("cell", cells["veteran", 0], "the driver's fingerprint")


def test_a_failure_names_its_cell(cells):
    with pytest.raises(ValueError, match="in the cell bad"):
        run_grid({"bad": (Cox(alpha=-1), cells["veteran", 0][1])})


def test_a_dask_cluster_gives_the_same_scores(cells, calls, tmp_path):
    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        remote = run_grid(cells, tmp_path, scheduler=cluster.scheduler_address)
    pd.testing.assert_frame_equal(run_grid(cells, tmp_path), remote)
    assert not calls
    assert_same_scores(remote, run_grid(cells))
