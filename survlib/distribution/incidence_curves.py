"""Another library's cumulative incidences, as a distribution."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from survlib.distribution.hooks import Rows
from survlib.distribution.step import SINGLE_PRECISION, StepDistribution
from survlib.times import Floats, as_times


class IncidenceCurves(StepDistribution):
    """Any library's incidences of competing causes: 0 before the first knot, flat between knots.

    Parameters
    ----------
    times
        The k increasing knots.
    incidences
        For each cause, its cumulative incidence at the knots, one subject a row. Survival is one
        minus their sum. One cause alone is enough to score that cause.
    horizon
        The end of follow-up; by default the last knot.

    Examples
    --------
    >>> d = IncidenceCurves([1, 2], {"relapse": [[0.25, 0.5]], "death": [[0, 0.25]]})
    >>> d.incidence(2, "relapse"), d.sf(2)
    (array([0.5]), array([0.25]))
    """

    def __init__(
        self, times: ArrayLike, incidences: Mapping[Any, ArrayLike], horizon: float | None = None
    ) -> None:
        knots = as_times(times, "times")
        self.tables = {
            cause: _checked_incidence(cause, table, knots) for cause, table in incidences.items()
        }
        shapes = {cause: table.shape for cause, table in self.tables.items()}
        if len(set(shapes.values())) != 1:
            raise ValueError(f"Give one or more causes, with tables of one shape, not {shapes}.")
        total = np.sum(list(self.tables.values()), axis=0)
        if (excess := total[:, -1] > 1 + SINGLE_PRECISION).any():
            raise ValueError(
                f"The incidences must add to at most 1, but row {excess.argmax()} reaches "
                f"{total[excess, -1][0]:g}. Write 90% as 0.9. If each cause has its own model, "
                "wrap and score one cause at a time."
            )
        super().__init__(knots, 1 - total, horizon=horizon)
        self.causes = tuple(self.tables)

    def _incidence(self, t: Floats, survived: Floats, *, cause: Any) -> Floats:
        def after(curve: Rows, steps: Rows) -> Floats:
            return np.where(steps > 0, self.tables[cause][curve, steps - 1], 0.0)

        by_t, already = (self._each(after, self._passed(time)) for time in (t, survived))
        return np.clip(by_t - already, 0, self._alive(survived)) / self._alive(survived)


def _checked_incidence(cause: Any, values: ArrayLike, knots: Floats) -> Floats:
    """The table, if it holds incidence curves; the noise of single precision is smoothed away."""
    table = np.atleast_2d(np.asarray(values, dtype=float))
    if table.shape[1:] != knots.shape:
        raise ValueError(
            f"The incidence of {cause!r} must have a row for each subject and a column for each of "
            f"the {knots.size} times, but has shape {table.shape}."
        )
    if (bad := ~(np.diff(table, prepend=0) >= -SINGLE_PRECISION)).any():
        row, knot = np.argwhere(bad)[0]
        raise ValueError(
            f"The incidence of {cause!r} must be a number that rises from 0 and never falls, but "
            f"row {row} has {table[row, knot]:g} at time {knots[knot]:g}. If these are a model's "
            "noisy incidences, sort each row upwards."
        )
    return np.maximum.accumulate(table.clip(0), axis=1)
