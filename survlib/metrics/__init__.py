"""Scores for risks and for survival distributions."""

from survlib.metrics.brier import auc, brier_score, integrated_brier_score
from survlib.metrics.calibration import (
    bound_summary,
    calibration_at,
    d_calibration,
    ks_distance,
    ks_test,
    survival_band,
)
from survlib.metrics.censoring import censoring_weights
from survlib.metrics.decision import net_benefit
from survlib.metrics.ranking import antolini_concordance, concordance, uno_concordance
from survlib.metrics.validation import calibration_curve, validate

__all__ = [
    "antolini_concordance",
    "auc",
    "bound_summary",
    "brier_score",
    "calibration_at",
    "calibration_curve",
    "censoring_weights",
    "concordance",
    "d_calibration",
    "integrated_brier_score",
    "ks_distance",
    "ks_test",
    "net_benefit",
    "survival_band",
    "uno_concordance",
    "validate",
]
