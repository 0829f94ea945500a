"""``survlib analyse``: read the user's file, analyse it, and write the results."""

import argparse
import gc
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path

from threadpoolctl import threadpool_limits

from survlib.analysis.options import Options
from survlib.analysis.study import read_study

WRITTEN = ("report.html", "predictions.csv")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "file", metavar="FILE", help="a text, Excel, Parquet, Stata, SPSS or SAS file"
    )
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
    options = {option.name: getattr(args, option.name) for option in fields(Options)}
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
        if name not in study.options.drop and not study.options.use:
            print(f"Left out {name!r}: {why}.", flush=True)

    with _long_lived():
        from survlib.analysis import report, steps  # slow to import, so a refusal does not wait

    try:
        args.out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=args.out).close()  # better to fail now than after the fits
        with threadpool_limits(1):  # the work is many small products, which threads only slow
            results = steps.analyse(study, progress=sys.stderr.isatty())
        report.write_results(results, args.out)
    except OSError as error:
        return _fail(f"cannot write to {args.out}: {error.strerror}.", 2)
    except (ValueError, ArithmeticError, MemoryError) as error:
        return _fail(f"the analysis failed: {error}\nNothing in {args.out} was changed.", 1)
    print(*report.summary(results), sep="\n")
    print(*(f"Caution: {caution}\n" for caution in results.cautions), sep="", end="")
    print(f"Wrote {' and '.join(str(args.out / name) for name in WRITTEN)}.")
    return 0


@contextmanager
def _long_lived() -> Iterator[None]:
    """Spare the garbage collector what is made here: it would search torch's modules many times."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _fail(message: str, status: int) -> int:
    print(f"survlib analyse: {message}", file=sys.stderr)
    return status
