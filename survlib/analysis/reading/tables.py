"""Find the table in a file as a person saved it: text, a workbook, or a statistics program's."""

import csv
import difflib
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

MAX_ROWS = 5_000_000
#: The header is sought in this many rows.
HEAD = 100
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
#: pyreadstat's reader for the files of Stata, SPSS and SAS.
STATISTICS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
TEXT = pd.StringDtype("pyarrow")


class Table(NamedTuple):
    """A file's cells, not yet interpreted, in rows labelled as a spreadsheet numbers them."""

    cells: pd.DataFrame
    notes: list[str]
    #: "." if the file's form rules out reading 1.234 as a thousand and more.
    decimal: str | None


def read_table(path: str | Path, expected: Sequence[str], sheet: str | None = None) -> Table:
    """Read a file, with notes on what had to be skipped.

    The header is the first row that has the most of the ``expected`` column names, which also
    settles the separator or the sheet.
    """
    path, notes, separator = Path(path), list[str](), ""
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        rows = _sheet(path, expected, sheet, notes)
        position, names = _find_header(rows[:HEAD], expected, notes)
        cells = pd.DataFrame(rows[position + 1 :], columns=names, dtype=object)
        cells.index += position + 2
    elif sheet is not None:
        raise ValueError("--sheet needs a workbook, and this is not one.")
    elif suffix in (".parquet", ".pq"):
        cells = _parquet(path)
    elif suffix in STATISTICS:
        cells = _statistics(path)
    else:
        from bs4 import UnicodeDammit

        text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
        lines = io.StringIO(text, newline="")
        separator = _separator(list(islice(lines, HEAD)), expected)
        cells = _separated(lines, separator, expected, notes)
    return Table(_tidy(cells, notes), notes, "." if separator in (",", " ") else None)


def find_column(name: str, columns: Iterable[str]) -> str:
    """The column meant by ``name``, whatever its letter case, spaces or underscores."""
    columns = list(columns)
    matches = [name] if name in columns else [c for c in columns if _key(c) == _key(name)]
    if len(matches) > 1:
        raise ValueError(f"{name!r} could mean any of the columns {matches}. Type one exactly.")
    if not matches:
        close = difflib.get_close_matches(name, columns, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        listed = ", ".join(repr(c[:40]) for c in columns[:40]) + ", ..." * (len(columns) > 40)
        raise ValueError(f"There is no column {name!r}.{hint} The columns are {listed}.")
    return matches[0]


def has_column(name: str, columns: Iterable[Any]) -> bool:
    """Whether ``name`` could mean one of the columns."""
    return _key(name) in map(_key, columns)


def as_text(column: pd.Series) -> pd.Series:
    """Cells as trimmed text, with blanks empty. A typed 7.0 reads as the 7 it was shown as."""
    if column.dtype == object or column.dtype.kind == "f":
        column = column.astype(object).map(_spell, na_action="ignore")
    return column.astype(TEXT).fillna("").str.strip()


def _spell(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _key(name: Any) -> str:
    return re.sub(
        r"(?<=\w)[.-](?=\w)|[\s_]", "", unicodedata.normalize("NFKC", str(name)).casefold()
    )


def _check_size(rows: int) -> None:
    if rows > MAX_ROWS:
        raise ValueError(
            f"The file has more than {MAX_ROWS:,} rows, which is the limit. "
            "A random sample of its subjects will give nearly the same curves."
        )


def _header(rows: Iterable[Sequence[Any]], expected: Sequence[str]) -> tuple[int, int, int]:
    """The likeliest header's number of expected names, its filled cells, and its position."""
    best = (0, 0, 0)
    for position, row in enumerate(rows):
        keys = set(map(_key, row))
        score = sum(_key(name) in keys for name in expected), len(keys - {""}), position
        # Among rows with no expected name, only a far wider one is more like a header.
        if score[0] > best[0] or (score[0] == best[0] and score[1] > 2 * best[1]):
            best = score
    return best


def _find_header(
    head: list[list[Any]], expected: Sequence[str], notes: list[str]
) -> tuple[int, list[str]]:
    """The header's position among the first rows, and its names."""
    found, filled, position = _header(head, expected)
    if not filled:
        raise ValueError("The file is empty.")
    names = [_spell(name).strip() for name in head[position]]
    if not found:
        if not "".join(names).isprintable():
            raise ValueError("This is not a text file. Name it by its format, as in .xlsx or .dta.")
        find_column(expected[0], names)
    if position:
        notes.append(f"The header is row {position + 1}; the rows above it were skipped.")
    return position, names


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    with path.open("rb") as file:
        source = parquet.ParquetFile(file)
        _check_size(source.metadata.num_rows)
        cells = source.read().to_pandas(integer_object_nulls=True)
    if any(name is not None and name not in cells for name in cells.index.names):
        cells = cells.reset_index()
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1))


