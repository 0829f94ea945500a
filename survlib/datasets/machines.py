"""Made-up machines that fail in three ways, with known incidences."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survlib.distribution import Distribution
from survlib.distribution.hooks import Seed
from survlib.outcome import Target, target
from survlib.times import Floats

COLUMNS = [f"x{j}" for j in range(6)]
CAUSES = ("accident", "fault", "wear")
#: Incidences are compared up to this time, before which about 95% of the observed events fall.
HORIZON = 3.0


def _weibulls(X: pd.DataFrame) -> tuple[Floats, Floats]:
    """The shape and each row's scale of every cause's hazard, a cause a row.

    Accidents follow Cox's model. Faults are likeliest where x0 and x1 agree, and wear comes
    soonest at either end of x2. x4 and x5 are noise.
    """
    x = X[COLUMNS].to_numpy().T
    accident = 20 * np.exp(-2 * x[3])
    fault = 8 * np.exp(-8 * (x[0] - 0.5) * (x[1] - 0.5) - x[0])
    wear = 1 + 2 * np.sin(np.pi * x[2]) + x[3]
    return np.array([[1.0], [1.0], [4.0]]), np.array([accident, fault, wear])


def sample(n: int, random_state: Seed = None) -> tuple[pd.DataFrame, Target]:
    """Six uniform covariates of ``n`` machines, and their censored first failures.

    Examples
    --------
    >>> X, y = sample(1000, random_state=0)
    >>> true_incidences(X, [1, 2])["wear"].shape
    (1000, 2)
    """
    rng = np.random.default_rng(random_state)
    X = pd.DataFrame(rng.random((n, len(COLUMNS))), columns=COLUMNS)
    shape, scale = _weibulls(X)
    due = scale * rng.weibull(shape, scale.shape)
    failure, stop = due.min(axis=0), rng.uniform(0, 6, n)
    cause = np.take(CAUSES, due.argmin(axis=0))
    return X, target(np.minimum(failure, stop), failure <= stop, cause=cause)


def true_incidences(X: pd.DataFrame, times: ArrayLike) -> dict[str, Floats]:
    """Each cause's incidence, a row of ``X`` by each of ``times``: the integral of S h_k."""
    ends = np.atleast_1d(np.asarray(times, float))
    grid = np.union1d(np.linspace(0, ends.max(), 200), ends)
    shape, scale = _weibulls(X)
    cumulative = (grid / scale[..., None]) ** shape[..., None]
    hazard, fall = np.diff(cumulative), -np.diff(np.exp(-cumulative.sum(axis=0)))
    incidence = np.cumsum(fall * hazard / hazard.sum(axis=0), axis=-1)
    incidence = np.insert(incidence, 0, 0, axis=-1)[..., np.searchsorted(grid, ends)]
    return dict(zip(CAUSES, incidence, strict=True))


def incidence_error(X: pd.DataFrame, d: Distribution) -> float:
    """Mean squared gap between ``d`` and the truth for ``X``, over the causes and 30 times."""
    times = np.linspace(0, HORIZON, 31)[1:]
    gaps = [d.incidence(times, cause) - true for cause, true in true_incidences(X, times).items()]
    return float(np.mean(np.square(gaps)))
