"""A model's report card at one time, and its calibration curve, with 95% intervals."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from survlib.covariates import as_frame
from survlib.distribution import Distribution
from survlib.distribution.hooks import Seed
from survlib.metrics import jackknife
from survlib.metrics.brier import area_under_curve, squared_error
from survlib.metrics.cases import chance_spared
from survlib.metrics.checks import answerable, check_scored, check_time, undefined
from survlib.metrics.ranking import count_pairs, ranks
from survlib.metrics.smooth import Snapshot, proportional_hazards, to_risk
from survlib.outcome import Floats, Target

SCORES = ("concordance", "AUC", "Brier", "IPA", "O:E", "slope", "ICI")
#: A calibration curve is read at the middle of each hundredth of the predictions.
PERCENTILES = (np.arange(100) + 0.5) / 100

Mask = NDArray[np.bool_]


def validate(
    y: Target,
    d: Distribution,
    time: float,
    cause: Any = None,
    random_state: Seed = None,
    X: Any = None,
    groups: Any = None,
) -> pd.DataFrame:
    """Seven scores of the risk by ``time``: each one's ``estimate``, ``low`` and ``high``.

    - ``concordance``: Harrell's, for the events by that time.
    - ``AUC`` and ``Brier``: as ``auc`` and ``brier_score`` give them.
    - ``IPA``: the share by which the Brier score is below that of giving everyone the same risk.
    - ``O:E``: the observed risk over the mean predicted risk. Above 1, the model is too hopeful.
    - ``slope``: below 1 the predictions are too extreme, and above 1 too timid.
    - ``ICI``: the mean distance between the calibration curve and the diagonal.

    The 95% intervals allow for the luck of the test rows, and take the model as given.

    Parameters
    ----------
    y, d
        What happened to rows that the model has not seen, and their predicted curves.
    time
        The time by which risks are judged.
    cause
        Judge this cause's incidence.
    random_state
        Seeds the intervals. The estimates do not depend on it.
    X
        The rows' covariates, where censoring depends on them.
    groups
        Each row's subject, where a subject has several rows.
    """
    rng = np.random.default_rng(random_state)
    table = pd.DataFrame(np.nan, pd.Index(SCORES, name="score"), ["estimate", "low", "high"])
    snapshot = _snapshots("validate", y, d, time, cause, X)
    if snapshot is None:
        return table
    d._check_order(groups, "groups")
    part = jackknife.deal_parts(len(d), groups, rng)

    whole = _estimates(snapshot(np.ones(len(d), bool)))
    deviation = jackknife.deviations(lambda rows: _estimates(snapshot(rows)), part)
    count = len(SCORES)
    estimates, gaps, gap_deviation = whole[:count], whole[count:], deviation[:, count:]

    margins = jackknife.margin(deviation[:, :count])
    for name, estimate, margin in zip(SCORES, estimates, margins, strict=True):
        if name == "ICI":
            limits = _distance_limits(estimate, gaps, gap_deviation, rng)
        else:
            limits = _limits(name, estimate, margin)
        table.loc[name] = estimate, *limits
    if np.isnan(table.loc["Brier", "low"]):
        undefined("An interval needs more events by this time, and more subjects who are spared")
    return table


def calibration_curve(
    y: Target,
    d: Distribution,
    time: float,
    cause: Any = None,
    random_state: Seed = None,
    X: Any = None,
    groups: Any = None,
) -> pd.DataFrame:
    """The ``observed`` risk by ``time`` as a smooth function of the ``predicted`` risk.

    There is a row for each hundredth of the predictions, with the curve's 95% interval there,
    ``low`` to ``high``. The arguments are those of ``validate``.
    """
    table = pd.DataFrame(np.nan, range(len(PERCENTILES)), ["predicted", "observed", "low", "high"])
    snapshot = _snapshots("calibration_curve", y, d, time, cause, X)
    if snapshot is None:
        return table
    d._check_order(groups, "groups")
    everyone = np.ones(len(d), bool)
    whole = snapshot(everyone)
    predicted = np.quantile(whole.log_hazard[whole.counted], PERCENTILES)

    def curve(rows: Mask) -> Floats:
        some = snapshot(rows)
        return some.curve()(predicted) if some.informative else np.full(len(predicted), np.nan)

    observed = curve(everyone)
    part = jackknife.deal_parts(len(d), groups, random_state)
    margin = jackknife.margin(jackknife.deviations(curve, part))
    table["predicted"] = 1 - np.quantile(whole.spared[whole.counted], 1 - PERCENTILES)
    table["observed"] = to_risk(observed)
    table["low"], table["high"] = to_risk(observed - margin), to_risk(observed + margin)
    return table


def _snapshots(
    who: str, y: Target, d: Distribution, time: float, cause: Any, X: Any
) -> Callable[[Mask], Snapshot] | None:
    """Check the arguments, and give the snapshot of any rows; None if nothing can be scored."""
    outcome, time = check_scored(y, d, who, cause), check_time(time)
    d._check_order(X, "X")
    frame = None if X is None else as_frame(X)
    if not answerable(np.array([time]), outcome, d).all():
        return None
    spared = chance_spared(d, time, cause)
    if not Snapshot(outcome, spared, time, cause, frame, by_cox=False).informative:
        undefined(f"{who} needs an event by time {time:g}, and a subject who is spared")
        return None
    by_cox = cause is None and X is None and proportional_hazards(d, outcome, time)

    def snapshot(rows: Mask) -> Snapshot:
        covariates = None if frame is None else frame.loc[rows]
        return Snapshot(outcome[rows], spared[rows], time, cause, covariates, by_cox)

    return snapshot


def _estimates(rows: Snapshot) -> Floats:
    """The ``SCORES``, then the calibration curve's height above the diagonal at ``PERCENTILES``."""
    if not rows.informative:
        return np.full(len(SCORES) + len(PERCENTILES), np.nan)
    _, right, pairs = count_pairs(rows.outcome, ranks(-rows.spared, len(rows.spared)))
    brier = squared_error(rows.spared, rows.case, rows.weight)
    observed = rows.observed()
    expected = 1 - rows.spared[rows.counted].mean()
    gaps = (to_risk(rows.curve()(rows.log_hazard)) - (1 - rows.spared))[rows.counted]
    by_risk = np.argsort(rows.log_hazard[rows.counted])[(PERCENTILES * len(gaps)).astype(int)]
    scores = {
        "concordance": right.sum() / pairs.sum(),
        "AUC": area_under_curve(rows.spared, rows.case, rows.weight),
        "Brier": brier,
        "IPA": 1 - brier / (observed * (1 - observed)),
        "O:E": observed / expected if expected else np.nan,
        "slope": rows.slope(),
        "ICI": np.abs(gaps).mean(),
    }
    return np.append([scores[name] for name in SCORES], gaps[by_risk])


