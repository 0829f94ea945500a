"""Find columns that may give the outcome away: recorded after follow-up began, or computed from it.

A model that uses one scores well and predicts nothing. But no test can tell such a leak from a
strong predictor. So only an exact relation to the outcome is *certain*; every other sign raises a
*doubt*, which the user settles. Each sign is one function, which returns its evidence in words, or
an empty string.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr, betainc, ndtri

from survlib.outcome import Floats, Target

MAX_ROWS = 20_000
#: A sign must be rarer than this by chance, over all the columns together.
CHANCE = 1e-3
#: Doubt starts where one column explains this share of who had the event, or of when.
WHO, WHEN = 1 / 3, 0.6
#: Doubt starts where both hazards move by this much, on the log scale, per standard deviation.
LEAN = 0.25
#: Doubt starts where a column explains this share of the trace of a later record.
GOES_WITH = 0.2
MAX_LABELS, MAX_ANCHORS, MAX_PAIRS = 50, 300, 20


class Leaks(NamedTuple):
    """Column names, each with its evidence."""

    certain: dict[str, str]
    doubtful: dict[str, str]


class FollowUp:
    """The outcome, in the forms that the signs need."""

    def __init__(self, y: Target, columns: int) -> None:
        self.event, self.time = y["event"], y["time"]
        self.length = y["time"] - y["entry"] if "entry" in (y.dtype.names or ()) else y["time"]
        self.clocks = [self.time] if (self.length == self.time).all() else [self.time, self.length]
        self.event_surprise = _surprise(self.length, self.event)
        self.censoring_surprise = _surprise(self.length, ~self.event)
        self.event_ranks = _standard_ranks(self.length[self.event])
        self.chance = CHANCE / columns


class Values:
    """One column, in the forms that the signs need.

    Attributes
    ----------
    numbers
        The values, with NaN for blanks; for labels, arbitrary numbers.
    groups
        A code for each label, or for each of a few numbers. Many numbers fall into three groups:
        the blanks, the commonest value (often a zero), and the rest.
    """

    def __init__(self, column: pd.Series) -> None:
        self.ordered = column.dtype.kind == "f"
        self.codes, self.distinct = pd.factorize(column)
        self.filled = self.codes >= 0
        self.numbers = column.to_numpy() if self.ordered else self.codes.astype(float)
        self.groups, self.names = self.codes + 1, ["a blank"]
        self.many = len(self.distinct) > (10 if self.ordered else len(column) / 2)
        if self.many:
            commonest = np.bincount(self.codes[self.filled]).argmax()
            self.groups = np.where(self.codes == commonest, 1, 2) * self.filled
            self.names += [self._name(self.distinct[commonest]), "any other value"]
            if np.sum(self.groups == 1) < 10:
                self.groups, self.names = 1 * self.filled, ["a blank", "a value"]
        else:
            self.names += map(self._name, self.distinct)

    def _name(self, value: float | str) -> str:
        return f"the value {value:g}" if self.ordered else f"the label {str(value)[:30]!r}"


def find_leaks(X: pd.DataFrame, y: Target, left_out: pd.DataFrame | None = None) -> Leaks:
    """The columns of ``X`` that certainly give the outcome away, and those that may.

    ``left_out`` holds columns of later records, as numbers. One that goes with them is in doubt.

    Examples
    --------
    >>> from survlib import target
    >>> y = target(time=range(1, 41), event=[1, 0] * 20)
    >>> find_leaks(pd.DataFrame({"cause": pd.Categorical(["heart", None] * 20)}), y).certain
    {'cause': 'it tells exactly which rows had the event'}
    """
    rows = _sample(y["event"])
    X, follow_up = X.iloc[rows], FollowUp(y[rows], max(X.shape[1], 1))
    columns = {name: Values(column) for name, column in X.items()}
    later = {} if left_out is None else {n: Values(c) for n, c in left_out.iloc[rows].items()}
    leaks = Leaks({}, {})
    for name, values in columns.items():
        if evidence := is_the_event(values, follow_up) or is_the_time(values, follow_up):
            leaks.certain[name] = evidence
        elif evidence := next(filter(None, (sign(values, follow_up) for sign in SIGNS)), ""):
            leaks.doubtful[name] = evidence

    suspects = {name: columns.pop(name) for name in [*leaks.certain, *leaks.doubtful]}
    traces = _traces(suspects | later, follow_up)
    for name, values in columns.items():
        if evidence := goes_with(values, traces):
            leaks.doubtful[name] = evidence
    numbers = [name for name in columns if columns[name].many and columns[name].ordered]
    leaks.doubtful.update(pairs_that_give_the_time(X[numbers], follow_up))
    return leaks


# Exact relations


def is_the_event(values: Values, follow_up: FollowUp) -> str:
    """Its labels, its blanks or a threshold part the events from the censored rows, without fail.

    A strong predictor can do that only if nobody is censored while events still occur.
    """
    event, length = follow_up.event, follow_up.length
    if event.sum() < 10 or np.sum(length[~event] < np.quantile(length[event], 0.9)) < 5:
        return ""
    apart = not np.intersect1d(values.groups[event], values.groups[~event]).size
    if values.ordered and values.filled.all():
        these, those = values.numbers[event], values.numbers[~event]
        apart = apart or these.min() > those.max() or these.max() < those.min()
    few_groups = len(values.names) <= len(event) / 5
    return "it tells exactly which rows had the event" if apart and few_groups else ""


def is_the_time(values: Values, follow_up: FollowUp) -> str:
    """Sorting the events by it puts them in order of time, over twenty values or more."""
    rows = values.filled & follow_up.event
    if not values.ordered or len(np.unique(values.numbers[rows])) < 20:
        return ""
    for clock in follow_up.clocks:
        time = clock[rows]
        if len(np.unique(time)) < 20:
            continue
        for numbers in (values.numbers[rows], -values.numbers[rows]):
            if (np.diff(time[np.lexsort((time, numbers))]) >= 0).all():
                return "it rises or falls with the time of the event, without exception"
    return ""


# Signs of doubt


def repeats_the_time(values: Values, follow_up: FollowUp) -> str:
    """It often equals the time, in some unit, as the time to a second outcome does."""
    if share := _equal_to_time(values, follow_up).mean():
        return f"it matches the time in {share:.0%} of the rows, as a second outcome would"
    return ""


def ends_with_follow_up(values: Values, follow_up: FollowUp) -> str:
    """It hardly ever exceeds the time, though it often would by chance: a time of relapse, say."""
    if not (values.ordered and values.many):
        return ""
    numbers, length = values.numbers[values.filled], follow_up.length[values.filled]
    by_chance = np.searchsorted(np.sort(length), numbers).mean() / len(length)
    if _far_too_few(np.sum(numbers > length), len(length), by_chance, follow_up.chance):
        return "it stays within the length of follow-up, as the time of a later record would"
    return ""


def one_sided(values: Values, follow_up: FollowUp) -> str:
    """It has a value that hardly any censored row has, or that hardly any event has."""
    size = np.bincount(values.groups)
    for side, words in [(follow_up.event, "had the event"), (~follow_up.event, "are censored")]:
        others = np.bincount(values.groups, ~side).astype(int)
        rare = _far_too_few(others, size, np.mean(~side), follow_up.chance / len(size))
        for group in np.flatnonzero(rare):
            count = size[group] - others[group]
            return f"{count:,} of the {size[group]:,} rows with {values.names[group]} {words}"
    return ""


def grows_with_follow_up(values: Values, follow_up: FollowUp) -> str:
    """It goes with long follow-up among events and censored rows alike, as a count of visits does.

    Prognosis bears on when the event comes, and the date of entry on when watching stops. Little
    that is known at the start bears on both in the same direction.
    """
    scores = [values.groups == group for group in range(min(len(values.names), MAX_LABELS))]
    if values.ordered and values.many:
        scores.append(np.where(values.filled, values.numbers, np.nan))
    elif values.ordered:
        scores = [values.filled, values.numbers]
    for score in scores:
        ranks = _standard_ranks(score)
        event = _lean(ranks, follow_up.event_surprise, follow_up.event, follow_up.chance)
        censoring = _lean(ranks, follow_up.censoring_surprise, ~follow_up.event, follow_up.chance)
        if event * censoring > 0:
            return "it goes with the length of follow-up, in censored rows as well as in events"
    return ""


def too_strong(values: Values, follow_up: FollowUp) -> str:
    """It explains more of the outcome, alone, than all of a study's covariates usually do."""
    event = follow_up.event
    if (share := _explained(values, event.astype(float), follow_up.chance)) >= WHO:
        return f"alone, it explains {share:.0%} of which rows had the event"
    if (share := _explained(values, follow_up.event_ranks, follow_up.chance, event)) >= WHEN:
        return f"alone, it explains {share:.0%} of the order of the events"
    return ""


