"""Individual survival curves: conditional flows, conformal predictive systems and metrics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from survlib import metrics
from survlib.baselines.kaplan_meier import KaplanMeier
from survlib.bootstrap import Bootstrap
from survlib.competing import CompetingRisks
from survlib.conformal import IndividualCPS, MondrianCPS, SplitCPS
from survlib.landmarks import landmarks
from survlib.outcome import target

if TYPE_CHECKING:
    from survlib.flow import SurvivalFlow

__all__ = [
    "Bootstrap",
    "CompetingRisks",
    "IndividualCPS",
    "KaplanMeier",
    "MondrianCPS",
    "SplitCPS",
    "SurvivalFlow",
    "landmarks",
    "metrics",
    "target",
]


def __getattr__(name: str) -> Any:
    """Load the flow when it is first asked for: torch and numba take longer than all the rest."""
    if name not in ("flow", "SurvivalFlow"):
        raise AttributeError(f"module 'survlib' has no attribute {name!r}")
    flow = import_module("survlib.flow")
    return flow if name == "flow" else flow.SurvivalFlow


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
