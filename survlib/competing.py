"""Competing risks: one model for each cause's hazard, joined into incidences."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from survlib import crossfit
from survlib.baselines.kaplan_meier import KaplanMeier
from survlib.conformal.grid import Grid
from survlib.conformal.individual import FOLDS
from survlib.covariates import as_frame, familiar_rows
from survlib.distribution import (
    Distribution,
    Gathered,
    ProductLimitCurve,
    product_limit,
    row_chunks,
)
from survlib.distribution.aalen_johansen import AalenJohansenCurve, aalen_johansen
from survlib.distribution.competing_steps import CompetingSteps
from survlib.distribution.hooks import TINY, Rows
from survlib.estimator import SurvivalEstimator, predict_distribution
from survlib.outcome import Floats, Outcome, Target

#: A cause that fewer subjects had cannot say whom it strikes, so all get the same hazard of it.
MIN_EVENTS = 5
#: Survival below this counts as zero, well before the floor at which extrapolated curves are held.
VANISHED = 1e-80


class CompetingRisks(SurvivalEstimator):
    """Any survival model, for subjects whose first event may be of several kinds.

    A copy of the model learns each cause's hazard, with the other causes as censoring. A subject
    has cause k at time t by getting there free of every cause and then meeting k's hazard h_k:
    S = Π (1 - Σ h_k), and incidence k = Σ S(t-) h_k. The causes need not be independent.

    Around ``KaplanMeier`` this is the Aalen–Johansen estimate, with its band; around ``Cox``,
    cause-specific Cox. The curves step at the training event times. Their ``sf``, ``median`` and
    bounds, and the model's ``predict``, are about the first event of any kind.

    Parameters
    ----------
    estimator
        A model with survival curves: ours, scikit-survival's, or a Pipeline of either. Entry
        times, weights and groups are passed on to it.

    Attributes
    ----------
    causes_ : tuple
        The kinds of event, in sorted order.
    estimators_ : dict
        The fitted copy for each cause but the rare ones.
    rare_ : dict
        A life table for each cause that fewer than five subjects had. Everyone gets its hazard.
    folds_ : ndarray
        If the estimator cross-fits: each training row's fold, which all the causes share.

    Examples
    --------
    >>> from survlib import target
    >>> y = target([1, 2, 3, 4], [1, 0, 1, 1], cause=["death", None, "relapse", "relapse"])
    >>> d = CompetingRisks(KaplanMeier()).fit(None, y).predict_distribution([[0]])
    >>> d.incidence(3, "relapse"), d.incidence(3, "death"), d.sf(3)
    (array([0.375]), array([0.25]), array([0.375]))
    """

    supports = ("entry", "cause", "sample_weight")

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(
        self,
        X: Any,
        y: Target,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from covariates ``X`` and a ``survlib.target(time, event, cause=...)``."""
        outcome, weight = self._start_fit(X, y, sample_weight, groups)
        self._check(outcome)
        frame = pd.DataFrame(index=range(len(y))) if X is None else as_frame(X)
        self.columns_ = None if X is None else frame.columns
        self.causes_, self.grid_ = outcome.causes, Grid(outcome[weight > 0], weight[weight > 0])
        each = {cause: outcome.of_cause(cause) for cause in self.causes_}
        self.pooled_ = {
            cause: aalen_johansen(outcome.time, outcome.event, own.event, outcome.entry, weight)
            for cause, own in each.items()
        }

        subjects = crossfit.subject_numbers(groups, len(y))
        passed: dict[str, Any] = {
            "sample_weight": None if sample_weight is None else weight,
            "groups": None if groups is None else subjects,
        }
        if self._cross_fits():
            rng = np.random.default_rng(self.estimator.random_state)
            rarest_last = sorted((own.event for own in each.values()), key=np.sum, reverse=True)
            kind = np.select(rarest_last, range(1, len(each) + 1))
            self.folds_ = crossfit.turns(kind, subjects, rng) % FOLDS

        self.estimators_, self.rare_ = {}, {}
        for cause, own in each.items():
            if _subjects_with_event(own, weight, subjects) < MIN_EVENTS:
                self.rare_[cause] = product_limit(own.time, own.event, own.entry, weight)
            else:
                self.estimators_[cause] = self._fit_copy(frame, own.to_target(), **passed)

        if self._cross_fits():
            held_out = [
                self.estimators_[cause].out_of_fold()
                if cause in self.estimators_
                else self._pooled_out_of_fold(own)
                for cause, own in each.items()
            ]
            self.out_of_fold_ = self._finish(self._join(held_out), X)
        return self

    def predict_distribution(self, X: Any) -> Distribution:
        """Each row's time to the first event, with ``incidence(t, cause)`` for each cause."""
        check_is_fitted(self, "estimators_")
        frame = as_frame(X, self.columns_)
        if isinstance(crossfit.final_step(self.estimator), KaplanMeier):
            return self._finish(AalenJohansenCurve(self.pooled_, len(frame), self.horizon_), X)

        curves = {}
        for number, (cause, model) in enumerate(self.estimators_.items()):
            # Every copy saw the same rows, so the first warns for all.
            with familiar_rows() if number else nullcontext():
                curves[cause] = predict_distribution(model, frame)
        for cause, table in self.rare_.items():
            curves[cause] = ProductLimitCurve(table, len(frame), self.horizon_)
        return self._finish(self._join([curves[cause] for cause in self.causes_]), X)

    def _cross_fits(self) -> bool:
        return hasattr(self.estimator, "out_of_fold") and has_fit_parameter(self.estimator, "folds")

    @available_if(_cross_fits)
    def out_of_fold(self) -> Distribution:
        """The training rows' curves, from fold models that did not see them.

        Only around a model that cross-fits, as ``IndividualCPS`` does.
        """
        check_is_fitted(self, "out_of_fold_")
        return self.out_of_fold_

    def _check(self, outcome: Outcome) -> None:
        if outcome.cause is None:
            raise ValueError(
                "CompetingRisks needs to know each event's kind: pass "
                "target(time, event, cause=...). With one kind of event, fit the model itself."
            )
        crossfit.require_curves(self.estimator, "CompetingRisks")
        crossfit.require_unfrozen(self, "CompetingRisks fits a copy of the model to each cause")

    def _fit_copy(self, frame: pd.DataFrame, y: Target, **passed: Any) -> Any:
        if self._cross_fits():
            return clone(self.estimator).fit(frame, y, **passed, folds=self.folds_)
        return crossfit.fit_copy(self.estimator, frame, y, **passed)

    def _pooled_out_of_fold(self, own: Outcome) -> Distribution:
        """A rare cause's curve for each training row, from the other folds, which may lack it."""
        others = (own[self.folds_ != fold] for fold in range(self.folds_.max() + 1))
        tables = (product_limit(seen.time, seen.event, seen.entry) for seen in others)
        parts = [ProductLimitCurve(table, 1, self.horizon_) for table in tables]
        return Gathered(parts, self.folds_, np.zeros_like(self.folds_))

    def _join(self, curves: Sequence[Distribution]) -> Distribution:
        """One distribution from a curve for each cause, a few rows at a time."""
        grid, count = self.grid_, len(curves[0])
        falls, left = np.empty((len(curves), count, len(grid.knots))), np.empty(count)
        for rows in row_chunks(count, len(curves) * len(grid.knots)):
            alone = np.array([d[rows]._sf(grid.knots[None]) for d in curves])
            falls[:, rows], left[rows] = compete(alone, _chance_of_tie(grid))
        horizon = np.min([np.broadcast_to(d.horizon, count) for d in curves], axis=0)
        by_cause = dict(zip(self.causes_, falls, strict=True))
        return CompetingSteps(
            grid.times, grid.position, by_cause, left, horizon, self.horizon_, grid.tied
        )


