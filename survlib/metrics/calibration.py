"""Whether predicted probabilities come true as often as they say."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from survlib.distribution import Distribution, ProductLimit, product_limit
from survlib.distribution.aalen_johansen import aalen_johansen
from survlib.distribution.product_limit import greenwood_band, trusted_from
from survlib.metrics.cases import chance_spared, has_event
from survlib.metrics.checks import (
    check_distribution,
    check_scored,
    check_time,
    check_times,
    outlasts_follow_up,
    predictable,
)
from survlib.outcome import Floats, Outcome, Target
from survlib.times import rounded_up

#: A curve that falls at a time, but by less than this, is smooth there and has no step.
SMALLEST_STEP = 1e-7


class DCalibration(NamedTuple):
    """The share of rows in each bin of the predicted CDF, and Pearson's test that it is flat."""

    histogram: Floats
    statistic: float
    p_value: float


def d_calibration(y: Target, d: Distribution, bins: int = 10) -> DCalibration:
    """D-calibration (Haider et al., 2020): is F(T) uniform, over ``bins`` equal bins?

    A censored row is spread evenly over the CDF values above its own, and an event on a step
    over that step. Spreading flattens the histogram, so the test is lenient under heavy
    censoring. With entry times, each curve is first conditioned on surviving to entry.
    """
    outcome = check_scored(y, d, "d_calibration", None, entry=True)
    if bins < 2:
        raise ValueError(f"bins must be at least 2, but is {bins}.")
    if outcome.entry is not None:
        outcome, d = _since(d.trusted_from, outcome, d)
        # A row that entered at zero was at risk of an event at zero too.
        entry = np.asarray(outcome.entry)
        d = d.given_survival(np.where(entry > 0, entry, -1))

    # Each row's S(T) lies somewhere from `highest` down to `lowest`.
    before, after = _survival_around(outcome, d)
    outlived = np.where(after > 0, after, before)  # past the horizon, only the horizon is known
    highest = np.where(outcome.event, before, outlived)
    lowest = np.where(outcome.event, after, 0)
    width = np.maximum(highest - lowest, 1e-12)
    edges = np.arange(1, bins) / bins
    below = [np.clip((edge - (1 - highest)) / width, 0, 1).mean() for edge in edges]
    histogram = np.diff([0, *below, 1])
    statistic = float(len(d) * bins * ((histogram - 1 / bins) ** 2).sum())
    return DCalibration(histogram, statistic, float(chdtrc(bins - 1, statistic)))


def _survival_around(outcome: Outcome, d: Distribution) -> tuple[Floats, Floats]:
    """Each row's survival before and after its recorded time.

    A smooth curve gives tied events no chance, so their times have been rounded. As in every
    score, an event recorded at t has come by t, and had not by the previous recorded time.
    """
    before, after = d.sf_range(outcome.time)
    times, index = np.unique(outcome.time, return_inverse=True)
    tied = outcome.event & (np.bincount(index, outcome.event)[index] > 1)
    rounded = tied & (after < before) & (before < after + SMALLEST_STEP)
    if rounded.any():
        previous = np.append(0, times)[index]
        before = np.where(rounded, d.sf_range(previous)[1], before)
    return before, after


def calibration_at(
    y: Target, d: Distribution, time: float, groups: int = 10, cause: Any = None
) -> pd.DataFrame:
    """Predicted against observed survival at one time, in equal-count groups of the prediction.

    Returns one row a group, lowest prediction first: ``rows``, the mean ``predicted`` S(time), and
    the group's Kaplan–Meier estimate ``observed`` with its 95% interval, ``lower`` to ``upper``.
    Equal predictions stay in one group. A group whose follow-up ended too soon has NaN observed.

    With a ``cause``, the table holds that cause's incidence, observed by Aalen and Johansen's
    estimate. With entry times, both sides are given survival to the time in a last column,
    ``since``, from which enough of the group were under observation.
    """
    outcome = check_scored(y, d, "calibration_at", cause, entry=True)
    time = check_time(time)
    if groups < 1:
        raise ValueError(f"groups must be at least 1, but is {groups}.")
    columns = ["rows", "predicted", "observed", "lower", "upper", "since"]
    if outcome.entry is None:
        columns.pop()
    else:
        outcome, d = _since(d.trusted_from, outcome, d)
    if not predictable(np.array([time]), d).all():
        return pd.DataFrame({"rows": [len(d)]}).reindex(columns=columns)

    predicted = _predicted(d, time, cause)
    group = np.searchsorted(np.quantile(predicted, np.arange(1, groups) / groups), predicted)
    result = []
    for rows in pd.Series(group).groupby(group).indices.values():
        some, expected, start = outcome[rows], predicted[rows], 0.0
        if some.entry is not None:
            start = trusted_from(some.time, some.event, some.entry, np.ones(len(some)))
            start = max(start, some.entry.min())
            some, curves = _since(start, some, d[rows])
            expected = _predicted(curves, time, cause)
        unknown = 0 < start >= time or outlasts_follow_up(time, some)
        observed = np.full(3, np.nan) if unknown else _observed(some, time, cause)
        result.append([len(some), expected.mean(), *observed, start][: len(columns)])
    return pd.DataFrame(result, columns=columns)


