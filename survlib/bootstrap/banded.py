"""From the refits to a band."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import stats

from survlib.bootstrap.resampling import take_rows
from survlib.covariates import familiar_rows
from survlib.distribution import Distribution
from survlib.distribution.base import View
from survlib.distribution.hooks import Rows, column
from survlib.estimator import predict_distribution
from survlib.outcome import Floats

#: The allowance for bias is twice the refits' drift from the full fit, up to this probability.
#: A larger drift comes with a large spread, which already counts it.
MAX_ALLOWANCE = 0.025
#: A drift counts only if its mean square is this many times what chance would give, and is also
#: this share of the refits' variance: with many refits, even a trifle stands clear of chance.
CLEAR_OF_CHANCE, LEAST_SHARE = 2.5, 1 / 8


@dataclass
class Refits:
    """The refitted models, and for each cause (None for survival) their ``drift`` at ``times``."""

    models: list[Any]
    subjects: float
    times: Floats
    drift: dict[Any, Floats]


class Banded(View):
    """The full fit's distribution, which asks the refits about the rows when a band is wanted.

    The band ends at ``end``, the study's last time, even if the curves are extrapolated.
    """

    def __init__(self, base: Distribution, refits: Refits, table: Any, end: Any) -> None:
        super().__init__(base, base.horizon, base.follow_up)
        self.refits, self.table, self.has_band = refits, table, True
        self.end = np.broadcast_to(end, len(base))

    def _band(
        self, t: Floats, survived: Floats, *, confidence: float, cause: Any
    ) -> tuple[Floats, Floats]:
        refits, tail = self.refits, (1 - confidence) / 2
        estimate = _probability(self.base, t, survived, cause)
        squares = np.zeros_like(estimate)
        for d in _predictions(refits.models, self.table):
            squares += (_probability(d, t, survived, cause) - estimate) ** 2
        spread = np.sqrt(squares / len(refits.models))
        drift = np.interp(t, np.append(0, refits.times), np.append(0, refits.drift[cause]))
        allowance = np.minimum(2 * drift, MAX_ALLOWANCE)
        half_width = stats.t.isf(tail, len(refits.models)) * spread + allowance

        # Where nobody had the event every refit agrees, yet its chance may be about 3.7 / n.
        at_risk = refits.subjects * self.base._alive(survived)
        half_width = np.maximum(half_width, -np.log(tail) / np.maximum(at_risk, 1e-9))
        half_width = np.where((t <= survived) | (t < 0), 0, half_width)
        half_width = np.where(self._unknown(t, self.end), np.nan, half_width)
        return (estimate - half_width).clip(0, 1), (estimate + half_width).clip(0, 1)

    def _take(self, rows: Rows) -> Self:
        part = super()._take(rows)
        part.table, part.end = take_rows(self.table, rows), self.end[rows]
        return part

    def _continued(self) -> Distribution:
        return Banded(self.base.extrapolated(), self.refits, self.table, self.end)

    def _sf(self, t: Floats) -> Floats:
        return self.base._sf(t)

    def _isf(self, level: Floats) -> Floats:
        return self.base._isf(level)

    def _hazard(self, t: Floats) -> Floats:
        return self.base._hazard(t)

    def _lower(self, level: Floats, survived: Floats) -> Floats:
        return self.base._lower(level, survived)

    def _sample(self, size: int, rng: np.random.Generator) -> Floats:
        return self.base._sample(size, rng)

    def _sf_range(self, t: Floats) -> tuple[Floats, Floats]:
        return self.base._sf_range(t)

    def _incidence(self, t: Floats, survived: Floats, *, cause: Any) -> Floats:
        return self.base._incidence(t, survived, cause=cause)

    def _knots(self) -> Floats:
        return self.base._knots()

    def _area(self, start: Floats, end: Floats) -> Floats:
        return self.base._area(start, end)


def measure_drift(
    full: Any, models: list[Any], table: Any, times: Floats, trusted_from: float
) -> dict[Any, Floats]:
    """How far the refits' mean lies from the full fit, beyond chance, for a typical row.

    It is usually zero for a model that does not smooth, such as Kaplan–Meier or Cox.
    """
    estimate, *refitted = _predictions([full, *models], table)
    t, survived = times[None], column(trusted_from or -np.inf)
    drift = {}
    for cause in (None, *estimate.causes):
        values = np.array([_probability(d, t, survived, cause) for d in refitted])
        gap = values.mean(axis=0) - _probability(estimate, t, survived, cause)
        variance = values.var(axis=0, ddof=1)
        excess = (gap**2 - variance / len(values)).mean(axis=0).clip(0)
        clear = (gap**2).mean() > max(CLEAR_OF_CHANCE / len(values), LEAST_SHARE) * variance.mean()
        drift[cause] = np.sqrt(excess) if clear else np.zeros(len(times))
    return drift


def _probability(d: Distribution, t: Floats, survived: Floats, cause: Any) -> Floats:
    """Survival, or a cause's incidence, given T > survived. A refit may have met no such event."""
    if cause is None:
        return np.where(t <= survived, 1.0, np.minimum(d._sf(t) / d._alive(survived), 1))
    if cause not in d.causes:
        return np.zeros((len(d), t.shape[1]))
    return d._incidence(np.maximum(t, survived), survived, cause=cause)


def _predictions(models: list[Any], table: Any) -> Iterator[Distribution]:
    for model in models:
        with familiar_rows():
            d = predict_distribution(model, table)
        yield d
