"""A ridge Cox model of who stays under observation."""

from typing import Any

import numpy as np

from survlib.covariates import Covariates
from survlib.cox import RiskSets, relative_risk
from survlib.outcome import Floats, Outcome
from survlib.times import just_before, rounded_up

#: A subject's follow-up ends where the chance of still being observed falls below this.
MIN_OBSERVED = 0.1


class CensoringModel:
    """G(t | x) = P(C >= t | x) = exp(-rate(x) H(t-)), with events leaving first at tied times.

    With late entry, t is the time since entry. ``penalty`` replaces the default ridge penalty.
    """

    def __init__(self, X: Any, outcome: Outcome, penalty: float | None = None) -> None:
        self.covariates = Covariates(scores=True)
        matrix = self.covariates.fit_transform(X)
        watched = outcome.time if outcome.entry is None else outcome.time - outcome.entry
        self.observed_times = np.unique(watched)
        leaving = np.where(outcome.event, just_before(watched), watched)
        risk_sets = RiskSets(Outcome(leaving, ~outcome.event))
        if penalty is None:
            # More columns, more noise to resist: the prior variance of the log rate stays below 1.
            penalty = 10 + matrix.shape[1]
        self.coefficients = risk_sets.fit(matrix, penalty)
        self.times = risk_sets.times
        self.hazard = np.append(0, risk_sets.baseline(matrix @ self.coefficients))

    def rate(self, X: Any) -> Floats:
        """Each row's hazard of censoring, relative to the baseline."""
        return relative_risk(self.covariates.transform(X) @ self.coefficients)

    def hazard_before(self, t: Floats) -> Floats:
        """H(t-), so that P(C >= t | x) is exp(-rate × this)."""
        return self.hazard[np.searchsorted(self.times, just_before(t), side="right")]

    def hazard_after(self, t: Floats) -> Floats:
        """H(t), so that P(C > t | x) is exp(-rate × this)."""
        return self.hazard[np.searchsorted(self.times, rounded_up(t), side="right")]

    def horizon(self, rate: Floats) -> Floats:
        """The last observed time at which G is at least ``MIN_OBSERVED``."""
        limit, hazard = -np.log(MIN_OBSERVED) / rate, self.hazard_before(self.observed_times)
        return self.observed_times[np.searchsorted(hazard, limit, side="right") - 1]

    def weight(self, rate: Floats, t: Floats) -> Floats:
        """1 / G at a row of times for each rate, capped at 1 / ``MIN_OBSERVED``."""
        return np.exp(np.minimum(rate[:, None] * self.hazard_before(t), -np.log(MIN_OBSERVED)))
