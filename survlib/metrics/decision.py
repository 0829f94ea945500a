"""Whether acting on a model's risks would do more good than harm."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survlib.distribution import Distribution
from survlib.distribution.aalen_johansen import aalen_johansen
from survlib.metrics.cases import chance_spared, has_event
from survlib.metrics.checks import answerable, check_scored, check_time, outlasts_follow_up
from survlib.outcome import Outcome, Target


def net_benefit(
    y: Target,
    d: Distribution,
    time: float,
    thresholds: ArrayLike | None = None,
    cause: Any = None,
) -> pd.DataFrame:
    """The net benefit of treating those whose risk by ``time`` exceeds a threshold.

    A threshold of 0.2 says that treating one case is worth treating four others needlessly. So
    the net benefit is the share of all subjects who are treated cases, less a quarter of the share
    who are treated and spared (Vickers et al., 2008).

    Returns a row for each of ``thresholds``, by default a hundred up to the highest risks, and the
    columns ``model`` and ``treat everyone``. Treating nobody has a net benefit of 0. It is NaN
    where none of the treated was followed to ``time``. With a ``cause``, only that makes a case.

    Examples
    --------
    >>> from survlib import target
    >>> from survlib.distribution import StepDistribution
    >>> d = StepDistribution([5], [[0.4], [0.7], [0.9], [0.9]])
    >>> net_benefit(target([2, 6, 7, 8], [1, 1, 0, 0]), d, 5, 0.2).loc[0.2].tolist()
    [0.1875, 0.0625]
    """
    outcome, time = check_scored(y, d, "net_benefit", cause), check_time(time)
    known = answerable(np.array([time]), outcome, d).all()
    risk = 1 - chance_spared(d, time, cause) if known else np.ones(len(d))
    if thresholds is None:
        thresholds = np.linspace(0, min(0.99, 1.1 * np.quantile(risk, 0.99)), 100)
    levels = np.asarray(thresholds, dtype=float).ravel()
    if (bad := ~((levels >= 0) & (levels < 1))).any():
        raise ValueError(
            f"thresholds must be at least 0 and below 1, but got {levels[bad][0]:g}. "
            "Write 20% as 0.2."
        )
    event, odds = has_event(outcome, cause), levels / (1 - levels)

    def treated_shares(treated: np.ndarray) -> tuple[float, float]:
        """The shares of all subjects who are treated and cases, and treated and spared."""
        if not treated.any():
            return 0.0, 0.0
        times, ended = outcome.time[treated], outcome.event[treated]
        if not known or outlasts_follow_up(time, Outcome(times, ended)):
            return np.nan, np.nan
        observed = float(aalen_johansen(times, ended, event[treated]).incidence(time))
        return treated.mean() * observed, treated.mean() * (1 - observed)

    cases, spared = np.array([treated_shares(risk > level) for level in levels]).T
    all_cases, all_spared = treated_shares(np.ones(len(d), bool))
    benefit = {"model": cases - odds * spared, "treat everyone": all_cases - odds * all_spared}
    return pd.DataFrame(benefit, pd.Index(levels, name="threshold"))
