"""From a user's file to ``X`` and ``y``, with an account of how every column was used."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from survlib.analysis.checks import check_study, leave_out_leaks
from survlib.analysis.options import Options
from survlib.analysis.reading.cells import Spelling, refuse, shared_unit
from survlib.analysis.reading.columns import (
    DATES,
    IDENTIFIER,
    describe,
    kind_of,
    read_column,
    respell,
    useless,
)
from survlib.analysis.reading.follow_up import (
    MEND,
    check_event_values,
    listing,
    read_events,
    read_times,
)
from survlib.analysis.reading.tables import as_text, find_column, has_column, read_table
from survlib.outcome import Target, target

ROLES = ("time", "start", "end", "event", "entry", "id")
#: For each covariate, its kind and the unit written in its cells.
Kinds: TypeAlias = dict[str, tuple[str, str]]


@dataclass
class Study:
    """A table made ready for models. Frames are indexed by the file's row numbers.

    Attributes
    ----------
    subjects
        Columns ``time`` and ``event``, and ``entry`` and ``id`` if they were named.
    columns
        For each column of the file: its use, what it holds, and its number of blanks.
    notes, cautions
        What was done in reading, and what the reader of the results must keep in mind.
    new_X, new_subjects
        The same for the file of new subjects, with whichever of the columns it has.
    """

    file: str
    options: Options
    subjects: pd.DataFrame
    X: pd.DataFrame
    columns: pd.DataFrame
    notes: list[str]
    cautions: list[str]
    new_X: pd.DataFrame = field(default_factory=pd.DataFrame)
    new_subjects: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def y(self) -> Target:
        """The outcome, as estimators take it."""
        entry = self.subjects["entry"] if self.late_entry else None
        return target(self.subjects["time"], self.subjects["event"], entry)

    @property
    def late_entry(self) -> bool:
        """Whether any subject came under observation after time zero."""
        return "entry" in self.subjects and bool(self.subjects["entry"].any())

    @property
    def groups(self) -> np.ndarray:
        """Each row's subject, as a number."""
        return subject_numbers(self.subjects)

    @property
    def left_out(self) -> pd.Series:
        """Why each unused column was left out."""
        return self.columns["details"][self.columns["use"] == "left out"]

    @property
    def unit(self) -> str:
        """The unit of time, for labels."""
        return self.options.unit or (
            f"units of {self.options.time}" if self.options.time else "days"
        )


def subject_numbers(subjects: pd.DataFrame) -> np.ndarray:
    """A number for each subject. Rows without an id are subjects of their own."""
    own = np.arange(len(subjects))
    if "id" not in subjects:
        return own
    ids = subjects["id"].str.lower()
    return np.where(ids == "", -1 - own, pd.factorize(ids)[0])


def read_study(file: str | Path, **given: Any) -> Study:
    """Read a table, given the fields of ``Options``. A fault in it raises ``ValueError``."""
    options = Options(**given)
    with _naming(file):
        cells, notes, usual = read_table(file, list(_roles(options).values()), options.sheet)
        options = _resolve(options, cells.columns)
        roles, cautions = _roles(options), list[str]()
        spelling = _spelling(cells, options, usual)
        if spelling.decimal == ",":
            notes.append("Numbers have a decimal comma.")
        subjects = _subjects(cells, options, spelling, cautions)
        check_event_values(cells[options.event], options, subjects["event"])
        account = {name: ("left out", "as asked") for name in options.drop}
        account |= _account_for_roles(cells, subjects, options)
        others = cells.drop(columns=[*options.drop, *roles.values()])
        X, kinds = _covariates(others, options, spelling, account, notes)
        study = Study(Path(file).name, options, subjects, X, pd.DataFrame(), notes, cautions)
        leave_out_leaks(study, account)
        study.columns = pd.DataFrame(account, ["use", "details"]).T.loc[cells.columns]
        study.columns["blanks"] = X.isna().sum().map("{:,}".format)
        study.columns = study.columns.fillna("").rename_axis("column")
        check_study(study)
    if options.predict is not None:
        with _naming(options.predict):
            _read_new(study, kinds, spelling.decimal)
    return study


