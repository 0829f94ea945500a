"""From ties among the event times, how those times were rounded."""

import numpy as np

from survlib.flow.rounding import Rounding
from survlib.outcome import Floats, Outcome

#: So many events at one time are no accident.
CROWD = 5


def rounding_of_ties(outcome: Outcome, count: Floats) -> Rounding:
    """A step that ends at each event time, if any events tie; each row is ``count`` subjects.

    A crowd of events at one time is taken to hold all those since the previous event time, as at
    a scheduled visit. Any other step is as wide as the unit of recording, which is taken to be
    the smallest gap between event times.
    """
    event, time = outcome.event, outcome.time
    upper = time if outcome.upper is None else outcome.upper
    exact = event & (upper == time) & (time > 0)
    ends, index = np.unique(time[exact], return_inverse=True)
    events = np.bincount(index, count[exact])
    if not (events > 1).any():
        return Rounding.none()

    origin = 0 if outcome.entry is None else outcome.entry.min()
    marks = np.unique(np.concatenate([[origin], time[event], upper[event]]))
    previous = marks[np.searchsorted(marks, ends) - 1]
    unit = np.diff(marks).min()
    # A gap of about one unit is one unit: months differ in length, and floats are inexact.
    whole_gap = (events >= CROWD) | (ends - previous < 1.5 * unit)
    return Rounding(np.where(whole_gap, previous, ends - unit), ends)
