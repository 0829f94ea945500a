"""How long each row of a user's table was followed, from its times or its dates."""

import re
import shlex
from collections.abc import Sequence

import pandas as pd

from survlib.analysis.options import Options
from survlib.analysis.reading.cells import (
    Spelling,
    looks_like_dates,
    looks_like_durations,
    shared_unit,
)
from survlib.analysis.reading.tables import as_text
from survlib.refusals import refuse

MEND = "Mend the cell."
DAY = pd.Timedelta(days=1)
UNITS = ("seconds", "minutes", "hours", "days", "weeks", "months", "years", "cycles", "miles")
PER_DAY = {"seconds": 86_400, "minutes": 1_440, "hours": 24, "days": 1}


def read_times(
    cells: pd.DataFrame,
    events: pd.DataFrame,
    options: Options,
    spelling: Spelling,
    cautions: list[str],
) -> pd.DataFrame:
    """``events`` with ``time``, ``entry`` and ``visit``, for those that ``cells`` can give.

    A blank stays NaN. Any other cell that is no time is refused.
    """
    roles = {
        role: present
        for role, names in options.roles.items()
        if role not in ("event", "id") and (present := [name for name in names if name in cells])
    }
    dated = {
        role: names
        for role, names in roles.items()
        if role in ("start", "end") or any(looks_like_dates(cells[name]) for name in names)
    }
    if dated and "start" not in dated:
        raise ValueError(
            f"Column {next(iter(dated.values()))[0]!r} holds dates, so it needs a start date "
            "beside it. Give --start and --end in place of --time."
        )
    table = (
        _from_dates(cells, events, dated, options, spelling, cautions) if dated else events.copy()
    )
    for role in sorted(roles.keys() - dated.keys()):
        parts = [_lengths(cells[name], role, options, spelling) for name in roles[role]]
        table[role] = _first_filled(parts)
    for name in roles.get("time", []):
        used = _lengths(cells[name], "time", options, spelling) == table["time"]
        advice = "A + marks a censored time. Mend the cell or the event code."
        contradicted = used & _has_plus(cells[name]) & (table["event"] == 1)
        refuse(cells[name], contradicted, "must have no + where the event happened", advice)
    if "entry" in table and "time" in table:
        entry, time = table["entry"], table["time"]
        late = (entry > time) | ((table["event"] == 1) & (entry == time) & (entry > 0))
        refuse(cells[options.entry], late, "must be before the end of follow-up", MEND)
    return table


def time_unit(cells: pd.DataFrame, options: Options) -> str:
    """The unit of time, as the options, the cells or the column's name give it."""
    if options.unit or options.end:
        return options.unit or "days"
    column = cells[options.time[0]]
    if looks_like_durations(column):
        return "days"
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", options.time[0]).lower())
    named = [unit for unit in UNITS if unit in words or unit[:-1] in words[-1:]]
    return shared_unit(_without_plus(column)) or (named[0] if len(named) == 1 else "time units")


def refuse_unnamed_end(cells: pd.DataFrame, options: Options, spelling: Spelling) -> None:
    """Ask before following rows to the --as-of day, if another column may say when they left."""
    answered = [*options.role_columns, *options.drop, *options.keep]
    if options.as_of is None or options.use:
        return
    open_rows = cells[cells[list(options.end)].apply(spelling.blank).all(axis=1)]
    for name, column in open_rows.drop(columns=answered).items():
        if not looks_like_dates(column):
            continue
        try:
            start, date = spelling.dates([open_rows[options.start], column])
        except ValueError:
            continue  # dates that cannot be read cannot be end dates either
        if ((date > start) & (date < _as_of(options.as_of))).mean() > 0.1:
            raise ValueError(
                f"Rows without an end date would count as followed until {options.as_of}, but "
                f"{name!r} has earlier dates for them. If that is when they were last known to be "
                f"event-free, give --end {shlex.join([*options.end, str(name)])}. If you would "
                f"have heard of any event up to that day, add --drop {shlex.quote(str(name))}."
            )


def _first_filled(columns: Sequence[pd.Series]) -> pd.Series:
    first, *others = columns
    for other in others:
        first = first.fillna(other)
    return first


