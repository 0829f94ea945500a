"""CSD-iPOT, the conformal recalibration of Qi et al. (2024), for comparison."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from survlib.conformal.wrapping import fit_and_hold_out
from survlib.covariates import as_frame, familiar_rows
from survlib.crossfit import require_curves
from survlib.distribution import Distribution
from survlib.distribution.base import View
from survlib.estimator import SurvivalEstimator, predict_distribution
from survlib.outcome import Floats, Target


class CSDiPOT(SurvivalEstimator):
    """Remap each curve through the distribution of the calibration rows' survival values.

    An event contributes S(time | x). A censored row's value is spread evenly below its own,
    which is right only if the model is: under heavy censoring part of the model's error stays.
    The parameters are those of ``MondrianCPS``, for a model that gives curves.
    """

    def __init__(
        self, estimator: Any, calibration_size: float = 0.5, random_state: int | None = None
    ) -> None:
        self.estimator = estimator
        self.calibration_size = calibration_size
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Target,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the estimator on one part of the rows, and the map on the other."""
        outcome, _ = self._start_fit(X, y, sample_weight, groups)
        require_curves(self.estimator, "CSDiPOT")
        frame = as_frame(X)
        self.columns_ = frame.columns
        self.estimator_, rows = fit_and_hold_out(
            self.estimator, frame, outcome, groups, self.calibration_size, self.random_state
        )
        with familiar_rows():
            d = predict_distribution(self.estimator_, frame.iloc[rows]).extrapolated()
        own, event = np.maximum(d.sf(outcome.time[rows, None]), 1e-12), outcome.event[rows]
        levels = np.linspace(0, 1, 101)
        below = (own[event] <= levels).sum(axis=0) + np.minimum(levels / own[~event], 1).sum(axis=0)
        # The test row counts as one more, spread evenly, which keeps the map strictly increasing.
        self.map_ = np.array([levels, (below + levels) / (len(rows) + 1)])
        return self

    def predict_distribution(self, X: Any) -> Distribution:
        """The model's curves, remapped."""
        check_is_fitted(self, "map_")
        d = predict_distribution(self.estimator_, as_frame(X, self.columns_))
        # The model saw part of the rows, so its follow-up may end a little before the study's.
        return self._finish(Remapped(d.extrapolated(), self.map_, self.horizon_), X)


class Remapped(View):
    """Survival passed through an increasing map of [0, 1], given as two rows of knots."""

    def __init__(self, base: Distribution, knots: Floats, horizon: float) -> None:
        super().__init__(base, horizon, horizon)
        self.knots, self.has_band = knots, False

    def _forward(self, survival: Floats) -> Floats:
        return np.interp(survival, self.knots[0], self.knots[1])

    def _back(self, level: Floats) -> Floats:
        return np.interp(level, self.knots[1], self.knots[0])

    def _continued(self) -> Distribution:
        return self

    def _sf(self, t: Floats) -> Floats:
        return self._forward(self.base._sf(t))

    def _isf(self, level: Floats) -> Floats:
        return self.base._isf(self._back(level))

    def _lower(self, level: Floats, survived: Floats) -> Floats:
        goal = self._back(level * self._alive(survived))
        return self.base._lower(np.minimum(goal / self.base._alive(survived), 1), survived)

    def _sf_range(self, t: Floats) -> tuple[Floats, Floats]:
        high, low = self.base._sf_range(t)
        return self._forward(high), self._forward(low)

    def _knots(self) -> Floats:
        return self.base._knots()
