"""The map from a model's cumulative hazard to a calibrated one, and how it is learned.

Take a subject's raw cumulative hazard Λ as their clock. If the model is right, events come at a
rate of one on that clock. So cut it into cells, and in each let the map's slope be the rate that
was really seen: the events there, over the exposure (the Λ that subjects spent there).
"""

from typing import NamedTuple

import numpy as np

from survlib.censoring import CensoringModel
from survlib.conformal.grid import Grid, shares
from survlib.distribution import StepDistribution, row_chunks
from survlib.distribution.compact import InterpolatedSteps
from survlib.outcome import Floats, Outcome
from survlib.times import just_before

MAX_CELLS, EVENTS_PER_CELL = 100, 5
#: Times the events are spread over their steps anew, as the calibrated curves change.
ROUNDS = 3


class HazardMap(NamedTuple):
    """φ: an increasing, piecewise linear map from raw to calibrated cumulative hazard."""

    raw: Floats
    calibrated: Floats

    def __call__(self, hazard: Floats) -> Floats:
        return np.interp(hazard, self.raw, self.calibrated)

    def inverse(self, hazard: Floats) -> Floats:
        return np.interp(hazard, self.calibrated, self.raw)


def learn_map(
    raw: InterpolatedSteps,
    grid: Grid,
    outcome: Outcome,
    censoring: CensoringModel,
    rate: Floats,
    top: float,
    rng: np.random.Generator,
) -> HazardMap:
    """φ on [0, ``top``], from held-out raw curves and each row's ``rate`` of censoring."""
    phi = HazardMap(np.array([0, top]), np.array([0, top]))
    seen = outcome.event & (outcome.time <= raw.horizon)
    if not seen.any():
        return phi

    def raw_hazard(t: Floats) -> Floats:
        return -np.log(raw.sf(t[:, None])[:, 0])

    # Each row is watched from its entry to its exit or its horizon.
    end = np.minimum(outcome.time, raw.horizon)
    entry = np.zeros(len(end)) if outcome.entry is None else np.minimum(outcome.entry, end)
    entered = np.where(entry > 0, raw_hazard(entry), 0)
    left = raw_hazard(end)

    # An event is only known to lie within its step: draw its place as a p-value does.
    step = raw_hazard(just_before(end))[seen], left[seen]
    place = rng.random(seen.sum())
    left[seen] = _within_step(phi, *step, place)

    edges = _cell_edges(left[seen], top)
    middles = (edges[:-1] + np.minimum(edges[1:], left[seen].max())) / 2
    weight = _censoring_weights(raw, grid, middles, censoring, rate, entry)
    for _ in range(ROUNDS):
        cell = np.searchsorted(edges[1:-1], left[seen])
        events = np.bincount(cell, weight[seen, cell], len(middles))
        slope = (events + 1e-6) / (_exposure(entered, left, edges, weight) + 1e-6)
        phi = HazardMap(edges, np.append(0, np.cumsum(slope * np.diff(edges))))
        left[seen] = _within_step(phi, *step, place)
    return phi


def _within_step(phi: HazardMap, before: Floats, after: Floats, place: Floats) -> Floats:
    """The raw hazard at which calibrated survival has made this share of its step's fall."""
    low, high = phi(before), phi(after)
    return phi.inverse(low - np.log1p(place * np.expm1(low - high)))


def _cell_edges(hazard_at_events: Floats, top: float) -> Floats:
    """Cells of at least about five events, finest at the two ends."""
    most = max(len(hazard_at_events) // EVENTS_PER_CELL, 1)
    levels = np.round(shares(MAX_CELLS + 1) * most) / most
    inner = np.quantile(hazard_at_events, levels[(levels > 0) & (levels < 1)])
    return np.unique([0, *inner, top])


def _censoring_weights(
    raw: InterpolatedSteps,
    grid: Grid,
    middles: Floats,
    censoring: CensoringModel,
    rate: Floats,
    entry: Floats,
) -> np.ndarray:
    """For each row and cell, one over the chance of still being watched on reaching it.

    The knot by which a row reaches the cell's middle is near enough for the time.
    """
    weight = np.empty((len(raw), len(middles)), np.float32)
    for rows in row_chunks(len(raw), len(middles) + len(grid.knots)):
        at_knots = StepDistribution(grid.knots, raw.table[raw.curve[rows], 1:])
        reached = at_knots.quantile(-np.expm1(-middles))
        weight[rows] = censoring.weight(rate[rows], reached - entry[rows, None])
    return weight


def _exposure(entered: Floats, left: Floats, edges: Floats, weight: np.ndarray) -> Floats:
    """The weighted hazard that the rows spent in each cell."""
    total = np.zeros(len(edges) - 1)
    for rows in row_chunks(len(left), len(edges)):
        first = np.maximum(entered[rows, None], edges[:-1])
        last = np.minimum(left[rows, None], edges[1:])
        total += (weight[rows] * np.maximum(last - first, 0)).sum(axis=0)
    return total
