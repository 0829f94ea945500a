"""Rounding in the survival curve, for times that were recorded coarsely."""

from typing import NamedTuple, Self

import numpy as np

from survlib.flow.clock import Clock
from survlib.flow.likelihood import NARROW, Spans
from survlib.times import Floats, just_before, rounded_up


class Rounding(NamedTuple):
    """Stretches (start, end], in order, within which an event is recorded as at the end.

    The flow's smooth curve is that of the time before rounding. The recorded time's curve is flat
    from each start, and drops at the end to rejoin the smooth one.
    """

    starts: Floats
    ends: Floats

    @classmethod
    def none(cls) -> Self:
        """Times are exact."""
        return cls(np.empty(0), np.empty(0))

    def round_down(self, t: Floats) -> Floats:
        """Times inside a step move to its start: a recorded time after one is after the other."""
        next_step = np.searchsorted(self.ends, rounded_up(t), side="right")
        return np.minimum(t, np.append(self.starts, np.inf)[next_step])

    def round_up(self, t: Floats) -> Floats:
        """The times at which events at ``t`` are recorded."""
        # A quantile that the solver puts a hair past one step's end belongs to that step.
        earlier = t * (1 - 1e-6)
        steps_begun = np.searchsorted(self.starts, earlier, side="left")
        end = np.append(-np.inf, self.ends)[steps_begun]
        return np.where(earlier <= end, end, t)

    def widen(self, spans: Spans) -> Spans:
        """An event at a step's end may lie anywhere in the step; as a density it would spike."""
        on_a_step = (spans.start == spans.end) & np.isin(spans.end, self.ends)
        start = np.where(on_a_step, just_before(spans.end), spans.start)
        return Spans(self.round_down(start), spans.end, self.round_down(spans.entry))

    def visible(self, clock: Clock) -> "Rounding":
        """Without the steps that are so small that the likelihood took them for points."""
        wide = clock(self.ends) > clock(self.starts) + NARROW
        return Rounding(self.starts[wide], self.ends[wide])
