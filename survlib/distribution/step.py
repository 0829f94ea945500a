"""Survival curves that move in steps."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from survlib.distribution.base import Distribution
from survlib.distribution.hooks import Rows, row_chunks, rows_of
from survlib.times import Floats, as_times, rounded_up

#: A running product that should equal a level (19/20 and 0.95) misses it by rounding.
SLACK = 1e-10
#: A curve computed in single precision can rise, or leave [0, 1], by about this much.
SINGLE_PRECISION = 1e-5


class Steps(Distribution):
    """Right-continuous step curves on shared knots, however their values are stored.

    Parameters
    ----------
    times
        The increasing knots.
    curves
        How many different curves there are.
    curve
        Which of them each subject has; by default, one each.
    tied
        How many training events fell on each knot, which lower bounds use; by default one.
    """

    def __init__(
        self,
        times: Floats,
        curves: int,
        horizon: float | Floats,
        follow_up: float | None = None,
        curve: ArrayLike | None = None,
        tied: Floats | None = None,
    ) -> None:
        self.times, self._curves = times, curves
        self.curve = np.arange(curves) if curve is None else np.asarray(curve, np.intp)
        self.tied = np.ones(len(times)) if tied is None else np.maximum(tied, 1)
        super().__init__(len(self.curve), horizon, follow_up)

    @abstractmethod
    def _after(self, curve: Rows, steps: Rows) -> Floats:
        """Each curve's value once it has passed this many knots: 1 after none."""

    def _take(self, rows: Rows) -> Self:
        part = super()._take(rows)
        part.curve = self.curve[rows]
        return part

    def _passed(self, t: Floats) -> Rows:
        """How many knots lie at or before each time."""
        return np.searchsorted(self.times, rounded_up(t), side="right")

    def _knots(self) -> Floats:
        return np.union1d(self.times[self.times > 0], super()._knots())

    def _sf(self, t: Floats) -> Floats:
        return self._each(self._after, self._passed(t))

    def _isf(self, level: Floats) -> Floats:
        steps = self._each(self._steps_above, level * (1 + SLACK))
        return np.where(level >= 1, 0.0, np.append(self.times, np.inf)[steps])

    def _lower(self, level: Floats, survived: Floats) -> Floats:
        """The bound lies in the gap before the step that takes the curve below the level.

        Where in it? A lone event could as well have come at any time since the previous knot, but
        a time at which many tie is one at which events are recorded. So of a step made by m
        events, one m-th is spread over the gap, and the rest stays at the knot.
        """
        edges = np.concatenate([[min(0, self.times[0])], self.times, [np.inf]])
        tied, last = np.append(self.tied, 1), len(self.times)

        def gap(curve: Rows, steps: Rows) -> tuple[Floats, Floats, Floats]:
            """The gap after so many knots: S in it, the fall spread over it, and its width."""
            survival, following = self._after(curve, steps), np.minimum(steps + 1, last)
            fall = (survival - self._after(curve, following)) / tied[steps]
            return survival, fall, np.maximum(edges[following] - edges[steps], 1e-300)

        def bound(curve: Rows, level: Floats, survived: Floats) -> Floats:
            passed = self._passed(survived)
            reached, fall, width = gap(curve, passed)
            goal = level * (reached - fall * np.clip(survived - edges[passed], 0, width) / width)
            steps = self._steps_above(curve, level * reached * (1 - SLACK))
            survival, fall, width = gap(curve, steps)
            short_of_knot = survival - goal < fall
            share = np.maximum(survival - goal, 0) / np.where(short_of_knot, fall, 1)
            return np.where(short_of_knot, edges[steps] + share * width, edges[steps + 1])

        with np.errstate(invalid="ignore", divide="ignore"):
            return self._each(bound, level, survived)

    def _area(self, start: Floats, end: Floats) -> Floats:
        area, last = np.empty((len(self), end.shape[1])), len(self.times) - 1
        width = len(self.times) if self._curves > 1 else 1
        for rows in row_chunks(len(self), width + end.shape[1]):
            used, which = np.unique(self.curve[rows], return_inverse=True)
            pieces = self._after(used[:, None], np.arange(1, last + 1)) * np.diff(self.times)
            # Summed from the right, so that a thin tail is not lost beside the bulk.
            tail = np.zeros((len(used), last + 1))
            tail[:, :last] = np.cumsum(pieces[:, ::-1], axis=1)[:, ::-1]
            to_last_knot = []
            for t in (rows_of(start, rows), rows_of(end, rows)):
                passed = self._passed(t)
                following = np.minimum(passed, last)
                here = self._after(self.curve[rows, None], passed) * (self.times[following] - t)
                to_last_knot.append(here + tail[which[:, None], following])
            area[rows] = to_last_knot[0] - to_last_knot[1]
        return area

    def _every_row(self, values: Floats) -> Floats:
        """Values worked out for one shared curve, with a row for each subject."""
        return np.broadcast_to(values, (len(self), values.shape[1])).copy()

    def _each(self, function: Callable[..., np.ndarray], *values: np.ndarray) -> np.ndarray:
        """Apply ``function(curve, *values)`` to every row, once per curve if that is less work."""
        if all(len(v) == 1 for v in values) and self._curves < len(self):
            return function(np.arange(self._curves)[:, None], *values)[self.curve]
        return function(self.curve[:, None], *values)

    def _steps_above(self, curve: Rows, level: Floats) -> Rows:
        """How many of each curve's values exceed the level: a bisection of all rows at once."""
        knots = len(self.times)
        count = np.zeros(np.broadcast_shapes(curve.shape, level.shape), dtype=np.intp)
        for bit in reversed(range(knots.bit_length())):
            more = np.minimum(count + (1 << bit), knots)
            count = np.where(self._after(curve, more) > level, more, count)
        return count


