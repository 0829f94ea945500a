"""A calibrated curve for every subject, by recalibrating the cumulative hazard."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from survlib.conformal.bins import equal_count_thresholds, rows_by_bin
from survlib.conformal.censoring import CensoringModel
from survlib.conformal.grid import Grid, GridCurves, shares
from survlib.conformal.wrapping import final_step, fit_folds, require_curves
from survlib.covariates import as_frame
from survlib.distribution import StepDistribution, row_chunks
from survlib.distribution.base import Floats, Rows
from survlib.estimator import SurvivalEstimator, predict_distribution
from survlib.outcome import Outcome, Target, target

FOLDS = 5
MAX_RISK_GROUPS, EVENTS_PER_RISK_GROUP = 5, 100
MAX_CELLS, EVENTS_PER_CELL = 100, 5
#: Weight of Kaplan–Meier in every raw curve, so that no observed time is impossible under it.
POOLED_SHARE = 0.01
#: Times the events are spread over their steps anew, as the calibrated curves change.
ROUNDS = 3


class HazardMap(NamedTuple):
    """φ: an increasing, piecewise linear map from raw to calibrated cumulative hazard."""

    raw: Floats
    calibrated: Floats

    def __call__(self, hazard: Floats) -> Floats:
        return np.interp(hazard, self.raw, self.calibrated)

    def inverse(self, hazard: Floats) -> Floats:
        return np.interp(hazard, self.calibrated, self.raw)


class IndividualCPS(SurvivalEstimator):
    """Recalibrate any model's survival curves, keeping one curve per subject.

    If a model is right, its cumulative hazard Λ = -log S at the event time is a unit
    exponential. Five-fold cross-fitting shows how far from that it is on unseen rows; a map φ,
    learned in each of up to five risk groups with weights from a Cox model of the censoring,
    undoes the difference: S*(t | x) = exp(-φ(Λ(t | x))).

    Calibration is asymptotic and within risk groups, not for each subject. It needs censoring
    to be independent of the event time given the covariates, and near the Cox model.

    The curves step at the training event times. A row's ``horizon`` is the last time at which it
    had a one in ten chance of still being observed; past it the curve is an extrapolation.

    Parameters
    ----------
    estimator
        A model with survival curves: ours, scikit-survival's, or a Pipeline of either. Wrap a
        fitted one in ``sklearn.frozen.FrozenEstimator`` to calibrate it on rows it has not seen.
    random_state
        Seeds the folds, the spreading of tied times, and the estimator if it has no seed.
    n_jobs
        Folds fitted at once, each in a process of its own; -1 for one a core.

    Attributes
    ----------
    estimators_ : list
        The fold models; number k did not see fold k. A new row gets the mean of their
        calibrated curves.
    folds_ : ndarray
        The fold of each training row.
    thresholds_, maps_
        The risk groups' limits, on mean raw survival, and each group's φ.

    Examples
    --------
    >>> from survlib import KaplanMeier
    >>> X, y = np.zeros((99, 1)), target(np.arange(1, 100), np.ones(99))
    >>> model = IndividualCPS(KaplanMeier(), random_state=0).fit(X, y)
    >>> model.predict_distribution(X[:1]).sf([20, 50]).round(1)
    array([[0.8, 0.5]])
    """

    def __init__(
        self, estimator: Any, random_state: int | None = None, n_jobs: int | None = None
    ) -> None:
        self.estimator = estimator
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Target,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Cross-fit and calibrate. Rows with one label in ``groups`` stay in one fold."""
        outcome, _ = self._start_fit(X, y, sample_weight)
        require_curves(self.estimator, "IndividualCPS")
        frame, y = as_frame(X), target(outcome.time, outcome.event)
        rng = np.random.default_rng(self.random_state)
        self.columns_, self.grid_ = frame.columns, Grid(outcome)
        self.censoring_ = CensoringModel(frame, outcome)

        table = np.empty((len(frame), len(self.grid_.knots) + 1))
        if isinstance(self.estimator, FrozenEstimator):
            self.folds_, self.estimators_ = np.zeros(len(frame), np.intp), [self.estimator]
        else:
            self.folds_ = deal_folds(outcome, groups, rng)
            self.estimators_ = fit_folds(self.estimator, frame, y, self.folds_, rng, self.n_jobs)
        for fold, model in enumerate(self.estimators_):
            table[self.folds_ == fold] = self._raw_table(model, frame[self.folds_ == fold])

        rate = self.censoring_.rate(frame)
        raw = GridCurves(self.grid_, table, self.censoring_.horizon(rate))
        seen = outcome.event & (outcome.time <= raw.horizon)
        count = np.clip(seen.sum() // EVENTS_PER_RISK_GROUP, 1, MAX_RISK_GROUPS)
        self.thresholds_ = equal_count_thresholds(table.mean(axis=1), count)
        self.maps_ = [
            self._learn_map(raw._take(rows), outcome.time[rows], seen[rows], rate[rows], rng)
            for rows in self._risk_groups(table)
        ]
        self.out_of_fold_ = GridCurves(self.grid_, self._calibrate(table), raw.horizon)
        return self

    def predict_distribution(self, X: Any) -> GridCurves:
        """Calibrated curves for new rows. For the training rows, use ``out_of_fold``."""
        check_is_fitted(self, "out_of_fold_")
        frame = as_frame(X, self.columns_)
        table = np.zeros((len(frame), len(self.grid_.knots) + 1))
        # The maps were learned on single models' curves, which are noisier than their mean.
        # So calibrate first and average second.
        for rows in row_chunks(len(frame), table.shape[1], 2**22):
            for model in self.estimators_:
                table[rows] += self._calibrate(self._raw_table(model, frame.iloc[rows]))
        table /= len(self.estimators_)
        return GridCurves(self.grid_, table, self.censoring_.horizon(self.censoring_.rate(frame)))

    def out_of_fold(self) -> GridCurves:
        """The training rows' calibrated curves, each from the fold model that did not see it.

        The maps were learned on these same rows, so do not judge calibration by them.
        """
        check_is_fitted(self, "out_of_fold_")
        return self.out_of_fold_

    def _raw_table(self, model: Any, frame: pd.DataFrame) -> Floats:
        """1, then the model's survival at the grid's knots."""
        knots = self.grid_.knots
        table = np.ones((len(frame), len(knots) + 1))
        # scikit-survival's models return each curve at every training time.
        ours = isinstance(final_step(model), SurvivalEstimator)
        for rows in row_chunks(len(frame), len(knots if ours else self.censoring_.times), 2**22):
            part = frame.iloc[rows]
            raw = predict_distribution(model, part).sf(knots)
            if (blank := np.isnan(raw).any(axis=1)).any():
                raise ValueError(f"The model's curve for row {part.index[blank.argmax()]} is NaN.")
            raw = np.minimum.accumulate(np.clip(raw, 0, 1), axis=1)
            table[rows, 1:] = (1 - POOLED_SHARE) * raw + POOLED_SHARE * self.grid_.pooled
        return table

    def _risk_groups(self, table: Floats) -> list[Rows]:
        group = np.searchsorted(self.thresholds_, table.mean(axis=1))
        return rows_by_bin(group, len(self.thresholds_) + 1)

    def _calibrate(self, table: Floats) -> Floats:
        """Apply the maps, in place."""
        for phi, group in zip(self.maps_, self._risk_groups(table), strict=True):
            for rows in row_chunks(len(group), table.shape[1]):
                table[group[rows]] = np.exp(-phi(-np.log(table[group[rows]])))
        return table

    def _learn_map(
        self,
        raw: GridCurves,
        time: Floats,
        seen: np.ndarray,
        rate: Floats,
        rng: np.random.Generator,
    ) -> HazardMap:
        """One risk group's φ: in each cell of Λ, its slope is weighted events over exposure."""
        end = np.minimum(time, raw.horizon)[:, None]
        before, after = (-np.log(raw.sf(t)[:, 0]) for t in (np.nextafter(end, -np.inf), end))
        top = -np.log(POOLED_SHARE * self.grid_.pooled[-1])
        phi = HazardMap(np.array([0, top]), np.array([0, top]))
        if not seen.any():
            return phi
        place, hazard = rng.random(seen.sum()), after.copy()

        def spread() -> None:
            # An event is only known to lie within its step: draw its place as a p-value does.
            low, high = phi(before[seen]), phi(after[seen])
            hazard[seen] = phi.inverse(low - np.log1p(place * np.expm1(low - high)))

        spread()
        most = max(seen.sum() // EVENTS_PER_CELL, 1)
        levels = np.round(shares(MAX_CELLS + 1) * most) / most
        edges = np.unique([0, *np.quantile(hazard[seen], levels[levels % 1 > 0]), top])
        middles = (edges[:-1] + np.minimum(edges[1:], hazard[seen].max())) / 2
        chunks = list(row_chunks(len(raw), len(middles)))
        weight = np.empty((len(raw), len(middles)), np.float32)
        # The knot by which a row reaches each cell's middle is near enough for its weight there.
        at_knots = StepDistribution(self.grid_.knots, raw.survival[:, 1:], raw.curve)
        for rows in chunks:
            reached = at_knots[rows].quantile(-np.expm1(-middles))
            weight[rows] = self.censoring_.weight(rate[rows], reached)

        width = np.diff(edges)
        for _ in range(ROUNDS):
            cell = np.searchsorted(edges[1:-1], hazard[seen])
            events = np.bincount(cell, weight[seen, cell], len(width))
            exposure = sum(
                (weight[rows] * np.clip(hazard[rows, None] - edges[:-1], 0, width)).sum(axis=0)
                for rows in chunks
            )
            slope = (events + 1e-6) / (exposure + 1e-6)
            phi = HazardMap(edges, np.append(0, np.cumsum(slope * width)))
            spread()
        return phi


def deal_folds(outcome: Outcome, groups: ArrayLike | None, rng: np.random.Generator) -> Rows:
    """Deal the shuffled groups round the folds, those with events first."""
    group = np.arange(len(outcome))
    if groups is not None:
        if np.shape(groups) != group.shape:
            raise ValueError(f"groups has shape {np.shape(groups)}, but y has {len(group)} rows.")
        codes = pd.factorize(pd.Series(groups))[0]
        # Rows without a label have nothing in common.
        group = np.unique(np.where(codes < 0, -1 - group, codes), return_inverse=True)[1]
    has_event = np.bincount(group, outcome.event) > 0
    if has_event.sum() < 2:
        raise ValueError(
            "IndividualCPS needs events in at least two rows (two groups, if given), so that "
            "every fold model has one to learn from. KaplanMeier needs only one."
        )
    folds = np.empty(len(has_event), np.intp)
    folds[np.lexsort((rng.random(len(folds)), ~has_event))] = np.arange(len(folds)) % FOLDS
    return folds[group]
