"""The Kaplan–Meier estimate as a model: one curve for everyone."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from survlib.covariates import as_frame
from survlib.distribution import ProductLimitCurve, product_limit
from survlib.estimator import SurvivalEstimator
from survlib.outcome import Target


class KaplanMeier(SurvivalEstimator):
    """The ordinary product-limit estimate, which ignores the covariates' values.

    Assumes censoring and entry independent of the event time. Weights count as repeated rows.
    Its curves have Greenwood's ``band``, which takes the rows to be independent.

    Attributes
    ----------
    table_ : ProductLimit
        Times, numbers at risk, events and survival.

    Examples
    --------
    >>> from survlib import target
    >>> model = KaplanMeier().fit(None, target([1, 2, 3, 4, 5], [1, 1, 1, 1, 1]))
    >>> model.predict_distribution([[0]]).median()
    array([3.])
    """

    supports = ("entry", "sample_weight")

    def fit(
        self,
        X: Any,
        y: Target,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Estimate the curve. ``X`` may be None."""
        outcome, weight = self._start_fit(X, y, sample_weight, groups)
        self.columns_ = None if X is None else as_frame(X).columns
        self.table_ = product_limit(outcome.time, outcome.event, outcome.entry, weight)
        return self

    def predict_distribution(self, X: Any) -> ProductLimitCurve:
        """The same curve for every row of ``X``."""
        check_is_fitted(self)
        rows = len(as_frame(X, self.columns_))
        return self._finish(ProductLimitCurve(self.table_, rows, self.horizon_), X)