class StepDistribution(Steps):
    """Any library's curves, from a table of survival: 1 before the first knot, flat between knots.

    Parameters
    ----------
    times
        The k increasing knots.
    survival
        S at the knots, one curve a row. A frame's row labels are kept.
    curve
        Which curve each subject has, where subjects share curves. By default, one each.
    horizon
        The end of follow-up; by default the last knot.
    tied
        How many training events fell on each knot. On coarse times it lengthens lower bounds.

    Examples
    --------
    >>> d = StepDistribution([1, 2, 4], [[0.9, 0.5, 0.2]])
    >>> d.sf([0, 1, 3, 4]), d.median(), d.quantile(0.9)
    (array([[1. , 0.9, 0.5, 0.2]]), array([2.]), array([inf]))
    """

    def __init__(
        self,
        times: ArrayLike,
        survival: ArrayLike,
        curve: ArrayLike | None = None,
        horizon: float | None = None,
        tied: Floats | None = None,
    ) -> None:
        knots, table = as_times(times, "times"), np.atleast_2d(np.asarray(survival, dtype=float))
        if table.shape[1:] != knots.shape or not knots.size or (np.diff(knots) <= 0).any():
            raise ValueError(
                "times must increase and survival must have a row for each subject and a column "
                f"for each time, but their shapes are {knots.shape} and {table.shape}."
            )
        self.survival = _checked_survival(knots, table)
        end = float(knots[-1] if horizon is None else horizon)
        super().__init__(knots, len(table), end, curve=curve, tied=tied)
        if curve is None and hasattr(survival, "columns") and hasattr(survival, "index"):
            self.index = survival.index

    def _after(self, curve: Rows, steps: Rows) -> Floats:
        return np.where(steps > 0, self.survival[curve, steps - 1], 1.0)


def _checked_survival(times: Floats, table: Floats) -> Floats:
    """The table, if it holds survival curves; the noise of single precision is smoothed away."""
    # Each comparison is False for NaN.
    if (table[:, 1:] <= table[:, :-1]).all() and ((table[:, 0] <= 1) & (table[:, -1] >= 0)).all():
        return table
    faults = {
        "must be a number": np.isnan(table),
        "must lie between 0 and 1 (write 90% as 0.9)": np.abs(table - 0.5) > 0.5 + SINGLE_PRECISION,
        "must never rise (if these are risks, pass 1 - risk; if they are a model's noisy "
        "survival, sort each row downwards)": np.diff(table, prepend=1) > SINGLE_PRECISION,
    }
    for rule, bad in faults.items():
        if bad.any():
            row, knot = np.argwhere(bad)[0]
            raise ValueError(
                f"survival {rule}, but row {row} has {table[row, knot]:g} at time {times[knot]:g}."
            )
    return np.minimum.accumulate(table.clip(0, 1), axis=1)
