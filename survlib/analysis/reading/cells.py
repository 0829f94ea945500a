"""Read cells as numbers, dates or labels. Where they could mean two things, ask."""

import re
from collections.abc import Sequence
from numbers import Number

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survlib.analysis.reading.tables import TEXT, as_text
from survlib.refusals import refuse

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
#: How a spreadsheet shows a duration, and how Python does.
DURATION = r"(?:(\d+) days?,? )?(\d+):(\d\d):(\d\d(?:\.\d+)?)$"
#: The decimal mark is inferred from at most this many cells.
MAX_VOTES = 200_000
CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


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
        """Finite floats, and NaN for every other cell.

        A unit that all cells share is ignored, and durations such as 36:00:00 become days.
        """
        if (plain := self.plain_numbers(column)) is not None:
            return plain
        blank = self.blank(column)
        if column.dtype.kind in "biuf":
            values = column.astype(float)
        elif looks_like_durations(column):
            parts = as_text(column).str.extract(f"^{DURATION}").astype(float).fillna({0: 0})
            values = parts @ np.array([86_400, 3_600, 60, 1]) / 86_400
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
                values = values.mask(typed, column.where(typed).astype(float))
        return values.where(np.isfinite(values) & ~blank)

    def plain_numbers(self, column: pd.Series) -> pd.Series | None:
        """The column as floats if it holds only bare numbers and blanks, which is quick to try."""
        if column.dtype != TEXT:
            return None
        text = pa.array(column)
        blank = pc.is_in(pc.utf8_lower(text), pa.array([*BLANKS, *self.missing]))
        if self.decimal == ",":
            # A point is then a mark of thousands, and no bare number has one.
            text = pc.replace_substring(pc.replace_substring(text, ".", " "), ",", ".")
        try:
            values = np.array(pc.if_else(blank, None, text).cast(pa.float64()))
        except pa.ArrowInvalid:
            return None
        return None if np.isinf(values).any() else pd.Series(values, column.index, name=column.name)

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
    return _mostly(column, DATE) and not looks_like_durations(column)


def looks_like_durations(column: pd.Series) -> bool:
    """Whether most filled cells are hours, minutes and seconds, perhaps after some days."""
    return _mostly(column, DURATION)


def counts_dates(values: np.ndarray, serial: bool = True) -> bool:
    """Whether numbers are dates, as 20240131 is.

    With ``serial``, so are a spreadsheet's or Unix times in 1990 to 2040, though a column of
    salaries may look the same.

    Examples
    --------
    >>> [counts_dates(np.arange(start, start + 20)) for start in (45_000, 20_240_101, 60)]
    [True, True, False]
    """
    values = np.unique(values[~np.isnan(values)])
    if len(values) < 10:
        return False
    if values[0] >= 1900_01_01 and values[-1] <= 2100_01_01:
        month, day = values // 100 % 100, values % 100
        return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())
    since_1970 = (values - 25_569, values / 86_400, values / 86_400_000)
    return serial and any(days[0] >= 20 * 365 and days[-1] <= 70 * 365 for days in since_1970)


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


def _mostly(column: pd.Series, pattern: str) -> bool:
    if column.dtype.kind in "biuf":
        return False
    text = as_text(column)
    text = spread(text[~text.str.lower().isin(BLANKS)])
    return bool(text.str.match(pattern, case=False).sum() > len(text) / 2)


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
    texts = {
        name: as_text(column[~_typed(column)]) if column.dtype == object else column.astype(TEXT)
        for name, column in cells.items()
        if pd.api.types.is_string_dtype(column.dtype)
    }
    every = pd.concat([pd.Series(dtype=TEXT), *texts.values()], ignore_index=True)
    marked = every[every.str.contains("[.,]", na=False)]
    point, comma = _readings(marked.sample(min(len(marked), MAX_VOTES), random_state=0))
    if (lead := (point & ~comma).sum() - (comma & ~point).sum()) != 0:
        return "." if lead > 0 else ","
    unsettled = f"[{'.,'.replace(usual or ' ', '')}]"
    if marked.str.contains(unsettled).any():
        for text in texts.values():
            text = text[text.str.contains(unsettled, na=False)]
            point, comma = _readings(text)
            advice = "Is that a fraction or thousands? Add --decimal point or --decimal comma."
            refuse(text, point & comma, "must show its decimal mark", advice)
    return usual or "."


def _readings(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Which cells are numbers if the decimal mark is a point, and which if it is a comma."""
    beside = rf"^[-+]?(?:{CURRENCY}) ?|[^\d]+(?:/c?m[23])?$"
    bare = _plain(as_text(text)).str.replace(beside, "", regex=True)
    point, comma = (bare.str.fullmatch(_number(mark)).astype(bool) for mark in ".,")
    return point, comma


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
