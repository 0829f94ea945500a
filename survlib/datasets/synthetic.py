"""Synthetic laws with known true curves. Their constants were fixed before any flow saw them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import expit

from survlib.covariates import as_frame
from survlib.distribution import Distribution
from survlib.distribution.hooks import Seed
from survlib.distribution.weibull import WeibullMixture
from survlib.outcome import Target, target
from survlib.times import Floats

#: From the covariates, one a row, to the shapes, scales and weights of a Weibull mixture.
Parameters: TypeAlias = Callable[[Floats], tuple[Any, Any, Any]]


@dataclass(frozen=True)
class Law:
    """Covariates uniform on [0, 1], with event and censoring times independent given them.

    Examples
    --------
    >>> X, y = PAPER_LAW.sample(5, random_state=0)
    >>> PAPER_LAW.distribution(X).sf([1, 2, 3]).shape
    (5, 3)
    """

    event: Parameters
    censoring: Parameters
    #: Curves are compared up to this time, before which about 95% of the observed events fall.
    horizon: float
    width: int = 10

    @property
    def columns(self) -> pd.Index:
        """The covariates' names: x0, x1 and so on."""
        return pd.Index([f"x{j}" for j in range(self.width)])

    def sample(self, n: int, random_state: Seed = None) -> tuple[pd.DataFrame, Target]:
        """Covariates and censored outcomes of ``n`` subjects."""
        rng = np.random.default_rng(random_state)
        X = pd.DataFrame(rng.random((n, self.width)), columns=self.columns)
        return X, self.observe(X, rng)

    def observe(self, X: Any, random_state: Seed = None) -> Target:
        """Censored outcomes of subjects with these covariates."""
        rng = np.random.default_rng(random_state)
        event, censoring = (
            self._mixture(law, X).sample(1, rng)[:, 0] for law in (self.event, self.censoring)
        )
        return target(np.minimum(event, censoring), event <= censoring)

    def distribution(self, X: Any) -> WeibullMixture:
        """The true distribution of each row's event time."""
        return self._mixture(self.event, X)

    def curve_error(self, X: Any, d: Distribution) -> float:
        """Mean squared gap between ``d`` and the true survival, at 100 times up to the horizon."""
        times = np.linspace(0, self.horizon, 101)[1:]
        return float(np.mean((d.extrapolated().sf(times) - self.distribution(X).sf(times)) ** 2))

    def _mixture(self, parameters: Parameters, X: Any) -> WeibullMixture:
        frame = as_frame(X, self.columns)
        x = frame.to_numpy(float)
        if (outside := ~((x >= 0) & (x <= 1))).any():
            row, column = np.argwhere(outside)[0]
            raise ValueError(
                f"The law is defined on [0, 1], but {self.columns[column]} is {x[row, column]:g} "
                f"in row {frame.index[row]}. Clip the covariates to that range."
            )
        # A component's parameter may be one number for all rows.
        shape, scale, weight = (
            [np.broadcast_to(value, len(x)) for value in values] for values in parameters(x.T)
        )
        return WeibullMixture(shape, scale, weight, horizon=self.horizon)


#: The betas are not in the flow paper. These give two clear modes and 80% censoring.
BETAS = np.array(
    [
        [0.8] * 10,
        [0.8, 0.6, 0.4, 0.2, 0, 0, 0, 0, 0, 0],
        [0.8] * 10,
        [0, 0, 0.6, 1.2, 1.8, 1.2, 0.6, 0.6, 0, 0],
        [0.16] * 10,
        [0.21] * 10,
    ]
)

#: Found by a search that scored only Cox and the true law, for the paper's 80% censoring, its
#: .667 for Cox, and about .8 for the truth. x2 sets both shapes: near 0 it brings very early
#: events, an effect that no straight line can follow.
MATCHED_BETAS = np.array(
    [
        [0, 0, 7, 0] + [0.005] * 6,
        [0, 0.7, 0, 6] + [0] * 6,
        [0, 0, 4, 0] + [0.005] * 6,
        [0.3, 0, 0, 1.2] + [1] * 6,
        [0.05] * 10,
        [0.15] * 4 + [0] * 6,
    ]
)


def _paper_event(betas: Floats, x: Floats) -> tuple[Any, Any, Any]:
    b1, b2, b3, b4 = betas[:4] @ x
    return [b1, 2 * b3], [b2, b4], [0.3, 0.7]


def _paper_censoring(betas: Floats, x: Floats) -> tuple[Any, Any, Any]:
    b5, b6 = betas[4:] @ x
    return [b5], [b6], [1]


def _switch(x: Floats) -> tuple[Any, Any, Any]:
    """An early and a late mode. Which is likelier depends on whether x0 and x1 agree."""
    early = expit(16 * (x[0] - 0.5) * (x[1] - 0.5))
    return [4, 8], [0.5 + 1.5 * x[2] * x[3], 2.5 + 2 * x[2]], [early, 1 - early]


def _three_stages(x: Floats) -> tuple[Any, Any, Any]:
    """Early faults, a middle mode and wear-out, each placed by its own pair of covariates."""
    scales = [0.3 + 0.6 * x[0] * x[2], 1.4 + np.sin(np.pi * x[0] * x[1]), 3.2 + 2 * x[2] * x[3]]
    return [2, 7, 12], scales, [0.2 + x[3], 1, 0.5 + x[1]]


def _crossing(x: Floats) -> tuple[Any, Any, Any]:
    """Two modes that move in opposite directions, merge and change places."""
    gap = 1.6 * (x[0] - x[1]) * (0.5 + x[2])
    centre = 1.5 + x[3]
    return [4 + 4 * x[2], 8], [centre * np.exp(gap / 2), centre * np.exp(-gap)], [0.6, 0.4]


def _light_censoring(x: Floats) -> tuple[Any, Any, Any]:
    return [1.5], [4.5], [1]


#: The law of Ausset et al. (2021): 0.3 W(b1.x, b2.x) + 0.7 W(2 b3.x, b4.x), as (shape, scale).
PAPER_LAW = Law(partial(_paper_event, BETAS), partial(_paper_censoring, BETAS), horizon=3.5)

#: The same law, with the betas on which Cox scores as it does in the paper's Table I.
MATCHED_LAW = Law(
    partial(_paper_event, MATCHED_BETAS), partial(_paper_censoring, MATCHED_BETAS), horizon=5.5
)

#: Laws with several modes and interactions among x0 to x3. The other six columns are noise.
MULTIMODAL_LAWS = {
    "switch": Law(_switch, _light_censoring, horizon=4.0),
    "three stages": Law(_three_stages, _light_censoring, horizon=4.0),
    "crossing": Law(_crossing, _light_censoring, horizon=3.5),
}
