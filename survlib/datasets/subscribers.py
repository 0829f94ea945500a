"""Made-up subscribers whose usage drifts from month to month, with known risks of leaving."""

import numpy as np
import pandas as pd

from survlib.distribution.hooks import Seed
from survlib.times import Floats

#: The business is this many months old, and subscribers joined evenly over that time.
MONTHS = 36
#: Next month's usage is this share of this month's, plus noise that keeps its variance at one.
MEMORY = 0.9
NOISE = (1 - MEMORY**2) ** 0.5


def _hazard(usage: Floats, month: Floats, premium: np.ndarray) -> Floats:
    """Leavers a month. Low usage matters, high usage no longer helps, and newcomers are fickle."""
    return np.exp(-4 + 1.2 * np.logaddexp(0, -2 * usage) / 2 + np.exp(-month / 6) - premium / 2)


def sample(n: int, random_state: Seed = None) -> pd.DataFrame:
    """The records of ``n`` subscribers up to today: a row for each month that each began.

    A row runs from ``start`` to ``stop``, in months since that subscriber joined. ``usage`` is
    read at its start, and ``left`` says whether they left at its stop. Those who are still here
    end with a row for today, of no length.

    Examples
    --------
    >>> list(sample(10, random_state=0).columns)
    ['subscriber', 'start', 'stop', 'plan', 'usage', 'left']
    """
    rng = np.random.default_rng(random_state)
    today, premium = rng.integers(1, MONTHS + 1, n), rng.random(n) < 0.4
    here, usage, months = np.arange(n), rng.normal(size=n), []
    for month in range(MONTHS + 1):
        wait = rng.exponential(1 / _hazard(usage, np.array(month), premium[here]))
        length = np.where(today[here] == month, 0.0, 1.0)
        left = wait < length
        row = {
            "subscriber": here,
            "start": month,
            "stop": month + np.minimum(wait, length),
            "plan": np.where(premium[here], "premium", "basic"),
            "usage": usage,
            "left": left,
        }
        months.append(pd.DataFrame(row))
        stays = ~left & (length > 0)
        here, usage = here[stays], MEMORY * usage[stays] + NOISE * rng.normal(size=stays.sum())
    return pd.concat(months).sort_values(["subscriber", "start"], ignore_index=True)


def true_risk(X: pd.DataFrame) -> Floats:
    """The chance of leaving within three months, from ``X``'s plan, usage and landmark.

    It averages over the two readings of usage that are still to come, by Gauss–Hermite quadrature.
    """
    nodes, weights = np.polynomial.hermite_e.hermegauss(12)
    first, month = (X[name].to_numpy(float)[:, None, None] for name in ("usage", "landmark"))
    premium = (X["plan"] == "premium").to_numpy(bool)[:, None, None]
    second = MEMORY * first + NOISE * nodes[:, None]
    third = MEMORY * second + NOISE * nodes
    hazard = sum(_hazard(u, month + j, premium) for j, u in enumerate((first, second, third)))
    return 1 - np.exp(-hazard) @ weights @ weights / weights.sum() ** 2
