"""Step curves on every event time, stored at only a few of them."""

import numpy as np

from survlib.distribution import product_limit
from survlib.distribution.compact import InterpolatedSteps
from survlib.outcome import Floats, Outcome

MAX_KNOTS = 80


def shares(count: int) -> Floats:
    """From 0 to 1, closer together at the ends: bounds lie at one, sparse data at the other."""
    return (1 - np.cos(np.linspace(0, np.pi, count))) / 2


class Grid:
    """The distinct event times, and the few of them (knots) at which a curve is stored.

    Between two knots a curve falls in proportion to the pooled Kaplan–Meier curve. So it steps
    only where events were seen, and a time at which many are tied keeps its point mass.

    Attributes
    ----------
    times, knots : ndarray
        All distinct event times, and the stored ones.
    pooled : ndarray
        Kaplan–Meier survival at the knots, which never reaches zero.
    position : ndarray
        At each event time: the knots passed, plus a fraction.
    """

    def __init__(self, outcome: Outcome, weight: Floats | None = None) -> None:
        table = product_limit(outcome.time, outcome.event, outcome.entry, weight, unseen=1)
        self.times, survival = table.times[table.events > 0], table.survival[table.events > 0]
        self.tied, self.follow_up = table.events[table.events > 0], float(table.times[-1])
        kept = np.arange(len(self.times))
        if len(kept) > MAX_KNOTS:
            fallen = survival[0] - survival
            kept = np.unique(np.searchsorted(fallen, shares(MAX_KNOTS) * fallen[-1]))
        self.knots, self.pooled = self.times[kept], survival[kept]
        self.position = np.interp(-survival, -self.pooled, np.arange(len(kept)) + 1)

    def curves(self, table: Floats, horizon: Floats) -> InterpolatedSteps:
        """One curve per row of ``table``, which holds 1 and then survival at the knots."""
        return InterpolatedSteps(
            self.times, self.position, table, horizon, self.follow_up, self.tied
        )
