"""The Aalen–Johansen estimate of one cause's incidence among several, and its band."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from survlib.distribution.hooks import TINY
from survlib.distribution.product_limit import ProductLimit, ProductLimitCurve, product_limit
from survlib.times import Floats, rounded_up


class AalenJohansen(NamedTuple):
    """A life table of the first event of any kind, and how many of its events were of one cause."""

    table: ProductLimit
    events: Floats

    def incidence(self, t: Any, survived: Any = -np.inf) -> Floats:
        """The chance of this cause by t, given no event of any kind by ``survived``."""
        first, last = self._passed(t, survived)
        to_come = _from_each_on(self._falls)
        return np.minimum((to_come[first] - to_come[last]) / self._survival[first].clip(TINY), 1)

    def variance(self, t: Any, survived: Any = -np.inf) -> Floats:
        """The estimate's variance, by the delta method (Marubini and Valsecchi, 1995).

        Chance at an event time acts in two ways: on who is left for later events, as in
        Greenwood's formula, and on this cause's events at that time.
        """
        first, last = self._passed(t, survived)

        def between(values: Floats) -> Floats:
            later = _from_each_on(values)
            return later[first] - later[last]

        at_risk, every = np.maximum(self.table.at_risk, 1e-100), self.table.events
        survivors, before = at_risk - every, self._survival[:-1]
        greenwood = every / at_risk / np.where(survivors > 1e-9 * at_risk, survivors, np.inf)
        hazard = self.events / at_risk
        covariance = before * hazard / at_risk

        # The incidence gained from each event time to t is a - b, with only b depending on t.
        to_come = _from_each_on(self._falls)
        a, b = to_come[1:], to_come[last]
        left = between(a**2 * greenwood) - 2 * b * between(a * greenwood)
        left = left + b**2 * between(greenwood)
        own = between(before**2 * hazard * (1 - hazard) / at_risk)
        both = between(a * covariance) - b * between(covariance)
        return np.maximum(left + own - 2 * both, 0) / (self._survival[first] ** 2).clip(TINY)

    def band(
        self, t: Any, survived: Any = -np.inf, confidence: float = 0.95
    ) -> tuple[Floats, Floats]:
        """Pointwise limits for ``incidence``, worked out on the log-log scale.

        The variance is zero where nobody, or everybody, has had this cause. There the limit is
        the exact binomial one.
        """
        estimate, error = self.incidence(t, survived), np.sqrt(self.variance(t, survived))
        nobody, everybody = estimate <= 0, estimate >= 1 - 1e-9
        inside = np.where(nobody | everybody, 0.5, estimate)
        margin = ndtri((1 + confidence) / 2) * error / (inside * -np.log(inside))
        spread = np.exp(np.minimum(margin, 100))
        low, high = inside**spread, inside ** (1 / spread)

        first, last = self._passed(t, survived)
        tail, seen = (1 - confidence) / 2, np.append(0, np.cumsum(self.table.events))
        # Those whose fate at t is known: they had an event by then, or are still being watched.
        watched = self.table.at_risk.take(last, mode="clip") * (last < len(self.events))
        ending = (self.table.at_risk - self.table.events)[-1] * (last == len(self.events))
        known = seen[last] - seen[first] + watched + ending
        exact = tail ** (1 / np.maximum(known, 1e-9))
        begun = (np.asarray(t) > survived) & (np.asarray(t) > 0)
        low = np.select([nobody, everybody], [0.0, exact], low)
        high = np.select([nobody, everybody], [(1 - exact) * begun, 1.0], high)
        return low, high

    @property
    def _survival(self) -> Floats:
        """1, then all-cause survival after each time."""
        return np.append(1.0, self.table.survival)

    @property
    def _falls(self) -> Floats:
        """At each time, the chance of getting there and then having this cause."""
        hazard = self.events / np.maximum(self.table.at_risk, TINY)
        return self._survival[:-1] * hazard

    def _passed(self, t: Any, survived: Any) -> tuple[np.ndarray, np.ndarray]:
        """How many of the table's times lie at or before ``survived``, and t."""
        first, last = (
            np.searchsorted(self.table.times, rounded_up(np.asarray(x, float)), "right")
            for x in (survived, t)
        )
        return first, np.maximum(first, last)


def aalen_johansen(
    time: Floats,
    event: NDArray[np.bool_],
    of_cause: NDArray[np.bool_],
    entry: Floats | None = None,
    weight: Floats | None = None,
) -> AalenJohansen:
    """Add up S(t-) × (events of this cause) / (at risk) over the distinct times.

    ``event`` marks events of any cause, and ``of_cause`` those of the one in question. S is the
    Kaplan–Meier estimate of having had no event of any cause. Weights count as repeated rows.

    Examples
    --------
    >>> time, status = np.array([1.0, 2, 3, 4]), np.array([2, 0, 1, 1])
    >>> aalen_johansen(time, status > 0, status == 1).incidence([2, 3, 4])
    array([0.   , 0.375, 0.75 ])
    """
    weight = np.ones(len(time)) if weight is None else weight
    table = product_limit(time, event, entry, weight)
    events = np.bincount(np.searchsorted(table.times, time), weight * (event & of_cause))
    return AalenJohansen(table, events.astype(float))


class AalenJohansenCurve(ProductLimitCurve):
    """Each cause's estimate, the same for each of ``rows`` rows, with bands."""

    def __init__(self, estimates: dict[Any, AalenJohansen], rows: int, horizon: float) -> None:
        self.estimates, self.causes = estimates, tuple(estimates)
        super().__init__(estimates[self.causes[0]].table, rows, horizon)

    def _incidence(self, t: Floats, survived: Floats, *, cause: Any) -> Floats:
        return self._every_row(self.estimates[cause].incidence(t, survived))

    def _band(
        self, t: Floats, survived: Floats, *, confidence: float, cause: Any
    ) -> tuple[Floats, Floats]:
        if cause is None:
            return super()._band(t, survived, confidence=confidence, cause=None)
        low, high = self.estimates[cause].band(t, survived, confidence)
        return self._every_row(low), self._every_row(high)


def _from_each_on(values: Floats) -> Floats:
    """Sums from each position to the end, then 0. From the right, a thin tail keeps its digits."""
    return np.append(np.cumsum(values[::-1])[::-1], 0.0)
