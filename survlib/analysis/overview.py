"""The data before any model: the whole group's curve, and the groups that the user compares."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survlib import KaplanMeier
from survlib.analysis.study import Study
from survlib.analysis.task import Task, rows_of
from survlib.distribution import Distribution, StepDistribution
from survlib.logrank import LogRank, log_rank


@dataclass(frozen=True)
class Curve:
    """A group's Kaplan–Meier curve or, if events compete, its Aalen–Johansen incidences.

    Attributes
    ----------
    rows
        The rows that it describes.
    d
        One curve, for subjects who reached ``start``. It is known until ``end``.
    has_band
        False if a subject's rows are several lives, for which the usual band is too narrow.
    """

    rows: Task
    d: Distribution
    start: float
    has_band: bool

    @property
    def end(self) -> float:
        """The last time at which anyone was followed."""
        return float(self.rows.outcome.time.max())

    @property
    def subjects(self) -> int:
        """The number of subjects."""
        return len(np.unique(self.rows.groups))

    def at_risk(self, time: float) -> int:
        """The number of rows under observation at a time."""
        outcome = self.rows.outcome
        entered = True if outcome.entry is None else (outcome.entry < time) | (outcome.entry == 0)
        return int(np.sum(entered & (outcome.time >= time)))

    def at(self, times: np.ndarray, cause: str | None = None) -> pd.DataFrame:
        """Survival, or a cause's incidence: ``estimate``, ``low``, ``high``; NaN if unknown."""
        known = times[(times >= self.start) & (times <= self.end)]
        table = pd.DataFrame(np.nan, known, ["estimate", "low", "high"])
        if cause is None:
            table["estimate"] = self.d.sf(known)[0]
        else:
            table["estimate"] = self.d.incidence(known, cause)[0] if cause in self.d.causes else 0.0
        if self.has_band and self.d.has_band and (cause is None or cause in self.d.causes):
            table["low"], table["high"] = (end[0] for end in self.d.band(known, cause=cause))
        return table.reindex(times)


@dataclass(frozen=True)
class Groups:
    """Each group's curve, and the log-rank test of the wanted event's hazard."""

    curves: dict[str, Curve]
    test: LogRank


def whole_curve(study: Study) -> Curve:
    """The curve of all subjects together."""
    rows = rows_of(study)[_until_first_event(study)]
    return _curve(rows, rows.start, study.layout != "separate")


def compare_groups(study: Study) -> Groups | None:
    """The curves of the groups named by ``--by``. Spells stay in the group of the first."""
    if study.by is None:
        return None
    labels, separate = study.by.to_numpy(), study.layout == "separate"
    if not separate:
        order = np.argsort(study.subjects["time"].to_numpy(), kind="stable")
        first = pd.Series(labels[order]).groupby(study.groups[order]).first()
        labels = first[study.groups].to_numpy()
    kept = _until_first_event(study)
    rows, labels = rows_of(study)[kept], labels[kept]
    parts = {label: rows[np.flatnonzero(labels == label)] for label in sorted(set(labels))}
    if len(parts) < 2:
        return None
    # With late entry, curves are comparable only from a time at which every group was watched.
    start = max(part.start for part in parts.values())
    curves = {label: _curve(part, start, not separate) for label, part in parts.items()}
    test = log_rank(rows.wanted.to_target(), labels, rows.groups if separate else None)
    return Groups(curves, test)


def _until_first_event(study: Study) -> np.ndarray:
    """The positions of all rows but the spells that follow a subject's first event."""
    time = study.subjects["time"]
    if study.layout != "episodes":
        return np.arange(len(time))
    first = time.where(study.subjects["event"]).groupby(study.groups).transform("min")
    return np.flatnonzero(~(time > first))


def _curve(rows: Task, start: float, has_band: bool) -> Curve:
    end = float(rows.outcome.time.max())
    d: Distribution = StepDistribution([end], [[1.0]], horizon=end)  # if nobody had an event
    if rows.outcome.event.any():
        d = rows.model(KaplanMeier()).fit(None, rows.y).predict_distribution([[0]])
    return Curve(rows, d.given_survival(start) if start else d, start, has_band)
