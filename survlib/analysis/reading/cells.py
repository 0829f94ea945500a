"""Read cells as numbers, dates or labels. Where they could mean two things, ask."""

import re
from collections.abc import Sequence
from numbers import Number

import numpy as np
import pandas as pd

from survlib.analysis.reading.tables import TEXT, as_text

#: Words that mean "no value" in a column of numbers or dates.
BLANKS = (
    *("", "na", "n/a", "nan", "nat", "null", "missing", "<na>", "\\n", "--", *".-–—?"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
TYPOGRAPHY = str.maketrans("０１２３４５６７８９．−\u00a0\u202f", "0123456789.-  ")
CURRENCY = r"[A-Z]{0,2}[$€£¥₹]|(?:USD|EUR|GBP|CHF)\b"
UNIT = (
    rf"^[-+]?({CURRENCY})? ?[-+]?\d[\d.,]*(?:[ ']\d{{3}}[\d.,]*)*"
    r" ?([%$€£¥₹]|(?:°|[^\W\d])[^\d\s]*(?:/c?m[23])?)?$"
)
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|[eo]m?ber)?"
#: How a date begins, readable or not: day, month and year in some order, or a month and a year.
DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:"
    r"\d{1,4}(?:[-/.]\d\d?[-/.]|\.?[-/ ]?[a-z]{3,9}[-/ ]?)\d{1,4}\b|[a-z]{3,9}\.? \d\d?,? \d{4}"
    rf"|(?:{MONTH}[-/ ]\d\d(?:\d\d)?|(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|\d\d?/(?:19|20)\d\d)$)"
)
ISO = r"\d{4}([-/.]\d\d?[-/.]\d\d?|\d{4})([T ]|$)"
NAMED_MONTHS = [
    spelling.replace("%b", month)
    for spelling in ("%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%d%b%Y", "%b %d, %Y", "%b %d %Y")
    for month in ("%b", "%B")
]
CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def refuse(column: pd.Series, bad: pd.Series, rule: str, advice: str) -> None:
    """Raise an error that names the first bad cell, if there is one."""
    if bad.any():
        value = as_text(column[bad].iloc[:1]).iloc[0]
        found = f"has {value[:60]!r}" if value else "is blank"
        count = f" ({bad.sum():,} such rows)" if bad.sum() > 1 else ""
        raise ValueError(
            f"Column {column.name!r} {rule}, but row {bad.idxmax()} {found}{count}. {advice}"
        )


class Spelling:
    """How one file writes its blanks, numbers and dates.

    Parameters
    ----------
    cells
        The columns that will be used, from which the decimal mark is inferred.
    missing
        More words that mean a blank.
    decimal, date_format
        The decimal mark and a ``strptime`` format, in place of those the file implies.
    usual
        The mark that is decimal in a cell like 1.234, if no other cell settles it.
    """

    def __init__(
        self,
        cells: pd.DataFrame,
        missing: Sequence[str] = (),
        decimal: str | None = None,
        date_format: str | None = None,
        usual: str | None = None,
    ) -> None:
        self.missing = [word.strip().lower() + end for word in missing for end in ("", ".0", ",0")]
        self.date_format = date_format
        self.decimal = decimal or _decimal_mark(cells, usual)

    def blank(self, column: pd.Series) -> pd.Series:
        """Which cells hold no number or date."""
        if column.dtype.kind in "biuf" and not self.missing:
            return column.isna()
        return as_text(column).str.lower().isin([*BLANKS, *self.missing])

    def numbers(self, column: pd.Series) -> pd.Series:
        """Finite floats, and NaN for every other cell. A unit that all cells share is ignored."""
        blank = self.blank(column)
        if column.dtype.kind == "m":
            return column / pd.Timedelta(days=1)
        if column.dtype.kind in "biuf":
            values = column.astype(float)
        else:
            text = _plain(as_text(column)).mask(blank, "")
            if unit := shared_unit(text):
                text = text.str.replace(rf"^([-+]?){re.escape(unit)} ?", r"\1", regex=True)
                text = text.str.removesuffix(unit).str.strip()
            text = text.where(text.str.fullmatch(_number(self.decimal)), "nan")
            text = text.str.replace(f"[^0-9eEna+{self.decimal}-]", "", regex=True)
            values = text.str.replace(",", ".").astype("float64[pyarrow]").astype(float)
            if column.dtype == object:
                typed = _typed(column)
                values[typed] = column[typed].astype(float)
        return values.where(np.isfinite(values) & ~blank)

    def labels(self, column: pd.Series) -> pd.Series:
        """Text as categories. "NA" and "None" stay labels: they may be a region or a treatment."""
        text = as_text(column).astype("category")
        spelled = pd.Series(text.cat.categories, text.cat.categories).str.normalize("NFC")
        spelled = without_zero_fraction(spelled)
        spelled = spelled.mask(spelled.str.lower().isin(["", *self.missing]))
        return text.map(spelled.astype(object)).astype("category")

    def dates(self, columns: Sequence[pd.Series]) -> list[pd.Series]:
        """Columns of dates, NaT where blank. They share one order of day and month."""
        texts = [as_text(column).mask(self.blank(column), "") for column in columns]
        distinct = pd.Index(pd.concat(texts).unique())
        distinct = distinct[distinct.str.contains(r"\d")]
        options = [[self.date_format]] if self.date_format else map(_formats, ("%d/%m", "%m/%d"))
        best, *others = sorted((_stamps(distinct, f) for f in options), key=lambda s: -s.count())
        for column, text in zip(columns, texts, strict=True):
            advice = (
                "Write whole dates with four-digit years, as in 2024-01-31, or give their "
                "spelling, as in --date-format %d/%m/%y. For durations, use --time."
            )
            unread = (text != "") & ~text.isin(best.dropna().index)
            refuse(column, unread, "must hold dates", advice)
            for other in (other for other in others if other.count() == best.count()):
                mark = re.search(r"[-/.]|$", "".join(distinct[other != best][:1]))
                day, month = (f.replace("/", mark[0] if mark else "") for f in ("%d/%m/", "%m/%d/"))
                advice = f"Which comes first? Add --date-format {day}%Y or --date-format {month}%Y."
                unclear = text.isin(distinct[other != best])
                refuse(column, unclear, "must show which is the day and which the month", advice)
        return [best.reindex(text).set_axis(text.index) for text in texts]


