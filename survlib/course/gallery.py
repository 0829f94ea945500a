"""The README of ``figures/``, written from what each notebook last saved there."""

import csv
import re
from pathlib import Path

from nbformat import NotebookNode

from survlib.course import runner

MAX_ROWS = 40
INTRODUCTION = """\
# Figures and tables

Every result, under the notebook that computes and explains it. `survlib reproduce` writes this
page and the files on it."""


def results(notebook: NotebookNode) -> list[str]:
    """The files that a notebook saved when it last ran."""
    return list(notebook.metadata.get("survlib", {}).get("results", []))


def gallery(figures: Path) -> str:
    """A Markdown page that shows every notebook's results in the folder ``figures``."""
    parts = [INTRODUCTION]
    for path in runner.notebooks().values():
        notebook = runner.read(path)
        if files := [name for name in results(notebook) if (figures / name).exists()]:
            title = notebook.cells[0].source.splitlines()[0].lstrip("# ")
            parts += [f"## {title}", f"From [{path.name}](../notebooks/{path.name})."]
        for name in files:
            parts.append(f"### {name}")
            if name.endswith(".csv"):
                parts.append(_table(figures / name))
            if name.endswith(".png"):
                parts.append(f"![{Path(name).stem.replace('_', ' ')}]({name})")
            else:
                parts.append(f"[The file]({name})")
    return "\n\n".join(parts) + "\n"


def _table(path: Path) -> str:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    shown = rows if len(rows) <= MAX_ROWS else rows[:10]
    lines = [
        "| "
        + " | ".join(re.sub(r"[\\|<*`$\[]", r"\\\g<0>", " ".join(v.split())) for v in row)
        + " |"
        for row in [header, ["---"] * len(header), *shown]
    ]
    if shown is not rows:
        lines += ["", f"The first {len(shown)} of {len(rows):,} rows."]
    return "\n".join(lines)
