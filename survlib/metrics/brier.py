"""Scores of the predicted risk at chosen times: the Brier score and the AUC.

At time t, the cases are the events up to and including t. They and the spared are weighted up for
the rows censored earlier, whose fate is unknown. Every score here takes the same options:

y_train
    Take the censoring curve from these rows, and not from ``y``. They must reach ``times``.
cause
    Score this cause's incidence. Those who had another cause count among the spared.
X
    The scored rows' covariates, where censoring depends on them.

A time past the follow-up of the curves, or of ``y``, gives NaN with a warning.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from survlib.distribution import Distribution, row_chunks
from survlib.metrics.cases import chance_spared, has_event
from survlib.metrics.censoring import fit_censoring
from survlib.metrics.checks import answerable, check_scored, check_times, undefined
from survlib.metrics.ranking import count_below
from survlib.outcome import Floats, Target
from survlib.times import merge_close, rounded_up


def brier_score(
    y: Target,
    d: Distribution,
    times: ArrayLike,
    y_train: Target | None = None,
    cause: Any = None,
    X: Any = None,
) -> Any:
    """Mean squared error of the risk by t against what happened by t (Graf et al., 1999).

    Lower is better. One time gives a float, and several an array.

    Examples
    --------
    >>> from survlib import target
    >>> from survlib.distribution import StepDistribution
    >>> d = StepDistribution([6], [[0.3], [0.3], [0.3]])
    >>> round(brier_score(target([2, 4, 6], [1, 1, 1]), d, 6), 2)
    0.09
    """
    return _at_each_time(squared_error, "brier_score", y, d, times, y_train, cause, X)


def integrated_brier_score(
    y: Target,
    d: Distribution,
    times: ArrayLike,
    y_train: Target | None = None,
    cause: Any = None,
    X: Any = None,
) -> float:
    """The Brier score averaged from the first of ``times`` to the last, by the trapezoid rule."""
    grid = np.unique(merge_close(check_times(times)))
    if len(grid) < 2:
        raise ValueError(f"An integral needs two distinct times, but got only {grid[0]:g}.")
    return float(np.trapezoid(brier_score(y, d, grid, y_train, cause, X), grid) / np.ptp(grid))


def auc(
    y: Target,
    d: Distribution,
    times: ArrayLike,
    y_train: Target | None = None,
    cause: Any = None,
    X: Any = None,
) -> Any:
    """Cumulative/dynamic AUC (Uno et al., 2007; with a cause, Blanche et al., 2013).

    The chance that a case was given a higher risk by t than a spared subject. Equal predictions
    count half. One time gives a float, and several an array.
    """
    return _at_each_time(area_under_curve, "auc", y, d, times, y_train, cause, X)


def squared_error(spared: Floats, case: NDArray[np.bool_], weight: Floats) -> float:
    """The Brier score at one time, from each row's predicted chance of being spared."""
    return float(weight @ (spared - ~case) ** 2 / len(weight))


def area_under_curve(spared: Floats, case: NDArray[np.bool_], weight: Floats) -> float:
    """The AUC at one time; NaN unless there is both a case and a spared subject."""
    cases, others = np.flatnonzero(case & (weight > 0)), np.flatnonzero(~case & (weight > 0))
    if not (len(cases) and len(others)):
        return np.nan
    cases = cases[np.argsort(spared[cases])]  # sorted values are found faster
    misranked = _share_below(spared[others], weight[others], spared[cases])
    return float(1 - np.average(misranked, weights=weight[cases]))


def _share_below(numbers: Floats, weight: Floats, values: Floats) -> Floats:
    """The share of the numbers' weight that lies below each value, equal ones counting half."""
    if (weight == weight[0]).all():  # the usual case, and several times faster
        return count_below(np.sort(numbers), values) / len(numbers)
    order = np.argsort(numbers)
    running = np.append(0, np.cumsum(weight[order])) / weight.sum()
    ordered = numbers[order]
    below = running[ordered.searchsorted(values, "left")]
    below_or_equal = running[ordered.searchsorted(values, "right")]
    return (below + below_or_equal) / 2


def _at_each_time(
    score: Callable[[Floats, NDArray[np.bool_], Floats], float],
    who: str,
    y: Target,
    d: Distribution,
    times: ArrayLike,
    y_train: Target | None,
    cause: Any,
    X: Any,
) -> Any:
    """Apply ``score(chance of being spared, who is a case, weights)`` at each time."""
    outcome, grid = check_scored(y, d, who, cause), check_times(times)
    d._check_order(X, "X")
    censoring = fit_censoring(outcome, y_train, X, who)
    censoring.check_reaches(grid.max())
    case_from = np.where(has_event(outcome, cause), outcome.time, np.inf)

    scores = np.full(len(grid), np.nan)
    scored = np.flatnonzero(answerable(grid, outcome, d))
    for chunk in row_chunks(len(scored), len(d), cells=2**22):
        predictions = chance_spared(d, grid[scored[chunk]], cause)
        for k, spared in zip(scored[chunk], predictions.T, strict=True):
            case = case_from <= rounded_up(grid[k])
            scores[k] = score(spared, case, censoring.weights_at(grid[k]))
    if np.isnan(scores[scored]).any():
        undefined(f"{who} needs an event by each time, and a subject who is spared")
    return float(scores[0]) if np.ndim(times) == 0 else scores
