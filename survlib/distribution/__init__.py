"""The object every model returns: one survival distribution per row."""

from survlib.distribution.base import Distribution
from survlib.distribution.gathered import Gathered
from survlib.distribution.hooks import row_chunks
from survlib.distribution.incidence_curves import IncidenceCurves
from survlib.distribution.product_limit import ProductLimit, ProductLimitCurve, product_limit
from survlib.distribution.step import StepDistribution, Steps

__all__ = [
    "Distribution",
    "Gathered",
    "IncidenceCurves",
    "ProductLimit",
    "ProductLimitCurve",
    "StepDistribution",
    "Steps",
    "product_limit",
    "row_chunks",
]
