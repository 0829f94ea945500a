"""From frames and arrays to a numeric matrix."""

from survlib.covariates.encoder import Covariates
from survlib.covariates.frames import as_frame
from survlib.covariates.labels import BLANK, MAX_CATEGORIES, match_labels
from survlib.covariates.tails import fences
from survlib.covariates.unfamiliar import UnfamiliarRows, familiar_rows

__all__ = [
    "BLANK",
    "MAX_CATEGORIES",
    "Covariates",
    "UnfamiliarRows",
    "as_frame",
    "familiar_rows",
    "fences",
    "match_labels",
]
