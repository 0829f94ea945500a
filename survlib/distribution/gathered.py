"""Rows gathered from several distributions: each from its bin, or from its fold's model."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from survlib.distribution.base import Distribution
from survlib.distribution.hooks import Rows, rows_of
from survlib.times import Floats


def rows_by_group(group: Rows, count: int) -> list[Rows]:
    """The positions of the rows in each of ``count`` groups."""
    # NumPy sorts narrow integers in linear time.
    order = np.argsort(group.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(group, minlength=count))[:-1])


class Gathered(Distribution):
    """Row i is row ``position[i]`` of ``parts[part[i]]``, and answers just as it does there.

    Examples
    --------
    >>> from survlib.distribution import StepDistribution
    >>> early, late = StepDistribution([1], [[0]]), StepDistribution([2, 3], [[0, 0], [1, 0]])
    >>> Gathered([early, late], part=np.array([1, 0]), position=np.array([1, 0])).median()
    array([3., 1.])
    """

    def __init__(self, parts: Sequence[Distribution], part: Rows, position: Rows) -> None:
        self.parts, self.part, self.position = parts, part, position
        super().__init__(len(part), self._by_row("horizon"), self._by_row("follow_up"))
        self.trusted_from = max(d.trusted_from for d in parts)
        # A fold may have seen no event of some cause.
        self.causes = tuple(dict.fromkeys(cause for d in parts for cause in d.causes))
        self.has_band = all(d.has_band for d in parts)

    def _by_row(self, name: str) -> float | Floats:
        """An attribute of the parts, for each row; the study's end is one number if it can be."""
        values = np.concatenate([np.broadcast_to(getattr(d, name), len(d)) for d in self.parts])
        if name == "follow_up" and len(values) and (values == values[0]).all():
            return float(values[0])
        return values[self._place]

    @property
    def _place(self) -> Rows:
        """Where each row stands when the parts are laid end to end."""
        return np.cumsum([0, *map(len, self.parts)])[self.part] + self.position

    def _take(self, rows: Rows) -> Self:
        some = super()._take(rows)
        some.part, some.position = self.part[rows], self.position[rows]
        return some

    def _continued(self) -> Distribution:
        return Gathered([d.extrapolated() for d in self.parts], self.part, self.position)

    def _sf(self, t: Floats) -> Floats:
        return self._ask(lambda d, t: d._sf(t), t)

    def _isf(self, level: Floats) -> Floats:
        return self._ask(lambda d, level: d._isf(level), level)

    def _hazard(self, t: Floats) -> Floats:
        return self._ask(lambda d, t: d._hazard(t), t)

    def _lower(self, level: Floats, survived: Floats) -> Floats:
        return self._ask(lambda d, *given: d._lower(*given), level, survived)

    def _area(self, start: Floats, end: Floats) -> Floats:
        return self._ask(lambda d, end, start: d._area(start, end), end, start)

    def _sf_range(self, t: Floats) -> tuple[Floats, Floats]:
        high, low = self._ask(lambda d, t: d._sf_range(t), t, results=(2,))
        return high, low

    def _incidence(self, t: Floats, survived: Floats, *, cause: Any) -> Floats:
        def incidence(d: Distribution, t: Floats, survived: Floats) -> Floats:
            if cause not in d.causes:
                return np.zeros((len(d), t.shape[1]))
            return d._incidence(t, survived, cause=cause)

        return self._ask(incidence, t, survived)

    def _band(self, t: Floats, survived: Floats, **which: Any) -> tuple[Floats, Floats]:
        low, high = self._ask(lambda d, *given: d._band(*given, **which), t, survived, results=(2,))
        return low, high

    def _ask(self, question: Callable[..., Any], *arguments: Floats, results: tuple = ()) -> Floats:
        """Put the question once to each part, with the arguments of all its rows."""
        shared = all(len(values) == 1 for values in arguments)
        if shared and sum(map(len, self.parts)) < len(self):
            # Many rows share few curves: answer for the curves, and copy.
            answers = np.concatenate([question(d, *arguments) for d in self.parts], axis=-2)
            return answers.take(self._place, axis=-2)
        answers = np.empty((*results, len(self), arguments[0].shape[1]))
        for d, rows in zip(self.parts, rows_by_group(self.part, len(self.parts)), strict=True):
            if len(rows):
                own = (rows_of(values, rows) for values in arguments)
                answers[..., rows, :] = question(d._take(self.position[rows]), *own)
        return answers
