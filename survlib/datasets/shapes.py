"""Laws on which other models are at their best, each with the number of rows that suits them."""

from typing import Any

import numpy as np

from survlib.datasets.synthetic import Law
from survlib.times import Floats


def _proportional(log_hazard: Floats) -> tuple[Any, Any, Any]:
    """One Weibull of shape 1.5, whose hazard is multiplied by exp(log_hazard)."""
    return [1.5], [2 * np.exp(-log_hazard / 1.5)], [1]


def _thresholds(x: Floats) -> tuple[Any, Any, Any]:
    """Risk jumps at cut-offs, some of which count only together: what trees are made for."""
    jumps = (
        1.0 * (x[0] > 0.7) + 1.2 * ((x[1] > 0.5) & (x[2] < 0.4)) - 0.8 * (abs(x[3] - 0.5) < 0.15)
    )
    return _proportional(jumps + 1.0 * (x[4] > 0.3) * (x[5] - 0.5) - 0.4)


def _few_linear(x: Floats) -> tuple[Any, Any, Any]:
    """Proportional hazards with six modest effects: exactly Cox's model."""
    return _proportional(np.array([1.6, -1.2, 1.0, 0.8, -0.6, 0.4]) @ (x[:6] - 0.5))


def _many_linear(x: Floats) -> tuple[Any, Any, Any]:
    """Proportional hazards with a small effect of every column: exactly a ridge's prior."""
    return _proportional(0.45 * np.cos(np.arange(len(x))) @ (x - 0.5))


def _censoring(x: Floats) -> tuple[Any, Any, Any]:
    return [1.5], [3.5], [1]


#: Each shape's law, and its number of training rows.
SHAPES = {
    "large, with thresholds": (Law(_thresholds, _censoring, horizon=3.5), 30_000),
    "tiny and linear": (Law(_few_linear, _censoring, horizon=3.5), 80),
    "wide and linear": (Law(_many_linear, _censoring, horizon=3.5, width=150), 300),
}
