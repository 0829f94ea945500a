"""Li and Bradic's censored quantile regression forest."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, diags_array
from sklearn.ensemble import RandomForestRegressor
from sklearn.utils.validation import check_is_fitted

from survlib.covariates import Covariates
from survlib.distribution import Distribution, product_limit, row_chunks
from survlib.distribution.hooks import Rows
from survlib.estimator import SurvivalEstimator
from survlib.outcome import Target
from survlib.times import Floats, rounded_up

#: The levels at which the quantiles are estimated.
LEVELS = np.arange(1, 100) / 100
#: Sums of weights that should equal a level miss it by less than this.
ROUNDING = 1e-9


class QuantileForest(SurvivalEstimator):
    """A regression forest on the observed times, with quantiles corrected for censoring.

    The τ-quantile is the first time q at which ``Σ w_i(x) 1{Y_i > q}`` has fallen to
    ``(1 - τ) G(q | x)``. Here w_i is the mean share of row i in the leaves that x falls into. G is
    the Kaplan–Meier curve of the censoring times among the ``neighbours`` rows of largest weight,
    each counted by its weight. Taking the first such time keeps the quantiles in order.

    Examples
    --------
    >>> from survlib import target
    >>> model = QuantileForest(5).fit(np.zeros((10, 1)), target(np.arange(1, 11), np.ones(10)))
    >>> model.predict_distribution([[0]]).median()
    array([5.])
    """

    def __init__(
        self, n_estimators: int = 500, neighbours: int = 200, random_state: int | None = None
    ) -> None:
        self.n_estimators = n_estimators
        self.neighbours = neighbours
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Target,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Grow the trees, and record each training row's share of each leaf."""
        outcome, _ = self._start_fit(X, y, sample_weight, groups)
        if self.neighbours < 1:
            raise ValueError(f"neighbours must be at least 1, but is {self.neighbours}.")
        self.covariates_ = Covariates().fit(X)
        order = np.lexsort((~outcome.event, outcome.time))  # events first at tied times
        x = self.covariates_.transform(X)[order]
        self.time_, self.event_ = outcome.time[order], outcome.event[order]
        seed = int(np.random.default_rng(self.random_state).integers(2**31))
        self.forest_ = RandomForestRegressor(self.n_estimators, random_state=seed)
        self.forest_.fit(x, self.time_)
        members = self._in_leaves(self.forest_.apply(x)).T.tocsr()
        sizes = np.maximum(members.sum(axis=1), 1)
        self.shares_ = diags_array(1 / (sizes * self.n_estimators)) @ members
        return self

    def predict_distribution(self, X: Any) -> "Percentiles":
        """Each row's 99 percentiles; infinite where its neighbours were censored too soon."""
        quantiles = [self._solve(rows, weight) for rows, weight in self.weights(X)]
        return self._finish(Percentiles(np.reshape(quantiles, (-1, len(LEVELS))), self.horizon_), X)

    def weights(self, X: Any) -> Iterator[tuple[Rows, Floats]]:
        """For each row of X, the training rows that share a leaf with it, and their weights w.

        Training rows are numbered in order of time, as in ``time_`` and ``event_``.
        """
        check_is_fitted(self, "shares_")
        x = self.covariates_.transform(X)
        for chunk in row_chunks(len(x), self.n_estimators):
            weights = self._in_leaves(self.forest_.apply(x[chunk])) @ self.shares_
            weights.sort_indices()
            for start, end in pairwise(weights.indptr):
                yield weights.indices[start:end], weights.data[start:end]

    def _in_leaves(self, leaves: Rows) -> csr_array:
        """A sparse matrix with a column for each node of each tree, and 1 where a row lands."""
        first = np.cumsum([0, *(tree.tree_.node_count for tree in self.forest_.estimators_)])
        starts = np.arange(len(leaves) + 1) * leaves.shape[1]
        entries = (np.ones(leaves.size), (leaves + first[:-1]).ravel(), starts)
        return csr_array(entries, shape=(len(leaves), first[-1]))

    def _solve(self, rows: Rows, weight: Floats) -> Floats:
        """One subject's percentiles, sought among the times of its neighbours."""
        time, event = self.time_[rows], self.event_[rows]
        near = np.argsort(-weight.round(12), kind="stable")[: self.neighbours]
        censoring = product_limit(time[near], event[near], weight=weight[near], censoring=True)
        # Where G is zero the equation says nothing.
        informative = censoring.survival > ROUNDING
        candidates, G = censoring.times[informative], censoring.survival[informative]

        weight_so_far = np.cumsum(weight)[np.searchsorted(time, candidates, side="right") - 1]
        survival = (1 - weight_so_far) / G
        lowest_so_far = np.minimum.accumulate(survival)
        first_root = np.searchsorted(1 - lowest_so_far, LEVELS - ROUNDING)
        return np.append(candidates, np.inf)[first_root]


class Percentiles(Distribution):
    """A hundredth of the mass at each of a row's 99 percentiles, and the rest beyond them."""

    def __init__(self, quantiles: Floats, horizon: float) -> None:
        super().__init__(len(quantiles), horizon)
        self.quantiles = quantiles

    def _take(self, rows: Rows) -> Self:
        part = super()._take(rows)
        part.quantiles = self.quantiles[rows]
        return part

    def _sf(self, t: Floats) -> Floats:
        t = np.minimum(rounded_up(t), np.finfo(float).max)  # an infinite percentile is never passed
        return sum((column[:, None] > t for column in self.quantiles.T), np.ones(1)) / 100

    def _isf(self, level: Floats) -> Floats:
        return self._percentile(np.ceil(100 * (1 - level) - 1e-9))

    def _lower(self, level: Floats, survived: Floats) -> Floats:
        wanted = np.floor(100 * (1 - level * self._alive(survived)) + 1e-9)
        finite = np.isfinite(self.quantiles).sum(axis=1, keepdims=True)
        return self._percentile(np.minimum(wanted, finite))

    def _sf_range(self, t: Floats) -> tuple[Floats, Floats]:
        # Between two percentiles, all that is known is that the CDF lies between their levels.
        high, low = super()._sf_range(t)
        return high, np.maximum(low - 0.01, 0)

    def _area(self, start: Floats, end: Floats) -> Floats:
        reached = end + sum(np.clip(column[:, None], start, end) for column in self.quantiles.T)
        return reached / 100 - start

    def _percentile(self, number: Floats) -> Floats:
        index = number.astype(np.intp)
        found = self.quantiles[np.arange(len(self))[:, None], np.clip(index - 1, 0, 98)]
        return np.select([index == 0, index == 100], [0.0, np.inf], found)