SIGNS = (repeats_the_time, ends_with_follow_up, one_sided, grows_with_follow_up, too_strong)


def goes_with(values: Values, traces: Mapping[str, np.ndarray]) -> str:
    """It tells where a later record was made, as a relapse flag does for the time to relapse."""
    for words, trace in traces.items():
        if _explained(values, trace.astype(float), CHANCE) >= GOES_WITH:
            return f"it goes with whether {words}"
    return ""


def pairs_that_give_the_time(numbers: pd.DataFrame, follow_up: FollowUp) -> dict[str, str]:
    """Two columns whose difference or ratio tracks the time, such as the ages at start and end.

    Together they must leave under a quarter of the variance of the events' times unexplained, and
    under a third of what the better one leaves.
    """
    rows = follow_up.event if follow_up.event.sum() >= 20 else np.ones(len(numbers), bool)
    rows = rows & (follow_up.length > 0)
    x, time = numbers.to_numpy(float)[rows], follow_up.length[rows]
    found: dict[str, str] = {}
    if len(time) < 20 or x.shape[1] < 2:
        return {}
    logs = np.log(np.where(x > 0, x, np.nan))
    for table, goal in [(x, time), (logs, np.log(time))]:
        for pair in _likeliest_pairs(table, goal):
            known = ~np.isnan(table[:, pair]).any(axis=1)
            if known.sum() < 20 or np.ptp(goal[known]) == 0:
                continue
            both = _unexplained(table[known][:, pair], goal[known])
            alone = min(_unexplained(table[known][:, [one]], goal[known]) for one in pair)
            pair_chance = follow_up.chance / x.shape[1]
            if both < min(1 / 4, alone / 3) and both ** ((known.sum() - 3) / 2) < pair_chance:
                for one, other in (pair, pair[::-1]):
                    words = f"with {numbers.columns[other]!r}, it gives {1 - both:.0%} of the time"
                    found.setdefault(numbers.columns[one], words)
    return found