@contextmanager
def _naming(file: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValueError(f"{file}: {error.strerror or error}.") from None
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _roles(options: Options) -> dict[str, str]:
    return {role: name for role in ROLES if (name := getattr(options, role)) is not None}


def _resolve(options: Options, columns: pd.Index) -> Options:
    """The options with every column spelled as in the file, and none given two uses."""
    roles: dict[str, Any] = {r: find_column(name, columns) for r, name in _roles(options).items()}
    lists: dict[str, Any] = {
        use: [find_column(name, columns) for name in getattr(options, use)]
        for use in ("drop", "keep", "categorical")
    }
    uses = [*roles.items(), *((use, name) for use in lists for name in lists[use])]
    for _, name in uses:
        both = {use for use, other in uses if other == name}
        if len(both) > 1 and both not in ({"keep", "categorical"}, {"end", "event"}):
            given = " and ".join(f"--{use}" for use in sorted(both))
            raise ValueError(f"Column {name!r} is given to {given}, but can have only one use.")
    if roles["event"] == roles.get("end") and options.event_value:
        raise ValueError("With the end date as --event, a date is the event: omit --event-value.")
    return replace(options, **roles, **lists)


def _spelling(cells: pd.DataFrame, options: Options, usual: str | None) -> Spelling:
    labels = [*options.drop, *options.categorical, options.id, options.event]
    decimal = {"point": ".", "comma": ",", None: None}[options.decimal]
    numbers = cells.drop(columns=labels, errors="ignore")
    return Spelling(numbers, options.missing, decimal, options.date_format, usual)


def _subjects(
    cells: pd.DataFrame, options: Options, spelling: Spelling, cautions: list[str]
) -> pd.DataFrame:
    """The id, event, time and entry of each row, for those of the columns that are present."""
    roles = {role: name for role, name in _roles(options).items() if name in cells}
    # A code such as --missing 99 is for covariates: it may well be a true time.
    strict = Spelling(cells, (), spelling.decimal, spelling.date_format)
    event = pd.Series(False, cells.index)
    if "event" in roles:
        event = read_events(cells[options.event], options, strict, cautions)
    subjects = read_times(cells, roles, event, options.as_of, strict, cautions)
    if "entry" in subjects and "time" in subjects:
        entry, time = subjects["entry"], subjects["time"]
        bad = (entry > time) | (subjects["event"] & (entry == time) & (entry > 0))
        refuse(cells[roles["entry"]], bad, "must be before the end of follow-up", MEND)
    if "id" in roles:
        subjects["id"] = as_text(cells[options.id])
    return subjects


def _account_for_roles(
    cells: pd.DataFrame, subjects: pd.DataFrame, options: Options
) -> dict[str, tuple[str, str]]:
    event = subjects["event"]
    codes = as_text(cells[options.event])
    details = {
        "event": f"event: {listing(codes[event].value_counts())}; "
        f"censored: {listing(codes[~event].value_counts()) or 'none'}",
        "start": "dates: time zero",
        "time": describe(subjects["time"]),
        "end": f"dates, in days from the start: {describe(subjects['time'])}"
        + f"; a blank is censored on {options.as_of}" * (options.as_of is not None),
        "entry": describe(subjects["entry"]) if options.entry else "",
        "id": f"{subjects['id'].nunique():,} distinct" if options.id else "",
    }
    roles = _roles(options)
    return {roles[role]: (role, text) for role, text in details.items() if role in roles}


def _covariates(
    cells: pd.DataFrame,
    options: Options,
    spelling: Spelling,
    account: dict[str, tuple[str, str]],
    notes: list[str],
) -> tuple[pd.DataFrame, Kinds]:
    """The usable columns and their kinds. Every column gets a line in ``account``."""
    X, kinds = {}, {}
    for name, column in cells.items():
        kind = "labels" if name in options.categorical else kind_of(column, spelling)
        if kind == "dates" and name not in options.keep:
            account[name] = ("left out", DATES)
            continue
        values = read_column(column, kind, spelling)
        if kind == "labels" and name not in options.categorical:
            typed, values = values.nunique(), respell(values, values)
            if values.nunique() < typed:
                notes.append(
                    f"In {name!r}, labels that differ only in letter case or a full stop were "
                    "merged. To keep them apart, name it after --categorical."
                )
        if unit := shared_unit(column) if kind == "numbers" else "":
            notes.append(f"In {name!r}, the {unit!r} beside each number was ignored.")
        if (why := useless(values)) and name not in options.keep:
            account[name] = ("left out", why)
            if why == IDENTIFIER and options.id is None and values.nunique() < values.count():
                raise ValueError(
                    f"Column {name!r} looks like an identifier, and some of its values repeat. If "
                    "it names the subject, give it to --id, so that no subject is both trained "
                    "and scored on. Otherwise give it to --drop or --keep."
                )
            continue
        X[name], kinds[name] = values, (kind, unit)
        account[name] = (f"covariate ({kind})", describe(values))
    return pd.DataFrame(X, index=cells.index), kinds


def _read_new(study: Study, kinds: Kinds, decimal: str) -> None:
    """Read the new subjects' columns as the training columns were read."""
    options, wanted = study.options, list(study.X.columns)
    cells, notes, usual = read_table(str(options.predict), wanted)
    study.notes += [f"New subjects: {note}" for note in notes]
    wanted += [name for name in _roles(options).values() if has_column(name, cells.columns)]
    cells = pd.DataFrame({name: cells[find_column(name, cells.columns)] for name in wanted})
    spelling = _spelling(cells, options, usual or decimal)
    study.new_X = pd.DataFrame({n: read_column(cells[n], kinds[n][0], spelling) for n in study.X})
    for name in (name for name in study.X if kinds[name][0] == "numbers"):
        if (unit := shared_unit(cells[name])) not in ("", kinds[name][1]):
            raise ValueError(f"Column {name!r} is in {unit!r} here, but was not in training.")
    for name in study.X.select_dtypes("category").columns.difference(options.categorical):
        study.new_X[name] = respell(study.new_X[name], study.X[name])
    # Outcome columns left empty, as in a copy of the first file's layout, are as good as absent.
    empty = [
        n
        for n in cells
        if spelling.blank(cells[n]).all() and not (n == options.end and options.as_of)
    ]
    study.new_subjects = _subjects(cells.drop(columns=empty), options, spelling, [])
