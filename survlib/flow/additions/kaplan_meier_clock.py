"""A clock on which the whole cohort already follows the latent law, roughly.

The flow then starts at Kaplan–Meier, and need learn only how subjects differ. The clock stretches
wherever many events share one time, which no smooth density could otherwise follow.
"""

import numpy as np
import torch

from survlib.distribution import product_limit
from survlib.flow.additions.ties import CROWD
from survlib.flow.clock import Clock, rough_times
from survlib.flow.latent import Latent
from survlib.flow.rounding import Rounding
from survlib.outcome import Floats, Outcome

#: The share of a straight line in the clock, which keeps it running where Kaplan–Meier is flat.
STRAIGHT = 0.1
#: While subjects are still arriving, a smaller risk set than this counts as this large.
THIN = 20


def kaplan_meier_clock(
    outcome: Outcome, weight: Floats, rounding: Rounding, latent: Latent
) -> Clock:
    """Kaplan–Meier on the latent's scale. It starts when the first subject enters."""
    time, floor = rough_times(outcome)
    origin = 0.0 if outcome.entry is None else float(outcome.entry.min())
    time = np.where(outcome.event, time, rounding.round_down(time))
    entry = None if outcome.entry is None else rounding.round_down(outcome.entry)
    times, events, survival = _life_table(time, outcome.event, entry, weight)

    # Before the first event the log-odds are infinite, and before the first inspection unknown.
    known = (np.cumsum(events) > 0) & (times >= min(first_inspection(outcome), times[-1]))
    keep = np.flatnonzero(known)[_knots(events[known])]
    x = np.log(np.maximum(times[keep] - origin, floor))
    u = latent.isf(torch.from_numpy(survival[keep].clip(1e-6, 1 - 1e-9))).numpy()

    slope = np.ptp(u) / np.ptp(x) if np.ptp(u) > 0 else 1.0
    line = slope * x + np.median(u - slope * x)
    return Clock(x, (1 - STRAIGHT) * u + STRAIGHT * line, slope, floor, origin)


def first_inspection(outcome: Outcome) -> float:
    """With events known only to lie in intervals, the first time by which one was found; else 0."""
    return 0.0 if outcome.upper is None else float(outcome.upper[outcome.event].min())


def _life_table(
    time: Floats, event: np.ndarray, entry: Floats | None, weight: Floats
) -> tuple[Floats, Floats, Floats]:
    """Times, events and Kaplan–Meier's survival, which here neither ends at zero nor collapses."""
    table = product_limit(time, event, entry, weight)
    most_to_come = np.maximum.accumulate(table.at_risk[::-1])[::-1]
    at_risk = np.maximum(table.at_risk, np.minimum(most_to_come, THIN)) + 1
    return table.times, table.events, np.cumprod(1 - table.events / at_risk)


def _knots(events: Floats) -> np.ndarray:
    """Which times get a knot: a dozen quantiles, both sides of each point mass, and the last."""
    total, last = events.sum(), len(events) - 1
    pieces = np.clip(total // 15, 2, 10)
    middles = (np.arange(pieces) + 0.5) / pieces * total
    edge = min(8, total / 4)
    quantiles = np.searchsorted(np.cumsum(events), [edge, *middles, total - edge])
    masses = np.flatnonzero(events >= max(CROWD, 0.02 * total))
    return np.unique(np.concatenate([quantiles, masses, masses - 1, [last]]).clip(0, last))
