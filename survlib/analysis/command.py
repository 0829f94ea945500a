"""``survlib analyse``: check the user's file, then run notebook 10 on it."""

import argparse
import sys
import threading
from dataclasses import fields
from pathlib import Path
from typing import Any

from survlib.analysis.options import Options

WRITTEN = ("report.html", "predictions.csv")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("file", metavar="FILE", help="a CSV, TSV, Excel or Parquet file")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help=f"where to write {' and '.join(WRITTEN)}",
    )
    for option in fields(Options):
        parser.add_argument(f"--{option.name.replace('_', '-')}", **option.metadata)


def run(args: argparse.Namespace) -> int:
    """Return 0 on success, 2 if the input is refused, and 1 if the analysis fails."""
    from survlib.analysis.study import read_study

    given = {option.name: getattr(args, option.name) for option in fields(Options)}
    options = {name: value for name, value in given.items() if value is not None}
    inputs = {Path(file).resolve() for file in (args.file, args.predict) if file}
    try:
        for output in (args.out / name for name in WRITTEN):
            if output.resolve() in inputs or output.is_dir():
                raise ValueError(f"{output} would be overwritten. Choose another --out.")
        study = read_study(args.file, **options)
    except ValueError as error:
        return _fail(str(error), 2)
    rows, covariates = study.X.shape
    print(f"Read {rows:,} rows, {study.subjects['event'].sum():,} events, {covariates} covariates.")
    for name, why in study.left_out.items():
        print(f"Left out {name!r}: {why}.")
    cautions = study.cautions
    del study  # The kernel reads the file again, and should have the memory.
    from survlib.course import runner  # slow to import, so a refusal does not wait for it

    with runner.stoppable_threads(1) as (pool, stop):
        job = pool.submit(_run_notebook, args.file, options, args.out, stop)
        job.result()
    if (status := job.result()) == 0:
        print(*(f"Caution: {caution}\n" for caution in cautions), sep="", end="")
        print(f"Wrote {' and '.join(str(args.out / name) for name in WRITTEN)}.")
    return status


def _run_notebook(file: str, options: dict[str, Any], out: Path, stop: threading.Event) -> int:
    from tqdm import tqdm

    from survlib.course import runner

    path = runner.notebooks()["10"]
    steps = sum(cell.cell_type == "code" for cell in runner.read(path).cells)
    try:
        with (
            runner.staging_folder(out) as staging,
            tqdm(desc="Analysing", total=steps, unit="step", leave=False, disable=None) as bar,
        ):
            parameters = {"file": file, "options": options}
            runner.run_notebook(
                path,
                staging,
                parameters,
                one_thread=True,
                files_only=True,
                on_cell=bar.update,
                stop=stop,
            )
            runner.publish(staging, out)
    except OSError as error:
        return _fail(f"cannot write to {out}: {error.strerror}.", 2)
    except runner.NotebookFailed as failure:
        return _fail(f"{failure}\nNothing in {out} was changed.", 1)
    return 0


def _fail(message: str, status: int) -> int:
    print(f"survlib analyse: {message}", file=sys.stderr)
    return status
