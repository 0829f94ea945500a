"""Decide what each of a user's other columns is, and read it as that."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survlib.analysis.reading.cells import (
    Spelling,
    counts_dates,
    looks_like_dates,
    shared_unit,
    spread,
)
from survlib.analysis.reading.tables import as_text
from survlib.covariates import MAX_CATEGORIES
from survlib.refusals import refuse

SUBJECT = "patient|subject|participant|person|customer|client|user|member|account|serial|device"
ID_NAME = (
    r"(?i:(^|[\W_])(id|uuid|mrn|u?subjid|patid|pid)$"
    rf"|^(id|({SUBJECT})[\W_]*(id)?)[\W_]*(no|nr|num|number|code|key)?\W*$"
    rf"|^id[\W_]*({SUBJECT})$)|[a-z]I[dD]$"
)
#: What pandas, R and our reader call a table's row labels.
INDEX_NAME = r"(?i)column 1|unnamed: 0|index|row.?(names?|no|number)?"
DATE_NAME = r"(?i)date|stamp|(^|[\W_])dt($|[\W_])|[\W_](at|on)$"
FREE_TEXT = "it looks like names or free text"
IDENTIFIER = "it looks like an identifier"
DATES = "it looks like dates, which often give the outcome away"


@dataclass(frozen=True)
class Column:
    """How one column was read, so that another file's can be read alike.

    Attributes
    ----------
    kind
        "numbers", "dates" or "labels".
    unit
        What stood beside the numbers, if anything.
    labels
        The labels as the first file most often spells them; None if spelling tells them apart.
    """

    kind: str
    unit: str = ""
    labels: Sequence[str] | None = None

    def read(self, cells: pd.Series, spelling: Spelling) -> pd.Series:
        """The cells as floats (dates as years) or as categories, with blanks as NaN."""
        if self.kind == "labels":
            labels = spelling.labels(cells)
            return labels if self.labels is None else respell(labels, self.labels)
        if self.kind == "dates":
            (dates,) = spelling.dates([cells])
            return 1970 + (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=365.2425)
        if (plain := spelling.plain_numbers(cells)) is not None:
            return plain
        if (unit := shared_unit(cells)) not in ("", self.unit):
            raise ValueError(f"Column {cells.name!r} is in {unit!r} here, but was not in training.")
        numbers = spelling.numbers(cells)
        advice = (
            "Mend the cell, or add --missing WORD if it means a blank, --categorical COL if the "
            "column holds labels, or --drop COL."
        )
        refuse(cells, numbers.isna() & ~spelling.blank(cells), "holds numbers", advice)
        return numbers


@dataclass(frozen=True)
class Reading:
    """How the first file's covariates were read. A file of new subjects is read the same way."""

    columns: dict[str, Column]
    decimal: str

    def read(self, cells: pd.DataFrame, spelling: Spelling) -> pd.DataFrame:
        """The covariates, in the first file's order."""
        X = {name: column.read(cells[name], spelling) for name, column in self.columns.items()}
        return pd.DataFrame(X, cells.index)


def learn_column(cells: pd.Series, spelling: Spelling, as_labels: bool = False) -> Column:
    """Whether cells hold numbers, dates or labels. Stray words leave numbers numbers."""
    if as_labels:
        return Column("labels")
    if cells.dtype.kind in "biufm" or spelling.plain_numbers(cells) is not None:
        return Column("numbers")
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        filled = spread(cells[~spelling.blank(cells)])
        if looks_like_dates(filled):
            return Column("dates")
        numbers = spelling.numbers(filled)
        words = as_text(filled[numbers.isna()])
        if numbers.count() >= len(words) or numbers.nunique() > words.nunique():
            return Column("numbers", shared_unit(cells))
    return Column("labels", labels=spelling.labels(cells).value_counts().index)


def respell(labels: pd.Series, like: Sequence[str]) -> pd.Series:
    """Write each label as its first likeness in ``like``: "male." and "MALE" are both "Male"."""

    def key(label: str) -> str:
        return unicodedata.normalize("NFKC", label).casefold().rstrip(".")

    first = {key(label): label for label in reversed(like)}
    spelled = {label: first.get(key(label), label) for label in labels.cat.categories}
    return labels.map(spelled, na_action="ignore").astype("category")


def is_identifier(cells: pd.Series) -> bool:
    """Whether a column has the name of an identifier, and too many values to be a set of labels."""
    if not re.search(ID_NAME, str(cells.name)):
        return False
    filled = as_text(cells)[lambda text: text != ""]
    return filled.nunique() > min(MAX_CATEGORIES, len(filled) / 5)


def useless(values: pd.Series) -> str:
    """Why a column can teach a model nothing about other subjects; empty if it can."""
    distinct, filled = values.nunique(), values.count()
    if distinct + (filled < len(values)) < 2:
        return "it is the same in every row" if filled else "it is empty"
    if isinstance(values.dtype, pd.CategoricalDtype):
        return FREE_TEXT if distinct > max(10, filled / 2) else ""
    name, numbers = str(values.name), values.to_numpy()
    steps = np.diff(np.sort(numbers))
    counter = filled >= 10 and (steps >= 1).all() and (steps % 1 == 0).all()
    if counter and (np.mean(steps == 1) >= 0.75 or re.fullmatch(INDEX_NAME, name)):
        return "it looks like a row number"
    return DATES if counts_dates(numbers, serial=bool(re.search(DATE_NAME, name))) else ""


def wild_value(values: pd.Series) -> str:
    """Where a number lies twenty times as far from the median as any other; empty if none does."""
    numbers = values.to_numpy()
    filled = numbers[~np.isnan(numbers)]
    if len(filled) <= 5:
        return ""
    distance = abs(numbers - np.median(filled))
    distinct = np.unique(distance[~np.isnan(distance)])
    if len(distinct) <= 5 or distinct[-1] <= 20 * distinct[-2]:
        return ""
    row = np.nanargmax(distance)
    return f"row {values.index[row]} has {numbers[row]:g}, far from every other value"


def describe(values: pd.Series) -> str:
    """A few words on a column's contents, for the reader to check against the file."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        common = [label[:80] for label in values.value_counts().index[:4]]
        return f"{values.nunique():,} labels: {', '.join(common)}" + ", …" * (values.nunique() > 4)
    numbers = values.to_numpy()[values.notna().to_numpy()]
    if not len(numbers):
        return "empty"
    return f"{numbers.min():.6g} to {numbers.max():.6g}, median {np.median(numbers):.6g}"
