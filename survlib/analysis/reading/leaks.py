"""Find columns that give the outcome away: recorded after the event, or computed from it.

A model that uses one scores well and predicts nothing. No test can know when a column was
recorded, so these look for relations too exact to be prognosis.
"""

import numpy as np
import pandas as pd

from survlib.outcome import Floats, Target

MAX_ROWS = 20_000
#: The share of the event indicator's variance, and the correlation with time, that are too much.
EXPLAINED, CORRELATED = 0.8, 0.97
#: Prognosis bears on when the event comes, not on when watching stops. So this lower correlation
#: is too much if it holds both among the events and among the censored rows.
ACCUMULATED = 0.85


def find_leaks(X: pd.DataFrame, y: Target) -> dict[str, str]:
    """Each column that gives the outcome away, and how.

    Examples
    --------
    >>> from survlib import target
    >>> y = target(time=range(1, 21), event=[1, 0] * 10)
    >>> find_leaks(pd.DataFrame({"cause": pd.Categorical(["heart", None] * 10)}), y)
    {'cause': 'it tells which rows had the event'}
    """
    rows = np.random.default_rng(0).permutation(len(X))
    # Events come first, up to half the sample, so that rare ones are not lost.
    events = rows[y["event"][rows]][: MAX_ROWS // 2]
    rows = np.append(events, rows[~y["event"][rows]][: MAX_ROWS - len(events)])
    X, y = X.iloc[rows], y[rows]
    at_risk = y["time"] - y["entry"] if "entry" in (y.dtype.names or ()) else y["time"]
    clocks = [y["time"]] if (at_risk == y["time"]).all() else [y["time"], at_risk]
    leaks = {}
    for name, column in X.items():
        if _tells_event(column, y["event"], at_risk):
            leaks[name] = "it tells which rows had the event"
        elif any(_tells_time(column, y["event"], time) for time in clocks):
            leaks[name] = "it rises or falls with the time almost exactly"
        elif abs(_growth(column, y["event"], at_risk)) >= ACCUMULATED:
            leaks[name] = "it follows the length of follow-up closely, in censored rows too"
        elif _repeats_time(column, y["time"]):
            leaks[name] = "it often equals the time, as a second outcome would"
    numbers = X.drop(columns=list(leaks)).select_dtypes("number")
    terms = _add_up_to(numbers, at_risk)
    factors = _multiply_to(numbers.drop(columns=terms), at_risk)
    # Of a total and its rate, the one that grows with follow-up came later.
    totals = [name for name in factors if _growth(X[name], y["event"], at_risk) > 0.6]
    leaks |= {name: _together(name, terms) for name in terms}
    leaks |= {name: _together(name, factors) for name in (totals if len(totals) == 1 else factors)}
    return leaks


def _together(name: str, parts: list[str]) -> str:
    others = ", ".join(repr(other) for other in parts if other != name)
    return f"together with {others or 'the other columns'} it gives the time"


def _tells_event(column: pd.Series, event: np.ndarray, at_risk: Floats) -> bool:
    rate, blank = event.mean(), column.isna().to_numpy()
    if min(event.sum(), (~event).sum()) < 5:
        return False
    group = pd.factorize(column, use_na_sentinel=False)[0]
    numeric = not isinstance(column.dtype, pd.CategoricalDtype)
    if many := numeric and column.nunique() > 10:
        # If a threshold parts events from censored rows, it lies at one of these two ranks.
        ordered = np.sort(column[~blank])
        cuts = np.sort(
            ordered[np.clip([event.sum() - 1, -event.sum()], -len(ordered), len(ordered) - 1)]
        )
        sides = np.searchsorted(cuts, column, "left") + np.searchsorted(cuts, column, "right")
        group = pd.factorize(np.where(blank, -1, sides))[0]
    size, events = np.bincount(group), np.bincount(group, event)
    unexplained = (events * (1 - events / size)).sum() / max(len(event) - len(size), 1)
    if len(size) <= len(event) / 2 and unexplained < (1 - EXPLAINED) * rate * (1 - rate):
        return True
    # Filled in only after an event, though not after every one: a cause of death.
    filled = (~blank).sum()
    if filled > event.sum() / 5 and event[~blank].mean() >= 0.99 and rate**filled < 1e-9:
        return True
    # A value that rules the event out, such as "alive" where the event is one cause of death.
    group = blank.astype(int) if many else group
    share = np.bincount(group, at_risk) / (at_risk.sum() or 1)
    never = np.bincount(group, event) == 0
    return bool((never & (share > 0.3) & (share * event.sum() > 20)).any())


def _tells_time(column: pd.Series, event: np.ndarray, time: Floats) -> bool:
    for rows in (column.notna().to_numpy(), column.notna().to_numpy() & event):
        values, ranks = column[rows], pd.Series(time[rows]).rank().to_numpy()
        if rows.sum() < 10 or values.nunique() < 2 or np.ptp(ranks) == 0:
            continue
        codes = pd.factorize(values)[0]
        if values.nunique() <= min(50, rows.sum() / 5):
            # Bands of the time, such as whole years, are exact without being well correlated.
            ends = pd.Series(ranks).groupby(codes).agg(["min", "max", "size"]).sort_values("min")
            apart = (ends["min"].to_numpy()[1:] > ends["max"].to_numpy()[:-1]).all()
            if apart and rows.sum() - ends["size"].max() >= 10:
                return True
        if values.dtype.kind == "f" and abs(np.corrcoef(values.rank(), ranks)[0, 1]) >= CORRELATED:
            return True
    return False


def _growth(column: pd.Series, event: np.ndarray, time: Floats) -> float:
    """The rank correlation with the time that holds both among events and among censored rows.

    It is high for a total that grows while the subject is followed: visits, mileage, payments.
    """
    if column.dtype.kind != "f":
        return 0.0
    pairs = pd.DataFrame({"value": column.to_numpy(), "time": time})
    both = [pairs[rows].corr("spearman", min_periods=30).iloc[0, 1] for rows in (event, ~event)]
    return min(both, key=abs) if both[0] * both[1] > 0 else 0.0


def _repeats_time(column: pd.Series, time: Floats) -> bool:
    """The time to another event, such as relapse, which ends with follow-up if none came."""
    if column.dtype.kind != "f":
        return False
    same = column.to_numpy() == time
    # A few shared values are no sign: contracts of 12 and 24 months do end at 12 and 24.
    return same.mean() > 0.2 and len(np.unique(time[same])) >= 20


def _add_up_to(numbers: pd.DataFrame, time: Floats) -> list[str]:
    """Columns of which the time is a weighted sum, such as the ages at start and at end."""
    return list(_exact_weights(numbers, time).index)


def _multiply_to(numbers: pd.DataFrame, time: Floats) -> list[str]:
    """Columns whose product or ratio is the time, such as total and monthly charges."""
    numbers, time = numbers[time > 0], time[time > 0]
    powers = _exact_weights(np.log(numbers.where(numbers > 0)), np.log(time))
    # Other powers may be a law of physics, as between stress and a metal's life.
    return list(powers.index) if len(powers) > 1 and np.allclose(abs(powers), 1, 0.15) else []


def _exact_weights(numbers: pd.DataFrame, goal: Floats) -> pd.Series:
    """The main weights of a linear fit to ``goal``, if it is nearly exact where they are known."""
    none, used = pd.Series(dtype=float), numbers.columns[:0]
    for _ in range(2):  # blanks blur the first fit, but it shows whose blanks to avoid
        known = numbers[used].notna().all(axis=1).to_numpy()
        x, t = numbers[known].fillna(numbers.median()), goal[known]
        x = x.loc[:, x.std() > 0]
        rows, columns = x.shape
        if columns < 2 or rows < 3 * columns + 10 or np.ptp(t) == 0:
            return none
        z, t = ((x - x.mean()) / x.std()).to_numpy(), t - t.mean()
        fit = np.linalg.lstsq(z, t)[0]
        used = x.columns[abs(fit) > abs(fit).max() / 4]
        if numbers[used].notna().all(axis=None):
            break
    exact = ((t - z @ fit) ** 2).sum() / (rows - columns - 1) <= (1 - CORRELATED**2) * t.var()
    return (fit / x.std())[used] if exact else none
