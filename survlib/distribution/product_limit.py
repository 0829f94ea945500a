"""The product-limit (Kaplan–Meier) estimate, its band, and from when it can be trusted."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from survlib.distribution.step import StepDistribution
from survlib.times import Floats, rounded_up

#: With late entry, everyone at risk can have the event while others are still to come. The curve
#: then falls by this factor and not to zero, so that S(t) / S(s) is still right for later s.
ALL_BUT_ZERO = 1e-13
#: A risk set this large is one in which no single event moves a curve much.
ENOUGH_AT_RISK = 10


class ProductLimit(NamedTuple):
    """A life table: one entry for each distinct observed time."""

    times: Floats
    at_risk: Floats
    events: Floats
    survival: Floats


def product_limit(
    time: Floats,
    event: NDArray[np.bool_],
    entry: Floats | None = None,
    weight: Floats | None = None,
    *,
    unseen: int = 0,
    censoring: bool = False,
) -> ProductLimit:
    """Multiply up 1 - events / (at risk + ``unseen``) over the distinct times.

    A row is at risk on ``(entry, time]``, and at time zero too if it entered then. ``unseen=1``
    counts a test subject among those at risk, as a conformal system does. ``censoring=True``
    estimates P(C > t) instead, with events leaving first at tied times.

    Examples
    --------
    >>> product_limit(np.array([1.0, 2, 3, 4]), np.array([True, False, True, True])).survival
    array([0.75 , 0.75 , 0.375, 0.   ])
    """
    weight = np.ones(len(time)) if weight is None else weight
    times, index = np.unique(time, return_inverse=True)
    leaving = np.bincount(index, weight).astype(float)
    events = np.bincount(index, weight * event).astype(float)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    if entry is not None:
        first = np.where(entry > 0, np.searchsorted(times, entry, side="right"), 0)
        waiting = np.bincount(first, weight, len(times) + 1)
        at_risk = np.maximum(at_risk - np.cumsum(waiting[::-1])[::-1][1:], events)
    if censoring:
        at_risk, events = at_risk - events, leaving - events
    hazard = np.divide(events, at_risk + unseen, out=np.zeros(len(times)), where=events > 0)
    factors = 1 - np.minimum(hazard, 1)
    if entry is not None:
        factors[:-1] = np.maximum(factors[:-1], ALL_BUT_ZERO)
    return ProductLimit(times, at_risk, events, np.cumprod(factors))


def trusted_from(time: Floats, event: NDArray[np.bool_], entry: Floats, weight: Floats) -> float:
    """With late entry, the time from which a curve can be trusted; 0 if from the start.

    A curve multiplies up every earlier risk set, so one thin or empty stretch spoils all that
    follows. This is the time at which the risk set fills for good, unless the stretch before it
    was brief and had no event.

    Examples
    --------
    >>> time, entry = np.array([52.0, 65, 70, 75]), np.array([50.0, 60, 60, 60])
    >>> trusted_from(time, np.ones(4, bool), entry, weight=np.ones(4))
    60.0
    """
    moments, index = np.unique(np.append(entry, time), return_inverse=True)
    at_risk = np.cumsum(np.bincount(index, np.append(weight, -weight)))  # just after each moment
    full = np.flatnonzero(at_risk >= min(ENOUGH_AT_RISK, at_risk.max() / 2))
    gaps = np.flatnonzero(at_risk[: full[-1]] <= 1e-9 * at_risk.max())
    filled = float(moments[full[full >= gaps.max(initial=0)][0]])
    brief = filled <= 0.05 * time.max() and not (event & (weight > 0) & (time <= filled)).any()
    return 0.0 if brief else filled


def greenwood_band(
    table: ProductLimit, t: Floats, survived: Floats, confidence: float
) -> tuple[Floats, Floats]:
    """Pointwise limits for S(t) / S(survived): Greenwood's variance on the log-log scale.

    That variance is zero before the first event and undefined once everyone has had one. There
    the limit is the exact binomial one for no event, or no survivor, among those at risk.
    """
    first, last = (np.searchsorted(table.times, rounded_up(x), "right") for x in (survived, t))
    last = np.maximum(first, last)

    def between(values: np.ndarray) -> Floats:
        running = np.append(0.0, np.cumsum(values))
        return running[last] - running[first]

    survivors = table.at_risk - table.events
    ordinary = (table.events > 0) & (survivors > 0)
    events, at_risk = table.events * ordinary, np.where(ordinary, table.at_risk, 1)
    hazard = between(-np.log1p(-events / at_risk))
    variance = between(events / (at_risk * (at_risk - events)))
    error = np.sqrt(np.maximum(variance, 0)) / np.maximum(hazard, 1e-300)
    spread = np.exp(np.minimum(ndtri((1 + confidence) / 2) * error, 100))
    low, high = np.exp(-hazard * spread), np.exp(-hazard / spread)

    tail = (1 - confidence) / 2
    watched = table.at_risk.take(np.searchsorted(table.times, t), mode="clip")
    begun = (t > 0) | (table.times[0] < 0)  # a regressor's residuals have no time zero
    no_event = (hazard == 0) & (t > survived) & begun
    low = np.where(no_event, tail ** (1 / np.maximum(watched, 1e-9)), low)
    wiped_out = between(np.where(survivors <= 0, table.events, 0))
    left = 1 - tail ** (1 / np.maximum(wiped_out, 1e-9))
    # After the last subject has left, the curve may have fallen any distance.
    nobody_left = (t > rounded_up(table.times[-1])) & (t > survived)
    return np.where((wiped_out > 0) | nobody_left, 0.0, low), high * left


class ProductLimitCurve(StepDistribution):
    """A life table's curve, the same for each of ``rows`` rows, with Greenwood's band."""

    has_band = True

    def __init__(self, table: ProductLimit, rows: int, horizon: float) -> None:
        self.table = table
        steps = table.events > 0
        steps[-1] = True  # a curve needs a knot, even if nobody had the event
        times, survival, tied = table.times[steps], table.survival[steps], table.events[steps]
        super().__init__(times, survival, np.zeros(rows, np.intp), horizon, tied)

    def _band(
        self, t: Floats, survived: Floats, *, confidence: float, cause: Any
    ) -> tuple[Floats, Floats]:
        low, high = greenwood_band(self.table, t, survived, confidence)
        return self._every_row(low), self._every_row(high)
