"""Real cohorts, and synthetic laws with known curves."""

from survlib.datasets.cohorts import (
    COHORTS,
    SHIPPED,
    Split,
    load_cohort,
    load_flchain,
    load_rotterdam_gbsg,
    load_shipped,
    load_survset,
)
from survlib.datasets.files import CohortUnavailable
from survlib.datasets.r_cohorts import COMPETING_COHORTS, load_competing, load_pbcseq
from survlib.datasets.synthetic import MULTIMODAL_LAWS, PAPER_LAW, Law

__all__ = [
    "COHORTS",
    "COMPETING_COHORTS",
    "MULTIMODAL_LAWS",
    "PAPER_LAW",
    "SHIPPED",
    "CohortUnavailable",
    "Law",
    "Split",
    "load_cohort",
    "load_competing",
    "load_flchain",
    "load_pbcseq",
    "load_rotterdam_gbsg",
    "load_shipped",
    "load_survset",
]