def _limits(name: str, estimate: float, margin: float) -> Floats:
    """The estimate ± its margin, on a scale that keeps the interval among the possible values."""
    step = np.array([-margin, margin])
    if name in ("concordance", "AUC", "Brier") and 0 < estimate < 1:
        return expit(logit(estimate) + step / (estimate * (1 - estimate)))
    if name == "O:E":
        return estimate * np.exp(step / estimate)
    return estimate + step


def _distance_limits(
    estimate: float, gaps: Floats, deviation: Floats, rng: np.random.Generator
) -> Floats:
    """The ICI's interval: the true distances from which noise could have led to the estimate.

    Noise adds to a distance, so even a perfect model has an ICI above zero, and an interval
    centred on the estimate would seldom hold the truth. Instead, take each candidate distance with
    gaps of the shape that was seen, add noise, and keep it if the estimate is no further from it
    than 95% of the results.
    """
    if np.isnan(deviation).any():
        return np.full(2, np.nan)
    errors = jackknife.draw_errors(deviation, 1000, rng)
    size = np.abs(gaps).mean()
    shape = gaps / size if size else np.ones(len(gaps))
    reach = np.abs(errors).mean(axis=1).max()
    candidates = np.union1d(np.linspace(max(estimate - reach, 0), estimate + reach, 150), estimate)
    kept = []
    for truth in candidates:
        results = np.abs(truth * shape + errors).mean(axis=1)
        if abs(estimate - truth) <= np.quantile(np.abs(results - truth), jackknife.CONFIDENCE):
            kept.append(truth)
    return np.array([min(kept), max(kept)])
