"""Where a column of numbers ends: which values are absurd, and which are new."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from survlib.outcome import Floats

#: A value is absurd if it lies this many 1-99% ranges beyond those percentiles.
FENCE_RANGES = 2
#: How many rows at each end of a column show how long its tail is.
TAIL_ROWS = 20


class Tally:
    """A column's distinct ``values`` in order, and how many ``rows`` have each."""

    def __init__(self, values: Floats, rows: Floats) -> None:
        self.values, self.rows = values, rows
        self.rows_up_to = np.cumsum(rows)
        self.total = self.rows_up_to[-1]

    @classmethod
    def of(cls, values: Floats, weight: Floats) -> Self:
        """Blanks are left out, and a row of weight 3 is three rows."""
        seen = ~np.isnan(values) & (weight > 0)
        if not seen.any():
            return cls(np.zeros(1), np.ones(1))
        values, weight = values[seen], weight[seen]
        if np.ptp(weight) == 0:  # counting is several times faster than adding up weights
            distinct, count = np.unique(values, return_counts=True)
            rows = count * weight[0]
        else:
            distinct, index = np.unique(values, return_inverse=True)
            rows = np.bincount(index, weight)
        # Weights that are all below one give only proportions.
        return cls(distinct, rows / min(1, weight.max()))

    def trimmed(self, gone: float) -> tuple[float, float]:
        """The least value once the lowest rows are ``gone``, and likewise the greatest."""
        least = int(np.searchsorted(self.rows_up_to, gone, side="right"))
        greatest = np.searchsorted(self.rows_up_to, self.total - gone, side="left")
        return self.values[min(least, len(self.values) - 1)], self.values[greatest]

    def middle(self) -> tuple[float, float]:
        """The two values in the middle, which are often one; their mean is the median."""
        upper, lower = self.trimmed(self.total / 2)
        return lower, upper

    @cached_property
    def bulk(self) -> tuple[float, float]:
        """The 1st and 99th percentiles, with at least one row beyond each.

        They are taken over the rows that differ from the median, and widened to include it.
        Otherwise a column that is nearly all zeros would have no range, and its few doses would
        all be absurd.
        """
        lower, upper = self.middle()
        differs = (self.values != lower) | (self.values != upper)
        if differs.any():
            others = Tally(self.values[differs], self.rows[differs])
            low, high = others.trimmed(max(1, others.total // 100))
            low, high = min(low, lower), max(high, upper)
            if low < high:
                return low, high
        return self.values[0], self.values[-1]


def fences(values: ArrayLike, sample_weight: ArrayLike | None = None) -> tuple[float, float]:
    """The least and the greatest of a column's values that are not absurd: clip it to these.

    A value is absurd if it lies more than two 1-99% ranges beyond those percentiles. So a long
    tail is kept, and so is a rare flag or dose, while a slip of the keyboard is read as the most
    extreme of the other values. Blanks are ignored.

    Examples
    --------
    >>> fences([61, 48, 55, 70, 39, 6400])
    (39.0, 70.0)
    >>> fences([1] * 999 + [2])
    (1.0, 2.0)
    """
    values = np.asarray(values, dtype=float)
    weight = np.ones(len(values)) if sample_weight is None else np.asarray(sample_weight, float)
    return sound_range(Tally.of(values, weight))


def sound_range(tally: Tally) -> tuple[float, float]:
    """``fences``, of a tally."""
    low, high = tally.bulk
    reach = FENCE_RANGES * (high - low)
    sound = tally.values[(tally.values >= low - reach) & (tally.values <= high + reach)]
    return float(sound[0]), float(sound[-1])


def familiar_range(tally: Tally) -> tuple[float, float]:
    """The training range, widened so that more rows from the same law seldom fall outside it.

    The next record lies further out in a long tail than at a sharp edge. So each end moves by
    three times the spread of its 20 most extreme rows, and by at least a tenth of the range.
    """
    least, greatest = tally.values[0], tally.values[-1]
    low, high = tally.trimmed(min(TAIL_ROWS, tally.total // 2))
    tenth = (greatest - least) / 10
    return least - max(3 * (low - least), tenth), greatest + max(3 * (greatest - high), tenth)
