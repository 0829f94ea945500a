"""The cohorts, laws and peers with which competing risks and landmarks are judged."""

import numpy as np
import pandas as pd
import pytest

from survlib import CompetingRisks, KaplanMeier, landmarks, target
from survlib.baselines.competing_peers import CompetingDeepHit, CompetingSurvivalBoost
from survlib.benchmark.competing import competing_folds, score_causes
from survlib.datasets import COMPETING_COHORTS, load_competing, load_pbcseq, machines, subscribers

#: Rows, and events of each cause, counted in the source tables.
COUNTS = {
    "mgus2": (1384, {"progression": 115, "death": 860}),
    "pbc": (418, {"transplant": 25, "death": 161}),
    "transplant": (815, {"transplant": 636, "death": 66, "withdrawal": 37}),
    "rotterdam": (2982, {"recurrence": 1518, "death": 195}),
    "flchain": (7874, {"circulatory": 745, "cancer": 567, "other": 857}),
    "UnempDur": (3343, {"full_time": 1073, "part_time": 339, "other_job": 574}),
    "prostateSurvival": (14294, {"prostate cancer": 799, "other": 3240}),
}


@pytest.mark.parametrize("name", COMPETING_COHORTS)
def test_each_cohort_has_its_events(name):
    X, y = load_competing(name)
    assert (len(X), pd.Series(y["cause"]).value_counts().to_dict()) == COUNTS[name]


def test_pbcseq_has_a_first_landmark_for_every_patient():
    X, y, ids = landmarks(load_pbcseq(), "id", "year", "followed", "failed", [0], "cause")
    assert len(X) == ids.nunique() == 312
    assert pd.Series(y["cause"]).value_counts().to_dict() == {"death": 140, "transplant": 29}


def test_the_machines_fail_as_their_true_incidences_say():
    X, y = machines.sample(40_000, random_state=0)
    times, agree = [0.5, 2, 3], ((X["x0"] - 0.5) * (X["x1"] - 0.5) > 0).to_numpy()
    d = CompetingRisks(KaplanMeier()).fit(None, y[agree]).predict_distribution([[0]])
    for cause, true in machines.true_incidences(X[agree][:8000], times).items():
        np.testing.assert_allclose(d.incidence(times, cause)[0], true.mean(axis=0), atol=0.015)


def test_the_subscribers_leave_as_their_true_risks_say():
    records = subscribers.sample(30_000, random_state=0)
    X, y, _ = landmarks(records, "subscriber", "start", "stop", "left", at=[0, 6])
    risk = subscribers.true_risk(X)
    for group in (risk < 0.1, risk > 0.25):
        seen = KaplanMeier().fit(None, y[group]).predict_distribution([[0]]).cdf(3)[0]
        assert seen == pytest.approx(risk[group].mean(), rel=0.06)


@pytest.mark.parametrize(
    "peer", [CompetingDeepHit(20, random_state=0), CompetingSurvivalBoost(25, random_state=0)]
)
def test_the_peers_learn_who_gets_which_cause(peer):
    rng = np.random.default_rng(0)
    X, time = rng.integers(2, size=(400, 1)), rng.integers(1, 6, 400)
    y = target(time, time < 5, cause=np.where(X[:, 0], "b", "a"))
    d = peer.fit(X, y).predict_distribution([[0], [1]])
    a, b = d.incidence(4, "a"), d.incidence(4, "b")
    assert min(a[0], b[1]) > 0.6 and max(a[1], b[0]) < 0.15
    np.testing.assert_allclose(a + b + d.sf(4), 1)


def test_a_model_that_ignores_the_covariates_gains_nothing():
    scores = score_causes(CompetingRisks(KaplanMeier()), competing_folds("pbc")[0])
    assert scores["gain"] == 0 and 0.1 < scores["brier"] < 0.4
