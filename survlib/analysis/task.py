"""What the models are asked to learn from a study, and the times at which to look."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survlib.analysis.reading.repeats import subjects_of
from survlib.analysis.study import Study, target_of
from survlib.competing import CompetingRisks
from survlib.distribution import Distribution
from survlib.distribution.product_limit import trusted_from
from survlib.landmarks import LANDMARK, landmarks
from survlib.outcome import Floats, Outcome, Target, check_target, target

#: The column that tells a landmark model how long a subject has been followed.
SO_FAR = "(time so far)"
LANDMARKS = 8


@dataclass(frozen=True)
class Task:
    """The rows that models learn from: the study's own or, for histories, its landmark rows.

    Attributes
    ----------
    groups
        Each row's subject, as a number.
    focus
        The kind of event whose risk is wanted; None for an event of any kind.
    """

    X: pd.DataFrame
    y: Target
    groups: np.ndarray
    focus: str | None = None

    def __getitem__(self, rows: np.ndarray) -> "Task":
        return replace(self, X=self.X.iloc[rows], y=self.y[rows], groups=self.groups[rows])

    @cached_property
    def outcome(self) -> Outcome:
        """The target, validated."""
        return check_target(self.y, "analyse", entry=True, cause=True)

    @cached_property
    def wanted(self) -> Outcome:
        """The outcome in which only the wanted kind of event counts."""
        if self.focus is None:
            return replace(self.outcome, cause=None)
        return self.outcome.of_cause(self.focus)

    @cached_property
    def start(self) -> float:
        """With late entry, the time from which enough were watched to estimate a curve; else 0."""
        o = self.outcome
        return 0.0 if o.entry is None else trusted_from(o.time, o.event, o.entry, np.ones(len(o)))

    @cached_property
    def typical_time(self) -> float:
        """The median time of the wanted events, rounded: when risks are compared."""
        return round_times(self.wanted, self.start, [0.5])[0]

    def model(self, estimator: Any) -> Any:
        """The estimator, with a copy for each kind of event if several compete."""
        return CompetingRisks(estimator) if self.outcome.causes else estimator

    def risk(self, d: Distribution, t: Any) -> Floats:
        """The chance of the wanted event by time t."""
        return d.cdf(t) if self.focus is None else d.incidence(t, self.focus)

    def from_start(self, d: Distribution) -> Distribution:
        """Curves that can be read at any time, for subjects who reached ``start``."""
        return d.extrapolated().given_survival(self.start) if self.start else d.extrapolated()

    def from_entry(self, d: Distribution) -> tuple[Target, Distribution]:
        """The target and the curves on each row's own clock, which starts at its entry.

        On that clock nobody enters late, so that every score applies. The target has causes
        only if one of them is wanted.
        """
        o, d = self.outcome, d.extrapolated()
        cause = None if self.focus is None else o.cause
        if o.entry is None:
            return target(o.time, o.event, cause=cause), d
        return target(o.time - o.entry, o.event, cause=cause), d.remaining(o.entry)


def task_of(study: Study) -> Task:
    """What to fit. A history gives a row for each landmark time at which it was still going."""
    if study.layout != "history":
        return rows_of(study)
    return landmark_task(study.X, study.subjects, study.groups, study.focus)


def rows_of(study: Study) -> Task:
    """The study's own rows, on the study's own clock."""
    return Task(study.X, study.y, study.groups, study.focus)


def landmark_task(
    X: pd.DataFrame, spells: pd.DataFrame, groups: np.ndarray, focus: str | None
) -> Task:
    """Landmark rows from the first entry until nine subjects in ten have left."""
    ends = spells["time"].groupby(groups).max()
    first = spells["entry"].min()
    at = np.unique([first, *ends.quantile(np.linspace(0, 0.9, LANDMARKS)[1:], "lower")])
    visits = spells.filter(["entry", "time", "event", "cause"]).assign(subject=groups)
    visits = visits.assign(row=np.arange(len(X), dtype=float)).sort_values(["entry", "time"])
    visits = visits.drop_duplicates(["subject", "entry"], keep="last")
    cause = "cause" if "cause" in spells else None
    latest, y, subjects = landmarks(
        visits, id="subject", seen="entry", time="time", event="event", at=at, cause=cause
    )
    rows = carried_forward(X, spells).iloc[latest["row"].astype(int)].reset_index(drop=True)
    rows[SO_FAR] = latest[LANDMARK]
    return Task(rows, y, np.asarray(subjects), focus)


def carried_forward(X: pd.DataFrame, spells: pd.DataFrame) -> pd.DataFrame:
    """``X`` with each blank filled by the subject's latest earlier value, if there is one."""
    order = spells.assign(subject=subjects_of(spells))
    order = order.sort_values(list(spells.filter(["entry", "time"])))
    return X.loc[order.index].groupby(order["subject"]).ffill().loc[X.index]


def new_task(study: Study, subjects: pd.DataFrame) -> Task:
    """Some of the new subjects, laid out as the study's were."""
    X, groups = study.new_X.loc[subjects.index], subjects_of(subjects)
    if study.layout == "history":
        spells = subjects.assign(entry=subjects.get("entry", 0.0))
        return landmark_task(X, spells, groups, study.focus)
    return Task(X, target_of(subjects), groups, study.focus)


def round_times(outcome: Outcome, start: float, shares: list[float]) -> list[float]:
    """Quantiles of the event times after ``start``, each to two digits if that stays in range."""
    events = outcome.time[outcome.event & (outcome.time > start)]
    events = events if len(events) else outcome.time.max(keepdims=True)
    times = set()
    for exact in np.quantile(events, shares, method="lower"):
        short = float(f"{exact:.2g}")
        times.add(short if max(start, events.min()) < short <= outcome.time.max() else float(exact))
    return sorted(times)


def chosen_times(study: Study) -> list[float]:
    """The times asked for, or else the quartiles of the event times."""
    if study.options.at:
        return sorted(set(study.options.at))
    rows = rows_of(study)
    return round_times(rows.wanted, rows.start, [0.25, 0.5, 0.75])


def chosen_window(study: Study) -> float:
    """How far ahead to look: as asked, or a round time near a fifth of a subject's follow-up.

    It is never shorter than the step in which the times are recorded.
    """
    if study.options.within is not None:
        return study.options.within
    rows = study.subjects
    lengths = rows["time"] - rows.get("entry", 0)
    if study.layout == "history":
        lengths = lengths.groupby(study.groups).sum()
    calendar = {"days": [1, 7, 30, 90, 180, 365, 730, 1825], "months": [1, 3, 6, 12, 24, 60]}
    step, goal = np.diff(np.unique(rows["time"])).min(), lengths[lengths > 0].median() / 5
    power = np.floor(np.log10(goal))
    windows = [float(f"{digit}e{power:.0f}") for digit in (1, 2, 5, 10)]
    if (usual := calendar.get(study.unit)) and usual[0] <= goal <= usual[-1]:
        windows = list(map(float, usual))
    return max(min(windows, key=lambda window: abs(np.log(window / goal))), float(f"{step:.6g}"))