def compete(alone: Floats, tie: Floats) -> tuple[Floats, Floats]:
    """Each cause's chance of coming first in each stretch of time, and the chance that none does.

    ``alone[k, row, j]`` is cause k's own survival curve at the end of stretch j. A stretch is
    taken as 1 / ``tie[j]`` equal moments, in each of which the causes' hazards add. So if its
    events all tie, it is one step of Aalen and Johansen's sum; if none do, survivals multiply.

    Examples
    --------
    >>> falls, left = compete(np.array([[[0.8]], [[0.5]]]), tie=np.ones(1))
    >>> falls.ravel(), left
    (array([0.2, 0.5]), array([0.3]))
    """
    with np.errstate(divide="ignore"):
        passes = np.minimum(alone / np.maximum(_one_earlier(alone), TINY), 1)
        hazards = -np.expm1(tie * np.log(passes))
        total = hazards.sum(axis=0)
        log_survives = np.log1p(-np.minimum(total, 1)) / tie
    survival = np.exp(np.cumsum(log_survives, axis=-1))
    survival[survival < VANISHED] = 0
    fall = _one_earlier(survival) - survival
    return fall * hazards / np.maximum(total, TINY), survival[:, -1]


def _one_earlier(survival: Floats) -> Floats:
    """Survival at the start of each stretch, given it at the ends."""
    return np.insert(survival[..., :-1], 0, 1, axis=-1)


def _chance_of_tie(grid: Grid) -> Floats:
    """For each stretch up to a knot, the chance that two of its training events share a time."""
    stretch, tied = np.searchsorted(grid.knots, grid.times), np.maximum(grid.tied, 1)
    stretch = stretch.clip(max=len(grid.knots) - 1)
    events, tied_pairs = np.bincount(stretch, tied), np.bincount(stretch, tied * (tied - 1))
    return np.maximum(tied_pairs / np.maximum(events * (events - 1), TINY), 1e-12)


def _subjects_with_event(own: Outcome, weight: Floats, subjects: Rows) -> float:
    """How many subjects had the event. A row of weight 50 is 50, and a lighter row still one."""
    seen = own.event & (weight > 0)
    return pd.Series(weight[seen].clip(1)).groupby(subjects[seen]).max().sum()
