"""Concordance: how often the subject who fails first was given the higher risk.

All three scores compare the same pairs. An observed event is compared with every subject who
outlasted it, a subject censored at that very time included. Two events at one time are not
compared. Equal predictions count half. With no comparable pair the score is NaN, with a warning.

With ``cause``, the events are those of that cause, and a subject who had another cause outlasts
them all, since this one can no longer come first (Wolbers et al., 2014).
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from survlib.distribution import Distribution, Steps, row_chunks
from survlib.metrics.cases import chance_spared, for_one_cause, has_event
from survlib.metrics.censoring import Censoring, fit_censoring, followable
from survlib.metrics.checks import check_outcome, check_scored, undefined
from survlib.outcome import Floats, Outcome, Target
from survlib.times import as_times, just_before, rounded_up

Rows = NDArray[np.intp]


def concordance(y: Target, risk: ArrayLike, cause: Any = None) -> float:
    """Harrell's C (Harrell et al., 1982). Higher risk means sooner; 0.5 is chance.

    With entry times, an event is compared only with subjects who had entered before it. With a
    ``cause``, give a risk of that cause, such as ``d.incidence(t, cause)``.

    Examples
    --------
    >>> from survlib import target
    >>> concordance(target([2, 2, 4, 6], [1, 0, 1, 0]), risk=[3, 4, 2, 1])
    0.75
    """
    outcome = check_outcome(y, "concordance", cause, entry=True)
    _, right, pairs = count_pairs(for_one_cause(outcome, cause), ranks(risk, len(outcome)))
    return _share(right.sum(), pairs.sum(), outcome, cause)


def uno_concordance(
    y: Target,
    risk: ArrayLike,
    until: float = np.inf,
    y_train: Target | None = None,
    cause: Any = None,
    X: Any = None,
) -> float:
    """Uno's C (Uno et al., 2011), which does not drift with the amount of censoring.

    Each pair whose event comes before ``until`` weighs 1 / the chance that both were still under
    observation. Late weights are noisy: choose ``until`` with many still at risk. By default it
    is the end of ``y_train``, if that is given, and otherwise there is no limit.

    The chance is estimated from ``y_train``, from the rows' covariates ``X`` (Gerds et al., 2013),
    or else from ``y``. With ``X``, the work grows with rows times events.
    """
    outcome = check_outcome(y, "uno_concordance", cause)
    rank, until = ranks(risk, len(outcome)), float(as_times(until, "until"))
    censoring = fit_censoring(outcome, y_train, X, "uno_concordance")
    if np.isinf(until):
        censoring.check_same_length_of_study()
        counted = outcome.time <= rounded_up(censoring.known_until)
    else:
        censoring.check_reaches(min(until, outcome.time.max()))
        counted = outcome.time <= just_before(until)

    weigh_pairs = _weigh_pairs if X is None else _weigh_each_pair
    right, pairs = weigh_pairs(outcome, has_event(outcome, cause), counted, rank, censoring)
    return _share(right, pairs, outcome, cause)


def antolini_concordance(y: Target, d: Distribution, cause: Any = None) -> float:
    """Antolini's C (Antolini et al., 2005), for curves that may cross.

    A pair is ranked by the two curves at the earlier event, or at the end of the curves' follow-up
    if that comes first. So the work grows with rows times distinct event times or, for step
    curves, times steps. Memory stays bounded.
    """
    observed = check_scored(y, d, "antolini_concordance", cause)
    if np.ndim(d.follow_up):  # curves that end at different times must still be read at one
        d = d.extrapolated()
    outcome = for_one_cause(observed, cause)
    order = np.lexsort((~outcome.event, outcome.time))
    time, event = outcome.time[order], outcome.event[order]
    times, events = np.unique(time[event], return_counts=True)
    starts = np.searchsorted(time, times)
    right = pairs = 0.0
    if isinstance(d, Steps) and 20 * len(d.times) < len(times):
        # Between two steps the ranking is fixed, so those events' pairs are Harrell's.
        step = np.searchsorted(d.times, rounded_up(time), side="right")
        for k in np.unique(step[event]):
            first = np.searchsorted(step, k)
            rest = Outcome(time[first:], (event & (step == k))[first:])
            spared = chance_spared(d[order[first:]], min(time[first], d.follow_up), cause)
            _, concordant, comparable = count_pairs(rest, ranks(-spared, len(rest)))
            right, pairs = right + concordant.sum(), pairs + comparable.sum()
        return _share(right, pairs, observed, cause)
    for chunk in row_chunks(len(times), len(time)):
        first = starts[chunk][0]
        spared = chance_spared(d[order[first:]], np.minimum(times[chunk], d.follow_up), cause).T
        for curve, start, count in zip(spared, starts[chunk] - first, events[chunk], strict=True):
            failed, outlasted = np.sort(curve[start : start + count]), curve[start + count :]
            right += count_below(failed, outlasted).sum()
            pairs += count * len(outlasted)
    return _share(right, pairs, observed, cause)


def count_below(ordered: Floats, values: Floats) -> Floats:
    """How many of the ``ordered`` numbers lie below each value, equal ones counting half."""
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2


def count_pairs(outcome: Outcome, rank: Rows) -> tuple[Rows, Floats, Floats]:
    """Each event's row, its concordant pairs and its comparable pairs."""
    from survlib.metrics.pairs import sweep

    # Go back in time. A row joins the comparison at its exit (an event, just before its exit,
    # so that it meets no event tied with it) and leaves at its entry.
    moment = np.where(outcome.event, np.nextafter(outcome.time, -np.inf), outcome.time)
    late = np.arange(0) if outcome.entry is None else np.flatnonzero(outcome.entry > 0)
    if outcome.entry is not None:
        moment = np.append(moment, outcome.entry[late])
    order = np.argsort(-moment)
    rows = np.append(np.arange(len(rank)), late)[order]
    change = np.where(order < len(rank), np.int32(1), np.int32(-1))
    events = rows[outcome.event[rows] & (change > 0)]
    stops = np.searchsorted(-moment[order], -outcome.time[events], side="right")
    return events, *sweep(rank[rows], change, rank[events], stops)