def _sample(event: np.ndarray) -> np.ndarray:
    """The rows to test: all, or a random choice with enough events."""
    order = np.random.default_rng(0).permutation(len(event))
    thousand_events = np.searchsorted(np.cumsum(event[order]), 1000) + 1
    return np.sort(order[: max(MAX_ROWS, thousand_events)])


def _far_too_few(count: Any, trials: Any, rate: float, chance: float) -> Any:
    """Whether a count is under a twentieth of what the rate gives, and not by chance."""
    return (count <= trials * rate / 20) & (bdtr(count, trials, rate) < chance)


def _equal_to_time(values: Values, follow_up: FollowUp) -> np.ndarray:
    """The rows where a column is the time in some unit, if they are many and varied; else none."""
    numbers, none = values.numbers, np.zeros(len(values.numbers), bool)
    if not (values.ordered and values.many):
        return none
    for time in follow_up.clocks:
        # Both outcomes end together in the rows that had neither.
        censored = ~follow_up.event & (time > 0) & (numbers > 0)
        units = [1, np.median(numbers[censored] / time[censored])] if censored.any() else [1]
        for unit in units:
            same = np.isclose(numbers, unit * time, rtol=0.005, atol=0)
            # A few shared values are no sign: contracts of 12 and 24 months do end at 12 and 24.
            if same.mean() > 0.15 and len(np.unique(time[same])) >= 20:
                low, high = np.quantile(time[same], [0.1, 0.9])
                if high > 1.2 * low:
                    return same
    return none


def _traces(columns: Mapping[str, Values], follow_up: FollowUp) -> dict[str, np.ndarray]:
    """For columns of later records, the rows where something was recorded, with words for that."""
    traces = {}
    for name, values in columns.items():
        traces[f"{name!r} matches the time"] = _equal_to_time(values, follow_up)
        traces[f"{name!r} is filled in"] = values.filled
    # Whatever goes with the event itself is a predictor, and has been judged as one.
    event = follow_up.event
    return {
        words: trace
        for words, trace in traces.items()
        if min(trace.sum(), (~trace).sum()) >= 10 and 0 < np.mean(trace == event) < 1
    }