def spread(column: pd.Series) -> pd.Series:
    """At most 2,000 evenly spaced cells: enough to tell what a column is, whatever its length."""
    return column.iloc[:: 1 + len(column) // 2_000]


def without_zero_fraction(codes: pd.Series) -> pd.Series:
    """Make 1.0 and 1,0 the code 1: one blank is enough for a program to write them so."""
    return codes.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)


def looks_like_dates(column: pd.Series) -> bool:
    """Whether most filled cells are dates, in any spelling."""
    if column.dtype.kind in "biufm":
        return False
    text = as_text(column)
    return bool(text.str.match(DATE, case=False).sum() > (~text.str.lower().isin(BLANKS)).sum() / 2)


def counts_dates(values: pd.Series) -> bool:
    """Whether numbers are dates: as 20240131, or a spreadsheet's or Unix time in 1990 to 2040.

    Examples
    --------
    >>> [counts_dates(pd.Series(range(start, start + 20))) for start in (45_000, 20_240_101, 60)]
    [True, True, False]
    """
    values = values.dropna().drop_duplicates()
    if len(values) < 10:
        return False
    if values.between(1900_01_01, 2100_01_01).all():
        return bool(((values // 100 % 100).between(1, 12) & (values % 100).between(1, 31)).all())
    since_1970 = (values - 25_569, values / 86_400, values / 86_400_000)
    return any((days / 365.25).between(20, 70).all() for days in since_1970)


def shared_unit(column: pd.Series) -> str:
    """The currency, per cent sign or unit beside nearly every number, if there is one."""
    text = as_text(column.dropna().head(1000))
    text = text[~text.str.lower().isin(BLANKS)]
    if not text.str.contains(r"[^\d.,+-]").any():  # far quicker than what follows
        return ""
    parts = _plain(text).str.extract(UNIT)
    units = parts.iloc[:, 0].fillna("") + parts.iloc[:, 1].fillna("")
    shares = units.value_counts(normalize=True)
    return shares.index[0] if len(shares) and shares.iloc[0] >= 0.9 else ""


def _number(mark: str) -> str:
    """A number with this decimal mark, its thousands grouped by the other mark or by spaces."""
    group = ",.".replace(mark, "")
    whole = rf"[1-9][0-9]{{0,2}}([{group} '][0-9]{{3}})+|[0-9]+"
    return rf"[+-]?(({whole})([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][+-]?[0-9]+)?"


def _plain(text: pd.Series) -> pd.Series:
    """Typographic digits, spaces and minus signs as their plain forms."""
    if (odd := text.str.contains("[^ -~]")).any():
        text = text.mask(odd, text[odd].str.translate(TYPOGRAPHY))
    return text


def _typed(column: pd.Series) -> pd.Series:
    return column.map(lambda cell: isinstance(cell, Number)).astype(bool)


def _decimal_mark(cells: pd.DataFrame, usual: str | None) -> str:
    """The mark that more cells need. A file with only the likes of 1,234 does not say."""
    votes, unclear = {".": 0, ",": 0}, []
    for _, column in cells.items():
        if column.dtype == object:
            column = column[~_typed(column)]
        if column.dtype not in (object, TEXT):
            continue
        column = spread(column[as_text(column).str.contains("[.,]")])
        text = _plain(as_text(column)).str.replace(
            rf"^[-+]?(?:{CURRENCY}) ?|[^\d]+(?:/c?m[23])?$", "", regex=True
        )
        point, comma = (text.str.fullmatch(_number(mark)).astype(bool) for mark in ".,")
        votes["."] += (point & ~comma).sum()
        votes[","] += (comma & ~point).sum()
        doubtful = text.str.contains(f"[{'.,'.replace(usual or ' ', '')}]")
        unclear.append((column, point & comma & doubtful))
    if votes["."] != votes[","]:
        return max(votes, key=votes.__getitem__)
    for column, both in unclear:
        advice = "Is that a fraction or thousands? Add --decimal point or --decimal comma."
        refuse(column, both, "must show its decimal mark", advice)
    return usual or "."


def _formats(order: str) -> list[str]:
    return [*(f"{order}/%Y".replace("/", mark) for mark in "/.-"), *NAMED_MONTHS]


def _stamps(texts: pd.Index, formats: Sequence[str]) -> pd.Series:
    """Each text's moment in UTC: by these formats, with or without a clock, or else as ISO."""
    stamps = pd.Series(pd.NaT, texts, "datetime64[ns, UTC]")
    # Databases write "never" as the year 9999, which is later than pandas can hold.
    texts = texts.str.replace(r"\b9999\b", "2200", regex=True)
    iso = texts.str.match(ISO) & (len(formats) > 1)
    clocks = CLOCKS if "%M" not in formats[0] else [""]
    for spelling in (day + clock for clock in clocks for day in formats):
        left = stamps.isna() & ~iso
        stamps[left] = pd.to_datetime(texts[left], format=spelling, errors="coerce", utc=True)
    left = stamps.isna() & texts.str.match(ISO)
    stamps[left] = pd.to_datetime(texts[left], format="ISO8601", errors="coerce", utc=True)
    return stamps
