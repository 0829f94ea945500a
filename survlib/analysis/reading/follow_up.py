"""The outcome of a user's table: its times, dates and event codes."""

import re

import pandas as pd

from survlib.analysis.options import Options
from survlib.analysis.reading.cells import Spelling, looks_like_dates, refuse, without_zero_fraction
from survlib.analysis.reading.tables import as_text

YES, NO = {"1", "true", "t", "yes", "y"}, {"0", "false", "f", "no", "n"}
#: In a column with such a name, 1 is as likely to mean "no event".
INVERTED = r"cens|alive|surviv|activ|living|retain|event.?free"
MEND = "Mend or delete the row."


def read_events(
    column: pd.Series, options: Options, spelling: Spelling, notes: list[str]
) -> pd.Series:
    """True where the event was observed. Adds a caution if other kinds of event are censored."""
    if options.event == options.end:
        return ~spelling.blank(column)
    codes = _codes(column)
    wanted = set(_codes(pd.Series(options.event_value, dtype=object)))
    refuse(column, spelling.blank(column) & ~codes.isin(wanted), "must be filled in", MEND)
    counts = codes.value_counts()
    if not wanted:
        if not set(counts.index) <= YES | NO or re.search(INVERTED, options.event, re.IGNORECASE):
            odd = ~codes.isin(YES | NO)
            where = f" (row {odd.idxmax()} has {codes[odd].iloc[0]!r})" if odd.any() else ""
            raise ValueError(
                f"Column {column.name!r} holds {listing(counts)}. Which means that the event "
                f"happened{where}? Say so with --event-value."
            )
        wanted = YES
    if len(censored := counts[~counts.index.isin(wanted)]) > 1 and not set(censored.index) <= NO:
        notes.append(
            f"The codes {listing(censored)} all count as censored. If one is a competing event, "
            "the curves are cause-specific: one minus survival overstates incidence, since it "
            "supposes that nothing else can happen first."
        )
    return codes.isin(wanted)


def check_event_values(column: pd.Series, options: Options, event: pd.Series) -> None:
    """In training data, every value named as an event must occur, and some must be observed."""
    counts = _codes(column).value_counts()
    for value in _codes(pd.Series(options.event_value, dtype=object)):
        if value not in counts:
            raise ValueError(f"Column {column.name!r} never has {value!r}, only {listing(counts)}.")
    if not event.any():
        raise ValueError(
            f"Column {column.name!r} has no events: 1 means observed and 0 censored. "
            "If it is the other way round, add --event-value 0."
        )


def read_times(
    cells: pd.DataFrame,
    roles: dict[str, str],
    event: pd.Series,
    as_of: str | None,
    spelling: Spelling,
    cautions: list[str],
) -> pd.DataFrame:
    """Column ``event``, and ``time`` and ``entry`` where ``roles`` names columns that give them."""
    columns = {role: cells[name] for role, name in roles.items() if role not in ("event", "id")}
    dated = [r for r in columns if r in ("start", "end") or looks_like_dates(columns[r])]
    if dated and "start" not in dated:
        raise ValueError(
            f"Column {roles[dated[0]]!r} holds dates, so it needs a start date beside it. "
            "Give --start and --end in place of --time."
        )
    times = pd.DataFrame(index=cells.index)
    for role in sorted(columns.keys() - dated):
        times[role] = spelling.numbers(columns[role])
        refuse(columns[role], times[role].isna(), "must hold numbers", MEND)
    if dated:
        dates = dict(zip(dated, spelling.dates([columns[role] for role in dated]), strict=True))
        if "end" in dates and as_of is not None:
            dates["end"], event = _close(dates, event, as_of, columns["start"], cautions)
        for role in dated:
            hint = " If the row is still at risk, give the date of the export with --as-of."
            advice = MEND + hint * (role == "end" and as_of is None)
            refuse(columns[role], dates[role].isna(), "must hold dates", advice)
            refuse(columns[role], _placeholder(dates[role]), "must hold real dates", advice)
            if role != "start":
                days = (dates[role] - dates["start"]) / pd.Timedelta(days=1)
                times["time" if role == "end" else role] = days
    if "entry" in dated:
        # Whoever was observed from before the start was observed from the start.
        times["entry"] = times["entry"].clip(lower=0)
    for role, values in times.items():
        rule = "must not be negative" if role in columns else f"must not precede {roles['start']!r}"
        refuse(columns.get(role, columns.get("end")), values < 0, rule, MEND)
    return times.assign(event=event)


def listing(counts: pd.Series) -> str:
    """The commonest values, with their numbers of rows."""
    shown = [f"{str(value)[:40]!r} ({count:,})" for value, count in counts.iloc[:8].items()]
    return ", ".join(shown) + f" and {len(counts) - 8:,} more" * (len(counts) > 8)


def _codes(column: pd.Series) -> pd.Series:
    """Event codes, alike for "Dead" and "dead.", and for 1, 1.0 and 1,0."""
    index, distinct = pd.factorize(as_text(column))
    codes = without_zero_fraction(distinct.to_series().str.lower().str.removesuffix("."))
    return codes.iloc[index].set_axis(column.index)


def _close(
    dates: dict[str, pd.Series], event: pd.Series, as_of: str, start: pd.Series, cautions: list[str]
) -> tuple[pd.Series, pd.Series]:
    """The end dates and events once the study is closed on the day ``as_of``.

    Counting later events, when later survival went unrecorded, would bias every curve.
    """
    day, end = _as_of(as_of), dates["end"]
    next_day = day + pd.Timedelta(days=1)
    refuse(start, dates["start"] >= next_day, f"must not be after --as-of {as_of}", MEND)
    if (later := end >= next_day).any():
        cautions.append(
            f"End dates after --as-of {as_of} count as censored on that day: "
            f"{later.sum():,} rows, {(later & event).sum():,} of them with an event."
        )
    # Whoever started during that day is censored at their start.
    closing = dates["start"].where(dates["start"] > day, day)
    return end.mask(later | (end.isna() & ~event), closing), event & ~later


def _placeholder(dates: pd.Series) -> pd.Series:
    """Rows with a date such as 1900-01-01 or 2099-12-31 that lies decades from all others."""
    year, turn = dates.dt.year, dates.dt.dayofyear.isin([1, 364, 365, 366])
    usual = turn & ((year <= 1904) | (year == 1970) | (year >= 2049))
    others = year[~usual]
    return usual & ((year < others.min() - 20) | (year > others.max() + 20))


def _as_of(text: str) -> pd.Timestamp:
    if pd.isna(date := pd.to_datetime(text, format="%Y-%m-%d", errors="coerce", utc=True)):
        raise ValueError(f"--as-of must be a date such as 2024-01-31, not {text!r}.")
    return date
