"""A calibrated curve for every subject, by recalibrating the cumulative hazard."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from survlib import crossfit
from survlib.censoring import CensoringModel
from survlib.conformal.bins import equal_count_thresholds
from survlib.conformal.grid import Grid
from survlib.conformal.hazard_map import learn_map
from survlib.covariates import as_frame, familiar_rows
from survlib.distribution import Distribution, row_chunks
from survlib.distribution.gathered import rows_by_group
from survlib.distribution.hooks import Rows
from survlib.distribution.product_limit import ENOUGH_AT_RISK, product_limit
from survlib.estimator import SurvivalEstimator, predict_distribution
from survlib.outcome import Floats, Outcome, Target

FOLDS = 5
#: Every fold model is read at so many knots for each row, which is most of a prediction's cost.
READINGS = 27
MAX_RISK_GROUPS, EVENTS_PER_RISK_GROUP = 5, 100
#: Weight of Kaplan–Meier in every raw curve, so that no observed time is impossible under it.
POOLED_SHARE = 0.01


class IndividualCPS(SurvivalEstimator):
    """Recalibrate any model's survival curves, keeping one curve per subject.

    If a model is right, its cumulative hazard Λ = -log S at the event time is a unit
    exponential. Five-fold cross-fitting shows how far from that it is on unseen rows; a map φ,
    learned in each of up to five risk groups with weights from a Cox model of the censoring,
    undoes the difference: S*(t | x) = exp(-φ(Λ(t | x))).

    Calibration is asymptotic and within risk groups, not for each subject. It needs censoring
    to be independent of the event time given the covariates, and near the Cox model.

    The curves step at the training event times. A row's ``horizon`` is the last time at which it
    had a one in ten chance of still being observed; lower bounds stop there. With
    entry times, which the estimator must take too, it is the last time with ten still at risk.

    Parameters
    ----------
    estimator
        A model with survival curves: ours, scikit-survival's, or a Pipeline of either. Wrap a
        fitted one in ``sklearn.frozen.FrozenEstimator`` to calibrate it on rows it has not seen.
    random_state
        Seeds the folds, the spreading of tied times, and the estimator if it has no seed.
    n_jobs
        Folds fitted at once, each in a process of its own; -1 for one a core. On a small table
        it has no effect on flows, which train side by side in one process.
    verbose
        Show a progress bar over the folds.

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
    >>> from survlib import KaplanMeier, target
    >>> X, y = np.zeros((99, 1)), target(np.arange(1, 100), np.ones(99))
    >>> model = IndividualCPS(KaplanMeier(), random_state=0).fit(X, y)
    >>> model.predict_distribution(X[:1]).sf([20, 50]).round(1)
    array([[0.8, 0.5]])
    """

    supports = ("entry",)

    def __init__(
        self,
        estimator: Any,
        random_state: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Target,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        folds: Rows | None = None,
    ) -> Self:
        """Cross-fit and calibrate. Rows with one label in ``groups`` stay in one fold.

        ``folds`` gives each row's fold, numbered from 0, for models that must share theirs.
        """
        outcome, _ = self._start_fit(X, y, sample_weight, groups)
        crossfit.require_curves(self.estimator, "IndividualCPS")
        frame, rng = as_frame(X), np.random.default_rng(self.random_state)
        subjects = crossfit.subject_numbers(groups, len(frame))
        self.columns_, self.grid_ = frame.columns, Grid(outcome)
        self.censoring_ = CensoringModel(frame, outcome)
        self.shared_horizon_ = None if outcome.entry is None else _last_well_watched(outcome)

        # Each row's raw curve, from a model that did not see it.
        if isinstance(self.estimator, FrozenEstimator):
            self.folds_, self.estimators_ = np.zeros(len(frame), np.intp), [self.estimator]
        else:
            if folds is None:
                folds = crossfit.deal_folds(outcome.event, subjects, FOLDS, rng)
            self.folds_ = folds
            self.estimators_ = crossfit.fit_folds(
                crossfit.to_be_averaged(self.estimator),
                frame,
                outcome.to_target(),
                self.folds_,
                rng,
                self.n_jobs,
                groups=None if groups is None else subjects,
                progress="folds" if self.verbose else None,
            )
        table = np.empty((len(frame), len(self.grid_.knots) + 1))
        for fold, model in enumerate(self.estimators_):
            table[self.folds_ == fold] = self._raw_table(model, frame[self.folds_ == fold])

        # One map for each risk group, from what happened to its rows within their horizons.
        rate = self.censoring_.rate(frame)
        horizon = self._horizon(rate)
        raw = self.grid_.curves(table, horizon)
        events = len(np.unique(subjects[outcome.event & (outcome.time <= horizon)]))
        count = np.clip(events // EVENTS_PER_RISK_GROUP, 1, MAX_RISK_GROUPS)
        self.thresholds_ = equal_count_thresholds(table.mean(axis=1), count)
        top = -np.log(POOLED_SHARE * self.grid_.pooled[-1])
        self.maps_ = [
            learn_map(raw[rows], self.grid_, outcome[rows], self.censoring_, rate[rows], top, rng)
            for rows in self._risk_groups(table)
        ]
        self.out_of_fold_ = self._finish(self.grid_.curves(self._calibrate(table), horizon), X)
        return self

    def predict_distribution(self, X: Any) -> Distribution:
        """Calibrated curves for new rows. For the training rows, use ``out_of_fold``."""
        check_is_fitted(self, "out_of_fold_")
        frame = as_frame(X, self.columns_)
        horizon = self._horizon(self.censoring_.rate(frame))  # and one warning of unfamiliar rows
        table = np.zeros((len(frame), len(self.grid_.knots) + 1))
        # The maps were learned on single models' curves, which are noisier than their mean.
        # So calibrate first and average second.
        for rows in row_chunks(len(frame), table.shape[1], 2**22):
            for model in self.estimators_:
                table[rows] += self._calibrate(self._raw_table(model, frame.iloc[rows]))
        table /= len(self.estimators_)
        return self._finish(self.grid_.curves(table, horizon), X)

    def out_of_fold(self) -> Distribution:
        """The training rows' calibrated curves, each from the fold model that did not see it.

        The maps were learned on these same rows, so do not judge calibration by them.
        """
        check_is_fitted(self, "out_of_fold_")
        return self.out_of_fold_

    def _horizon(self, rate: Floats) -> Floats:
        if self.shared_horizon_ is None:
            return self.censoring_.horizon(rate)
        return np.full(len(rate), self.shared_horizon_)

    def _raw_table(self, model: Any, frame: pd.DataFrame) -> Floats:
        """1, then the model's survival at the grid's knots, of which it may be asked only a few."""
        knots = self.grid_.knots
        # On coarse times every knot holds a point mass, which its neighbours cannot give.
        readings = READINGS if len(knots) < len(self.grid_.times) else len(knots)
        asked = np.unique(np.linspace(0, len(knots) - 1, readings).round().astype(int))
        table = np.ones((len(frame), len(knots) + 1))
        # scikit-survival's models return each curve at every training time.
        ours = isinstance(crossfit.final_step(model), SurvivalEstimator)
        width = len(knots if ours else self.censoring_.observed_times)
        for rows in row_chunks(len(frame), width, 2**22):
            part = frame.iloc[rows]
            # A fold model's follow-up may end a little before the study's.
            with familiar_rows():
                raw = predict_distribution(model, part).extrapolated().sf(knots[asked])
            if (blank := np.isnan(raw).any(axis=1)).any():
                raise ValueError(f"The model's curve for row {part.index[blank.argmax()]} is NaN.")
            raw = _filled_in(raw, asked, self.grid_.pooled)
            table[rows, 1:] = (1 - POOLED_SHARE) * raw + POOLED_SHARE * self.grid_.pooled
        return table

    def _risk_groups(self, table: Floats) -> list[Rows]:
        group = np.searchsorted(self.thresholds_, table.mean(axis=1))
        return rows_by_group(group, len(self.thresholds_) + 1)

    def _calibrate(self, table: Floats) -> Floats:
        """Apply the maps, in place."""
        for phi, group in zip(self.maps_, self._risk_groups(table), strict=True):
            for rows in row_chunks(len(group), table.shape[1]):
                table[group[rows]] = np.exp(-phi(-np.log(table[group[rows]])))
        return table


def _last_well_watched(outcome: Outcome) -> float:
    """With late entry, how long a row is watched says nothing of how far the data reach."""
    table = product_limit(outcome.time, outcome.event, outcome.entry)
    enough = min(ENOUGH_AT_RISK, table.at_risk.max() / 2)
    return float(table.times[table.at_risk >= enough][-1])


def _filled_in(survival: Floats, asked: Rows, pooled: Floats) -> Floats:
    """Curves at every knot, from those at the ``asked`` ones.

    In between, each row's hazard is taken to be in proportion to that of the ``pooled`` curve.
    """
    pooled_hazard = -np.log(pooled)
    shares_of_asked = [
        np.interp(pooled_hazard, pooled_hazard[asked], e) for e in np.eye(len(asked))
    ]
    log_survival = np.log(survival.clip(1e-300, 1)) @ np.array(shares_of_asked)
    return np.minimum.accumulate(np.exp(log_survival), axis=1)
