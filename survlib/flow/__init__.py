"""Conditional normalizing flows for survival. ``docs/flow.md`` gives an order to read them in."""

from survlib.flow.estimator import SurvivalFlow
from survlib.flow.published import paper_flow, sampled_risk

__all__ = ["SurvivalFlow", "paper_flow", "sampled_risk"]
