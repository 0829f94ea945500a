"""From a user's file to ``X`` and ``y``, with an account of how every column was used."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survlib.analysis import checks
from survlib.analysis.options import Options
from survlib.analysis.reading import repeats
from survlib.analysis.reading.cells import Spelling
from survlib.analysis.reading.columns import Reading, describe, learn_column
from survlib.analysis.reading.events import EventCodes, event_codes, learn_codes, listing
from survlib.analysis.reading.follow_up import read_times, refuse_unnamed_end, time_unit
from survlib.analysis.reading.incomplete import complete_rows
from survlib.analysis.reading.leaks import find_leaks
from survlib.analysis.reading.selection import Selection, select_covariates
from survlib.analysis.reading.tables import as_text, find_column, has_column, read_table
from survlib.outcome import Target, target

MAX_GROUPS = 12
LAYOUT_NOTES = {
    "separate": "Some subjects have several rows. Each is a life of its own, and each subject "
    "stays in one fold.",
    "history": "Each subject's rows are one history. The models learn from the values known at "
    "landmark times, and each subject stays in one fold.",
    "episodes": "Subjects have spells with gaps between them, or several events. Each spell is "
    "predicted from its own start, and each subject stays in one fold.",
}


@dataclass(frozen=True)
class Study:
    """A table made ready for models. Frames are indexed by the file's row numbers.

    Attributes
    ----------
    subjects
        Columns ``time`` and ``event``, and ``entry``, ``cause`` and ``id`` where they apply.
        Repeated visits have become spells, each from its ``entry`` to its ``time``.
    layout
        What a subject's rows are: "single", "separate", "history" or "episodes".
    focus
        The kind of event that was asked about, if others compete with it.
    by
        Each row's group, if groups are to be compared.
    reading
        How the covariates were read, which a file of new subjects reuses.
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
    layout: str
    focus: str | None
    unit: str
    by: pd.Series | None
    reading: Reading
    columns: pd.DataFrame
    notes: list[str]
    cautions: list[str]
    new_X: pd.DataFrame
    new_subjects: pd.DataFrame

    @cached_property
    def y(self) -> Target:
        """The outcome, as estimators take it."""
        return target_of(self.subjects)

    @cached_property
    def groups(self) -> np.ndarray:
        """Each row's subject, as a number."""
        return repeats.subjects_of(self.subjects)

    @property
    def late_entry(self) -> bool:
        """Whether any row came under observation after time zero."""
        return "entry" in (self.y.dtype.names or ())

    @property
    def left_out(self) -> pd.Series:
        """Why each unused column was left out."""
        return self.columns["details"][self.columns["use"] == "left out"]


def target_of(subjects: pd.DataFrame) -> Target:
    """A table's outcome, as estimators take it."""
    late = "entry" in subjects and subjects["entry"].any()
    entry = subjects["entry"] if late else None
    return target(subjects["time"], subjects["event"], entry, cause=subjects.get("cause"))


