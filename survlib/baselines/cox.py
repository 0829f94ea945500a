"""Cox's proportional-hazards model, and its hazard ratios."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn.utils.validation import check_is_fitted

from survlib.baselines.adaptor import ProportionalHazards, Sample, ridge
from survlib.covariates.labels import Labels
from survlib.cox import RiskSets
from survlib.outcome import Floats

#: The covariance takes the cube of the number of terms, so wider tables get no intervals.
MAX_TERMS_WITH_INTERVALS = 1000


class Cox(ProportionalHazards):
    """Cox's model, with a ridge penalty and Efron's rule for ties.

    It takes entry times and weights. With ``groups``, intervals allow for repeated subjects.

    Parameters
    ----------
    alpha
        The penalty; by default a quarter of the number of columns, and at least 1. With 0, the
        hazard ratios are the classical ones.

    Examples
    --------
    >>> from survlib import target
    >>> X = pd.DataFrame({"arm": ["placebo", "placebo", "drug", "drug"]})
    >>> Cox().fit(X, target([1, 2, 3, 4], [1, 1, 1, 1])).predict_distribution(X).median()
    array([2., 2., 3., 3.])
    """

    supports = ("entry", "sample_weight")

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = alpha

    def hazard_ratios(self, confidence: float = 0.95) -> pd.DataFrame:
        """One row a term: its hazard ``ratio``, its interval ``low`` to ``high``, and ``p``.

        A number's ratio is per unit of its own column, and a label's is against the column's
        commonest label. They are this model's, so the penalty draws them a little towards 1.
        """
        check_is_fitted(self)
        if not 0 < confidence < 1:
            raise ValueError(f"confidence must lie between 0 and 1, but is {confidence}.")
        rows = {}
        for name, terms, signs in self._contrasts():
            per_unit = signs / self.scale_[terms]
            variance: Any = np.nan
            if self.covariance_ is not None:
                variance = per_unit @ self.covariance_[np.ix_(terms, terms)] @ per_unit
            rows[name] = per_unit @ self.coef_[terms], np.sqrt(abs(variance))
        log_ratio, error = np.reshape(list(rows.values()), (-1, 2)).T
        margin = ndtri((1 + confidence) / 2) * error
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            table = {
                "ratio": np.exp(log_ratio),
                "low": np.exp(log_ratio - margin),
                "high": np.exp(log_ratio + margin),
                "p": 2 * ndtr(-abs(log_ratio) / error),
            }
        return pd.DataFrame(table, pd.Index(list(rows), name="term"))

    def _contrasts(self) -> Iterator[tuple[str, list[int], Floats]]:
        """Each ratio's name, and the coefficients whose signed sum is its log."""
        first = 0
        for column, encoder in zip(
            self.covariates_.columns_, self.covariates_.encoders_, strict=True
        ):
            names = dict(enumerate(encoder.names, start=first))
            if isinstance(encoder, Labels):
                commonest = first + int(encoder.average.argmax())
                against = names.pop(commonest).removeprefix(f"{column}=")
                for term, name in names.items():
                    yield f"{name} (against {against})", [term, commonest], np.array([1.0, -1.0])
            else:
                for term, name in names.items():
                    if self.low_[term] < self.high_[term]:  # a constant has no ratio
                        yield name, [term], np.ones(1)
            first += len(encoder.names)

    def _fit_log_risk(self, sample: Sample) -> None:
        # The floor keeps finite a ratio that does not exist, as of a label with no events.
        penalty = max(ridge(self.alpha, len(self.covariates_.columns_), sample), 1e-6)
        risk_sets = RiskSets(sample.outcome, sample.weight)
        self.coef_ = risk_sets.fit(sample.x, penalty)
        self.covariance_ = None
        if len(self.coef_) <= MAX_TERMS_WITH_INTERVALS:
            self.covariance_ = risk_sets.covariance(sample.x, self.coef_, penalty, sample.subjects)

    def _log_risk(self, x: Floats) -> Floats:
        # A matrix product would round a row's sum differently according to its place in the batch.
        return np.multiply(x, self.coef_, order="C").sum(axis=1)
