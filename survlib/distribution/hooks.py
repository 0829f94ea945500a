"""The contract between a kind of curve and the public methods in ``base``.

A kind of curve supplies ``_sf`` and ``_isf``, and ``_take`` if it stores anything by row. Every
other hook has a default in terms of those. A wrapper around another distribution forwards them all.

Hooks receive 2-D arrays with one row (shared by all) or n rows, and return n rows. They know
nothing of the end of follow-up, which the public methods see to. Some take ``survived``, one column
of times that the subjects are known to have outlived; ``NOTHING_KNOWN`` conditions on nothing.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survlib.times import Floats, just_before

Rows: TypeAlias = NDArray[np.intp]
Seed: TypeAlias = int | np.random.Generator | None

NOTHING_KNOWN = np.full((1, 1), -np.inf)
TINY = np.finfo(float).tiny


def row_chunks(rows: int, width: int, cells: int = 2**20) -> Iterator[slice]:
    """Slices that cover ``rows`` rows of ``width`` values, about ``cells`` values at a time."""
    size = max(1, cells // max(1, width))
    return (slice(start, start + size) for start in range(0, rows, size))


def rows_of(values: Floats, rows: Any) -> Floats:
    """Some rows of a hook's argument, which may be one row shared by all."""
    return values if len(values) == 1 else values[rows]


def column(values: float | Floats) -> Floats:
    """One number, or one a row, in the shape that hooks take."""
    return np.reshape(values, (-1, 1))


class Hooks(ABC):
    """What a distribution stores, and what it must be able to compute.

    Attributes
    ----------
    follow_up : float, or one per row
        The study's last time. The data say nothing of later times, so neither do the curves. It
        is infinite for a known law, and after ``extrapolated()``.
    horizon : float, or one per row
        The last time to which subjects like this row were followed; by default, the study's.
        Lower bounds stop there.
    trusted_from : float
        With late entry, the time before which too few were under observation; otherwise 0.
    causes : tuple
        The competing kinds of event, if there are any.
    has_band : bool
        Whether ``band`` is available.
    """

    causes: tuple = ()
    has_band: bool = False

    def __init__(
        self, rows: int, horizon: float | Floats, follow_up: float | Floats | None = None
    ) -> None:
        self._index: pd.Index = pd.RangeIndex(rows)
        self._labelled = False  # until it is given the labels of a user's frame
        self.horizon = horizon
        self.follow_up = horizon if follow_up is None else follow_up
        self.trusted_from = 0.0

    def __len__(self) -> int:
        return len(self._index)

    def _take(self, rows: Rows) -> Self:
        """The distributions of these rows. A subclass calls this, then cuts its own arrays."""
        part = copy.copy(self)
        part._index = self._index[rows]
        if np.ndim(self.horizon):
            part.horizon = np.asarray(self.horizon)[rows]
        if np.ndim(self.follow_up):
            part.follow_up = np.asarray(self.follow_up)[rows]
        return part

    @abstractmethod
    def _sf(self, t: Floats) -> Floats:
        """P(T > t), for any t, negative and infinite included."""

    @abstractmethod
    def _isf(self, level: Floats) -> Floats:
        """The smallest t with S(t) <= level."""

    def _alive(self, survived: Floats) -> Floats:
        """S(survived), kept above zero so that it can divide."""
        if np.isneginf(survived).all():
            return np.ones((1, 1))
        return np.maximum(self._sf(survived), TINY)

    def _hazard(self, t: Floats) -> Floats:
        raise NotImplementedError(
            "These curves move in steps, so they have no density or hazard. "
            "Use differences of cdf(), or a SurvivalFlow."
        )

    def _lower(self, level: Floats, survived: Floats) -> Floats:
        """A time that T reaches with at least this probability, given T > survived."""
        return self._isf(level * self._alive(survived))

    def _sample(self, size: int, rng: np.random.Generator) -> Floats:
        return self._isf(rng.random((len(self), size)))

    def _sf_range(self, t: Floats) -> tuple[Floats, Floats]:
        """The highest and lowest survival that an event recorded at t can stand for."""
        return self._sf(just_before(t)), self._sf(t)

    def _incidence(self, t: Floats, survived: Floats, *, cause: Any) -> Floats:
        """P(T <= t, and by this cause), given T > survived. Only called if there are causes."""
        raise NotImplementedError

    def _band(
        self, t: Floats, survived: Floats, *, confidence: float, cause: Any
    ) -> tuple[Floats, Floats]:
        """Limits for S(t), or a cause's incidence, given T > survived. Needs ``has_band``."""
        raise NotImplementedError

    def _knots(self) -> Floats:
        """Increasing times between which S is smooth enough for a low-order quadrature."""
        grid = np.union1d(np.linspace(0, 1, 33), np.geomspace(1e-6, 1, 30))
        return np.max(self.horizon, initial=TINY) * grid

    def _area(self, start: Floats, end: Floats) -> Floats:
        """The integral of S from ``start`` (one column) to ``end``, by Gauss's three-point rule."""
        knots, last_end = self._knots(), end.max(initial=0)
        # Past the last knot, each piece is about a fifth longer than the one before.
        growth = np.log(max(last_end / knots[-1], 1.0))
        knots = np.concatenate([[0], knots, knots[-1] * np.exp(np.arange(0.2, growth + 0.4, 0.2))])
        knots = knots[: np.searchsorted(knots, last_end) + 1]
        nodes, weights = np.polynomial.legendre.leggauss(3)
        area = np.zeros((len(self), end.shape[1]))
        for rows in row_chunks(len(self), 3 * len(knots)):
            part = self._take(np.arange(*rows.indices(len(self))))
            for j in range(end.shape[1]):
                edges = np.clip(knots, rows_of(start, rows), rows_of(end, rows)[:, [j]])
                half = np.diff(edges)[..., None] / 2
                t = (edges[:, :-1, None] + half * (1 + nodes)).reshape(len(half), -1)
                area[rows, j] = (part._sf(t) * (half * weights).reshape(t.shape)).sum(axis=1)
        return area
