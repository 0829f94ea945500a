"""From a table of visits to rows that any model can learn "the risk from now on" from."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survlib.covariates import as_frame
from survlib.distribution.hooks import Rows
from survlib.outcome import Target, check_target, target
from survlib.refusals import refuse
from survlib.times import Floats, as_times, just_before, merge_close, rounded_up

#: The column of ``X`` that holds the landmark's time.
LANDMARK = "landmark"


def landmarks(
    visits: Any,
    id: Hashable,
    seen: Hashable,
    time: Hashable,
    event: Hashable,
    at: ArrayLike,
    cause: Hashable | None = None,
) -> tuple[pd.DataFrame, Target, pd.Series]:
    """One row for each subject and landmark: what was known then, and what happened next.

    A landmark is a time at which we imagine making a prediction. A subject has a row at each one
    from their first visit until their follow-up ends. Nothing seen after it enters the row, so a
    model fitted to these rows predicts from today's values, with no guess about later ones.

    Parameters
    ----------
    visits
        A table with a row for each visit, in any order. Every column not named below is a
        covariate, so drop any that was filled in with hindsight.
    id
        The column that says whose visit it is.
    seen
        The column with the visit's time, on the clock of ``time``. In start/stop rows, the start.
    time, event, cause
        The columns with the outcome, as for ``target``; in start/stop rows, ``time`` is the stop.
        They are read from each subject's last visit, and may be blank in the others.
    at
        The landmarks.

    Returns
    -------
    X : DataFrame
        Each covariate's latest value that was not blank, and the column ``landmark``.
    y
        The outcome, with time counted from the landmark.
    ids : Series
        Whose row it is. Pass it as ``groups=``, and split by it, to keep each subject whole.

    Examples
    --------
    >>> visits = pd.DataFrame(
    ...     {"who": "ann", "day": [0, 80, 300], "marker": [1.0, 2.5, 9.0], "end": 400, "died": 1}
    ... )
    >>> X, y, ids = landmarks(visits, "who", "day", "end", "died", at=[0, 200, 400])
    >>> X
       marker  landmark
    0     1.0       0.0
    1     2.5     200.0
    >>> y["time"]
    array([400., 200.])
    """
    table, marks = as_frame(visits), _checked_marks(at)
    roles = {"id": id, "seen": seen, "time": time, "event": event, "cause": cause}
    covariates = _covariate_names(table, roles)
    table, subject, when = _in_order(table, id, seen)

    is_last = np.append(subject[1:] != subject[:-1], True)
    last = table[is_last]
    y = target(last[time], last[event], cause=None if cause is None else last[cause])
    outcome = check_target(y, "landmarks", cause=True)
    _check_one_outcome(table[time], table[event], outcome.time[subject], is_last)
    refuse(
        table[seen],
        when > rounded_up(outcome.time[subject]),
        f"must not be after the end of follow-up in {time!r}",
        "Count both from the same start, in the same unit, and drop visits after the event.",
    )

    # A visit supplies the landmarks from its own time until the next visit, or the end.
    until = np.where(is_last, outcome.time[subject], np.roll(when, -1))
    first, stop = (np.searchsorted(marks, just_before(t), "right") for t in (when, until))
    count = np.maximum(stop - first, 0)
    visit = np.repeat(np.arange(len(table)), count)
    if not len(visit):
        raise ValueError(
            f"Nobody is at risk at the landmarks {marks.tolist()}. Visits begin at {when.min():g} "
            f"and follow-up ends at {outcome.time.max():g}: give at= on that clock."
        )
    nth_of_visit = np.arange(len(visit)) - np.repeat(np.cumsum(count) - count, count)
    mark = marks[first[visit] + nth_of_visit]

    latest = table[covariates].groupby(subject).ffill()
    X = latest.iloc[visit].reset_index(drop=True).assign(**{LANDMARK: mark})
    ahead = outcome[subject[visit]]
    y = target(ahead.time - mark, ahead.event, cause=ahead.cause)
    return X, y, table[id].iloc[visit].reset_index(drop=True)


def _checked_marks(at: ArrayLike) -> Floats:
    marks = np.unique(merge_close(as_times(at, "at").ravel()))
    if not len(marks) or not np.isfinite(marks).all():
        raise ValueError(f"at must hold one or more finite times, but is {marks.tolist()}.")
    return marks


def _covariate_names(table: pd.DataFrame, roles: dict[str, Any]) -> list:
    for role, name in roles.items():
        if name is not None and not (isinstance(name, Hashable) and name in table.columns):
            given = repr(name) if isinstance(name, Hashable) else f"a {type(name).__name__}"
            raise ValueError(
                f"{role} must name a column of visits, but is {given}. "
                f"The columns are {list(table.columns)}."
            )
    if not len(table):
        raise ValueError("visits has no rows.")
    names = [name for name in table.columns if name not in roles.values()]
    if LANDMARK in names:
        raise ValueError(f"visits has a column {LANDMARK!r}, which landmarks adds. Rename it.")
    return names


def _in_order(table: pd.DataFrame, id: Any, seen: Any) -> tuple[pd.DataFrame, Rows, Floats]:
    """The visits by subject and then time, with each one's subject number and time."""
    refuse(table[id], table[id].isna(), "must say whose visit it is", "Mend or drop the row.")
    when = _numbers(table[seen])
    refuse(table[seen], ~np.isfinite(when), "must be a finite number", "Mend or drop the row.")
    subject, when = pd.factorize(table[id], sort=True)[0], merge_close(when)
    order = np.lexsort((when, subject))
    table, subject, when = table.iloc[order], subject[order], when[order]
    refuse(
        table[seen],
        np.append(False, (subject[1:] == subject[:-1]) & (when[1:] == when[:-1])),
        "must differ between the visits of one subject",
        "Which of them is the latest? Merge them into one row.",
    )
    return table, subject, when


def _check_one_outcome(time: pd.Series, event: pd.Series, end: Floats, is_last: np.ndarray) -> None:
    """Refuse earlier rows that contradict the last, whose outcome would silently overrule them."""
    stop, happened = _numbers(time), _numbers(event) > 0
    refuse(
        time,
        stop > rounded_up(end),
        "must not be later than in the subject's last visit",
        "It is the end of follow-up, or of the row's period, counted from the same start as seen.",
    )
    # The event of the last visit, as each of that subject's rows sees it.
    ends_in_event = happened[is_last][np.cumsum(is_last) - is_last]
    refuse(
        event,
        happened & (~ends_in_event | (stop < just_before(end))),
        "must mark no event before the subject's last row",
        "A subject can have one event. Drop their rows after it, or give each spell its own id.",
    )


def _numbers(column: pd.Series) -> Floats:
    """The cells as numbers, and NaN where they are none."""
    if column.infer_objects().dtype.kind in "mM":
        raise ValueError(
            f"Column {column.name!r} holds dates or durations, not numbers. Count from each "
            "subject's start, as in (date - start) / pd.Timedelta(days=1)."
        )
    return pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
