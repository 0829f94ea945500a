"""The helpers of the flow paper's notebooks."""

import numpy as np

from survlib import SurvivalFlow
from survlib.benchmark.flow_paper import SCHEMES, papers_risk, try_schemes
from survlib.datasets import PAPER_LAW
from survlib.flow import sampled_risk


def test_the_papers_risk_is_the_limit_of_the_sampled_one():
    d = PAPER_LAW.distribution(PAPER_LAW.sample(400, random_state=0)[0])
    sampled, limit = sampled_risk(d, 3000, random_state=0), papers_risk(d, random_state=0)
    np.testing.assert_allclose(limit, sampled, atol=0.04)
    assert np.corrcoef(limit, sampled)[0, 1] > 0.99


def test_each_scheme_is_scored_on_rows_that_it_did_not_fit(monkeypatch):
    fits = []

    def fit(self, X, y):
        fits.append((self.hierarchy, self.max_steps))
        self.rows_ = set(X.index)
        return self

    monkeypatch.setattr(SurvivalFlow, "fit", fit)
    monkeypatch.setattr(SurvivalFlow, "score", lambda self, X, y: len(set(X.index) - self.rows_))
    scores = try_schemes("RGBSG", 8, *PAPER_LAW.sample(100, random_state=0))
    assert scores.to_dict() == dict.fromkeys(SCHEMES, 20)
    assert fits == [(None, 8), (None, 2), ("shared", 2), ("discrete", 2), ("continuous", 2)]
