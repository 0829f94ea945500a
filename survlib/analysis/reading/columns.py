"""Decide what each of a user's other columns is, and read it as that."""

import re
import unicodedata

import numpy as np
import pandas as pd

from survlib.analysis.reading.cells import Spelling, counts_dates, looks_like_dates, refuse, spread
from survlib.analysis.reading.tables import as_text
from survlib.covariates import MAX_CATEGORIES

SUBJECT = "patient|subject|participant|person|customer|client|user|member|account|serial|device"
ID_NAME = (
    r"(?i:(^|[\W_])(id|uuid|mrn|u?subjid|patid|pid)$"
    rf"|^(id|({SUBJECT})[\W_]*(id)?)[\W_]*(no|nr|num|number|code|key)?\W*$"
    rf"|^id[\W_]*({SUBJECT})$)|[a-z]I[dD]$"
)
#: What pandas, R and our reader call a table's row labels.
INDEX_NAME = r"(?i)column 1|unnamed: 0|index|row.?(names?|no|number)?"
IDENTIFIER = "it looks like an identifier"
DATES = "it looks like dates, which often give the outcome away"


def kind_of(column: pd.Series, spelling: Spelling) -> str:
    """Whether a column holds numbers, dates or labels. Stray words leave numbers numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "labels"
    if column.dtype.kind in "biufm":
        return "numbers"
    column = spread(column[~spelling.blank(column)])
    if looks_like_dates(column):
        return "dates"
    numbers = spelling.numbers(column)
    words = as_text(column[numbers.isna()])
    numeric = numbers.count() >= len(words) or numbers.nunique() > words.nunique()
    return "numbers" if numeric else "labels"


def read_column(column: pd.Series, kind: str, spelling: Spelling) -> pd.Series:
    """The column as floats (dates as years) or as categories, with blanks as NaN."""
    if kind == "labels":
        return spelling.labels(column)
    if kind == "dates":
        (dates,) = spelling.dates([column])
        return 1970 + (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=365.2425)
    numbers = spelling.numbers(column)
    advice = (
        "Mend the cell, or add --missing WORD if it means a blank, --categorical COL if the "
        "column holds labels, or --drop COL."
    )
    refuse(column, numbers.isna() & ~spelling.blank(column), "holds numbers", advice)
    return numbers


def respell(labels: pd.Series, like: pd.Series) -> pd.Series:
    """Write each label as ``like`` most often does: "male." and "MALE" are both "Male"."""

    def key(label: str) -> str:
        return unicodedata.normalize("NFKC", label).casefold().rstrip(".")

    commonest = {key(label): label for label in like.value_counts(ascending=True).index}
    spelled = {label: commonest.get(key(label), label) for label in labels.cat.categories}
    return labels.map(spelled, na_action="ignore").astype("category")


def useless(values: pd.Series) -> str:
    """Why a column can teach a model nothing about other subjects; empty if it can."""
    distinct, filled = values.nunique(), values.count()
    if values.nunique(dropna=False) < 2:
        return "it is the same in every row" if filled else "it is empty"
    if re.search(ID_NAME, str(values.name)) and distinct > min(MAX_CATEGORIES, filled / 5):
        return IDENTIFIER
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "it looks like names or free text" if distinct > max(10, filled / 2) else ""
    steps = np.diff(np.sort(values))
    counter = filled >= 10 and (steps >= 1).all() and (steps % 1 == 0).all()
    if counter and (np.mean(steps == 1) >= 0.75 or re.fullmatch(INDEX_NAME, str(values.name))):
        return "it looks like a row number"
    return DATES if counts_dates(values) else ""


def wild_value(values: pd.Series) -> str:
    """Where a number lies twenty times as far from the median as any other; empty if none does."""
    distance = (values - values.median()).abs().drop_duplicates().dropna()
    if len(distance) <= 5 or distance.max() <= 20 * distance.nlargest(2).iloc[1]:
        return ""
    row = distance.idxmax()
    return f"row {row} has {values[row]:g}, far from every other value"


def describe(values: pd.Series) -> str:
    """A few words on a column's contents, for the reader to check against the file."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        common = [label[:30] for label in values.value_counts().index[:4]]
        return f"{values.nunique():,} labels: {', '.join(common)}" + ", …" * (values.nunique() > 4)
    return f"{values.min():.6g} to {values.max():.6g}, median {values.median():.6g}"
