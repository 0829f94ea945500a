"""Boström, Linusson and Vesterberg's Mondrian predictive system for censored data."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from survlib.conformal.bins import (
    BinCurve,
    Binned,
    Categories,
    equal_count_thresholds,
)
from survlib.conformal.wrapping import fit_and_hold_out
from survlib.covariates import as_frame, familiar_rows
from survlib.distribution.gathered import rows_by_group
from survlib.distribution.hooks import Rows
from survlib.estimator import SurvivalEstimator
from survlib.outcome import Floats, Target

#: The paper's number of bins, and the fewest rows in which the test row's share is only 2%.
MAX_BINS, MIN_BIN_SIZE = 25, 50


def default_bins(rows: int) -> int:
    """How many bins so many calibration rows can fill. More rows give both more and larger bins.

    Examples
    --------
    >>> [default_bins(rows) for rows in (50, 150, 1000, 10_000)]
    [1, 3, 15, 25]
    """
    return max(1, min(MAX_BINS, rows // MIN_BIN_SIZE, int(rows**0.5 / 2)))


class MondrianCPS(SurvivalEstimator):
    """Bin the calibration rows by a model's prediction, and give each bin a Kaplan–Meier curve.

    The curves have factors 1 - events / (at risk + 1). Without censoring, p-values are exactly
    uniform in bins fixed before calibration; equal-count bins depart from that by the one row
    on each threshold. With censoring that is independent of the event time in each bin, they
    are uniform as the bins grow. Each curve has Greenwood's ``band``.

    Parameters
    ----------
    estimator
        A regressor, which learns the observed times, or a survival estimator. Only the order of
        its predictions matters. Wrap a fitted one in ``sklearn.frozen.FrozenEstimator`` and pass
        ``fit`` rows it has not seen: they all calibrate. None with categories of your own.
    bins
        The number of equal-count bins; tied predictions share a bin. By default it grows with the
        calibration rows, up to the paper's 25. Or your own categories: a column's name, or a
        function from the frame to one label per row.
    calibration_size
        The share of rows kept from the estimator to calibrate it.
    random_state
        Seeds the split, and the estimator if it has no seed.

    Attributes
    ----------
    estimator_ : estimator or None
        The fitted model.
    thresholds_ : ndarray
        The largest prediction in each bin but the last; absent with your own categories.
    bin_sizes_ : ndarray
        Calibration rows in each bin.

    Examples
    --------
    >>> from survlib import target
    >>> X = pd.DataFrame({"arm": list("aaaabbbb")})
    >>> y = target([1, 2, 3, 4, 5, 6, 7, 8], [1, 1, 0, 1, 1, 0, 1, 1])
    >>> MondrianCPS(None, bins="arm").fit(X, y).predict_distribution(X[3:5]).lower_bound(0.8)
    array([1., 5.])
    """

    def __init__(
        self,
        estimator: Any,
        bins: int | str | Callable[[pd.DataFrame], ArrayLike] | None = None,
        calibration_size: float = 0.5,
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.bins = bins
        self.calibration_size = calibration_size
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Target,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the estimator on one part of the rows, and the bins' curves on the other."""
        outcome, _ = self._start_fit(X, y, sample_weight, groups)
        frame = as_frame(X)
        self.columns_ = frame.columns
        own = isinstance(self.bins, str) or callable(self.bins)
        if own != (self.estimator is None):
            raise ValueError(
                "Give MondrianCPS an estimator and a number of bins, or estimator=None and your "
                "own categories as bins (a column's name or a function)."
            )
        if own:
            self.estimator_: Any = None
            rows = np.arange(len(frame))
            labels = self._labels(frame)
            self.categories_ = Categories(
                labels, self.bins if isinstance(self.bins, str) else "bins"
            )
            bins, count = self.categories_(labels, len(frame)), self.categories_.count
        elif self.bins is None or (isinstance(self.bins, Integral) and int(self.bins) > 0):
            self.estimator_, rows = fit_and_hold_out(
                self.estimator, frame, outcome, groups, self.calibration_size, self.random_state
            )
            with familiar_rows():
                scores = self._scores(frame.iloc[rows])
            wanted = default_bins(len(rows)) if self.bins is None else int(self.bins)
            self.thresholds_: Floats = equal_count_thresholds(scores, wanted)
            bins, count = np.searchsorted(self.thresholds_, scores), len(self.thresholds_) + 1
        else:
            raise ValueError(
                "bins must be a positive whole number, a column's name or a function, "
                f"but is {self.bins!r}."
            )
        self.curves_ = [
            BinCurve(outcome.time[rows[inside]], outcome.event[rows[inside]], 0, self.horizon_)
            for inside in rows_by_group(bins, count)
        ]
        self.bin_sizes_ = np.array([curve.size for curve in self.curves_])
        return self

    def predict_bins(self, X: Any) -> Rows:
        """The bin of each row."""
        check_is_fitted(self, "curves_")
        frame = as_frame(X, self.columns_)
        if self.estimator_ is None:
            return self.categories_(self._labels(frame), len(frame))
        return np.searchsorted(self.thresholds_, self._scores(frame))

    def predict_distribution(self, X: Any) -> Binned:
        """The curve of each row's bin."""
        bins = self.predict_bins(X)
        return self._finish(Binned(self.curves_, bins), X)

    def _labels(self, frame: pd.DataFrame) -> ArrayLike:
        if callable(self.bins):
            return self.bins(frame)
        if self.bins not in frame.columns:
            raise ValueError(f"bins names the column {self.bins!r}, which X does not have.")
        return frame[self.bins]

    def _scores(self, frame: pd.DataFrame) -> Floats:
        scores = np.asarray(self.estimator_.predict(frame), dtype=float).reshape(len(frame))
        if (blank := np.isnan(scores)).any():
            raise ValueError(f"The estimator predicts NaN for row {frame.index[blank.argmax()]}.")
        return scores
