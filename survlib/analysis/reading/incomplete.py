"""Rows that lack part of their outcome.

Leaving them out is harmless only if they are like the other rows. Most often they are not: a blank
date of death, or a blank in a column headed "died", marks exactly the survivors.
"""

import shlex

import pandas as pd

from survlib.analysis.options import Options
from survlib.analysis.reading.cells import Spelling, looks_like_dates
from survlib.refusals import refuse

SKIP = (
    "Fill it in. If the blanks have nothing to do with the outcome, --skip-incomplete leaves "
    "such rows out."
)


def complete_rows(
    cells: pd.DataFrame,
    subjects: pd.DataFrame,
    options: Options,
    spelling: Spelling,
    cautions: list[str],
) -> pd.Series:
    """The rows that have a whole outcome. Others are refused, unless they may be skipped."""
    event = subjects["event"]
    blank = subjects.filter(["event", "time", "entry", "visit"]).isna()
    incomplete = blank.any(axis=1)
    if not incomplete.any():
        return ~incomplete

    if not (event == 0).any():
        advice = "If a blank means that the event has not happened, add --censored blank."
        refuse(cells[options.event], blank["event"], "must be filled in", advice)
    for role, names in options.roles.items():
        names = [name for name in names if name in cells]
        if not names:
            continue
        # A blank start or end date leaves the time blank.
        lacking = blank.get("time" if role in ("start", "end") else role, False)
        lacking = lacking & cells[list(names)].apply(spelling.blank).all(axis=1)
        if not lacking.any():
            continue
        advice = SKIP
        if lost := _lost_side(event, lacking):
            advice = f"Leaving these rows out would bias every curve: they hold {lost}. "
            advice += _remedy(cells, lacking, role, event, options, spelling)
        if lost or not options.skip_incomplete:
            refuse(cells[names[0]], lacking, "must be filled in", advice)

    skipped = event[incomplete]
    cautions.append(
        f"Rows left out for an incomplete outcome: {len(skipped):,} of {len(event):,} "
        f"({(skipped == 1).sum():,} with an event, {(skipped == 0).sum():,} censored, "
        f"{skipped.isna().sum():,} unknown). The curves are biased if they differ from the others."
    )
    return ~incomplete


def _lost_side(event: pd.Series, lacking: pd.Series) -> str:
    """The censored rows or the events, if a fifth more of those than of the others is lacking."""
    censored, events = (lacking[event == side].sum() for side in (0, 1))
    gap = censored / max((event == 0).sum(), 1) - events / max((event == 1).sum(), 1)
    if abs(gap) <= 0.2:
        return ""
    count, side, words = (censored, 0, "censored rows") if gap > 0 else (events, 1, "events")
    return f"{count:,} of the {(event == side).sum():,} {words}"


def _remedy(
    cells: pd.DataFrame,
    lacking: pd.Series,
    role: str,
    event: pd.Series,
    options: Options,
    spelling: Spelling,
) -> str:
    """Where the missing values may be found: in a second column, or in the day of the export."""
    if role not in ("time", "end"):
        return "Fill them in."
    agreement = {}
    for name, column in cells.drop(columns=options.role_columns, errors="ignore").items():
        filled = ~spelling.blank(column)
        if filled[lacking].mean() < 0.9:
            continue
        # Any date may be an end date, but of numbers only those that fill just these blanks.
        share = (filled == lacking).mean()
        if role == "end":
            fits = looks_like_dates(column)
        else:
            fits = share > 0.9 and spelling.numbers(column[lacking]).count() > 0
        if fits:
            agreement[name] = share
    other = shlex.quote(str(max(agreement, key=agreement.__getitem__))) if agreement else "COL"
    advice = (
        f"If another column says when their follow-up ended, name both: "
        f"--{role} {shlex.join(options.roles[role])} {other}"
    )
    if role == "end" and options.as_of is None and (event[lacking] == 0).any():
        return f"If they are still at risk, give the date of the export with --as-of. {advice}"
    return advice