def _predicted(d: Distribution, time: float, cause: Any) -> Floats:
    return d.sf(time) if cause is None else 1 - chance_spared(d, time, cause)


def _observed(outcome: Outcome, time: float, cause: Any) -> Floats:
    """Survival at this time, or a cause's incidence, and then its 95% limits."""
    if cause is not None:
        estimate = aalen_johansen(
            outcome.time, outcome.event, has_event(outcome, cause), outcome.entry
        )
        return np.array([estimate.incidence(time), *estimate.band(time)])
    table = product_limit(outcome.time, outcome.event, outcome.entry)
    survival = np.append(1.0, table.survival)[table.times.searchsorted(rounded_up(time), "right")]
    band = greenwood_band(table, np.array(time), np.array(-np.inf), 0.95)
    return np.array([survival, *band])


def _since(start: float, outcome: Outcome, d: Distribution) -> tuple[Outcome, Distribution]:
    """The rows that outlive ``start``, as if none had entered before it, and their curves then."""
    if not start or outcome.entry is None:
        return outcome, d
    kept = outcome.time > rounded_up(start)
    if not kept.any():
        raise ValueError(
            f"Too few subjects were under observation before time {start:g} for a curve to be "
            "trusted, and none of these rows outlives it. Score more rows, or fewer groups."
        )
    later = outcome[kept]
    entry = np.maximum(outcome.entry[kept], start)
    return Outcome(later.time, later.event, entry, cause=later.cause), d[kept].given_survival(start)


def survival_band(table: ProductLimit) -> tuple[Floats, Floats]:
    """Pointwise 95% limits for a Kaplan–Meier ``table``, at its times: see ``greenwood_band``."""
    return greenwood_band(table, table.times, np.array(-np.inf), 0.95)


def ks_distance(p_values: ArrayLike) -> float:
    """The largest gap between the empirical CDF of ``p_values`` and the uniform one.

    Examples
    --------
    >>> ks_distance([0.25, 0.75])
    0.25
    """
    # The distance is the same by every method, and this one's p-value costs nothing.
    return float(_kolmogorov_smirnov(p_values, method="asymp").statistic)


def ks_test(p_values: ArrayLike) -> float:
    """The Kolmogorov–Smirnov test's p-value: small unless ``p_values`` look like uniform draws."""
    return float(_kolmogorov_smirnov(p_values, method="exact").pvalue)


def _kolmogorov_smirnov(p_values: ArrayLike, method: str) -> Any:
    from scipy.stats import kstest  # slow to import

    p = np.asarray(p_values, dtype=float).ravel()
    if not p.size or not ((p >= 0) & (p <= 1)).all():
        raise ValueError("p_values must be one or more numbers between 0 and 1, with no blanks.")
    return kstest(p, "uniform", method=method)


def bound_summary(
    true_times: ArrayLike, d: Distribution, confidences: Any = (0.99, 0.95, 0.9)
) -> pd.DataFrame:
    """How often the lower bounds fail, and how large they are, one row per confidence.

    ``error`` is the share of the uncensored ``true_times`` strictly below their bound, which
    should not exceed 1 - confidence. A larger ``mean`` or ``median`` bound says more.
    """
    times = check_times(true_times, "true_times")
    check_distribution(d, len(times))
    d._check_order(true_times, "true_times")
    levels = pd.Index(np.atleast_1d(confidences), name="confidence")
    bounds = d.lower_bound(levels)
    summary = {
        "error": (rounded_up(times)[:, None] < bounds).mean(axis=0),
        "mean": bounds.mean(axis=0),
        "median": np.median(bounds, axis=0),
    }
    return pd.DataFrame(summary, index=levels)
