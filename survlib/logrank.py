"""The log-rank test: do groups of subjects have the same hazard?"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from survlib.crossfit import subject_numbers
from survlib.outcome import Target, check_target
from survlib.refusals import refuse


class LogRank(NamedTuple):
    """The chi-squared statistic and its p-value, and each label's observed and expected events."""

    statistic: float
    p_value: float
    events: pd.DataFrame


def log_rank(y: Target, labels: ArrayLike, groups: ArrayLike | None = None) -> LogRank:
    """Mantel's test that the rows of every label have one hazard. ``y`` may have entry times.

    At each event time, a label expects its share of those at risk of the events. The test asks
    whether observed and expected differ by more than chance. It has little power against curves
    that cross. Where rows of one subject are separate lives, as two eyes are, ``groups`` names
    the subjects, and the variance then allows for them.

    Examples
    --------
    >>> from survlib import target
    >>> test = log_rank(target([1, 2, 3, 4], [1, 1, 1, 1]), ["a", "a", "b", "b"])
    >>> test.events["expected"].round(2).tolist(), round(test.p_value, 2)
    ([0.83, 3.17], 0.09)
    """
    outcome = check_target(y, "log_rank", entry=True)
    column = pd.Series(labels, name="labels")
    if len(column) != len(outcome):
        raise ValueError(f"There are {len(column)} labels, but y has {len(outcome)} rows.")
    refuse(column, column.isna(), "must be filled in", "Give such rows a label of their own.")
    label, names = pd.factorize(column, sort=True)
    if len(names) < 2:
        raise ValueError(f"The log-rank test needs two labels, but every row has {names[0]!r}.")

    # A row is at risk at the event times numbered first, ..., last - 1.
    times, events = np.unique(outcome.time[outcome.event], return_counts=True)
    entry = np.zeros(len(outcome)) if outcome.entry is None else outcome.entry
    first = np.where(entry > 0, np.searchsorted(times, entry, "right"), 0)
    last = np.searchsorted(times, outcome.time, "right")
    changes = np.zeros((len(times) + 1, len(names)))
    np.add.at(changes, (first, label), 1)
    np.add.at(changes, (last, label), -1)
    at_risk = np.cumsum(changes, axis=0)[:-1]
    total = at_risk.sum(axis=1)
    share = at_risk / total[:, None]
    observed, expected = np.bincount(label, outcome.event), events @ share

    subjects = subject_numbers(groups, len(outcome))
    if subjects.max() + 1 == len(outcome):
        # The events at one time are drawn without replacement from those at risk.
        draws = events * (total - events) / np.maximum(total - 1, 1)
        variance = np.diag(draws @ share) - share.T @ (draws[:, None] * share)
    else:
        # Each row's part of observed - expected; a subject's rows pull together.
        own, hazard = np.eye(len(names))[label], (events / total)[:, None]
        borne, shared = (
            np.cumsum(np.pad(h, ((1, 0), (0, 0))), 0) for h in (hazard, hazard * share)
        )
        part = shared[last] - shared[first] - own * (borne[last] - borne[first])
        part[outcome.event] += own[outcome.event] - share[last[outcome.event] - 1]
        by_subject = pd.DataFrame(part).groupby(subjects).sum().to_numpy()
        variance = by_subject.T @ by_subject

    inverse = np.linalg.pinv(variance, rtol=1e-9, hermitian=True)
    statistic = float((observed - expected) @ inverse @ (observed - expected))
    freedom = np.linalg.matrix_rank(variance, rtol=1e-9, hermitian=True)
    table = pd.DataFrame({"observed": observed, "expected": expected}, names)
    return LogRank(statistic, float(chdtrc(freedom, statistic)) if freedom else np.nan, table)
