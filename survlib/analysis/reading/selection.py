"""Choose the covariates. A column is left out, or used, or in doubt until the user says which."""

import shlex
from typing import NamedTuple

import numpy as np
import pandas as pd

from survlib.analysis.options import Options
from survlib.analysis.reading.cells import Spelling
from survlib.analysis.reading.columns import (
    DATES,
    FREE_TEXT,
    IDENTIFIER,
    Column,
    Reading,
    is_identifier,
    learn_column,
    useless,
)
from survlib.analysis.reading.leaks import find_leaks
from survlib.analysis.reading.repeats import hidden_identifier
from survlib.analysis.reading.tables import as_text
from survlib.outcome import Target

AS_ASKED = "as asked"


class Selection(NamedTuple):
    """The covariates, how they were read, and why each other column is left out."""

    X: pd.DataFrame
    reading: Reading
    left_out: dict[str, str]
    notes: list[str]
    cautions: list[str]


def select_covariates(
    cells: pd.DataFrame, subjects: pd.DataFrame, y: Target, options: Options, spelling: Spelling
) -> Selection:
    """Read the columns that have no role in the outcome. Raise if any is in doubt."""
    vouched = {*options.keep, *options.use}
    X, columns, left_out, notes = _read_columns(cells, options, spelling)
    leaks = find_leaks(X, y, _later_records(cells, left_out, spelling))

    cautions = []
    for name, evidence in leaks.certain.items():
        if name in vouched:
            cautions.append(f"{name!r} is used as asked, although {evidence}.")
        else:
            left_out[name] = f"it gives the outcome away: {evidence}"
            cautions.append(
                f"{name!r} was left out because it gives the outcome away: {evidence}. If it is "
                "really known at the start, name it after --keep."
            )
    X = X.drop(columns=[name for name in X if name in left_out])
    notes += [
        f"{name!r} is used as asked, although {evidence}."
        for name, evidence in leaks.doubtful.items()
        if name in vouched
    ]

    questions = []
    if options.id is None and (repeated := _repeated_subjects(cells, X, subjects, left_out)):
        name, evidence = repeated
        problem = f"Column {name!r} may name subjects that have several rows: {evidence}."
        advice = f"add --id {shlex.quote(name)}, so that no subject is both trained and scored on."
        if options.use or name in options.drop or name in options.keep:
            cautions.append(f"{problem} If so, the scores are too good: {advice}")
        else:
            questions.append(f"{problem} If so, {advice} If not, give it to --drop or --keep.")
    if doubtful := {name: why for name, why in leaks.doubtful.items() if name not in vouched}:
        questions.append(_question(doubtful, [name for name in X if name not in doubtful]))
    if questions:
        raise ValueError("\n".join(questions))
    reading = Reading({name: columns[name] for name in X}, spelling.decimal)
    return Selection(X, reading, left_out, notes, cautions)


def _read_columns(
    cells: pd.DataFrame, options: Options, spelling: Spelling
) -> tuple[pd.DataFrame, dict[str, Column], dict[str, str], list[str]]:
    """The columns that could be covariates, how each was read, why others cannot, and notes."""
    X, columns, left_out, notes = {}, {}, {}, []
    vouched = {*options.keep, *options.use}
    for name, typed in cells.items():
        if name in options.drop or (options.use and name not in vouched):
            left_out[name] = AS_ASKED
            continue
        if name not in vouched and is_identifier(typed):
            left_out[name] = IDENTIFIER
            continue
        column = learn_column(typed, spelling, as_labels=name in options.categorical)
        if name not in vouched and column.kind == "dates":
            left_out[name] = DATES
            continue
        values = column.read(typed, spelling)
        if name not in vouched and (why := useless(values)):
            left_out[name] = why
            continue
        X[name], columns[name] = values, column
        if column.labels is not None and values.nunique() < len(column.labels):
            notes.append(
                f"In {name!r}, labels that differ only in letter case or a full stop were merged. "
                "To keep them apart, name it after --categorical."
            )
        if column.unit:
            notes.append(f"In {name!r}, the {column.unit!r} beside each number was ignored.")
    return pd.DataFrame(X, index=cells.index), columns, left_out, notes


def _later_records(
    cells: pd.DataFrame, left_out: dict[str, str], spelling: Spelling
) -> pd.DataFrame:
    """Left-out columns that may record something later: dates, and what the user dropped.

    Numbers keep their values. Of anything else, all that matters is where it is filled in.
    """
    records = {}
    for name in [name for name, why in left_out.items() if why in (DATES, AS_ASKED)][:100]:
        filled = np.where(spelling.blank(cells[name]), np.nan, 0.0)
        numbers = spelling.numbers(cells[name]) if left_out[name] == AS_ASKED else np.nan
        records[name] = pd.Series(numbers, cells.index).fillna(pd.Series(filled, cells.index))
    return pd.DataFrame(records, cells.index)


def _repeated_subjects(
    cells: pd.DataFrame, X: pd.DataFrame, subjects: pd.DataFrame, left_out: dict[str, str]
) -> tuple[str, str] | None:
    """A column that seems to name subjects who have several rows, with the evidence."""
    unused: dict[str, pd.Series] = {}
    for name in [
        name for name, why in left_out.items() if why in (IDENTIFIER, FREE_TEXT, AS_ASKED)
    ]:
        labels = as_text(cells[name]).replace("", pd.NA)
        if left_out[name] == IDENTIFIER and labels.dropna().duplicated().any():
            return name, "it has the name of an identifier, and some of its values repeat"
        if len(unused) < 100:
            unused[name] = labels.astype("category")
    return hidden_identifier(pd.concat([X, pd.DataFrame(unused, X.index)], axis=1), subjects)


def _question(doubtful: dict[str, str], clean: list[str]) -> str:
    """Every doubtful column with its evidence, and the options to paste for either answer."""
    names = shlex.join(doubtful)
    lines = [
        "Was each of these columns known when follow-up began? One that was recorded later would "
        "make the scores look good and the predictions worthless, and the data cannot tell it "
        "from a strong predictor.",
        *(f"  {name!r}: {evidence}." for name, evidence in doubtful.items()),
        "Give each to --drop if it came later, or to --keep if it was known. For all of them:",
        f"  --drop {names}",
        f"  --keep {names}",
    ]
    if 0 < len(clean) <= 30:
        lines += ["Or name the covariates outright:", f"  --use {shlex.join(clean)}"]
    return "\n".join(lines)