def _has_plus(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "O":
        return pd.Series(False, column.index)
    return as_text(column).str.endswith("+").astype(bool)


def _without_plus(column: pd.Series) -> pd.Series:
    if not (plus := _has_plus(column)).any():
        return column
    bare = as_text(column).str.removesuffix("+").str.strip()
    return column.mask(plus, bare.astype(object)) if column.dtype == object else bare


def _lengths(column: pd.Series, role: str, options: Options, spelling: Spelling) -> pd.Series:
    """A column of times as numbers. Only a visit may come before time zero."""
    values = spelling.numbers(_without_plus(column))
    refuse(column, values.isna() & ~spelling.blank(column), "must hold numbers", MEND)
    refuse(column, (values < 0) & (role != "visit"), "must not be negative", MEND)
    if options.unit and looks_like_durations(column):
        if options.unit not in PER_DAY:
            raise ValueError(
                f"Column {column.name!r} holds durations: --unit is one of {[*PER_DAY]}."
            )
        return values * PER_DAY[options.unit]
    return values


def _from_dates(
    cells: pd.DataFrame,
    events: pd.DataFrame,
    roles: dict[str, list[str]],
    options: Options,
    spelling: Spelling,
    cautions: list[str],
) -> pd.DataFrame:
    """``events`` with the days from the start to each of the other dates."""
    names = [name for names in roles.values() for name in names]
    stamps = dict(zip(names, spelling.dates([cells[name] for name in names]), strict=True))
    dates = {role: _first_filled([stamps[name] for name in roles[role]]) for role in roles}
    typed = {
        role: _first_filled([as_text(cells[n]).where(stamps[n].notna()) for n in roles[role]])
        for role in roles
    }
    table, start = events.copy(), dates["start"]
    if "end" in dates and options.as_of is not None:
        dates["end"], table["event"] = _close(
            dates, table["event"], options.as_of, typed["start"], cautions
        )
    for role, date in dates.items():
        hint = " If the row is still at risk, give the date of the export with --as-of."
        advice = MEND + hint * (role == "end" and options.as_of is None)
        refuse(typed[role], _placeholder(date), "must hold real dates", advice)
    if "end" in dates:
        table["time"] = (dates["end"] - start) / DAY
        refuse(typed["end"], table["time"] < 0, f"must not precede {options.start!r}", MEND)
    if "visit" in dates:
        table["visit"] = (dates["visit"] - start) / DAY
    if "entry" in dates:
        # Whoever was observed from before the start was observed from the start.
        table["entry"] = ((dates["entry"] - start) / DAY).clip(lower=0)
    return table


def _close(
    dates: dict[str, pd.Series], event: pd.Series, as_of: str, start: pd.Series, cautions: list[str]
) -> tuple[pd.Series, pd.Series]:
    """The end dates and events once the study is closed on the day ``as_of``.

    Counting later events, when later survival went unrecorded, would bias every curve.
    """
    day, end = _as_of(as_of), dates["end"]
    advice = "Give the day on which the file was exported, or leave out all who started later."
    refuse(start, dates["start"] >= day + DAY, f"must not be after --as-of {as_of}", advice)
    if (later := end >= day + DAY).any():
        cautions.append(
            f"End dates after --as-of {as_of} count as censored on that day: "
            f"{later.sum():,} rows, {(later & (event == 1)).sum():,} of them with an event."
        )
    # Whoever started during that day is censored at their start.
    closing = dates["start"].where(dates["start"] > day, day)
    return end.mask(later | (end.isna() & (event == 0)), closing), event.mask(later, 0)


def _placeholder(dates: pd.Series) -> pd.Series:
    """Rows with a date such as 1900-01-01 or 2099-12-31 that lies decades from all others."""
    year, turn = dates.dt.year, dates.dt.day_of_year.isin([1, 364, 365, 366])
    usual = turn & ((year <= 1904) | (year == 1970) | (year >= 2049))
    others = year[~usual]
    return usual & ((year < others.min() - 20) | (year > others.max() + 20))


def _as_of(text: str) -> pd.Timestamp:
    if pd.isna(date := pd.to_datetime(text, format="%Y-%m-%d", errors="coerce", utc=True)):
        raise ValueError(f"--as-of must be a date such as 2024-01-31, not {text!r}.")
    return date
