"""Scores as Burk et al. compute them, so that ours can stand beside their published ones."""

import numpy as np
from sklearn.base import BaseEstimator, clone

from survlib import metrics
from survlib.covariates import familiar_rows
from survlib.datasets import Split
from survlib.distribution import Distribution, product_limit, row_chunks
from survlib.estimator import predict_distribution
from survlib.outcome import Target

#: Their Brier score stops once a smaller share of the test rows is at risk.
MIN_AT_RISK = 0.2
#: They keep the chance of still being observed above this.
MIN_OBSERVED = 0.001


def burk_score(model: BaseEstimator, split: Split) -> dict[str, float]:
    """Fit a copy of ``model``, and give their two measures on the test rows."""
    model = clone(model).fit(split.X_train, split.y_train)
    with familiar_rows():
        risk, d = model.predict(split.X_test), predict_distribution(model, split.X_test)
    return {
        "harrell_c": metrics.concordance(split.y_test, risk),
        "isbs": burk_brier(split.y_test, d, split.y_train),
    }


def burk_brier(y: Target, d: Distribution, y_train: Target) -> float:
    """Their integrated Brier score, ``isbs``.

    It differs from ``metrics.integrated_brier_score`` in its conventions. The times are the test
    rows' own, up to the first at which under a fifth are at risk. The censoring curve treats
    events as still at risk at tied times, and weighs an event at its time, not just before.
    """
    time, event = y["time"], y["event"]
    test = product_limit(time, event)
    few = np.flatnonzero(test.at_risk < MIN_AT_RISK * len(y))
    times = test.times[: few[0] + 1] if len(few) else test.times

    censoring = product_limit(y_train["time"], ~y_train["event"])
    observed = np.append(1, censoring.survival).clip(min=MIN_OBSERVED)
    event_weight = event / observed[np.searchsorted(censoring.times, time, "right")]
    survivor_weight = 1 / observed[np.searchsorted(censoring.times, times, "right")]

    total = np.zeros(len(times))
    for rows in row_chunks(len(y), len(times)):
        survival, ended = d[rows].extrapolated().sf(times), time[rows, None] <= times
        if_ended = survival**2 * event_weight[rows, None]
        total += np.where(ended, if_ended, (1 - survival) ** 2 * survivor_weight).sum(axis=0)
    return float(np.trapezoid(total / len(y), times) / np.ptp(times))
