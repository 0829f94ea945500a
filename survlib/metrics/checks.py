"""What every metric checks before its arithmetic."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from survlib.distribution import Distribution
from survlib.outcome import Floats, Outcome, Target, check_target
from survlib.times import as_times, rounded_up


def check_outcome(y: Target, who: str, cause: Any, *, entry: bool = False) -> Outcome:
    """Validate ``y``, which must hold causes if the score is for one, and otherwise must not."""
    outcome = check_target(y, who, entry=entry, cause=cause is not None)
    if cause is not None and outcome.cause is None:
        raise ValueError(
            f"{who} was asked for cause {cause!r}, but y does not say which cause each event had. "
            "Build it with target(time, event, cause=...)."
        )
    return outcome


def check_scored(
    y: Target, d: Distribution, who: str, cause: Any, *, entry: bool = False
) -> Outcome:
    """Validate ``y``, and that ``d`` has a curve for each of its rows and names the same causes."""
    outcome = check_outcome(y, who, cause, entry=entry)
    check_distribution(d, len(outcome))
    if cause is None:
        return outcome
    if not d.causes:
        raise ValueError(
            f"{who} was asked for cause {cause!r}, but these curves have one kind of event. Fit "
            "CompetingRisks(model), or wrap another library's incidences in "
            "survlib.distribution.IncidenceCurves(times, {cause: table})."
        )
    seen = outcome.causes
    if cause not in (*seen, *d.causes) or (seen and set(seen).isdisjoint(d.causes)):
        raise ValueError(
            f"{who} was asked for cause {cause!r}, but y has {list(seen)} and the curves have "
            f"{list(d.causes)}. Name the causes in the same way in all three."
        )
    if cause not in d.causes:  # as when a training fold had none of a rare cause
        warnings.warn(
            f"These curves know nothing of cause {cause!r}, so its predicted risk is taken as 0.",
            stacklevel=3,
        )
    return outcome


def check_distribution(d: Distribution, rows: int) -> None:
    """Require one predicted distribution per observed row."""
    if not isinstance(d, Distribution):
        raise TypeError(
            f"This score needs model.predict_distribution(X), but got {type(d).__name__}. "
            "Wrap a matrix of curves in survlib.distribution.StepDistribution(times, survival)."
        )
    if len(d) != rows:
        raise ValueError(f"There are {len(d)} predicted distributions, but {rows} observed rows.")


def check_times(times: ArrayLike, name: str = "times") -> Floats:
    """One time or several, as a 1-D array."""
    grid = np.atleast_1d(as_times(times, name))
    if grid.ndim != 1 or not grid.size:
        raise ValueError(f"{name} must be a number or a list of them, but has shape {grid.shape}.")
    if (bad := ~(np.isfinite(grid) & (grid >= 0))).any():
        raise ValueError(
            f"{name} must be finite and not negative, but row {bad.argmax()} has {grid[bad][0]}."
        )
    return grid


def check_time(time: float) -> float:
    """Exactly one time."""
    grid = check_times(time, "time")
    if len(grid) != 1:
        raise ValueError(f"Give one time, not {len(grid)}.")
    return float(grid[0])


def answerable(grid: Floats, outcome: Outcome, d: Distribution) -> NDArray[np.bool_]:
    """Which times both the curves and the observed rows reach. If not all, there is one warning."""
    known = predictable(grid, d)
    unseen = outlasts_follow_up(grid, outcome)
    if known.all() and unseen.any():
        undefined(f"Follow-up ends at {outcome.time.max():g}, before a time to be scored")
    return known & ~unseen


def outlasts_follow_up(t: ArrayLike, outcome: Outcome) -> NDArray[np.bool_]:
    """Which times come after the last row left, unless it left by having its event."""
    last = outcome.time.max()
    unfinished = not outcome.event[outcome.time == last].all()
    return unfinished & (np.asarray(t) > rounded_up(last))


def predictable(grid: Floats, d: Distribution) -> NDArray[np.bool_]:
    """At which times every row has a prediction. If not at all of them, ``d`` says why, once."""
    follow_up = np.broadcast_to(d.follow_up, len(d))
    if grid.max() <= rounded_up(follow_up.min()):
        return np.ones(len(grid), bool)
    cut_short = np.isnan(d.sf(grid.max()))
    return grid <= rounded_up(follow_up[cut_short].min(initial=np.inf))


def undefined(why: str) -> float:
    """NaN and a warning, not an error, so that a search survives one unlucky fold."""
    warnings.warn(f"{why}, so the score is NaN.", RuntimeWarning, stacklevel=3)
    return np.nan
