"""``survlib analyse``: a user's file becomes a study, the study results, and those a report."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from survlib.analysis.steps import analyse

__all__ = ["analyse"]


def __getattr__(name: str) -> Any:
    """Load the models when they are first asked for, so that a refusal need not wait for torch."""
    if name != "analyse":
        raise AttributeError(f"module 'survlib.analysis' has no attribute {name!r}")
    from survlib.analysis.steps import analyse

    return analyse
