"""Subjects with several rows: finding them, and telling what the rows stand for.

Rows may be *spells* of one life, each from an entry to a time; *visits*, which all carry the
subject's final outcome; or *separate* lives, such as two eyes. Each needs its own analysis.
"""

import shlex

import numpy as np
import pandas as pd

from survlib.analysis.options import Options
from survlib.analysis.reading.cells import Spelling
from survlib.crossfit import subject_numbers
from survlib.refusals import refuse

#: A pattern counts if it holds in this share of the cases.
NEARLY_ALL = 0.9
MIN_SUBJECTS, MAX_CANDIDATES, MAX_WITNESSES = 10, 10, 50
SEPARATE = "If each row is a life of its own, as with two eyes, add --separate-rows."


def subjects_of(table: pd.DataFrame) -> np.ndarray:
    """A number for each row's subject. Rows without an id are subjects of their own."""
    ids = table["id"].str.lower().replace("", pd.NA) if "id" in table else None
    return subject_numbers(ids, len(table))


def last_rows(table: pd.DataFrame) -> pd.Series:
    """Whether each row is its subject's latest."""
    order = _in_order(table)
    return ~order["subject"].duplicated(keep="last").reindex(table.index)


def visits_as_spells(table: pd.DataFrame, typed: pd.Series, notes: list[str]) -> pd.DataFrame:
    """Turn each visit into a spell that lasts until the next, or to the end of follow-up."""
    outcome = table.filter(["time", "event", "cause"]).groupby(subjects_of(table))
    differs = (outcome.transform("nunique") > 1).any(axis=1)
    advice = "With --visit, each row carries the final outcome. For start/stop rows use --entry."
    refuse(typed[table.index], differs, "must give one outcome for each subject", advice)

    seen, end = table["visit"], table["time"]
    too_late = (seen > end) | (table["event"] & (seen == end) & (end > 0))
    if too_late.any():
        notes.append(f"Visits at or after the event or the end were skipped: {too_late.sum():,}.")
    table = table[~too_late]
    visits = table.assign(subject=subjects_of(table)).sort_values("visit", kind="stable")
    entry = visits["visit"].clip(lower=0)
    following = entry.groupby(visits["subject"]).shift(-1)
    return table.drop(columns="visit").assign(
        entry=entry, time=following.fillna(visits["time"]), event=table["event"] & following.isna()
    )


def layout_of(
    table: pd.DataFrame, cells: pd.DataFrame, options: Options, spelling: Spelling
) -> str:
    """How to analyse a table's rows, or an error that names the option that is needed.

    "single": one row a subject. "separate": several lives a subject. "history": unbroken spells
    of one life. "episodes": spells with gaps between them, or with several events.
    """
    rows = _in_order(table)
    later = rows["subject"].duplicated()
    if not later.any():
        return "single"
    if options.separate_rows:
        return "separate"
    before = rows.shift()[later].astype({"event": bool})
    rows = rows[later]
    if "entry" in table:
        overlap = rows["entry"] < before["time"] - _rounding(table)
        if overlap.any():
            advice = f"Spells of one subject must not overlap. Mend the cell. {SEPARATE}"
            typed = cells[options.entry or options.visit].loc[rows.index]
            refuse(typed, overlap, "must not be before the subject's previous row ends", advice)
        gaps = rows["entry"] > before["time"] + _rounding(table)
        return "episodes" if gaps.any() or before["event"].any() else "history"

    events = rows["event"] | before["event"]
    same = (rows["time"] == before["time"]) & (rows["event"] == before["event"])
    if events.any() and same[events].mean() >= NEARLY_ALL:
        raise ValueError(
            f"The rows of each subject in {options.id!r} share one outcome, as repeated visits do, "
            "so each would count as another subject. Name the column that says when each visit "
            f"was, with --visit COL, or keep only each subject's first row. {SEPARATE}"
        )
    # Of separate lives, the one that ends sooner is the likelier to end in an event.
    if (~same & events).sum() >= 5 and before["event"][~same & events].mean() <= 1 - NEARLY_ALL:
        _ask_for_entry(options, _start_column(cells, before["time"], options, spelling) or "COL")
    if start := _start_column(cells, before["time"], options, spelling):
        _ask_for_entry(options, start)
    return "separate"


