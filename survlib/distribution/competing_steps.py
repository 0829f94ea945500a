"""Curves of the first event, with each step's fall shared out among the causes."""

import copy
from typing import Any

import numpy as np

from survlib.distribution.compact import InterpolatedSteps
from survlib.times import Floats


class CompetingSteps(InterpolatedSteps):
    """Interpolated step curves that also know what each fall was due to.

    Parameters
    ----------
    falls
        For each cause, a row a subject and a column a stored time: the chance that the first event
        is of that cause, and comes by that time but after the one before.
    left
        Each row's chance of no event by the last stored time.
    """

    def __init__(
        self,
        times: Floats,
        position: Floats,
        falls: dict[Any, Floats],
        left: Floats,
        horizon: float | Floats,
        follow_up: float,
        tied: Floats,
    ) -> None:
        self.causes = tuple(falls)
        # What is still to come keeps its digits however few survive, and what has come does not.
        self.to_come = {
            cause: np.pad(np.cumsum(fall[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))
            for cause, fall in falls.items()
        }
        survival = np.minimum(left[:, None] + sum(self.to_come.values()), 1)
        survival[:, 0] = 1
        super().__init__(times, position, survival, horizon, follow_up, tied)

    def _incidence(self, t: Floats, survived: Floats, *, cause: Any) -> Floats:
        to_come = copy.copy(self)  # read between stored times just as survival is
        to_come.table = self.to_come[cause]
        return np.clip((to_come._sf(survived) - to_come._sf(t)) / self._alive(survived), 0, 1)
