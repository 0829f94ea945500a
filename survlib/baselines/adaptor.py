"""What the peers' adaptors share: scaled inputs, binned times, and compact curves."""

from abc import abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from survlib.covariates import Covariates, fences
from survlib.cox import RiskSets, relative_risk
from survlib.crossfit import hold_out, subject_numbers
from survlib.distribution import Distribution
from survlib.distribution.compact import InterpolatedSteps, ProportionalSteps
from survlib.distribution.hooks import Rows
from survlib.estimator import SurvivalEstimator
from survlib.outcome import Floats, Outcome, Target

HELD_OUT_SHARE, MAX_HELD_OUT = 0.2, 2000


class Sample(NamedTuple):
    """The training rows as a peer takes them."""

    x: Floats
    outcome: Outcome
    weight: Floats
    subjects: Rows


class Peer(SurvivalEstimator):
    """A model of a numeric matrix behind survlib's interface, taking raw frames.

    Columns are encoded by ``Covariates``. Numbers are then clipped to their ``fences``, so that
    an absurd cell cannot dominate, and standardised. A column of two values becomes an indicator,
    however it is coded, and is only centred.
    """

    def fit(
        self,
        X: Any,
        y: Target,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from covariates ``X`` and a ``survlib.target``."""
        outcome, weight = self._start_fit(X, y, sample_weight, groups)
        self.covariates_ = Covariates()
        matrix = self.covariates_.fit_transform(X, sample_weight=weight)
        if not matrix.shape[1]:
            raise ValueError(f"{type(self).__name__} needs a column in X. KaplanMeier does not.")
        self._fit_scaling(matrix, weight)
        observed = outcome.time[outcome.event & (weight > 0)]
        self.event_times_, tied = np.unique(observed, return_counts=True)
        self.tied_: Floats = tied.astype(float)
        self._fit(Sample(self._scaled(matrix), outcome, weight, subject_numbers(groups, len(y))))
        return self

    def predict_distribution(self, X: Any) -> Distribution:
        """One distribution of the event time per row."""
        check_is_fitted(self)
        return self._finish(self._distribution(self._scaled(self.covariates_.transform(X))), X)

    @abstractmethod
    def _fit(self, sample: Sample) -> None: ...

    @abstractmethod
    def _distribution(self, x: Floats) -> Distribution: ...

    def _fit_scaling(self, matrix: Floats, weight: Floats) -> None:
        self.low_, self.high_ = np.transpose([fences(values, weight) for values in matrix.T])
        matrix = matrix.clip(self.low_, self.high_)
        self.mean_ = np.average(matrix, axis=0, weights=weight)
        spread = np.sqrt(np.average((matrix - self.mean_) ** 2, axis=0, weights=weight))
        two_values = ((matrix == self.low_) | (matrix == self.high_))[weight > 0].all(axis=0)
        scale = np.where(two_values, self.high_ - self.low_, spread)
        self.scale_ = np.where(scale > 0, scale, 1.0)

    def _scaled(self, matrix: Floats) -> Floats:
        return (matrix.clip(self.low_, self.high_) - self.mean_) / self.scale_

    def _tied_at(self, times: Floats) -> Floats:
        """How many training events fell on each of these times."""
        place = np.searchsorted(self.event_times_, times).clip(max=len(self.tied_) - 1)
        return np.where(self.event_times_[place] == times, self.tied_[place], 0)

    def _interpolated(self, edges: Floats, survival: Floats) -> InterpolatedSteps:
        """Curves known at ``edges``, filled in along straight lines at the training times."""
        table = np.insert(np.minimum.accumulate(survival.clip(0, 1), axis=1), 0, 1, axis=1)
        times = np.union1d(self.unique_times_, edges)
        # Column 0 of the table stands just before time zero.
        position = np.interp(times, np.append(-1e-300, edges), np.arange(len(edges) + 1))
        end = self.horizon_
        return InterpolatedSteps(times, position, table, end, end, self._tied_at(times))


class ProportionalHazards(Peer):
    """S(t | x) = exp(-H(t) exp g(x)), with Breslow's baseline H and Efron's rule for ties."""

    @abstractmethod
    def _fit_log_risk(self, sample: Sample) -> None: ...

    @abstractmethod
    def _log_risk(self, x: Floats) -> Floats: ...

    def _fit(self, sample: Sample) -> None:
        self._fit_log_risk(sample)
        risk_sets = RiskSets(sample.outcome, sample.weight)
        self.baseline_, self.tied_ = risk_sets.baseline(self._log_risk(sample.x)), risk_sets.events

    def _distribution(self, x: Floats) -> Distribution:
        risk = relative_risk(self._log_risk(x))
        return ProportionalSteps(self.event_times_, self.baseline_, risk, self.horizon_, self.tied_)


def ridge(alpha: float | None, columns: int, sample: Sample) -> float:
    """The penalty against the whole log likelihood, given a model's ``alpha``.

    As a prior, the default expects the same total effect however many columns share it. Where
    several rows report one subject's event, the likelihood overcounts, and the penalty follows.
    """
    if alpha is not None and not alpha >= 0:
        raise ValueError(f"alpha must be zero or more, but is {alpha}.")
    event = sample.outcome.event
    repeats = event.sum() / len(np.unique(sample.subjects[event]))
    return repeats * (max(1.0, columns / 4) if alpha is None else alpha)


def bin_times(outcome: Outcome, bins: int) -> tuple[Floats, Rows]:
    """Edges from zero that share the events about equally, and each row's edge.

    An event moves up to the next edge, and a censored row to the nearest.
    """
    time, event = outcome.time, outcome.event
    edges = np.unique(time[event])
    if len(edges) > bins:
        edges = np.quantile(time[event], np.arange(1, bins + 1) / bins, method="inverted_cdf")
    edges = np.union1d(0.0, edges)
    nearest = np.searchsorted((edges[:-1] + edges[1:]) / 2, time)
    return edges, np.where(event, np.searchsorted(edges, time), nearest)


def stopping_rows(sample: Sample, rng: np.random.Generator, who: str) -> tuple[Rows, Rows]:
    """Shuffled training rows, and a fifth of the subjects (about 2,000 rows at most) to stop on."""
    event = sample.outcome.event
    if len(np.unique(sample.subjects[event])) < 2 or len(event) < 3:
        raise ValueError(f"{who} stops early on held-out rows, so it needs two events and 3 rows.")
    return hold_out(event, sample.subjects, min(HELD_OUT_SHARE, MAX_HELD_OUT / len(event)), rng)
