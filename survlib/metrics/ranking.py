"""Concordance: how often the subject who fails first was given the higher risk.

All three scores compare the same pairs. An observed event is compared with every subject who
outlasted it, a subject censored at that very time included. Two events at one time are not
compared. Equal predictions count half. With no comparable pair the score is NaN, with a warning.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from survlib.distribution import Distribution, Steps, row_chunks
from survlib.metrics.censoring import Censoring
from survlib.metrics.checks import check_distribution, undefined
from survlib.outcome import Floats, Outcome, Target, check_target

NO_PAIR = "No pair is comparable: no subject is seen to outlast an observed event"


def concordance(y: Target, risk: ArrayLike) -> float:
    """Harrell's C (Harrell et al., 1982). Higher risk means sooner; 0.5 is chance.

    With entry times, an event is compared only with subjects who had entered before it.

    Examples
    --------
    >>> from survlib import target
    >>> concordance(target([2, 2, 4, 6], [1, 0, 1, 0]), risk=[3, 4, 2, 1])
    0.75
    """
    _, right, pairs = _count_pairs(check_target(y, "concordance", entry=True), risk)
    return float(right.sum() / pairs.sum()) if pairs.any() else undefined(NO_PAIR)


def uno_concordance(
    y: Target, risk: ArrayLike, until: float = np.inf, y_train: Target | None = None
) -> float:
    """Uno's C (Uno et al., 2011), which does not drift with the amount of censoring.

    Each event before ``until`` weighs 1 / P(C >= its time) squared, estimated from ``y_train``
    if given, else from ``y``. Late weights are noisy: choose ``until`` with many still at risk.
    """
    outcome = check_target(y, "uno_concordance")
    times, right, pairs = _count_pairs(outcome, risk)
    weight = (times < until) / Censoring(outcome, y_train, "uno_concordance").before(times) ** 2
    total = (weight * pairs).sum()
    return float((weight * right).sum() / total) if total else undefined(NO_PAIR)


def antolini_concordance(y: Target, d: Distribution) -> float:
    """Antolini's C (Antolini et al., 2005), for curves that may cross.

    A pair is ranked by the two survival probabilities at the earlier event, so the work grows
    with rows times distinct event times or, for step curves, times steps. Memory stays bounded.
    """
    outcome = check_target(y, "antolini_concordance")
    check_distribution(d, len(outcome))
    order = np.lexsort((~outcome.event, outcome.time))
    time, event = outcome.time[order], outcome.event[order]
    times, events = np.unique(time[event], return_counts=True)
    starts = np.searchsorted(time, times)
    right = pairs = 0.0
    if isinstance(d, Steps) and 20 * len(d.times) < len(times):
        # Between two steps the ranking is fixed, so those events' pairs are Harrell's.
        step = np.searchsorted(d.times, time, side="right")
        for k in np.unique(step[event]):
            first = np.searchsorted(step, k)
            rest = Outcome(time[first:], (event & (step == k))[first:])
            _, concordant, comparable = _count_pairs(rest, -d[order[first:]].sf(time[first]))
            right, pairs = right + concordant.sum(), pairs + comparable.sum()
        return float(right / pairs) if pairs else undefined(NO_PAIR)
    for chunk in row_chunks(len(times), len(time)):
        first = starts[chunk][0]
        survival = d[order[first:]].sf(times[chunk]).T
        for curve, start, count in zip(survival, starts[chunk] - first, events[chunk], strict=True):
            failed, outlasted = np.sort(curve[start : start + count]), curve[start + count :]
            right += count_below(failed, outlasted).sum()
            pairs += count * len(outlasted)
    return float(right / pairs) if pairs else undefined(NO_PAIR)


def count_below(ordered: Floats, values: Floats) -> Floats:
    """How many of the ``ordered`` numbers lie below each value, equal ones counting half."""
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2


def _count_pairs(outcome: Outcome, risk: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """Each event's time, its concordant pairs and its comparable pairs."""
    from survlib.metrics.pairs import sweep

    rank = _ranks(risk, len(outcome))
    # Go back in time. A row joins the comparison at its exit (an event, just before its exit,
    # so that it meets no event tied with it) and leaves at its entry.
    moment = np.where(outcome.event, np.nextafter(outcome.time, -np.inf), outcome.time)
    late = np.arange(0) if outcome.entry is None else np.flatnonzero(outcome.entry > 0)
    if outcome.entry is not None:
        moment = np.append(moment, outcome.entry[late])
    order = np.argsort(-moment)
    rows = np.append(np.arange(len(rank)), late)[order]
    change = np.where(order < len(rank), 1, -1)
    events = rows[outcome.event[rows] & (change > 0)]
    times = outcome.time[events]
    stops = np.searchsorted(-moment[order], -times, side="right")
    return times, *sweep(rank[rows], change, rank[events], stops)


def _ranks(risk: ArrayLike, rows: int) -> NDArray[np.intp]:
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
