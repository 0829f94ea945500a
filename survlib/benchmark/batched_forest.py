"""scikit-survival's default forest, for tables on which its trees do not fit in memory."""

from time import process_time
from typing import Any

import numpy as np

from survlib.distribution import StepDistribution
from survlib.outcome import Target


def forest_in_batches(
    X: Any, y: Target, X_test: Any, trees: int, random_state: int | None = None
) -> tuple[StepDistribution, float, float]:
    """The test rows' curves, and the processor seconds spent on training and on testing.

    A default tree keeps a whole curve in every node, some 70 MB on flchain. A forest's curve is
    the mean of its trees', so they are grown five at a time and only their predictions are kept.
    """
    from sksurv.ensemble import RandomSurvivalForest

    if trees < 1:
        raise ValueError(f"trees must be at least 1, but is {trees}.")
    # One generator for all batches gives each tree the seed it would have in a single forest.
    seeds = np.random.RandomState(random_state)
    survival, training, testing = 0.0, 0.0, 0.0
    for grown in range(0, trees, 5):
        size, start = min(5, trees - grown), process_time()
        forest = RandomSurvivalForest(size, random_state=seeds).fit(X, y)
        fitted = process_time()
        survival += forest.predict_survival_function(X_test, return_array=True) * (size / trees)
        training, testing = training + fitted - start, testing + process_time() - fitted
        times = forest.unique_times_
        del forest
    return StepDistribution(times, np.minimum(survival, 1)), training, testing
