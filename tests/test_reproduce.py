"""`survlib reproduce`, on tiny notebooks in real kernels."""

import json
import os
import re
import signal
import sys
import threading
import time
from pathlib import Path

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nbformat.v4 import new_markdown_cell

from survlib.__main__ import main
from survlib.course import gallery, reproduce, runner


def write(name, expression="size"):
    return f"import pathlib\npathlib.Path(out, {name!r}).write_text(str({expression}), 'utf-8')"


def contents(*folders):
    return {f: f.read_bytes() for folder in folders for f in Path(folder).rglob("*") if f.is_file()}


def test_a_full_run_refreshes_the_committed_results_with_a_stable_diff(clone):
    path = clone("01_one", write("table.csv", "f'a|b,n\\nx,{size}'"), "print(strict)\nsize + 1")
    assert main(["reproduce"]) == 0
    first = contents("figures", "notebooks")
    cells = runner.read(path).cells
    assert [cell.execution_count for cell in cells[1:]] == [1, 2, 3]
    assert cells[-1].outputs[0].text == "True\n"
    assert cells[-1].outputs[1].data["text/plain"] == "101"
    assert not any(word in path.read_text() for word in ("papermill", "injected", "staging"))
    page = Path("figures/README.md").read_text()
    assert "../notebooks/01_one.ipynb" in page
    assert "### table.csv" in page
    assert re.search(r"\| a\\\|b +\| n +\|\n[-:|]+\n\| x +\| 100 +\|", page)

    assert main(["reproduce", "1"]) == 0
    assert contents("figures", "notebooks") == first

    path.write_text(path.read_text().replace("'table.csv'", "'renamed.csv'"))
    assert main(["reproduce"]) == 0
    assert sorted(os.listdir("figures")) == ["README.md", "renamed.csv"]


def test_the_gallery_shows_a_caption_and_a_table_as_written(clone):
    path = clone("01_one")
    notebook = runner.read(path)
    notebook.metadata.survlib.results = ["t.csv"]
    notebook.cells.append(new_markdown_cell("### Table I\n\nHolds.", metadata={"tags": ["t.csv"]}))
    nbformat.write(notebook, path)
    Path("t.csv").write_text("\ufeff,id\nNA,007\n<b>,1e-3\n", "utf-8")
    page = " ".join(gallery.gallery(Path()).split())
    assert "### Table I Holds. | | id |" in page and "### t.csv" not in page
    assert "| NA | 007 | | \\<b> | 1e-3 |" in page


def test_the_gallery_rounds_ours_marks_the_published_and_describes_figures(clone):
    path = clone(
        "07_seven",
        'save(table, out, "f")',
        '# Figure: Two curves\n# that cross.\nsave(fig, out, "f")',
    )
    notebook = runner.read(path)
    notebook.metadata.survlib.results = ["f.png", "t.csv"]
    caption = "### Table\n\nSee [notebook 06](06_six.ipynb)."
    notebook.cells.append(new_markdown_cell(caption, metadata={"tags": ["t.csv"]}))
    nbformat.write(notebook, path)
    Path("f.png").touch()
    Path("t.csv").write_text("published,ours,days\n" + "0.61678,0.620614,2131.98\n" * 7)
    page = " ".join(gallery.gallery(Path()).split())
    assert (
        "## Boström et al.: Mondrian systems ### Table See [notebook 06](../notebooks/06_" in page
    )
    assert "(7 rows)</summary>" in page and "| *0.61678* | 0.621 | 2,132 |" in page
    assert "![Two curves that cross.](f.png)" in page