def hidden_identifier(X: pd.DataFrame, table: pd.DataFrame) -> tuple[str, str] | None:
    """A column whose repeated values seem to name subjects, with the evidence.

    Rows that share a subject agree in ways that other rows do not: in their time of event, or in
    several covariates that are fixed for life.
    """
    codes = {name: pd.factorize(column)[0] for name, column in X.items() if _could_name(column)}
    repeating = [name for name in codes if MIN_SUBJECTS <= codes[name].max() + 1 < len(X)]
    event, time = table["event"].to_numpy(), table["time"]
    for name in sorted(repeating, key=lambda name: -codes[name].max())[:MAX_CANDIDATES]:
        first, second = _pairs_that_share(codes[name])
        if len(first) < MIN_SUBJECTS:
            continue
        with_event = event[first] | event[second]
        if with_event.sum() >= MIN_SUBJECTS and _agree(time, first[with_event], second[with_event]):
            return name, "rows that share a value of it share their time of event"
        others = X.drop(columns=name).iloc[:, :MAX_WITNESSES]
        fixed = [
            other
            for other, column in others.items()
            if _agree(column, first, second) and not _is_formula(column, X[name])
        ]
        if len(fixed) >= 2 and len(others[fixed].drop_duplicates()) > codes[name].max() / 4:
            return name, f"rows that share a value of it share their {fixed[0]!r} and {fixed[1]!r}"
    return None


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    """The rows by subject, and within each by time."""
    rows = table.assign(subject=subjects_of(table))
    return rows.sort_values([key for key in ("subject", "entry", "time") if key in rows])


def _rounding(table: pd.DataFrame) -> float:
    return 1e-9 * table["time"].max()


def _start_column(
    cells: pd.DataFrame, previous: pd.Series, options: Options, spelling: Spelling
) -> str:
    """The column, if any, that repeats the time at which the subject's previous row ended."""
    previous = previous.head(200)
    for name, column in cells.drop(columns=options.role_columns).loc[previous.index].items():
        if (spelling.numbers(column) == previous).mean() >= NEARLY_ALL:
            return str(name)
    return ""


def _ask_for_entry(options: Options, start: str) -> None:
    raise ValueError(
        f"The rows of each subject in {options.id!r} look like successive spells of one life. "
        "Counting each from time zero would overstate survival. Name the column that says when "
        f"each row starts, with --entry {shlex.quote(start)}. {SEPARATE}"
    )


def _could_name(column: pd.Series) -> bool:
    """Whether a column holds labels or whole numbers."""
    return column.dtype.kind != "f" or not (column.to_numpy() % 1 > 0).any()


def _pairs_that_share(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row that repeats a code, paired with the row before it that has that code."""
    order = np.argsort(codes, kind="stable")
    shared = (codes[order][1:] == codes[order][:-1]) & (codes[order][1:] >= 0)
    return order[:-1][shared], order[1:][shared]


def _agree(column: pd.Series, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether paired rows differ in a column twenty times less often than any two rows do."""
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    differ_by_chance = 1 - ((np.bincount(codes[first]) / len(first)) ** 2).sum()
    return differ_by_chance > 0.3 and np.mean(codes[first] != codes[second]) < differ_by_chance / 20


def _is_formula(column: pd.Series, key: pd.Series) -> bool:
    """Whether a column follows a numeric key smoothly, as an age group or a square follows age."""
    if key.dtype.kind != "f":
        return False
    along = column.groupby(key, observed=True).first().dropna()
    if column.dtype.kind == "f" and along.nunique() > 2:
        steps = np.sign(along.diff().dropna())
        along = steps[steps != 0]
    changes = (along.to_numpy()[1:] != along.to_numpy()[:-1]).sum()
    return bool(changes <= max(along.nunique() - 1, key.nunique() / 20))