def ranks(risk: ArrayLike, rows: int) -> Rows:
    """Validate one risk a row, and number the distinct values from the lowest."""
    if isinstance(risk, Distribution):
        raise TypeError(
            "risk must be one number per row, such as model.predict(X). "
            "For distributions, use antolini_concordance."
        )
    values = np.asarray(risk, dtype=float)
    if values.shape != (rows,):
        raise ValueError(f"risk must have one number for each of {rows} rows, not {values.shape}.")
    if np.isnan(values).any():
        raise ValueError(f"risk must not be blank, but row {np.isnan(values).argmax()} is NaN.")
    return np.unique(values, return_inverse=True)[1]


def _weigh_pairs(
    outcome: Outcome,
    scored: NDArray[np.bool_],
    counted: NDArray[np.bool_],
    rank: Rows,
    censoring: Censoring,
) -> tuple[float, float]:
    """The weight of the concordant pairs, and of all pairs, where all rows share one G."""
    from survlib.metrics.pairs import sweep

    time = outcome.time
    # Someone who outlasts an event had to be watched as long as it, so has the same weight.
    events, right, pairs = count_pairs(outcome, rank)
    each = (scored & counted)[events] / censoring.before(time[events]) ** 2
    right_weight, total_weight = each @ right, each @ pairs

    # Someone who had another cause by then had to be watched only until that.
    other_cause = outcome.event & ~scored
    if other_cause.any():
        order, weight = np.argsort(time), censoring.event_weight
        events = order[(scored & counted)[order]]
        stops = np.searchsorted(time[order], time[events], side="right")
        right, pairs = sweep(rank[order], (weight * other_cause)[order], rank[events], stops)
        right_weight += weight[events] @ right
        total_weight += weight[events] @ pairs
    return float(right_weight), float(total_weight)


def _weigh_each_pair(
    outcome: Outcome,
    scored: NDArray[np.bool_],
    counted: NDArray[np.bool_],
    rank: Rows,
    censoring: Censoring,
) -> tuple[float, float]:
    """The same sums where each row has its own G, one event at a time."""
    time, weight = outcome.time, censoring.event_weight
    other_cause = outcome.event & ~scored
    right_weight = total_weight = 0.0
    for i in np.flatnonzero(scored & counted):
        watched = censoring.before(time[i])
        outlasts = (time > time[i]) | ((time == time[i]) & ~outcome.event)
        partner = np.where(outlasts, 1 / watched, weight * other_cause)
        eligible = followable(time >= time[i], watched)
        pair = weight[i] * eligible[i] * partner * eligible
        right_weight += pair @ ((rank[i] > rank) + (rank[i] == rank) / 2)
        total_weight += pair.sum()
    return right_weight, total_weight


def _share(right: float, pairs: float, outcome: Outcome, cause: Any) -> float:
    if pairs:
        return float(right / pairs)
    if cause is not None and cause not in outcome.causes:
        return undefined(f"No event has cause {cause!r}: y has {list(outcome.causes)}")
    return undefined("No pair is comparable: no subject is seen to outlast an observed event")