def _statistics(path: Path) -> pd.DataFrame:
    """Coded values become their labels, as the program that wrote them shows them."""
    import pyreadstat

    read = getattr(pyreadstat, STATISTICS[path.suffix.lower()])
    try:
        cells, about = read(str(path), row_limit=MAX_ROWS + 1)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"The file cannot be read ({error}).") from None
    _check_size(len(cells))
    cells = pyreadstat.set_value_labels(cells, about, formats_as_category=False)
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1))


def _sheet(
    path: Path, expected: Sequence[str], sheet: str | None, notes: list[str]
) -> list[list[Any]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"There is no sheet {sheet!r}. The sheets are {book.sheet_names}.")
        names = book.sheet_names if sheet is None else [sheet]
        opened = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        sheets = {name: part.to_python(skip_empty_area=False) for name, part in opened.items()}
    except CalamineError as error:
        raise ValueError(f"The workbook cannot be read ({error}). Save it again.") from None
    scores = {name: _header(rows[:HEAD], expected) for name, rows in sheets.items()}
    best = max(scores, key=lambda name: scores[name][:2])
    if len(rivals := [name for name in scores if scores[name][0] == scores[best][0] > 0]) > 1:
        raise ValueError(f"The sheets {rivals} all have the columns. Choose one with --sheet.")
    notes.append(f"Read the sheet {best!r}.")
    return sheets[best]


def _separator(head: list[str], expected: Sequence[str]) -> str:
    """The mark that gives the best header; spaces, only if they find more expected names."""
    scores = {mark: _header(_split(head, mark), expected)[:2] for mark in ",;\t| "}
    best = max(",;\t|", key=scores.__getitem__)
    return " " if scores[" "][0] > scores[best][0] else best


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    row = 0
    try:
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
            row += 1
            yield cells
    except csv.Error as error:
        raise ValueError(f"Row {row + 1} cannot be split ({error}). Check its quotes.") from None


def _separated(
    lines: io.StringIO, separator: str, expected: Sequence[str], notes: list[str]
) -> pd.DataFrame:
    """The cells below the header, as text."""

    def rows() -> Iterator[list[str]]:
        lines.seek(0)
        return _split(lines, separator, strict=True)

    position, names = _find_header(list(islice(rows(), HEAD)), expected, notes)
    ragged = _first_ragged_row(islice(rows(), position + 1, None), names, position + 2)
    list(islice(rows(), position))  # pandas starts at the header
    as_typed = {"header": None, "dtype": TEXT, "na_filter": False, "skip_blank_lines": False}
    if not ragged:
        cells = pd.read_csv(
            lines, sep=separator, skipinitialspace=True, usecols=range(len(names)), **as_typed
        )
    elif separator == " ":  # aligned columns may have empty cells, and spaces within cells
        cells = pd.read_fwf(lines, infer_nrows=MAX_ROWS, **as_typed)
        if list(cells.iloc[0]) != [name for name in names if name]:
            raise ValueError(ragged)
    else:
        raise ValueError(ragged)
    cells.index += position + 1
    return cells.iloc[1:].set_axis(cells.iloc[0].str.strip(), axis=1)


def _first_ragged_row(rows: Iterable[list[str]], names: list[str], first: int) -> str:
    """A message on the first row with too few or too many cells, which pandas would pad or cut."""
    named = max(j for j, name in enumerate(names) if name) + 1
    for count, row in enumerate(rows):
        _check_size(count + 1)
        too_few = len(row) < named and "".join(row).strip()
        if too_few or "".join(row[len(names) :]).strip():
            return (
                f"Row {first + count} has {len(row)} cells, but the header has {len(names)}. "
                "Delete the row if it is a note, or put quotes round a value with a separator."
            )
    return ""


def _tidy(cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Name every column once, and drop what is not data: empty rows and columns, and a total."""
    columns, used = {}, np.zeros(len(cells), bool)
    for number, (label, column) in enumerate(cells.items(), start=1):
        if column.dtype.kind == "O":
            filled = (as_text(column) != "").to_numpy(bool)
        else:
            filled = column.notna().to_numpy()
        used |= filled
        if (name := unicodedata.normalize("NFC", str(label).strip())) in columns:
            raise ValueError(f"Several columns are named {name!r}. Give each its own name.")
        if name or filled.any():
            columns[name or f"column {number}"] = column
    cells = pd.DataFrame(columns)[used]
    if not used.all():
        notes.append(f"Empty rows skipped: {(~used).sum():,}.")
    if cells.empty:
        raise ValueError("The file has a header, but no rows below it.")
    first = as_text(cells.iloc[:, 0])
    total = re.fullmatch(r"(grand )?totals?:?|sum|mean|average", first.iloc[-1], re.IGNORECASE)
    if total and (first == total[0]).sum() == 1 < len(cells):
        notes.append(f"Row {cells.index[-1]} begins with {total[0]!r}, and was skipped.")
        cells = cells.iloc[:-1]
    return cells
