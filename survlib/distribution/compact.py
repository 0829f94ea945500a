"""Step curves that take far less room than a table of every row at every time."""

import numpy as np

from survlib.distribution.hooks import Rows, row_chunks, rows_of
from survlib.distribution.step import Steps
from survlib.times import Floats


class ProportionalSteps(Steps):
    """S(t) = exp(-risk × H(t)): one number a row, and a shared cumulative hazard at the knots."""

    def __init__(
        self, times: Floats, baseline: Floats, risk: Floats, horizon: float, tied: Floats
    ) -> None:
        super().__init__(times, len(risk), horizon, tied=tied)
        self.baseline, self.risk = np.append(0, baseline), risk

    def _after(self, curve: Rows, steps: Rows) -> Floats:
        return np.exp(-self.risk[curve] * self.baseline[steps])


class InterpolatedSteps(Steps):
    """Curves that step at many times, stored at a few of them and interpolated in between.

    Parameters
    ----------
    position
        Where each time lies among the table's columns: 2.25 is a quarter of the way from column
        2 to column 3. Every column but the first is the position of some time.
    table
        One curve a row: 1, and then survival at the stored times.
    """

    def __init__(
        self,
        times: Floats,
        position: Floats,
        table: Floats,
        horizon: float | Floats,
        follow_up: float,
        tied: Floats,
    ) -> None:
        super().__init__(times, len(table), horizon, follow_up, tied=tied)
        self.position, self.table = np.append(0, position), table

    def _after(self, curve: Rows, steps: Rows) -> Floats:
        position = self.position[steps]
        stored = position.astype(np.intp)
        left = self.table[curve, stored]
        right = self.table[curve, np.minimum(stored + 1, self.table.shape[1] - 1)]
        return np.maximum(left - (position - stored) * (left - right), right)

    def _area(self, start: Floats, end: Floats) -> Floats:
        return self._area_to(end) - self._area_to(start)

    def _area_to(self, t: Floats) -> Floats:
        """The integral of S from zero, in work that grows only with the stored times.

        Between two stored times S is left - fall × f(t), where f, the fractional part of the
        position, is the same for every row. So the integral of f is taken once.
        """
        edges, f = np.append(0, self.times), self.position % 1
        f_area = np.append(0, np.cumsum(f[:-1] * np.diff(edges)))
        stored_step = np.searchsorted(self.position, np.arange(self.table.shape[1]))
        stored_time, stored_f_area = edges[stored_step], f_area[stored_step]

        area = np.empty((len(self), t.shape[1]))
        for rows in row_chunks(len(self), self.table.shape[1] + t.shape[1]):
            left, end = self.table[self.curve[rows]], rows_of(t, rows)
            fall = -np.diff(left, append=left[:, -1:])
            stretches = left[:, :-1] * np.diff(stored_time) - fall[:, :-1] * np.diff(stored_f_area)
            whole = np.pad(np.cumsum(stretches, axis=1), ((0, 0), (1, 0)))

            steps = self._passed(end)
            row, k = np.arange(len(left))[:, None], self.position[steps].astype(np.intp)
            f_since = f_area[steps] - stored_f_area[k] + f[steps] * (end - edges[steps])
            rest = left[row, k] * (end - stored_time[k]) - fall[row, k] * f_since
            area[rows] = whole[row, k] + rest
        return area