def read_study(file: str | Path, **given: Any) -> Study:
    """Read a table, given the fields of ``Options``. A fault or a doubt raises ``ValueError``."""
    options, cautions = Options(**given), list[str]()
    with _naming(file):
        cells, notes, usual = read_table(file, options.role_columns, options.sheet)
        options = _resolve(options, cells.columns)
        spelling = _spelling(cells, options, usual)
        if spelling.decimal == ",":
            notes.append("Numbers have a decimal comma.")

        # A code such as --missing 99 is for covariates: it may well be a true time.
        strict = Spelling(cells, (), spelling.decimal, spelling.date_format)
        typed_codes = event_codes(cells, options, strict)
        codes = learn_codes(typed_codes, options)
        subjects = _subjects(cells, codes, options, strict, cautions)
        refuse_unnamed_end(cells, options, strict)
        subjects = subjects[complete_rows(cells, subjects, options, strict, cautions)]
        subjects = subjects.astype({"event": bool})
        if options.visit:
            subjects = repeats.visits_as_spells(subjects, cells[options.event], notes)
        cells = cells.loc[subjects.index]
        checks.check_outcome(subjects, options)
        layout = repeats.layout_of(subjects, cells, options, strict)

        y, others = target_of(subjects), cells.drop(columns=options.role_columns)
        chosen = select_covariates(others, subjects, y, options, spelling)
        checks.check_covariates(chosen.X, chosen.left_out)
        by = _groups_to_compare(cells, y, options, spelling, cautions) if options.by else None
        notes += chosen.notes + ([LAYOUT_NOTES[layout]] if layout in LAYOUT_NOTES else [])
        cautions += chosen.cautions + checks.weaknesses(chosen.X, subjects, codes.focus, options)

    new_X, new_subjects = pd.DataFrame(), pd.DataFrame()
    if options.predict is not None:
        with _naming(options.predict):
            new_X, new_subjects = _read_new(options, chosen.reading, codes, notes, cautions)
    return Study(
        file=Path(file).name,
        options=options,
        subjects=subjects,
        X=chosen.X,
        layout=layout,
        focus=codes.focus,
        unit=time_unit(cells, options),
        by=by,
        reading=chosen.reading,
        columns=_account(cells, subjects, codes, typed_codes[cells.index], chosen, options),
        notes=notes,
        cautions=cautions,
        new_X=new_X,
        new_subjects=new_subjects,
    )


