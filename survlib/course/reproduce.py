"""Run the notebooks, and write their figures, tables and executed copies."""

import argparse
import ast
import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import joblib
import nbformat
from nbformat import NotebookNode
from tqdm import tqdm

from survlib.course import gallery, runner
from survlib.datasets.published import packaged

#: These take timings, so they run alone, and only when named.
BENCHMARKS = ("11", "12")
#: The slowest notebooks start first, so that the short ones fill the gaps.
SLOWEST = ("03", "07", "02", "09", "08")
_PUBLISHING = threading.Lock()


@dataclass
class Job:
    """One notebook to run, and how it went."""

    path: Path
    parameters: dict[str, Any]
    status: str = "not run"
    notes: list[str] = field(default_factory=list)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add("notebooks", nargs="*", metavar="NN", help="numbers or names (default: all but 11 and 12)")
    add("--quick", action="store_true", help="run small versions of the experiments")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="where to write (default: figures/ for a full run in a clone, otherwise results/)",
    )
    add(
        "-p",
        dest="parameters",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter, in each chosen notebook that has it; separate a list by commas",
    )
    add(
        "--jobs",
        type=int,
        default=min(4, joblib.cpu_count()),
        metavar="N",
        help="notebooks to run at once (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    """Check the arguments, run the notebooks, print a summary and return the exit status."""
    if args.jobs < 1:
        raise argparse.ArgumentError(None, f"--jobs must be at least 1, but is {args.jobs}.")
    jobs = plan(choose(args.notebooks), args.quick, dict(args.parameters))
    scratch, figures = _folders(args.out, altered=args.quick or bool(args.parameters))
    cells = [cell for job in jobs for cell in runner.read(job.path).cells]
    total = sum(cell.cell_type == "code" for cell in cells)
    first = {number: rank - len(SLOWEST) for rank, number in enumerate(SLOWEST)}
    together = sorted(filter(_shares, jobs), key=lambda job: first.get(job.path.name[:2], 0))
    with (
        tqdm(total=total, unit="cell", leave=False, disable=None) as bar,
        runner.stoppable_threads(args.jobs) as (pool, stop),
    ):
        for batch in [together, *([job] for job in jobs if not _shares(job))]:
            list(pool.map(lambda job: _execute(job, scratch, figures, bar, stop), batch))
    print("\nSummary")
    for job in jobs:
        print(f"  {job.path.stem:28} {job.status}", *job.notes, sep="\n      ")
    return int(any(job.status in ("FAILED", "not run") for job in jobs))


def choose(names: Sequence[str]) -> list[Path]:
    """The notebooks named by number or by name; by default, all but the benchmarks."""
    known = runner.notebooks()
    if not names:
        return [path for number, path in known.items() if number not in BENCHMARKS]
    aliases = {
        alias: path
        for number, path in known.items()
        for alias in (number, str(int(number)), path.stem, path.name, f"notebooks/{path.name}")
    }
    if unknown := [name for name in names if name not in aliases]:
        listing = "".join(f"\n  {path.stem}" for path in known.values())
        raise argparse.ArgumentError(None, f"no notebook {unknown[0]!r}. They are:{listing}")
    return sorted({aliases[name] for name in names})


def plan(paths: Sequence[Path], quick: bool, given: dict[str, str]) -> list[Job]:
    """Each notebook's parameters. Its claims must hold unless the user has changed one."""
    jobs, names = [], set()
    for path in paths:
        notebook = runner.read(path)
        full, small = runner.defaults(notebook), runner.quick_parameters(notebook)
        names |= set(full) - {"out"}
        own = {}
        for name in (name for name in given if name in full):
            example = small.get(name) if full[name] is None else full[name]
            try:
                own[name] = parse_value(given[name], example)
            except (ValueError, SyntaxError):
                problem = f"{name} in {path.stem} takes a value like {example!r}"
                raise argparse.ArgumentError(None, f"{problem}, not {given[name]!r}.") from None
        jobs.append(Job(path, {**(small if quick else {}), "strict": not own, **own}))
    if unknown := [name for name in given if name not in names]:
        advice = "Use --out." if unknown[0] == "out" else f"There are: {', '.join(sorted(names))}."
        raise argparse.ArgumentError(None, f"no parameter {unknown[0]!r} to set. {advice}")
    return jobs


def parse_value(text: str, example: Any) -> Any:
    """Read ``text`` as a value of the same type as ``example``.

    Examples
    --------
    >>> parse_value("false", True), parse_value("007", "name"), parse_value("1, 2", [0.5])
    (False, '007', [1.0, 2.0])
    """
    if example is None or isinstance(example, str):
        return text
    if isinstance(example, bool):
        return bool(["false", "true"].index(text.lower()))
    if isinstance(example, int | float):
        if math.isnan(number := type(example)(text)):
            raise ValueError(text)
        return number
    if isinstance(example, dict):
        if not isinstance(mapping := ast.literal_eval(text), dict):
            raise ValueError(text)
        return mapping
    items = ast.literal_eval(text) if text.startswith("[") else text.split(",") if text else []
    item = next((v for v in example if isinstance(v, float)), example[0] if example else "")
    return [parse_value(str(value).strip(), item) for value in items]


def _shares(job: Job) -> bool:
    return job.path.name[:2] not in BENCHMARKS


def _folders(out: Path | None, altered: bool) -> tuple[Path, Path | None]:
    """Where other results go, and ``figures/`` if this run refreshes the committed ones."""
    sources = packaged("notebooks").resolve()
    figures = sources.with_name("figures")
    in_clone = sources.with_name("pyproject.toml").exists()
    if in_clone and not altered and (out is None or out.resolve() == figures):
        return sources.with_name("results"), figures
    out = out or Path("results")
    if any(out.resolve().is_relative_to(folder) for folder in (sources, figures)):
        problem = f"{out} holds the committed results, which only a full, unaltered run replaces."
        raise argparse.ArgumentError(None, f"{problem} Choose another folder with --out.")
    try:
        with runner.staging_folder(out):
            return out, None
    except OSError as error:
        raise argparse.ArgumentError(None, f"cannot write to {out}: {error.strerror}.") from None


def _execute(
    job: Job, scratch: Path, figures: Path | None, bar: tqdm, stop: threading.Event
) -> None:
    if stop.is_set():
        return
    bar.write(f"{job.path.stem}: running")
    start, source = time.monotonic(), job.path.read_bytes()
    failed_copy = scratch / f"{job.path.stem}.failed.ipynb"
    with runner.staging_folder(figures or scratch) as staging:
        try:
            notebook = runner.run_notebook(
                job.path,
                staging,
                job.parameters,
                one_thread=_shares(job),
                on_cell=bar.update,
                stop=stop,
            )
        except runner.NotebookFailed as failure:
            job.status, job.notes = "FAILED", [str(failure), "Its earlier results are unchanged."]
            if failure.traceback:
                bar.write(failure.traceback)
                scratch.mkdir(exist_ok=True)
                nbformat.write(failure.notebook, failed_copy)
                job.notes.append(f"Its outputs so far are in {failed_copy}.")
        else:
            failed_copy.unlink(missing_ok=True)
            if figures and job.path.read_bytes() != source:
                job.notes.append("It was edited while it ran, so it was not overwritten.")
                figures = None
            _keep(job, notebook, staging, scratch, figures)
    bar.write(f"{job.path.stem}: {job.status} after {time.monotonic() - start:.0f} s")


def _keep(
    job: Job, notebook: NotebookNode, staging: Path, scratch: Path, figures: Path | None
) -> None:
    """Publish a successful run; one that skipped a part never replaces the committed results."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = [line for output in outputs for line in output.get("text", "").splitlines()]
    job.notes += [line for line in printed if line.startswith(("SKIPPED:", "DOES NOT HOLD:"))]
    skipped = any(line.startswith("SKIPPED:") for line in job.notes)
    earlier, written = gallery.results(notebook), runner.staged_files(staging)
    notebook.metadata.survlib.results = written
    nbformat.write(notebook, staging / job.path.name)
    if figures and not skipped:
        with _PUBLISHING:
            (staging / job.path.name).replace(job.path)
            runner.publish(staging, figures)
            for name in set(earlier) - set(written):
                (figures / name).unlink(missing_ok=True)
            (figures / "README.md").write_text(gallery.gallery(figures), encoding="utf-8")
        job.notes.append(f"In {figures}: {', '.join(written)}")
    else:
        runner.publish(staging, scratch)
        job.notes.append(f"In {scratch}: {', '.join([job.path.name, *written])}")
        if figures:
            job.notes.append("Its committed results are unchanged.")
    job.status = "partly skipped" if skipped else "ok"
