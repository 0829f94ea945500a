"""What each row says about T, and the likelihood of that.

censored at t        log S(t)
event at t           log S(t) + log hazard(t)
event in (t, b]      log S(t) + log(1 - S(b) / S(t))
entered at e         the same, less log S(e)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from survlib.flow.clock import Clock
from survlib.flow.latent import Latent
from survlib.flow.layers import take_rows
from survlib.outcome import Floats, Outcome

#: On the clock, a narrower interval is a point: single precision could not tell its ends apart.
NARROW = 0.02


class Spans(NamedTuple):
    """Each row's event lies in (start, end], and was seen only because it came after entry.

    An exact event has ``start == end``. Where there is no such limit, the time is infinite.
    """

    start: Floats
    end: Floats
    entry: Floats

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        """An event at zero, or known only to precede some time, has no start."""
        time, event = outcome.time, outcome.event
        upper = time if outcome.upper is None else np.maximum(outcome.upper, time)
        entry = np.zeros(len(time)) if outcome.entry is None else outcome.entry
        return cls(
            start=np.where(event & (time == 0), -np.inf, time),
            end=np.where(event, upper, np.inf),
            entry=np.where(entry > 0, entry, -np.inf),
        )


@dataclass(frozen=True)
class Observations:
    """Spans on the clock, as tensors.

    Attributes
    ----------
    points
        "start", then "end" and "entry" if any row needs them: each costs a pass through the flow.
    readings, present
        Each row's reading at each point, and 1 where it has that point, 0 where not.
    exact, interval
        1 where the row is an event of that kind, 0 where not.
    """

    points: tuple[str, ...]
    readings: Tensor
    present: Tensor
    exact: Tensor
    interval: Tensor
    weight: Tensor

    @classmethod
    def of(cls, spans: Spans, weight: Floats, clock: Clock) -> Self:
        """Read the spans on the clock."""
        start, end, entry = (np.where(np.isfinite(t), clock(t), t) for t in spans)
        event = end < np.inf
        interval = event & (end > start + NARROW)
        exact = event & ~interval
        start[exact] = (start[exact] + end[exact]) / 2
        end[~interval] = np.inf

        points = {"start": start}
        if interval.any():
            points["end"] = end
        if np.isfinite(entry).any():
            points["entry"] = entry
        readings = np.column_stack(list(points.values()))
        present = np.isfinite(readings)
        columns = np.where(present, readings, 0), present, exact, interval, weight
        return cls(tuple(points), *(torch.tensor(c, dtype=torch.float32) for c in columns))

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """All their rows, with every point that any of them has."""
        points = tuple(p for p in Spans._fields if any(p in part.points for part in parts))
        tables = []
        for part in parts:
            readings, present = torch.zeros(2, len(part.weight), len(points))
            places = [points.index(point) for point in part.points]
            readings[:, places], present[:, places] = part.readings, part.present
            tables.append((readings, present, part.exact, part.interval, part.weight))
        return cls(points, *map(torch.cat, zip(*tables, strict=True)))

    def __getitem__(self, rows: Tensor) -> Self:
        return self._map(lambda column: take_rows(column, rows))

    def to(self, device: torch.device) -> Self:
        """The same, on another device."""
        return self._map(lambda column: column.to(device))

    def _map(self, function: Callable[[Tensor], Tensor]) -> Self:
        columns = self.readings, self.present, self.exact, self.interval, self.weight
        return type(self)(self.points, *map(function, columns))


def log_likelihood(latent: Latent, z: Tensor, log_slope: Tensor, rows: Observations) -> Tensor:
    """Each member's total, given the latent z of the readings u, and log dz/du there.

    It omits log du/dt, which no parameter changes.
    """
    # Where a row lacks a point, log S is left at 0.
    log_sf = dict(zip(rows.points, (rows.present * latent.log_sf(z)).unbind(-1), strict=True))
    log_hazard = (latent.log_hazard(z) + log_slope)[..., 0]  # at the start

    total = log_sf["start"] + rows.exact * log_hazard
    if "end" in log_sf:
        log_ratio = (log_sf["end"] - log_sf["start"]).clamp(max=-1e-7)
        log_chance_within = torch.log(-torch.expm1(log_ratio))
        total = total + rows.interval * log_chance_within
    if "entry" in log_sf:
        total = total - log_sf["entry"]
    return (rows.weight * total).sum(-1)