def _surprise(time: Floats, happened: np.ndarray) -> Floats:
    """Whether each row ended this way, less the number of such ends expected of it by then.

    These are the martingale residuals, with Nelson and Aalen's hazard.
    """
    _, step, leaving = np.unique(time, return_inverse=True, return_counts=True)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    return happened - np.cumsum(np.bincount(step, happened) / at_risk)[step]


def _lean(ranks: Floats, surprise: Floats, happened: np.ndarray, chance: float) -> float:
    """Roughly the log hazard ratio per standard deviation; zero if it is small or may be chance."""
    score = ranks @ surprise
    variance = max(ranks**2 @ (happened - surprise), ranks**2 @ happened, 1)
    lean = score / max(happened.sum(), 1)
    # Two leans are needed, so each may be as likely as the square root of the chance.
    clear = abs(score) > -ndtri(np.sqrt(chance) / 4) * np.sqrt(variance)
    return float(lean) if clear and abs(lean) >= LEAN else 0.0


def _standard_ranks(values: np.ndarray) -> Floats:
    """Ranks with mean 0 and variance 1. Ties share a rank, and blanks take the middle one."""
    filled = ~np.isnan(values)
    _, place, ties = np.unique(values[filled], return_inverse=True, return_counts=True)
    ranks = np.zeros(len(values))
    ranks[filled] = (np.cumsum(ties) - ties / 2)[place] - filled.sum() / 2
    return ranks / (np.sqrt(np.mean(ranks**2)) or 1) if len(ranks) else ranks


def _explained(
    values: Values, goal: Floats, chance: float, rows: np.ndarray | None = None
) -> float:
    """The share of the goal's variance that a column explains; zero if that may be chance.

    The goal is fitted by its mean in each of the column's groups, or in each tenth of its numbers.
    """
    if len(goal) < 10 or np.ptp(goal) == 0:
        return 0.0
    rows = np.ones(len(goal), bool) if rows is None else rows
    groups = values.groups[rows]
    if values.ordered and values.many:
        numbers, filled = values.numbers[rows], values.filled[rows]
        below = np.searchsorted(np.sort(numbers), numbers)
        groups = np.where(filled, 1 + min(10, len(goal) // 5) * below // len(goal), 0)
    size = np.bincount(groups)
    means = np.bincount(groups, goal) / np.maximum(size, 1)
    fitted, free = np.count_nonzero(size) - 1, len(goal) - np.count_nonzero(size)
    left = np.mean((goal - means[groups]) ** 2) / goal.var()
    if min(fitted, free) < 1 or betainc(free / 2, fitted / 2, min(left, 1)) > chance:
        return 0.0
    return 1 - left * (len(goal) - 1) / free


def _likeliest_pairs(x: Floats, goal: Floats) -> list[list[int]]:
    """The pairs of columns that add most to each other's fit of the goal, by their correlations.

    So that the work grows only linearly, one of each pair is among the 300 best single columns.
    """
    z = np.column_stack([goal, x])
    z = np.nan_to_num(z - np.nansum(z, axis=0) / np.maximum(np.isfinite(z).sum(axis=0), 1))
    z /= np.maximum(np.linalg.norm(z, axis=0), 1e-300)
    alone, z = z[:, 0] @ z[:, 1:], z[:, 1:]
    anchors = np.argsort(-abs(alone))[:MAX_ANCHORS]
    between = z[:, anchors].T @ z
    gain = (alone - between * alone[anchors, None]) ** 2 / np.maximum(1 - between**2, 1e-12)
    best = np.argsort(-gain.max(axis=1))[:MAX_PAIRS]
    return [[anchors[row], gain[row].argmax()] for row in best]


def _unexplained(x: Floats, goal: Floats) -> float:
    """The share of the goal's variance that a straight-line fit leaves."""
    x, goal = x - x.mean(axis=0), goal - goal.mean()
    x = x / np.maximum(abs(x).max(axis=0), 1e-300)
    return float(np.sum((goal - x @ np.linalg.lstsq(x, goal)[0]) ** 2) / np.sum(goal**2))
