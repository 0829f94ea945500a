"""Inverse probability of censoring weights.

A subject censored before time t has an unknown fate at t. The subjects whose fate is known stand
in for them, each weighted by 1 / G, where G is the chance of having stayed under observation.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from survlib.censoring import MIN_OBSERVED, CensoringModel
from survlib.covariates import as_frame
from survlib.distribution import product_limit
from survlib.outcome import Floats, Outcome, Target, check_target
from survlib.times import just_before, rounded_up

#: Two samples from one study are taken for different studies about this rarely.
FALSE_ALARM = 1e-6
#: Light, since a covariate can set the censoring time exactly, and shrinking it would bias scores.
PENALTY_PER_COLUMN = 0.1


class Censoring:
    """One Kaplan–Meier curve G of the censoring times, from ``source``, for the ``outcome``'s rows.

    Assumes censoring independent of the event time and of the covariates. At a tied time, events
    leave first. Where G would reach zero it keeps its last positive value, so weights are finite.

    Attributes
    ----------
    known_until : float
        The end of the source's follow-up; infinite if the scored rows are their own source.
    """

    def __init__(self, outcome: Outcome, source: Outcome) -> None:
        self.outcome, self.source = outcome, source
        self.known_until = np.inf if source is outcome else float(source.time.max())
        self._fit()

    @cached_property
    def event_weight(self) -> Floats:
        """1 / G just before each row's event, and 0 for a censored row."""
        return self.outcome.event / self.before(self.outcome.time)

    def _fit(self) -> None:
        table = product_limit(self.source.time, self.source.event, censoring=True)
        steps = np.append(1.0, table.survival)
        self.times, self.steps = table.times, np.maximum(steps, steps[steps > 0][-1])

    def before(self, t: ArrayLike) -> Floats:
        """P(C >= t)."""
        return self.steps[np.searchsorted(self.times, just_before(t), side="right")]

    def after(self, t: ArrayLike) -> Floats:
        """P(C > t)."""
        return self.steps[np.searchsorted(self.times, rounded_up(t), side="right")]

    def weights_at(self, t: float) -> Floats:
        """How many subjects each row stands for at time t; 0 if its fate by then is unknown."""
        followed, chance = self._followed_through(t)
        return np.where(followed, 1 / chance, self.event_weight)

    def counted_at(self, t: float) -> NDArray[np.bool_]:
        """The rows that the weights at time t stand for."""
        return np.ones(len(self.outcome), bool)

    def _followed_through(self, t: float) -> tuple[NDArray[np.bool_], Floats]:
        """Who is known to be event-free after t, and the chance of having been watched so long."""
        time = self.outcome.time
        later = time > rounded_up(t)
        if later.any():
            return later, self.after(t)
        # Nobody is followed past the last time, but those censored at it are known to survive it.
        return ~self.outcome.event & (time == time.max()), self.before(t)

    def check_reaches(self, t: float) -> None:
        """Refuse a time to be scored that lies past the source's follow-up."""
        if t > rounded_up(self.known_until):
            raise ValueError(
                f"y_train ends at {self.known_until:g}, so it cannot say how many are still under "
                f"observation at {t:g}, which is to be scored. Leave y_train out, and the weights "
                "come from y itself; or score earlier times."
            )

    def check_same_length_of_study(self) -> None:
        """Refuse a source that more events outlast than a random split of one study would leave.

        In a random split, the k latest rows all fall among the scored ones with a chance of at
        most their share of the rows to the power k.
        """
        late = self.outcome.event & (self.outcome.time > rounded_up(self.known_until))
        share = len(self.outcome) / (len(self.outcome) + len(self.source))
        if share ** late.sum() < FALSE_ALARM:
            self.check_reaches(self.outcome.time[late].max())


class CovariateCensoring(Censoring):
    """A curve G for each row, from a Cox model of the censoring times given the covariates.

    No weight can stand in for subjects who are never followed to t, as when the year of entry
    sets the censoring time. Only their early events would be scored, which would reward gloomy
    curves. So at each time the rows that are not ``followable`` are left out, whatever their fate.
    """

    def __init__(self, outcome: Outcome, X: Any) -> None:
        self.X = as_frame(X)
        if len(self.X) != len(outcome):
            raise ValueError(f"X has {len(self.X)} rows, but y has {len(outcome)}.")
        super().__init__(outcome, outcome)

    def _fit(self) -> None:
        # The study's end takes everyone alike, which would hide the covariates' effect before it.
        time = self.outcome.time
        leaving = Outcome(time, self.outcome.event | (time == time.max()))
        self.model = CensoringModel(self.X, leaving, PENALTY_PER_COLUMN * self.X.shape[1])
        self.rate = self.model.rate(self.X)

    def before(self, t: ArrayLike) -> Floats:
        """P(C >= t) for each row, at one time or at one a row."""
        return self._chance(self.model.hazard_before(np.asarray(t)))

    def after(self, t: ArrayLike) -> Floats:
        """P(C > t) for each row."""
        return self._chance(self.model.hazard_after(np.asarray(t)))

    def _chance(self, hazard: Floats) -> Floats:
        return np.exp(-np.minimum(self.rate * hazard, 100))  # never quite zero

    def counted_at(self, t: float) -> NDArray[np.bool_]:
        """The rows that are followable to time t."""
        return followable(*self._followed_through(t))

    def weights_at(self, t: float) -> Floats:
        """The same weights, less the rows that are not followable, and scaled to a mean of 1."""
        weights = super().weights_at(t) * self.counted_at(t)
        return weights / weights.mean()


def followable(followed: NDArray[np.bool_], chance: Floats) -> NDArray[np.bool_]:
    """Which rows could have been followed to some time, given who was and each row's chance.

    A row could if someone with no better chance was, and if its chance is at least a tenth of the
    average, so that no one weight dominates.
    """
    least_seen = chance[followed].min() if followed.any() else 0.0
    return chance >= max(least_seen, MIN_OBSERVED * chance.mean())


def fit_censoring(outcome: Outcome, y_train: Target | None, X: Any, who: str) -> Censoring:
    """The weights for these rows: from their covariates, from ``y_train``, or from themselves."""
    if X is None:
        source = outcome if y_train is None else check_target(y_train, who, cause=True)
        return Censoring(outcome, source)
    if y_train is not None:
        raise ValueError(
            f"{who} takes its weights from y_train or from X, not both. X holds the covariates of "
            "the scored rows, and their own censoring is modelled: leave y_train out."
        )
    return CovariateCensoring(outcome, X)


def censoring_weights(y: Target, y_train: Target | None = None) -> Floats:
    """1 / P(C >= time) for each observed event, and 0 for each censored row.

    An event stands in for the like subjects who were censored before it. The censoring curve is
    estimated from ``y_train`` if given, else from ``y``.

    Examples
    --------
    >>> from survlib import target
    >>> censoring_weights(target([1, 2, 3, 3], [1, 0, 1, 0])).round(2)
    array([1. , 0. , 1.5, 0. ])
    """
    outcome = check_target(y, "censoring_weights", cause=True)
    censoring = fit_censoring(outcome, y_train, None, "censoring_weights")
    censoring.check_same_length_of_study()
    return censoring.event_weight
