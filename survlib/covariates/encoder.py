"""``Covariates``: decide what each column holds, and encode them all."""

import datetime
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from survlib.covariates.frames import as_frame
from survlib.covariates.labels import Labels
from survlib.covariates.numbers import Numbers
from survlib.covariates.unfamiliar import familiar_rows, warn_of
from survlib.outcome import Floats, check_weights

_DATES = datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64, pd.Period


class Covariates(TransformerMixin, BaseEstimator):
    """Turn a table of numbers, booleans, categories and strings into a finite matrix.

    A blank number becomes the training median, and gets a flag column if training had blanks.
    Categories are one-hot, with blank as a category of its own and all but the 49 commonest
    pooled. A label that differs from one training label only in case or spacing is that label;
    any other new one counts as the average of those seen. ``transform`` gives one
    ``UnfamiliarRows`` warning for new labels, new blanks and numbers well outside their range.

    Parameters
    ----------
    scores
        Clip each number to its ``fences``, so that no absurd cell can dominate, and standardise
        it. A skewed column also gets the normal scores of its ranks. Outside the training range
        both stay flat. If False, numbers keep their units.

    Examples
    --------
    >>> Covariates().fit_transform(pd.DataFrame({"age": [50, None, 70], "arm": ["a", "b", "a"]}))
    array([[50.,  0.,  1.,  0.],
           [60.,  1.,  0.,  1.],
           [70.,  0.,  1.,  0.]])
    """

    def __init__(self, scores: bool = False) -> None:
        self.scores = scores

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn each column's kind, median, ranks or labels. A row of weight 3 is three rows."""
        frame = as_frame(X)
        weight = np.ones(len(frame))
        if sample_weight is not None:
            weight = check_weights(sample_weight, len(frame))
            frame, weight = frame.loc[weight > 0], weight[weight > 0]
        self.columns_ = frame.columns
        self.encoders_: list[Labels | Numbers] = []
        for _, column in frame.items():
            _refuse_dates(column)
            if _holds_labels(column):
                self.encoders_.append(Labels(column, weight))
            else:
                self.encoders_.append(Numbers(column, weight, self.scores))
        return self

    def transform(self, X: Any) -> Floats:
        """The matrix, with one row per row of ``X``."""
        check_is_fitted(self)
        frame = as_frame(X, self.columns_)
        matrix = np.empty((len(frame), len(self.get_feature_names_out())), order="F")
        findings, start = [], 0
        for encoder, (_, column) in zip(self.encoders_, frame.items(), strict=True):
            if isinstance(encoder, Numbers):
                _refuse_dates(column)
            end = start + len(encoder.names)
            findings += encoder.encode(column, out=matrix[:, start:end])
            start = end
        warn_of(findings)
        return matrix

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Floats:
        """``fit``, then the matrix of the same rows."""
        with familiar_rows():  # those of weight zero too
            return self.fit(X, y, sample_weight).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Names of the matrix's columns."""
        return np.array([name for e in self.encoders_ for name in e.names], dtype=object)


def _is_category(column: pd.Series) -> bool:
    """Whether the user made it one, in pandas or in Arrow."""
    return column.dtype.type is pd.CategoricalDtype.type


def _holds_labels(column: pd.Series) -> bool:
    if _is_category(column):
        return True
    if column.dtype.kind in "biuf":
        return False
    # Mostly numbers is numbers: a stray word is then reported, not made into a category.
    counts = column.value_counts()
    is_word = pd.to_numeric(counts.index.astype(object), errors="coerce").isna()
    return bool(counts[is_word].sum() > counts.sum() / 2)


def _refuse_dates(column: pd.Series) -> None:
    if column.dtype.kind in "biuf" or _is_category(column):
        return
    if any(isinstance(value, _DATES) for value in column.dropna().unique()):
        raise ValueError(
            f"Column {column.name!r} holds dates or durations. Turn it into a number, such as an "
            "age or a year, or leave it out."
        )
