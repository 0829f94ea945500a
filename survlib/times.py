"""Times as plain numbers, and when two of them are the same time.

0.3 and 0.1 + 0.2 differ in the computer, and so do two spells of 30 days once each is worked out
in years. Whether times tie changes every estimate, so times this close count as equal.
"""

from datetime import date, timedelta
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

#: Times that differ by less than this share of their size differ only by rounding.
ROUNDING = 1e-9


def as_times(values: Any, name: str) -> Floats:
    """Numbers of any shape, with no blanks. Durations are refused: NumPy would pick their unit."""
    array = np.asarray(values)
    dated = date | timedelta | np.datetime64 | np.timedelta64
    if array.dtype.kind in "mM" or (
        array.dtype == object and any(isinstance(value, dated) for value in array.flat)
    ):
        raise ValueError(
            f"{name} holds dates or durations, not numbers. Give it in the unit of the training "
            "times: for days, divide a duration by pd.Timedelta(days=1)."
        )
    array = np.asarray(array, dtype=float)
    if np.isnan(array).any():
        where = np.argwhere(np.isnan(np.atleast_1d(array)))[0].tolist()
        raise ValueError(f"{name} must not be blank, but is NaN at position {where}.")
    return array


def merge_close(times: Floats) -> Floats:
    """Give times that differ only by rounding one value, the smallest of them.

    Examples
    --------
    >>> merge_close(np.array([0.1 + 0.2, 1, 0.3])).tolist()
    [0.3, 1.0, 0.3]
    """
    distinct = np.unique(times[np.isfinite(times)])
    apart = np.diff(distinct) > ROUNDING * np.abs(distinct[1:])
    if apart.all():
        return times
    kept = distinct[np.append(True, apart)]
    merged = kept[np.searchsorted(kept, times, side="right") - 1]
    return np.where(np.isfinite(times), merged, times)


def rounded_up(t: Any) -> Floats:
    """The largest number that is still the time t."""
    with np.errstate(over="ignore"):  # just before infinity rounds up to it
        return t * (1 + np.sign(t) * ROUNDING / 4)


def just_before(t: Any) -> Floats:
    """The largest number that is clearly earlier than t."""
    return np.nextafter(t * (1 - np.sign(t) * ROUNDING / 2), -np.inf)
