"""The second set of betas gives the published figures that it was chosen for."""

import numpy as np
import pytest

from survlib import metrics
from survlib.baselines.peers import Cox
from survlib.datasets.published import published
from survlib.datasets.synthetic import MATCHED_LAW


def test_censoring_cox_and_the_truth_score_as_in_the_paper():
    X, y = MATCHED_LAW.sample(3000, random_state=0)
    X_test, y_test = MATCHED_LAW.sample(20_000, random_state=1)
    cox, table = Cox().fit(X, y), published("flow_table1")["concordance"]
    true_risk = -MATCHED_LAW.distribution(X_test).sf(cox.risk_times_).mean(axis=1)
    assert np.mean(~y_test["event"]) == pytest.approx(0.8, abs=0.02)
    assert cox.score(X_test, y_test) == pytest.approx(table["Cox"], abs=0.02)
    assert metrics.concordance(y_test, true_risk) == pytest.approx(0.8, abs=0.025)
