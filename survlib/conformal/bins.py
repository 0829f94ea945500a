"""One conformal Kaplan–Meier curve per bin: the core of the split and Mondrian systems."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survlib.covariates import match_labels
from survlib.covariates.unfamiliar import count_rows, warn_of
from survlib.distribution import Gathered, StepDistribution, product_limit
from survlib.distribution.hooks import Rows
from survlib.distribution.product_limit import greenwood_band
from survlib.distribution.step import SLACK
from survlib.times import Floats, just_before


class BinCurve(StepDistribution):
    """The curve of one bin, with the test row counted among those at risk.

    ``floor`` is the least value a target can take, and so the bound when there is no other. The
    horizon is the bin's last time, and ``follow_up`` the study's.
    """

    has_band = True

    def __init__(
        self, time: Floats, event: NDArray[np.bool_], floor: float, follow_up: float
    ) -> None:
        self.size, self.floor = len(time), floor
        weight = np.ones(self.size)
        if not self.size:  # an empty bin follows nobody, for no time
            time, event, weight = np.zeros(1), np.zeros(1, bool), np.zeros(1)
            follow_up = 0.0 if np.isfinite(follow_up) else follow_up
        self.table = product_limit(time, event, weight=weight, unseen=1)
        super().__init__(self.table.times, self.table.survival)
        self.follow_up = follow_up
        # Both are indexed by the number of knots passed. The second is what survival would fall
        # to if the test row, one of those still at risk, had its event next.
        self._survival, at_risk = np.append(1, self.survival), np.append(self.table.at_risk, 0)
        self._without_test_row = self._survival * at_risk / (at_risk + 1)

    def _sf_range(self, t: Floats) -> tuple[Floats, Floats]:
        """The step at t, plus the share of the remaining mass that the test row would take."""
        high, low = self._passed(just_before(t)), self._passed(t)
        return self._every_row(self._survival[high]), self._every_row(self._without_test_row[low])

    def _isf(self, level: Floats) -> Floats:
        return np.where(level >= 1, self.floor, super()._isf(level))

    def _lower(self, level: Floats, survived: Floats) -> Floats:
        """The last time before which the test row's event is no likelier than 1 - level.

        Without censoring that is the k-th smallest of q times, for k = floor((1 - level)(q + 1)).
        """
        goal = level * self._survival[self._passed(survived)] * (1 - SLACK)
        kept = np.searchsorted(-self._without_test_row[:-1], -goal, side="right")
        return self._every_row(np.append(self.floor, self.times)[kept])

    def _band(
        self, t: Floats, survived: Floats, *, confidence: float, cause: Any
    ) -> tuple[Floats, Floats]:
        low, high = greenwood_band(self.table, t, survived, confidence)
        return self._every_row(low), self._every_row(np.maximum(high, self._given(t, survived)))

    def _given(self, t: Floats, survived: Floats) -> Floats:
        """This curve's S(t) / S(survived), which lies a little above Kaplan–Meier's."""
        return np.minimum(
            self._survival[self._passed(t)] / self._survival[self._passed(survived)], 1
        )


def equal_count_thresholds(scores: Floats, count: int) -> Floats:
    """The largest score of each bin but the last. Tied scores share a bin, so bins may merge."""
    levels = np.arange(1, min(count, len(scores))) / min(count, len(scores))
    thresholds = np.unique(np.quantile(scores, levels, method="inverted_cdf"))
    return thresholds[thresholds < scores.max()]


class Categories:
    """Numbers the labels seen in calibration, blank included; all others get the next number."""

    def __init__(self, labels: ArrayLike, name: str = "categories") -> None:
        self.seen, self.name = pd.Index(pd.unique(pd.Series(labels).dropna())), name
        self.count = len(self.seen) + 2

    def __call__(self, labels: Any, rows: int) -> Rows:
        if np.shape(labels) != (rows,):
            raise ValueError(
                f"categories must hold one label for each of the {rows} rows, "
                f"but has shape {np.shape(labels)}."
            )
        codes, values = pd.factorize(pd.Series(labels))
        known = self.seen.get_indexer(values)
        if (known < 0).any():
            known = self.seen.get_indexer(match_labels(values, self.seen))
        bins = np.append(np.where(known < 0, self.count - 1, known), self.count - 2)[codes]
        if unseen := int((bins == self.count - 1).sum()):
            example = values[known < 0].tolist()[0]
            found = f"a label unseen in calibration ({example!r}) in {count_rows(unseen)}"
            warn_of([f"{self.name!r} has {found}, of which nothing is known"])
        return bins


class Binned(Gathered):
    """Every row has the curve of its bin, and that bin's last calibration time as its horizon."""

    def __init__(self, curves: Sequence[BinCurve], bins: Rows) -> None:
        super().__init__(curves, bins, np.zeros(len(bins), np.intp))
        self.sizes, self.floor = np.array([curve.size for curve in curves]), curves[0].floor

    def _lower(self, level: Floats, survived: Floats) -> Floats:
        sizes = self.sizes[self.part, None]
        if (short := (1 - level) * (sizes + 1) < 1 - 1e-9).any():
            warnings.warn(
                f"{short.any(axis=1).sum()} of {len(self)} rows fall in a bin with too few "
                f"calibration rows for this confidence (as few as {sizes.min()}), so their lower "
                f"bound is {self.floor:g}. Confidence c needs c / (1 - c) rows in the "
                "bin: use fewer bins, more rows or a lower confidence.",
                stacklevel=5,
            )
        return super()._lower(level, survived)
