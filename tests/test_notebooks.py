"""Every committed notebook keeps the course's conventions, and runs at quick size under nbval."""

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


def exercises(notebook):
    """Each exercise's four cells: the question, the starter, the check and the solution."""
    cells = notebook.cells
    return [cells[i : i + 4] for i, c in enumerate(cells) if c.source.startswith("### Exercise")]


def answer(solution):
    """The code in a folded solution."""
    return "\n".join(re.findall(r"```python\n(.*?)```", solution.source, re.DOTALL))


def well_formed(number, cells):
    """Whether an exercise has its four cells, each numbered or tagged as it should be."""
    if len(cells) < 4:
        return False
    question, starter, check, solution = cells
    return (
        question.source.startswith(f"### Exercise {number}: ")
        and runner.tagged(starter, "exercise")
        and runner.tagged(check, "check")
        and f"lesson.marking({number})" in check.source
        and runner.tagged(solution, "solution")
        and SOLUTION.fullmatch(solution.source)
    )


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
    tasks = exercises(notebook)
    unlinked = re.sub(r"\[[^]]*\]\([^)]*\)", "", prose)
    drawing = [c for c in code if any("image/png" in o.get("data", {}) for o in c.outputs)]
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
        "what it needs, in the first cell": "**You need:**" in notebook.cells[0].source,
        "a link to each notebook that it names": not re.search(r"(?i)notebooks?\s\d\d", unlinked),
        "one formula to a display, so that it fits a phone": r"\qquad" not in prose,
        "a description of each figure": all(c.source.startswith("# Figure: ") for c in drawing),
        "a caption for each saved result": set(gallery.captions(notebook))
        == set(gallery.results(notebook)),
        "tables with no cell cut short": not any("...</t" in text for text in shown),
        "three exercises or more": len(tasks) >= 3,
        "a question, a starter, a check and a solution in each exercise": all(
            well_formed(number, cells) for number, cells in enumerate(tasks, start=1)
        )
        and len(tasks) == prose.count("<summary>Solution"),
        "a function for the student to write": any(
            "raise NotImplementedError" in cell.source for cells in tasks for cell in cells[1:2]
        ),
        "solutions that print their answer": all("print(" in answer(cells[-1]) for cells in tasks),
    }
    return [rule for rule, kept in rules.items() if not kept]


def verdict(check, text):
    """A copy of a check cell, from which nbval will expect this text."""
    return new_code_cell(
        check.source,
        execution_count=1,
        metadata={"tags": ["nbval-check-output"]},
        outputs=[new_output("stream", name="stdout", text=f"{text}\n")],
    )


def nbval(path, scratch):
    """Run a quick copy of a notebook against its committed outputs, and mark each solution."""
    notebook = runner.read(path)
    parameters = {**runner.quick_parameters(notebook), "out": str(scratch), "strict": True}
    for number, (_, _, check, solution) in enumerate(exercises(notebook), start=1):
        place = notebook.cells.index(check)
        notebook.cells[place] = verdict(check, f"Exercise {number}: not answered yet.")
        notebook.cells.append(new_code_cell(answer(solution)))
        notebook.cells.append(verdict(check, f"Exercise {number}: right."))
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


def test_the_teachers_command_hands_out_everything_but_the_solutions(tmp_path):
    page = (FIGURES.parent / "docs/teaching.md").read_text("utf-8")
    options = re.search(r"jupyter nbconvert (.*) notebooks/\*\.ipynb", page)[1].split()
    path = runner.notebooks()["06"]
    subprocess.run([sys.executable, "-m", "nbconvert", *options, path], cwd=tmp_path, check=True)
    handout = runner.read(tmp_path / "handout" / path.name)
    kept = [cell for cell in runner.read(path).cells if "<summary>Solution" not in cell.source]
    assert [cell.source for cell in handout.cells] == [cell.source for cell in kept]


def test_the_course_is_complete():
    assert list(runner.notebooks()) == [f"{number:02}" for number in range(16)]


def test_each_file_in_figures_has_one_notebook_and_is_in_the_gallery():
    saved = [n for path in runner.notebooks().values() for n in gallery.results(runner.read(path))]
    present = [name for name in runner.staged_files(FIGURES) if not name.startswith(".")]
    assert sorted(present) == sorted([*saved, "README.md"])
    assert (FIGURES / "README.md").read_text("utf-8") == gallery.gallery(FIGURES)


def exercise(number, code):
    solution = f"<details><summary>Solution</summary>\n\n```python\n{code}\n```\n\n</details>"
    check = f"with lesson.marking({number}):\n    lesson.expect('the sum', total, 4, 'Add.')"
    return [
        new_markdown_cell(f"### Exercise {number}: add\n\nWhat is 2 + 2?"),
        new_code_cell("from survlib import lesson\n\ntotal = ...", metadata={"tags": ["exercise"]}),
        new_code_cell(check, metadata={"tags": ["check"]}),
        new_markdown_cell(solution, metadata={"tags": ["solution"]}),
    ]


def say(text):
    return lambda nb: nb.cells.append(new_markdown_cell(text))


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
        (lambda nb: nb.cells[0].update(source="# A title"), "what it needs"),
        (say("See notebook 06."), "a link to each notebook"),
        (say(r"$$a = 1, \qquad b = 2$$"), "one formula"),
        (
            lambda nb: first_code(nb).outputs.append(new_output("display_data", {"image/png": ""})),
            "a description of each figure",
        ),
        (lambda nb: nb.metadata.survlib.results.append("new.csv"), "a caption"),
        (show("<td>a long...</td>"), "cut short"),
        (lambda nb: nb.update(cells=nb.cells[:3]), "three exercises"),
        (lambda nb: exercises(nb)[0][3].metadata.pop("tags"), "a check and a solution"),
        (lambda nb: nb.cells.extend(exercise(len(exercises(nb)) + 1, "total = 4")), "print"),
    ],
)
def test_a_broken_convention_is_noticed(spoil, fault):
    notebook = runner.read(runner.notebooks()["00"])
    assert not any(fault in found for found in faults(notebook))
    spoil(notebook)
    assert any(fault in found for found in faults(notebook))


@pytest.mark.parametrize(
    ("committed", "solution", "complaint"),
    [
        ("5\n", "total = 4", "Cell outputs differ"),
        ("4\n", "total = 5", "Exercise 1: wrong"),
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
    notebook.cells += exercise(1, solution)
    nbformat.write(notebook, path)
    result = nbval(path, tmp_path)
    assert result.returncode == 1
    assert complaint in result.stdout


def test_notebook_03_runs_without_the_cohorts(tmp_path, monkeypatch):
    monkeypatch.setenv("SURVLIB_DATA", str(tmp_path))
    result = nbval(runner.notebooks()["03"], tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