@contextmanager
def _naming(file: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValueError(f"{file}: {error.strerror or error}.") from None
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _resolve(options: Options, columns: pd.Index) -> Options:
    """The options with every column spelled as in the file, and none given two uses."""
    lists = {use: getattr(options, use) for use in ("use", "drop", "keep", "categorical")}
    named = {
        use: [find_column(name, columns) for name in names]
        for use, names in (options.roles | lists).items()
    }
    uses: dict[str, set[str]] = {}
    for use, names in named.items():
        for name in names:
            uses.setdefault(name, set()).add(use)
    together = ({"use", "keep", "categorical"}, {"end", "event"}, {"time", "event"})
    for name, both in uses.items():
        if len(both) > 1 and not any(both <= allowed for allowed in together):
            given = " and ".join(f"--{use}" for use in sorted(both))
            raise ValueError(f"Column {name!r} is given to {given}, but can have only one use.")
    if len(uses[named["event"][0]]) > 1 and (options.event_value or options.censored):
        raise ValueError(
            "With a date or a time as --event, having one is the event: omit --event-value and "
            "--censored."
        )
    spelled: dict[str, Any] = {
        use: names[0] if isinstance(getattr(options, use), str) else names
        for use, names in named.items()
    }
    return replace(options, **spelled, by=options.by and find_column(options.by, columns))


def _spelling(cells: pd.DataFrame, options: Options, usual: str | None) -> Spelling:
    labels = {*options.drop, *options.categorical, options.id, options.event} - {*options.time}
    decimal = {"point": ".", "comma": ",", None: None}[options.decimal]
    numbers = cells.drop(columns=[name for name in labels if name in cells])
    return Spelling(numbers, options.missing, decimal, options.date_format, usual)


def _subjects(
    cells: pd.DataFrame,
    codes: EventCodes,
    options: Options,
    spelling: Spelling,
    cautions: list[str],
) -> pd.DataFrame:
    """Each row's event, times and id, for those of the columns that are present."""
    events = pd.DataFrame({"event": 0.0}, cells.index)
    if options.event in cells:
        events = codes.read(event_codes(cells, options, spelling))
    subjects = read_times(cells, events, options, spelling, cautions)
    return subjects.assign(id=as_text(cells[options.id])) if options.id in cells else subjects


def _groups_to_compare(
    cells: pd.DataFrame, y: Target, options: Options, spelling: Spelling, cautions: list[str]
) -> pd.Series:
    typed = cells[options.by]
    column = learn_column(typed, spelling, as_labels=options.by in options.categorical)
    groups = column.read(typed, spelling) if column.kind == "labels" else spelling.labels(typed)
    groups = groups.astype(object).fillna("(blank)")
    if not 2 <= groups.nunique() <= MAX_GROUPS:
        raise ValueError(
            f"--by needs 2 to {MAX_GROUPS} groups, but column {options.by!r} has "
            f"{groups.nunique():,} values. Add a column that puts them in a few groups."
        )
    leaks = find_leaks(groups.astype("category").to_frame(), y)
    if options.by not in (*options.keep, *options.use):
        for evidence in (leaks.certain | leaks.doubtful).values():
            cautions.append(
                f"The groups of {options.by!r} may have formed during follow-up: {evidence}. If "
                "so, comparing their curves means nothing."
            )
    return groups


def _account(
    cells: pd.DataFrame,
    subjects: pd.DataFrame,
    codes: EventCodes,
    typed_codes: pd.Series,
    chosen: Selection,
    options: Options,
) -> pd.DataFrame:
    """For each column of the file: its use, what it holds, and its number of blanks."""
    happened = typed_codes.isin(codes.causes)
    details = {
        "event": f"event: {listing(typed_codes[happened].value_counts())}; "
        f"censored: {listing(typed_codes[~happened].value_counts()) or 'none'}",
        "start": "dates: time zero",
        "time": describe(subjects["time"]),
        "end": f"dates, in days from the start: {describe(subjects['time'])}"
        + (f"; a blank is censored on {options.as_of}" if options.as_of else ""),
    }
    if "entry" in subjects:
        details["entry"] = details["visit"] = describe(subjects["entry"])
    if "id" in subjects:
        details["id"] = f"{subjects['id'].nunique():,} distinct"
    rows = {name: ("left out", why, "") for name, why in chosen.left_out.items()}
    for role, names in reversed(options.roles.items()):
        rows |= dict.fromkeys(names, (role, details[role], ""))
    blanks = chosen.X.isna().sum()
    for name, values in chosen.X.items():
        use = f"covariate ({chosen.reading.columns[name].kind})"
        rows[name] = (use, describe(values), f"{blanks[name]:,}")
    names = pd.Index(list(cells.columns), name="column")
    return pd.DataFrame([rows[name] for name in names], names, ["use", "details", "blanks"])


def _read_new(
    options: Options, reading: Reading, codes: EventCodes, notes: list[str], cautions: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The new subjects' covariates, and as much of their outcome as the file has."""
    wanted = list(reading.columns)
    cells, skipped, usual = read_table(str(options.predict), wanted)
    wanted += [name for name in options.role_columns if has_column(name, cells.columns)]
    cells = pd.DataFrame({name: cells[find_column(name, cells.columns)] for name in wanted})
    spelling = _spelling(cells, options, usual or reading.decimal)
    strict, warnings = Spelling(cells, (), spelling.decimal, spelling.date_format), list[str]()

    # Outcome columns left empty, as in a copy of the first file's layout, are as good as absent.
    closed = options.end if options.as_of else ()
    roles = [name for name in options.role_columns if name in cells]
    present = [name for name in roles if name in closed or not strict.blank(cells[name]).all()]
    subjects = _subjects(cells[present], codes, options, strict, warnings)
    if "time" in subjects and subjects["event"].any():
        # They will be validated, and must not lose their survivors any more than the first file.
        subjects = subjects[complete_rows(cells, subjects, options, strict, warnings)]
    subjects = subjects.assign(event=subjects["event"] == 1)
    if "visit" in subjects:
        # Those without an outcome are known to be event-free until their latest visit.
        latest = subjects["visit"].groupby(repeats.subjects_of(subjects)).transform("max")
        subjects["time"] = subjects.get("time", latest).fillna(latest).fillna(0).clip(lower=0)
        subjects = repeats.visits_as_spells(subjects, cells[options.visit], skipped)
    notes += [f"New subjects: {note}" for note in skipped]
    cautions += [f"New subjects: {warning}" for warning in warnings]
    return reading.read(cells.loc[subjects.index], spelling), subjects
