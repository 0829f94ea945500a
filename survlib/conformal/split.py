"""The split conformal predictive system, for targets that are never censored."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from survlib.conformal.bins import BinCurve, Binned, Categories
from survlib.distribution import Distribution
from survlib.distribution.base import Shifted
from survlib.distribution.gathered import rows_by_group
from survlib.distribution.hooks import Rows
from survlib.refusals import check_row_order
from survlib.times import Floats, merge_close


class SplitCPS(BaseEstimator):
    """Turn any regressor's predictions into distributions, from its calibration residuals.

    With q scores α = residual / difficulty in a row's category, the row's CDF rises by
    1 / (q + 1) at each prediction + α × difficulty. If calibration and test rows are
    exchangeable, p-values are exactly uniform in each category, ties included. Targets may be
    negative, so a bound that too few rows support is minus infinity. An unseen category has no
    scores: its p-values are uniform and its bounds infinite.

    Examples
    --------
    >>> d = SplitCPS().fit([-2, -1, 1, 3]).predict_distribution([10])
    >>> d.cdf([8, 10, 13]).round(1), d.lower_bound(0.8)
    (array([[0.2, 0.4, 0.8]]), array([8.]))
    """

    def fit(
        self,
        residuals: ArrayLike,
        difficulty: ArrayLike | None = None,
        categories: ArrayLike | None = None,
    ) -> Self:
        """Store the scores of rows that the model did not train on.

        Parameters
        ----------
        residuals
            Each row's true value minus its prediction.
        difficulty
            A positive number for each row, in proportion to the likely size of its residual.
        categories
            A label for each row. Each category is calibrated by itself.
        """
        scores = _column(residuals, "residuals")
        if not len(scores):
            raise ValueError("residuals is empty: calibration needs some rows.")
        _check_order(residuals, "residuals", difficulty, categories)
        scores = merge_close(scores / _scale(difficulty, len(scores)))
        self.normalised_ = difficulty is not None
        self.categories_ = None if categories is None else Categories(categories)
        count = self.categories_.count if self.categories_ else 1
        self.curves_ = [
            BinCurve(scores[rows], np.ones(len(rows), bool), floor=-np.inf, follow_up=np.inf)
            for rows in rows_by_group(self._bins(categories, len(scores)), count)
        ]
        return self

    def predict_distribution(
        self,
        predictions: ArrayLike,
        difficulty: ArrayLike | None = None,
        categories: ArrayLike | None = None,
    ) -> Distribution:
        """One distribution per prediction. Give difficulty and categories if ``fit`` had them."""
        check_is_fitted(self)
        for name, given, fitted in (
            ("difficulty", difficulty is not None, self.normalised_),
            ("categories", categories is not None, self.categories_ is not None),
        ):
            if given != fitted:
                raise ValueError(
                    f"Give {name} to both fit and predict_distribution, or to neither."
                )
        shift = _column(predictions, "predictions")
        scores = Binned(self.curves_, self._bins(categories, len(shift)))
        _check_order(predictions, "predictions", difficulty, categories)
        d = Shifted(scores, shift[:, None], _scale(difficulty, len(shift))[:, None])
        if isinstance(predictions, pd.Series):
            d.index = predictions.index
        return d

    def _bins(self, categories: ArrayLike | None, rows: int) -> Rows:
        return self.categories_(categories, rows) if self.categories_ else np.zeros(rows, np.intp)


def _check_order(values: ArrayLike, name: str, difficulty: Any, categories: Any) -> None:
    labels = values.index if isinstance(values, pd.Series) else None
    check_row_order(difficulty, "difficulty", labels, name)
    check_row_order(categories, "categories", labels, name)


def _column(values: ArrayLike, name: str) -> Floats:
    if np.asarray(values).dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations. Choose a unit, and give numbers.")
    column = np.array(values, dtype=float)
    if column.ndim != 1:
        raise ValueError(f"{name} must be one column, but has shape {column.shape}.")
    if (bad := np.flatnonzero(~np.isfinite(column))).size:
        raise ValueError(f"{name} must be finite, but row {bad[0]} has {column[bad[0]]}.")
    return column


def _scale(difficulty: ArrayLike | None, rows: int) -> Floats:
    scale = np.ones(rows) if difficulty is None else _column(difficulty, "difficulty")
    if len(scale) != rows:
        raise ValueError(f"difficulty has {len(scale)} rows, but there are {rows} to scale.")
    if (bad := np.flatnonzero(scale <= 0)).size:
        raise ValueError(
            f"difficulty must be positive, but row {bad[0]} has {scale[bad[0]]:g}. "
            "Add a small constant to every estimate."
        )
    return scale
