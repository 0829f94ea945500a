"""How many of those still at risk will have the event within the window."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survlib.analysis.predictions import AT_RISK, risk_column
from survlib.distribution import product_limit
from survlib.outcome import Floats, Outcome

DRAWS, BINS = 4_000, 50


class Forecast(NamedTuple):
    """The events to expect among ``subjects``, with a 95% interval for the count.

    ``beyond`` more are at risk, but at times that were not observed.
    """

    subjects: int
    beyond: int
    expected: float
    low: int
    high: int


def forecast(predictions: pd.DataFrame, window: float, outcome: Outcome, seed: int) -> Forecast:
    """Add up the risks. The interval allows for chance, and for error in their common level."""
    at_risk = predictions[predictions["status"] == AT_RISK]
    known = at_risk[np.isfinite(at_risk[risk_column(window)])]
    risk, beyond = known[risk_column(window)].to_numpy(), len(at_risk) - len(known)
    if not len(risk):
        return Forecast(0, beyond, 0.0, 0, 0)

    rng = np.random.default_rng(seed)
    events = events_behind(known["time_so_far"].to_numpy(), window, outcome)
    level = rng.gamma(events + 0.5, 1 / max(events, 0.5), (DRAWS, 1))
    # Subjects of like risk are drawn together, so the work does not grow with their number.
    bins = np.array_split(np.sort(risk), min(BINS, len(risk)))
    chance = 1 - (1 - np.array([like.mean() for like in bins]).clip(0, 1)) ** level
    counts = rng.binomial([len(like) for like in bins], chance).sum(axis=1)
    low, high = np.quantile(counts, [0.025, 0.975], method="inverted_cdf")
    return Forecast(len(risk), beyond, float(risk.sum()), int(low), int(high))


def events_behind(so_far: Floats, window: float, outcome: Outcome) -> float:
    """The number of past events that the forecast's level is worth.

    A past event counts for more the more of today's windows cover its time, and the fewer were
    at risk then. This is the squared mean over the variance of Nelson and Aalen's forecast.
    """
    table = product_limit(outcome.time, outcome.event, outcome.entry)
    begun, ended = (np.searchsorted(np.sort(t), table.times) for t in (so_far, so_far + window))
    weight = (begun - ended) / np.maximum(table.at_risk, 1)
    return float((table.events @ weight) ** 2 / max(table.events @ weight**2, 1e-300))
