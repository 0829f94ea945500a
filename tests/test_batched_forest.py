"""A forest grown in batches is the same forest."""

import numpy as np
from sksurv.ensemble import RandomSurvivalForest

from survlib import target
from survlib.benchmark.batched_forest import forest_in_batches


def test_equals_one_forest_with_the_same_seed():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 3)), target(rng.exponential(size=80), rng.random(80) < 0.7)
    d, *_ = forest_in_batches(X, y, X[:9], trees=12, random_state=3)
    whole = RandomSurvivalForest(12, random_state=3).fit(X, y)
    expected = whole.predict_survival_function(X[:9], return_array=True)
    np.testing.assert_allclose(d.sf(whole.unique_times_), expected, atol=1e-12)
    np.testing.assert_allclose(d.sf(d.lower_bound(1)[:, None] - 1e-6), 1)
