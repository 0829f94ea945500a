"""The README of ``figures/``, written from what each notebook last saved there."""

import re
from itertools import groupby
from pathlib import Path

import pandas as pd
from nbformat import NotebookNode

from survlib.course import runner

#: A longer table starts folded, and of a much longer one only the first rows are shown.
MAX_ROWS_OPEN, MAX_ROWS = 6, 60
INTRODUCTION = """\
# Figures and tables

Every result of the notebooks, by paper. The [reproduction report](../docs/reproduction.md) weighs
the papers' claims. `survlib reproduce` writes this page and the files on it.

Every curve and number was computed here, unless it is labelled "published". In the tables,
*published values are in italics*. Ours are rounded, and each table's file has more digits."""
#: The page's parts, and the number of each one's first notebook.
PARTS = {
    "00": "A first look",
    "01": "Ausset et al.: flows",
    "06": "Boström et al.: Mondrian systems",
    "09": "Beyond the two papers",
}


def results(notebook: NotebookNode) -> list[str]:
    """The files that a notebook saved when it last ran."""
    return list(notebook.metadata.get("survlib", {}).get("results", []))


def captions(notebook: NotebookNode) -> dict[str, str]:
    """Each result's caption, in reading order: the Markdown cell tagged with its file name."""
    saved = results(notebook)
    return {
        name: cell.source for cell in notebook.cells for name in saved if runner.tagged(cell, name)
    }


def description(code: str) -> str:
    """What a cell's figure shows, from the comment "# Figure: ..." that opens the cell."""
    comment = re.match(r"# Figure: (.*(?:\n# .*)*)", code)
    return comment[1].replace("\n# ", " ") if comment else ""


def gallery(figures: Path) -> str:
    """A Markdown page that shows every notebook's results in the folder ``figures``."""
    page = [INTRODUCTION]
    for part, paths in groupby(runner.notebooks().values(), _part):
        if entries := [entry for path in paths for entry in _entries(path, figures)]:
            page += [f"## {part}", *entries]
    return "\n\n".join(page) + "\n"


def _part(path: Path) -> str:
    return PARTS[max(first for first in PARTS if first <= path.name[:2])]


def _entries(path: Path, figures: Path) -> list[str]:
    """The paragraphs that show one notebook's results."""
    notebook, paragraphs = runner.read(path), []
    named = captions(notebook)
    named |= {name: f"### {name}" for name in results(notebook) if name not in named}
    for name, caption in named.items():
        if not (figures / name).exists():
            continue
        # A caption's links to other notebooks are written from the notebooks' folder.
        paragraphs.append(re.sub(r"\]\((?=\d\d_)", "](../notebooks/", caption))
        source = f"From [notebook {path.name[:2]}](../notebooks/{path.name})"
        if name.endswith(".png"):
            paragraphs += [f"![{_alt_text(notebook, name)}]({name})", f"{source}."]
            continue
        if name.endswith(".csv"):
            paragraphs.append(_table(figures / name))
        paragraphs.append(f"{source}: [{name}]({name}).")
    return paragraphs


def _alt_text(notebook: NotebookNode, name: str) -> str:
    """The description in the cell that saves a figure."""
    saving = (cell.source for cell in notebook.cells if f'"{Path(name).stem}"' in cell.source)
    # A table of the same name may be saved in an earlier cell, which has no description.
    return _as_plain_text(next(filter(None, map(description, saving)), ""))


def _table(path: Path) -> str:
    cells = pd.read_csv(path, header=None, dtype=str, keep_default_na=False).map(_as_plain_text)
    header, rows = list(cells.iloc[0]), cells.iloc[1:]
    shown = (rows if len(rows) <= MAX_ROWS else rows.head(10)).copy()
    for column, title in enumerate(header):
        shown[column] = shown[column].map(_italic if title.startswith("published") else _rounded)
    table = shown.to_markdown(headers=header, index=False, disable_numparse=True)
    if len(rows) <= MAX_ROWS_OPEN:
        return table
    extent = "" if len(shown) == len(rows) else f"the first {len(shown)} of "
    summary = f"<summary>Show the table ({extent}{len(rows):,} rows)</summary>"
    return f"<details>{summary}\n\n{table}\n\n</details>"


def _italic(cell: str) -> str:
    return f"*{cell}*" if cell else ""


def _rounded(cell: str) -> str:
    """A decimal number to three significant digits, or to a whole one; anything else as it is."""
    if not re.fullmatch(r"-?\d+\.\d+(e[-+]\d+)?", cell):
        return cell
    number = float(cell)
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def _as_plain_text(cell: str) -> str:
    """One line, in which no character means anything to Markdown."""
    return re.sub(r"[\\|<*`$\[\]]", r"\\\g<0>", " ".join(cell.split()))
