"""The data before any model: the whole group's curve, and the groups that the user compares."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survlib import KaplanMeier
from survlib.analysis.study import Study
from survlib.analysis.task import Task, rows_of
from survlib.competing import CompetingRisks
from survlib.distribution import Distribution, StepDistribution
from survlib.logrank import LogRank, log_rank


@dataclass(frozen=True)
class Curve:
    """A group's Kaplan–Meier curve or, if events compete, its Aalen–Johansen incidences.

    Attributes
    ----------
    d
        One row, for subjects who reached ``start``. It is known until ``end``.
    has_band
        False if a subject's rows are several lives, for which the usual band is too narrow.
    """

    d: Distribution
    start: float
    end: float
    subjects: int
    events: int
    has_band: bool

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
    rows = rows_of(study)
    return _curve(rows, rows.start, _independent(study))


def compare_groups(study: Study) -> Groups | None:
    """The curves of the groups named by ``--by``. A history stays in the group of its first row."""
    if study.by is None:
        return None
    rows, labels = rows_of(study), study.by.to_numpy()
    if study.layout == "history":
        order = np.argsort(study.subjects["time"].to_numpy(), kind="stable")
        labels = pd.Series(labels[order]).groupby(study.groups[order]).first()[study.groups].array
    parts = {label: rows[np.flatnonzero(labels == label)] for label in sorted(set(labels))}
    if len(parts) < 2:
        return None
    # With late entry, curves are comparable only from a time at which every group was watched.
    start = max(part.start for part in parts.values())
    curves = {label: _curve(part, start, _independent(study)) for label, part in parts.items()}
    subjects = None if _independent(study) else study.groups
    return Groups(curves, log_rank(rows.wanted.to_target(), labels, subjects))


def _independent(study: Study) -> bool:
    return study.layout in ("single", "history")


def _curve(rows: Task, start: float, has_band: bool) -> Curve:
    end = float(rows.outcome.time.max())
    d: Distribution = StepDistribution([end], [[1.0]], horizon=end)  # if nobody had an event
    if rows.outcome.event.any():
        model = CompetingRisks(KaplanMeier()) if rows.outcome.causes else KaplanMeier()
        d = model.fit(np.zeros((len(rows.y), 1)), rows.y).predict_distribution([[0]])
    subjects, events = len(np.unique(rows.groups)), int(rows.wanted.event.sum())
    return Curve(d.given_survival(start) if start else d, start, end, subjects, events, has_band)
