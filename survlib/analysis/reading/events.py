"""What the codes in the event column mean: no event, the event, or one that competes with it."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from survlib.analysis.options import Options
from survlib.analysis.reading.cells import Spelling, without_zero_fraction
from survlib.analysis.reading.tables import as_text
from survlib.refusals import refuse

YES, NO = {"1", "true", "t", "yes", "y"}, {"0", "false", "f", "no", "n"}
#: Beside a named event, these codes can only mean that follow-up ended without one.
NO_EVENT = NO | {"alive", "censored", "lost", "lost to follow-up", "active", "running"}
#: In a column with such a name, 1 is as likely to mean "no event".
INVERTED = r"cens|alive|surviv|activ|living|retain|event.?free"
#: The code of an empty cell, which the user may name like any other.
BLANK = "blank"
MAX_CAUSES = 8


@dataclass(frozen=True)
class EventCodes:
    """The meaning of each code in the first file. A file of new subjects must use the same.

    Attributes
    ----------
    censored
        The codes that mean no event.
    causes
        For each other code, the kind of event that it stands for.
    focus
        The kind that the user asked about, where others compete with it.
    """

    censored: frozenset[str]
    causes: dict[str, str]
    focus: str | None = None

    @property
    def compete(self) -> bool:
        """Whether there are several kinds of event."""
        return len(set(self.causes.values())) > 1

    def read(self, codes: pd.Series) -> pd.DataFrame:
        """Columns ``event`` (1, 0, or NaN where it is blank) and, if kinds compete, ``cause``."""
        known = codes.isin([*self.censored, *self.causes])
        advice = "Use the codes of the first file."
        refuse(codes, ~known & (codes != BLANK), "must hold a known code", advice)
        table = pd.DataFrame({"event": codes.isin(self.causes).astype(float).where(known)})
        return table.assign(cause=codes.astype(object).map(self.causes)) if self.compete else table


def event_codes(cells: pd.DataFrame, options: Options, spelling: Spelling) -> pd.Series:
    """Each row's code. An end date, or a time with no + after it, may itself be the event."""
    column = cells[options.event]
    blank = spelling.blank(column)
    if options.event in options.end or options.event in options.time:
        happened = ~blank & ~as_text(column).str.endswith("+").astype(bool)
        return happened.map({True: "1", False: "0"})
    codes = _normalise(column)
    named = _normalise([*options.event_value, *options.censored])
    return codes.mask(blank & ~codes.isin(named), BLANK)


def learn_codes(codes: pd.Series, options: Options) -> EventCodes:
    """Decide what each code means, or ask where the file and the options leave that open."""
    if options.event in options.end or options.event in options.time:
        return EventCodes(frozenset("0"), {"1": "event"})
    counts, name = codes.value_counts(), repr(codes.name)
    wanted, censored = set(_normalise(options.event_value)), set(_normalise(options.censored))
    for code in sorted((wanted | censored) - set(counts.index)):
        raise ValueError(f"Column {name} never has {code!r}, only {listing(counts)}.")
    for code in sorted(wanted & censored):
        raise ValueError(f"{code!r} is given to both --event-value and --censored.")
    others = set(counts.index) - wanted - censored - {BLANK}

    if not wanted and not censored:
        if not others <= YES | NO or re.search(INVERTED, options.event, re.IGNORECASE):
            odd = codes[~codes.isin([*YES, *NO, BLANK])]
            where = f" (row {odd.index[0]} has {odd.iloc[0]!r})" if len(odd) else ""
            raise ValueError(
                f"Column {name} holds {listing(counts)}. Which means that the event "
                f"happened{where}? Say so with --event-value. If there are several kinds of "
                "event, name the codes that mean none after --censored."
            )
        return EventCodes(frozenset(NO), dict.fromkeys(YES, "event"))
    if not censored:
        if len(others) > 1 and not others <= NO_EVENT:
            raise ValueError(
                f"Column {name} also holds {listing(counts[counts.index.isin(others)])}. Which of "
                "these mean only that follow-up ended, with the event still possible? Name them "
                "after --censored. The others then compete: they are events that rule yours out, "
                "and taking them for censoring would overstate its risk. If none competes, add "
                f"--censored {shlex.join(sorted(others)[:20])}"
            )
        censored, others = others, set()

    label = " or ".join(sorted(wanted))
    causes = dict.fromkeys(wanted, label) | {code: code for code in others}
    if len(set(causes.values())) > MAX_CAUSES:
        raise ValueError(
            f"Column {name} has {len(others)} other codes, {listing(counts[sorted(others)])}, and "
            f"at most {MAX_CAUSES} kinds of event can compete. Give the rare ones one code."
        )
    return EventCodes(frozenset(censored), causes, label if wanted and others else None)


def listing(counts: pd.Series) -> str:
    """The commonest values, with their numbers of rows."""
    shown = [f"{str(value)[:40]!r} ({count:,})" for value, count in counts.iloc[:8].items()]
    return ", ".join(shown) + f" and {len(counts) - 8:,} more" * (len(counts) > 8)


def _normalise(values: Iterable[str]) -> pd.Series:
    """Codes that are alike for "Dead" and "dead.", and for 1, 1.0 and 1,0."""
    column = values if isinstance(values, pd.Series) else pd.Series(list(values), dtype=object)
    index, distinct = pd.factorize(as_text(column))
    codes = without_zero_fraction(distinct.to_series().str.lower().str.removesuffix("."))
    return codes.replace("", BLANK).iloc[index].set_axis(column.index).rename(column.name)
