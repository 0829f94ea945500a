"""Comparing models over many cohorts: the protocol, and a grid runner that can resume."""

from survlib.benchmark.grid import run_grid
from survlib.benchmark.protocol import (
    MORE_TUNING_COHORTS,
    TUNING_COHORTS,
    UNTUNED_COHORTS,
    cohort_folds,
    law_split,
    mean_ranks,
    score,
)

__all__ = [
    "MORE_TUNING_COHORTS",
    "TUNING_COHORTS",
    "UNTUNED_COHORTS",
    "cohort_folds",
    "law_split",
    "mean_ranks",
    "run_grid",
    "score",
]
