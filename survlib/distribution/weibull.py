"""Weibull laws and their mixtures, in closed form."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gamma, gammaincc, softmax, xlogy

from survlib.distribution.base import Distribution
from survlib.distribution.hooks import Rows
from survlib.times import Floats


class WeibullMixture(Distribution):
    """S(t) = sum over k of weight_k exp(-(t / scale_k) ** shape_k).

    ``shape``, ``scale`` and ``weight`` broadcast to (components, rows); 1-D arrays give one
    Weibull per row. The weights are scaled to sum to one. A known law holds at all times, and
    its ``horizon`` only ends its plots; a fitted one also has the study's ``follow_up``.

    Examples
    --------
    >>> WeibullMixture(shape=2, scale=[1, 10], horizon=20).median().round(3)
    array([0.833, 8.326])
    """

    def __init__(
        self,
        shape: ArrayLike,
        scale: ArrayLike,
        weight: ArrayLike = 1.0,
        *,
        horizon: float,
        follow_up: float = np.inf,
    ) -> None:
        arrays = np.broadcast_arrays(*np.atleast_2d(shape, scale, weight))
        self.shape, self.scale, share = (a.astype(float)[..., None] for a in arrays)
        self.weight = share / share.sum(axis=0)
        super().__init__(self.scale.shape[1], horizon, follow_up)

    def _take(self, rows: Rows) -> Self:
        part = super()._take(rows)
        part.shape, part.scale = self.shape[:, rows], self.scale[:, rows]
        part.weight = self.weight[:, rows]
        return part

    def _continued(self) -> Self:
        return self

    def _cumulative_hazards(self, t: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.minimum((np.maximum(t, 0) / self.scale) ** self.shape, 1e300)

    def _sf(self, t: Floats) -> Floats:
        alive = self.weight * np.exp(-self._cumulative_hazards(t))
        return alive.sum(axis=0) / self.weight.sum(axis=0)

    def _hazard(self, t: Floats) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            share = softmax(np.log(self.weight) - self._cumulative_hazards(t), axis=0)
            rates = self.shape / self.scale * np.exp(xlogy(self.shape - 1, abs(t) / self.scale))
        return np.where(t < 0, 0.0, (share * np.minimum(rates, 1e300)).sum(axis=0))

    def _isf(self, level: Floats) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            each = self.scale * abs(np.log(level)) ** (1 / self.shape)
        # The mixture's quantile lies between its components'.
        low, high = each.min(axis=0), each.max(axis=0)
        for _ in range(50 if len(each) > 1 else 0):
            middle = np.sqrt(low) * np.sqrt(high)
            early = self._sf(middle) > level
            low, high = np.where(early, middle, low), np.where(early, high, middle)
        return high

    def _sample(self, size: int, rng: np.random.Generator) -> Floats:
        passed = rng.random((len(self), size)) > self.weight.cumsum(axis=0)[:-1]
        chosen = passed.sum(axis=0), np.arange(len(self))[:, None], 0
        return self.scale[chosen] * rng.weibull(self.shape[chosen])

    def _area(self, start: Floats, end: Floats) -> Floats:
        first, last = (gammaincc(1 / self.shape, self._cumulative_hazards(t)) for t in (start, end))
        return (self.weight * self.scale * gamma(1 + 1 / self.shape) * (first - last)).sum(axis=0)
