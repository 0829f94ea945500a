"""Every committed notebook keeps the course's conventions, and runs at quick size under nbval."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import papermill
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from survlib.course import gallery, runner

FIGURES = Path(__file__).parents[1] / "figures"
EVERY_NOTEBOOK = pytest.mark.parametrize("path", runner.notebooks().values(), ids=lambda p: p.stem)
SOLUTION = re.compile(r"<details>\s*<summary>Solution</summary>\n\n(.*)\n\n</details>", re.DOTALL)
MACHINE_PATH = re.compile(
    r"(?<![\w./<])/(home|Users|root|tmp|var|work|opt|usr|mnt|private)/|\b[A-Z]:\\|site-packages"
    r"|\.staging-| at 0x[0-9a-f]{6}"
)


def solutions(notebook):
    """The code in each exercise's folded solution."""
    folded = (SOLUTION.search(c.source) for c in notebook.cells if c.cell_type == "markdown")
    return ["\n".join(re.findall(r"```python\n(.*?)```", m[1], re.DOTALL)) for m in folded if m]


def faults(notebook):
    """The conventions that a notebook breaks."""
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    source = "\n".join(cell.source for cell in code)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    outputs = [output for cell in code for output in cell.outputs]
    shown = [output.get("text", "") for output in outputs] + [
        text
        for output in outputs
        for kind, text in output.get("data", {}).items()
        if kind.startswith("text/")
    ]
    try:
        full, quick = runner.defaults(notebook), runner.quick_parameters(notebook)
    except (ValueError, AttributeError):
        return ["one parameters cell of plain literals, and survlib.quick in the metadata"]
    answers = [ast.parse(answer).body for answer in solutions(notebook)]
    rules = {
        "a title first": notebook.cells[0].source.startswith("# "),
        "the python3 kernel": notebook.metadata.get("kernelspec", {}).get("name") == "python3",
        "defaults for out and strict": (full.get("out"), full.get("strict")) == ("results", False),
        "quick values only for its parameters": set(quick) <= set(full) - {"out", "strict"},
        "outputs from one run, top to bottom": outputs
        and [cell.execution_count for cell in code] == list(range(1, len(code) + 1)),
        "outputs from a full run": not any(runner.tagged(c, "injected-parameters") for c in code)
        and not any("SKIPPED:" in text for text in shown),
        "no run metadata": not any(
            {"papermill", "execution"} & set(part.metadata) for part in [notebook, *code]
        ),
        "no errors or warnings": not any(
            output.output_type == "error" or output.get("name") == "stderr" for output in outputs
        ),
        "no machine paths or addresses": not any(map(MACHINE_PATH.search, [*shown, source, prose])),
        "an output for nbval to compare": any(
            runner.tagged(cell, "nbval-check-output") and cell.outputs for cell in code
        ),
        "the shared theme": "use_theme()" in source,
        "its claims checked": re.search(r"check_claims\(.*\bstrict\b", source, re.DOTALL),
        "some maths": re.search(r"\$.+\$", prose, re.DOTALL),
        "what to take away": re.search(r"(?im)^#+ .*take away", prose),
        "two or three folded solutions": len(answers) in (2, 3)
        and len(answers) == prose.count("<summary>Solution"),
        "solutions that end in an assert": all(
            body and isinstance(body[-1], ast.Assert) for body in answers
        ),
    }
    return [rule for rule, kept in rules.items() if not kept]


def nbval(path, scratch):
    """Run a quick copy of a notebook, then its solutions, against its committed outputs."""
    notebook = runner.read(path)
    parameters = {**runner.quick_parameters(notebook), "out": str(scratch), "strict": True}
    notebook.cells += map(new_code_cell, solutions(notebook))
    prepared = papermill.execute_notebook(notebook, None, parameters, prepare_only=True)
    del prepared.metadata["papermill"]
    nbformat.write(prepared, scratch / path.name)
    options = ["-p", "nbval.plugin", "--nbval-lax", "--nbval-current-env", "--color=no", "-qx"]
    return subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--nbval-kernel-startup-timeout=300", path.name],
        cwd=scratch,
        env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )


@EVERY_NOTEBOOK
def test_conventions(path):
    assert faults(runner.read(path)) == []


@EVERY_NOTEBOOK
def test_runs_at_quick_size(path, tmp_path):
    result = nbval(path, tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_course_is_complete():
    assert list(runner.notebooks()) == [f"{number:02}" for number in range(13)]


def test_each_file_in_figures_has_one_notebook_and_is_in_the_gallery():
    saved = [n for path in runner.notebooks().values() for n in gallery.results(runner.read(path))]
    present = [name for name in runner.staged_files(FIGURES) if not name.startswith(".")]
    assert sorted(present) == sorted([*saved, "README.md"])
    assert (FIGURES / "README.md").read_text("utf-8") == gallery.gallery(FIGURES)


def exercise(code):
    text = f"Why?\n\n<details><summary>Solution</summary>\n\n```python\n{code}\n```\n\n</details>"
    return new_markdown_cell(text)


def first_code(notebook):
    return next(cell for cell in notebook.cells if cell.cell_type == "code")


def show(text, name="stdout"):
    return lambda nb: first_code(nb).outputs.append(new_output("stream", name=name, text=text))


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda nb: first_code(nb).update(execution_count=None), "outputs from one run"),
        (show("saved to /home/me/figures"), "no machine paths"),
        (show("saved to C:\\Users\\me"), "no machine paths"),
        (show("ConvergenceWarning", "stderr"), "no errors or warnings"),
        (show("SKIPPED: the cohorts"), "outputs from a full run"),
        (lambda nb: nb.metadata.update(papermill={}), "no run metadata"),
        (lambda nb: nb.metadata.pop("survlib"), "survlib.quick"),
        (lambda nb: nb.metadata.survlib.quick.update(sise=1), "quick values"),
        (lambda nb: first_code(nb).update(source="rows = 2 * 3"), "plain literals"),
        (lambda nb: nb.cells.extend([exercise("assert x")] * 2), "two or three"),
        (lambda nb: nb.cells.append(exercise("print(1)")), "end in an assert"),
    ],
)
def test_a_broken_convention_is_noticed(spoil, fault):
    notebook = runner.read(runner.notebooks()["00"])
    spoil(notebook)
    assert any(fault in found for found in faults(notebook))


@pytest.mark.parametrize(
    ("committed", "solution", "complaint"),
    [
        ("5\n", "assert True", "Cell outputs differ"),
        ("4\n", "assert size == 100", "AssertionError"),
    ],
)
def test_nbval_notices_a_changed_output_or_a_wrong_solution(
    clone, tmp_path, committed, solution, complaint
):
    path = clone("01_one", "print(2 + 2)")
    notebook = runner.read(path)
    notebook.cells[-1].update(
        metadata={"tags": ["nbval-check-output"]},
        outputs=[new_output("stream", name="stdout", text=committed)],
        execution_count=2,
    )
    notebook.cells.append(exercise(solution))
    nbformat.write(notebook, path)
    result = nbval(path, tmp_path)
    assert result.returncode == 1
    assert complaint in result.stdout


def test_notebook_03_runs_without_the_cohorts(tmp_path, monkeypatch):
    monkeypatch.setenv("SURVLIB_DATA", str(tmp_path))
    result = nbval(runner.notebooks()["03"], tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
