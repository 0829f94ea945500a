"""Whether predicted probabilities come true as often as they say."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtri

from survlib.distribution import Distribution, ProductLimit, product_limit
from survlib.metrics.checks import check_distribution, check_times
from survlib.outcome import Floats, Target, check_target


class DCalibration(NamedTuple):
    """The share of rows in each bin of the predicted CDF, and Pearson's test that it is flat."""

    histogram: Floats
    statistic: float
    p_value: float


def d_calibration(y: Target, d: Distribution, bins: int = 10) -> DCalibration:
    """D-calibration (Haider et al., 2020): is F(T) uniform?

    A censored row is spread evenly over the CDF values above its own, and an event on a step
    over that step. Spreading flattens the histogram, so the test is lenient under heavy
    censoring. With entry times, each curve is first conditioned on surviving to entry.
    """
    outcome = check_target(y, "d_calibration", entry=True)
    check_distribution(d, len(outcome))
    if bins < 2:
        raise ValueError(f"bins must be at least 2, but is {bins}.")
    if outcome.entry is not None:
        # A row that entered at zero was at risk of an event at zero too.
        d = d.given_survival(np.where(outcome.entry > 0, outcome.entry, -1))
    time = outcome.time[:, None]
    low, high = (1 - end for end in d.sf_range(outcome.time))
    low = np.where(
        outcome.event, low, d.cdf(np.minimum(time, np.reshape(d.horizon, (-1, 1))))[:, 0]
    )
    width = np.maximum(np.where(outcome.event, high, 1) - low, 1e-12)
    below = [np.clip((edge - low) / width, 0, 1).mean() for edge in np.arange(1, bins) / bins]
    histogram = np.diff([0, *below, 1])
    statistic = float(len(d) * bins * ((histogram - 1 / bins) ** 2).sum())
    return DCalibration(histogram, statistic, float(chdtrc(bins - 1, statistic)))


def calibration_at(y: Target, d: Distribution, time: float, groups: int = 10) -> pd.DataFrame:
    """Predicted against observed survival at one time, in equal-count groups of the prediction.

    Returns one row a group, lowest survival first: ``rows``, the mean ``predicted`` S(time), and
    the group's Kaplan–Meier estimate ``observed`` with its 95% interval, ``lower`` to ``upper``.
    Equal predictions stay in one group. A group whose follow-up ended too soon has NaN observed.
    """
    outcome = check_target(y, "calibration_at", entry=True)
    check_distribution(d, len(outcome))
    if len(check_times(time, "time")) != 1 or groups < 1:
        raise ValueError(f"Give one time and at least one group, not {time} and {groups}.")
    predicted = d.sf(time).ravel()
    group = np.searchsorted(np.quantile(predicted, np.arange(1, groups) / groups), predicted)
    result = []
    for rows in pd.Series(group).groupby(group).indices.values():
        entry = None if outcome.entry is None else outcome.entry[rows]
        table = product_limit(outcome.time[rows], outcome.event[rows], entry)
        step = np.searchsorted(table.times, time, side="right")
        known = time <= table.times[-1] or table.survival[-1] == 0
        curves = (table.survival, *survival_band(table))
        observed = [np.append(1.0, curve)[step] if known else np.nan for curve in curves]
        result.append((len(rows), predicted[rows].mean(), *observed))
    return pd.DataFrame(result, columns=["rows", "predicted", "observed", "lower", "upper"])


def survival_band(table: ProductLimit) -> tuple[Floats, Floats]:
    """Pointwise 95% limits for a Kaplan–Meier curve: Greenwood's variance on the log-log scale."""
    inside = (table.survival > 0) & (table.survival < 1)
    events, at_risk, survival = table.events[inside], table.at_risk[inside], table.survival[inside]
    variance = np.cumsum(events / np.where(events > 0, at_risk * (at_risk - events), 1))
    power = np.ones(len(inside))
    power[inside] = np.exp(ndtri(0.975) * np.sqrt(variance) / -np.log(survival))
    return table.survival**power, table.survival ** (1 / power)


def ks_distance(p_values: ArrayLike) -> float:
    """The largest gap between the p-values' empirical CDF and the uniform one.

    Examples
    --------
    >>> ks_distance([0.25, 0.75])
    0.25
    """
    p = np.sort(np.asarray(p_values, dtype=float), axis=None)
    if not p.size or not (p[0] >= 0 and p[-1] <= 1):
        raise ValueError("p_values must be one or more numbers between 0 and 1, with no blanks.")
    return float(np.abs(p - (np.arange(len(p)) + 0.5) / len(p)).max() + 0.5 / len(p))


def ks_test(p_values: ArrayLike) -> float:
    """The Kolmogorov–Smirnov test's p-value: small if these are not independent uniform draws."""
    from scipy.stats import kstwo

    return float(kstwo.sf(ks_distance(p_values), np.size(np.asarray(p_values))))


def bound_summary(
    true_times: ArrayLike, d: Distribution, confidences: Any = (0.99, 0.95, 0.9)
) -> pd.DataFrame:
    """How often the lower bounds fail, and how large they are, one row per confidence.

    ``error`` is the share of the uncensored ``true_times`` strictly below their bound, which
    should not exceed 1 - confidence. A larger ``mean`` or ``median`` bound says more.
    """
    times = check_times(true_times, "true_times")
    check_distribution(d, len(times))
    levels = pd.Index(np.atleast_1d(confidences), name="confidence")
    bounds = d.lower_bound(levels)
    summary = {
        "error": (times[:, None] < bounds).mean(axis=0),
        "mean": bounds.mean(axis=0),
        "median": np.median(bounds, axis=0),
    }
    return pd.DataFrame(summary, index=levels)
