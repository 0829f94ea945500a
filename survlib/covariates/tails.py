"""Where a column of numbers ends: which values are absurd, and which are new."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from survlib.outcome import Floats

#: A value is absurd if it lies this many 1-99% ranges beyond those percentiles.
FENCE_RANGES = 2
#: How many rows at each end of a column show how long its tail is.
TAIL_ROWS = 20


class Tally(NamedTuple):
    """A column's distinct values in order, and how many rows have each."""

    values: Floats
    rows: Floats

    @classmethod
    def of(cls, values: Floats, weight: Floats) -> Self:
        """Blanks are left out, and a row of weight 3 is three rows."""
        seen = ~np.isnan(values) & (weight > 0)
        if not seen.any():
            return cls(np.zeros(1), np.ones(1))
        distinct, index = np.unique(values[seen], return_inverse=True)
        # Weights that are all below one give only proportions.
        return cls(distinct, np.bincount(index, weight[seen]) / min(1, weight[seen].max()))

    def trimmed(self, gone: float) -> tuple[float, float]:
        """The least value once the lowest rows are ``gone``, and likewise the greatest."""
        last = len(self.values) - 1
        from_below = int(np.searchsorted(np.cumsum(self.rows), gone, side="right"))
        from_above = int(np.searchsorted(np.cumsum(self.rows[::-1]), gone, side="right"))
        return self.values[min(from_below, last)], self.values[max(last - from_above, 0)]

    def middle(self) -> tuple[float, float]:
        """The two values in the middle, which are often one; their mean is the median."""
        upper, lower = self.trimmed(self.rows.sum() / 2)
        return lower, upper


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
    low, high = bulk_range(tally)
    reach = FENCE_RANGES * (high - low)
    sound = tally.values[(tally.values >= low - reach) & (tally.values <= high + reach)]
    return float(sound[0]), float(sound[-1])


def bulk_range(tally: Tally) -> tuple[float, float]:
    """The 1st and 99th percentiles, with at least one row beyond each.

    They are taken over the rows that differ from the median, and widened to include it. Otherwise
    a column that is nearly all zeros would have no range, and its few doses would all be absurd.
    """
    lower, upper = tally.middle()
    differs = (tally.values != lower) | (tally.values != upper)
    if differs.any():
        others = Tally(tally.values[differs], tally.rows[differs])
        low, high = others.trimmed(max(1, others.rows.sum() // 100))
        low, high = min(low, lower), max(high, upper)
        if low < high:
            return low, high
    return tally.values[0], tally.values[-1]


def familiar_range(tally: Tally) -> tuple[float, float]:
    """The training range, widened so that more rows from the same law seldom fall outside it.

    The next record lies further out in a long tail than at a sharp edge. So each end moves by
    three times the spread of its 20 most extreme rows, and by at least a tenth of the range.
    """
    least, greatest = tally.values[0], tally.values[-1]
    low, high = tally.trimmed(min(TAIL_ROWS, tally.rows.sum() // 2))
    tenth = (greatest - least) / 10
    return least - max(3 * (low - least), tenth), greatest + max(3 * (greatest - high), tenth)
