"""The data sets, folds and published scores of Burk et al.'s neutral benchmark.

Burk, Zobolas, Bischl, Bender, Wright and Sonabend, "A Large-Scale Neutral Comparison Study of
Survival Models on Low-Dimensional Data". ``data/README.md`` gives the files' origin and licence.
Never tune on them: they judge the defaults.
"""

import warnings
from functools import cache
from pathlib import Path

import pandas as pd

from survlib.datasets.cohorts import Split
from survlib.datasets.files import verified_file
from survlib.outcome import target

UPSTREAM = (
    "https://raw.githubusercontent.com/slds-lmu/paper_2023_survival_benchmark/"
    "68e556353ae4c9e61068be57f20e730a8a8badb7/"
)
#: The first repeat of each resampling: three folds.
ITERATIONS = (1, 2, 3)

#: Why a rank on each of these data sets deserves less trust.
CAVEATS = {
    **dict.fromkeys(
        ["cost", "flchain", "nwtco", "veteran", "gbsg", "metabric", "support"],
        "overlaps the rows on which our defaults were chosen",
    ),
    "grace": "overlaps those rows, and holds a leak",
    "wa_churn": "holds a leak",
    **dict.fromkeys(["child", "hdfail"], "their oblique forest fell back to Kaplan–Meier"),
}


def burk_names() -> list[str]:
    """The 34 data sets."""
    return [Path(path).stem for path in _checksums() if path.startswith("datasets/")]


def burk_folds(name: str) -> list[Split]:
    """The benchmark's own training and test rows, for each of ``ITERATIONS``."""
    if name not in burk_names():
        raise ValueError(f"There is no data set {name!r}. Choose from {', '.join(burk_names())}.")
    table = pd.read_csv(_file(f"datasets/{name}.csv"))
    X, y = table.drop(columns=["time", "status"]), target(table["time"], table["status"])
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
    folds = pd.read_csv(_file(f"resamplings/repeated_cv/{name}.csv")).groupby(["iteration", "set"])
    splits = []
    for iteration in ITERATIONS:
        # R counts rows from 1.
        train, test = (
            folds.get_group((iteration, part))["row_id"] - 1 for part in ("train", "test")
        )
        splits.append(Split(X.iloc[train], y[train], X.iloc[test], y[test]))
    return splits


def burk_published(measure: str) -> pd.DataFrame:
    """The published ``"harrell_c"`` or ``"isbs"`` of the learners tuned for it.

    One row a data set and one column a learner, each cell the mean over ``ITERATIONS``.
    """
    import rdata

    with warnings.catch_warnings(action="ignore"):  # it reads R's data.table as a plain frame
        scores = pd.DataFrame(rdata.read_rds(_file("results/production/scores.rds")))
    scores = scores[
        scores["iteration"].isin(ITERATIONS) & scores["tune_measure"].str.contains(measure)
    ]
    table = scores.groupby(["task_id", "learner_id"])[measure].mean().unstack()
    return table.rename_axis(index="cohort", columns="model")


@cache
def _checksums() -> dict[str, str]:
    listing = pd.read_csv(Path(__file__).with_name("burk_checksums.csv"))
    return dict(zip(listing["path"], listing["sha256"], strict=True))


def _file(path: str) -> Path:
    return verified_file(UPSTREAM + path, _checksums()[path], f"burk/{path}")