def test_quick_and_altered_runs_leave_the_committed_results_alone(clone):
    parameters = 'size = 100\nflag = True\nlabel = "a"'
    clone("01_one", write("seen.txt", "[size, flag, label, strict]"), parameters=parameters)
    before = contents("notebooks")
    assert main(["reproduce", "--quick"]) == 0
    assert Path("results/seen.txt").read_text() == "[2, True, 'a', True]"

    label = '007 "; raise SystemExit # {size} \\n \n é'
    assert main(["reproduce", "-p", "flag", "false", "-p", "label", label, "--out", "a {b}"]) == 0
    assert Path("a {b}/seen.txt").read_text("utf-8") == str([100, False, label, False])
    assert runner.read(Path("a {b}/01_one.ipynb")).cells[2].source.startswith("flag = False\n")
    assert contents("notebooks") == before
    assert not Path("figures").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["01", "01_on"], "no notebook '01_on'"),
        (["-p", "sise", "3"], "no parameter 'sise' to set. There are: size, strict"),
        (["-p", "size", "0.5"], "size in 01_one takes a value like 100, not '0.5'"),
        (["-p", "strict", "maybe"], "takes a value like False"),
        (["-p", "out", "figures"], "Use --out"),
        (["--quick", "--out", "figures"], "holds the committed results"),
        (["-p", "size", "3", "--out", "figures/../notebooks"], "holds the committed results"),
        (["--out", "pyproject.toml"], "cannot write to pyproject.toml"),
        (["--jobs", "0"], "at least 1"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(clone, capsys, arguments, message):
    clone("01_one", "open('ran', 'w')")
    with pytest.raises(SystemExit, match="2"):
        main(["reproduce", *arguments])
    assert message in capsys.readouterr().err
    assert sorted(os.listdir()) == ["notebooks", "pyproject.toml"]


def test_failures_and_skips_are_named_and_leave_earlier_results_whole(clone, capsys):
    clone("01_raises", write("a.txt"), "1 / 0")
    clone("02_dies", write("b.txt"), "import os\nos._exit(1)")
    clone("03_skips", write("c.txt"), "print('SKIPPED: the cohorts. Set SURVLIB_DATA.')")
    Path("figures").mkdir()
    for name in "abc":
        Path(f"figures/{name}.txt").write_text("earlier")
    before = contents("figures", "notebooks")
    assert main(["reproduce", "--jobs", "2"]) == 1
    summary = capsys.readouterr().out.split("Summary")[1]
    assert "01_raises, code cell 3 (1 / 0): ZeroDivisionError" in summary
    assert "02_dies, code cell 3 (import os): the kernel died" in summary
    assert "SKIPPED: the cohorts. Set SURVLIB_DATA." in summary
    assert contents("figures", "notebooks") == before
    assert sorted(os.listdir("results")) == ["01_raises.failed.ipynb", "03_skips.ipynb", "c.txt"]


def test_a_notebook_edited_while_it_runs_keeps_the_edit(clone, capsys):
    edit = "with open('notebooks/01_one.ipynb', 'a') as file:\n    file.write(' ')"
    path = clone("01_one", write("a.txt"), edit)
    source = path.read_text()
    assert main(["reproduce"]) == 0
    assert "edited while it ran" in capsys.readouterr().out
    assert path.read_text() == source + " "
    assert sorted(os.listdir("results")) == ["01_one.ipynb", "a.txt"]


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_the_kernel_and_names_the_cell(clone, capsys, signum):
    wait = "import os, time\npathlib.Path('p').write_text(str(os.getpid()))\nos.rename('p', 'pid')"
    clone("01_slow", write("a.txt"), f"{wait}\ntime.sleep(600)")
    clone("04_next", write("b.txt"))
    before = contents("notebooks")
    started, main_thread = Path("pid").resolve(), threading.get_ident()

    def interrupt():
        while not started.exists():
            time.sleep(0.05)
        signal.pthread_kill(main_thread, signum)

    # A job in a shell's background starts with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    status = main(["reproduce", "--jobs", "1"])
    signal.signal(signal.SIGINT, previous)
    summary = capsys.readouterr().out
    assert status == 1
    assert "01_slow, code cell 3 (import os, time): interrupted" in summary
    assert "not run" in summary
    assert contents("figures", "notebooks") == before
    with pytest.raises(ProcessLookupError):
        os.kill(int(started.read_text()), 0)


def test_the_kernel_is_this_interpreter_on_one_thread(clone, tmp_path, monkeypatch):
    other = tmp_path / "jupyter/kernels/python3"
    other.mkdir(parents=True)
    spec = {"argv": ["false", "{connection_file}"], "display_name": "other", "language": "python"}
    (other / "kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    Path("tqdm.py").write_text("raise ImportError('a file in the working folder was imported')")
    report = "[sys.prefix, os.environ['OMP_NUM_THREADS']]"
    clone("01_one", "import os, sys, tqdm", write("one.txt", report))
    clone("12_speed", "import os, sys", write("speed.txt", report))
    assert main(["reproduce", "01", "12"]) == 0
    assert Path("figures/one.txt").read_text() == str([sys.prefix, "1"])
    assert Path("figures/speed.txt").read_text() == str([sys.prefix, "7"])


def test_the_working_folder_is_importable_if_pythonpath_names_it(clone, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ".")
    Path("mine.py").write_text("answer = 42")
    clone("01_one", "import mine", write("answer.txt", "mine.answer"))
    assert main(["reproduce", "--quick"]) == 0
    assert Path("results/answer.txt").read_text() == "42"


def test_the_slowest_start_first_and_benchmarks_run_alone_when_named(clone, monkeypatch):
    for name in ("00_a", "03_b", "07_c", "11_d", "12_e"):
        clone(name)
    log = []

    def execute(job, *_):
        log.append(job.path.name[:2])
        time.sleep(0.02)
        log.append("end")

    monkeypatch.setattr(reproduce, "_execute", execute)
    main(["reproduce", "--jobs", "1"])
    assert log[::2] == ["03", "07", "00"]
    log.clear()
    main(["reproduce", "12", "11", "--jobs", "3", "00"])
    assert log == ["00", "end", "11", "end", "12", "end"]


numbers = st.floats(allow_nan=False)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text() | st.booleans() | st.integers() | numbers | st.lists(st.integers(), min_size=1))
def test_a_value_is_read_as_the_type_of_its_default(value):
    parsed = reproduce.parse_value(str(value), value)
    assert parsed == value
    assert type(parsed) is type(value)


def test_lists_take_commas_and_the_type_of_their_items():
    assert reproduce.parse_value("whas, 007", ("support",)) == ["whas", "007"]
    assert reproduce.parse_value("0.25", [1, 0.5]) == [0.25]
    with pytest.raises(ValueError, match="x"):
        reproduce.parse_value("1,x", [1])
