"""The README of ``figures/``, written from what each notebook last saved there."""

import re
from pathlib import Path

import pandas as pd
from nbformat import NotebookNode

from survlib.course import runner

MAX_ROWS = 60
INTRODUCTION = """\
# Figures and tables

Every result, under the notebook that computes and explains it. `survlib reproduce` writes this
page and the files on it. Every curve and number was computed here, unless it is labelled
"published". The [reproduction report](../docs/reproduction.md) weighs the papers' claims."""


def results(notebook: NotebookNode) -> list[str]:
    """The files that a notebook saved when it last ran."""
    return list(notebook.metadata.get("survlib", {}).get("results", []))


def caption(notebook: NotebookNode, name: str) -> str:
    """The Markdown cell tagged with a result's file name, or else that name as a heading."""
    cells = (cell.source for cell in notebook.cells if runner.tagged(cell, name))
    return next(cells, f"### {name}")


def description(code: str) -> str:
    """What a cell's figure shows, from the comment "# Figure: ..." that opens the cell."""
    comment = re.match(r"# Figure: (.*(?:\n# .*)*)", code)
    return comment[1].replace("\n# ", " ") if comment else ""


def gallery(figures: Path) -> str:
    """A Markdown page that shows every notebook's results in the folder ``figures``."""
    parts = [INTRODUCTION]
    for path in runner.notebooks().values():
        notebook = runner.read(path)
        if files := [name for name in results(notebook) if (figures / name).exists()]:
            title = notebook.cells[0].source.splitlines()[0].lstrip("# ")
            parts += [f"## {title}", f"From [{path.name}](../notebooks/{path.name})."]
        for name in files:
            parts.append(caption(notebook, name))
            if name.endswith(".csv"):
                parts.append(_table(figures / name))
            if name.endswith(".png"):
                parts.append(f"![{Path(name).stem.replace('_', ' ')}]({name})")
            else:
                parts.append(f"[The file]({name})")
    return "\n\n".join(parts) + "\n"


def _table(path: Path) -> str:
    cells = pd.read_csv(path, header=None, dtype=str, keep_default_na=False).map(_as_plain_text)
    header, rows = list(cells.iloc[0]), cells.iloc[1:]
    shown = rows if len(rows) <= MAX_ROWS else rows.head(10)
    table = shown.to_markdown(headers=header, index=False, disable_numparse=True)
    if shown is rows:
        return table
    return f"{table}\n\nThe first {len(shown)} of {len(rows):,} rows."


def _as_plain_text(cell: str) -> str:
    """One line, in which no character means anything to Markdown."""
    return re.sub(r"[\\|<*`$\[]", r"\\\g<0>", " ".join(cell.split()))
