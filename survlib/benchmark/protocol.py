"""Which cohorts are compared, how they are split, and how a model is scored and ranked."""

import time

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import StratifiedKFold

from survlib import metrics
from survlib.covariates import familiar_rows
from survlib.datasets import Law, Split, load_survset
from survlib.datasets.untuned import UNTUNED, load_untuned
from survlib.estimator import predict_distribution
from survlib.outcome import Floats, Target

#: The SurvSet cohorts on which the flow's defaults were chosen.
TUNING_COHORTS = (
    *("TRACE", "Framingham", "colon", "nwtco", "pbc", "prostate", "rott2"),
    *("UnempDur", "LeukSurv", "cost", "grace", "veteran", "flchain", "Dialysis"),
)

#: More SurvSet cohorts on which defaults may be tried, and on which later changes were.
MORE_TUNING_COHORTS = (
    *("acath", "dataDIVAT1", "dataDIVAT2", "dataDIVAT3"),
    *("divorce", "prostateSurvival", "scania", "smarto"),
)

#: A check of the defaults: never tune on these.
UNTUNED_COHORTS = tuple(UNTUNED)


def cohort_folds(name: str, folds: int = 4, max_rows: int = 3000, seed: int = 0) -> list[Split]:
    """Cross-validation folds of at most ``max_rows`` random rows, stratified by event."""
    X, y = load_untuned(name) if name in UNTUNED else load_survset(name)
    rows = np.random.default_rng(seed).permutation(len(y))[:max_rows]
    X, y = X.iloc[rows], y[rows]
    return [
        Split(X.iloc[train], y[train], X.iloc[test], y[test])
        for train, test in StratifiedKFold(folds).split(X, y["event"])
    ]


def law_split(law: Law, rows: int = 3000, seed: int = 0) -> Split:
    """``rows`` training rows and 1,000 test rows, drawn afresh from a synthetic law."""
    rng = np.random.default_rng(seed)
    return Split(*law.sample(rows, rng), *law.sample(1000, rng))


def scoring_times(y: Target) -> Floats:
    """Up to 50 of the event times in ``y``, evenly spread from the 5th percentile to the 95th."""
    events = np.sort(y["time"][y["event"]])
    grid = np.linspace(np.quantile(events, 0.05), np.quantile(events, 0.95), 50)
    return np.unique(events[np.searchsorted(events, grid)])


def score(model: BaseEstimator, split: Split, law: Law | None = None) -> dict[str, float]:
    """Fit a copy of ``model`` and score it on the test rows; given the ``law``, its error too.

    Every score comes from the curves. For concordance, a row's risk is minus its mean survival at
    the deciles of the training event times. The Brier score is integrated between their 5th and
    95th percentiles, at times that occur in the data, so that rounding favours no kind of curve.
    ``seconds`` is the processor time taken to fit and to give the curves.
    """
    events, times = split.y_train["time"][split.y_train["event"]], scoring_times(split.y_train)
    deciles = np.quantile(events, np.arange(1, 10) / 10, method="inverted_cdf")
    start = time.process_time()
    model = clone(model).fit(split.X_train, split.y_train)
    with familiar_rows():  # a rare label may fall in the test rows alone
        d = predict_distribution(model, split.X_test)
    d.sf(times)
    seconds = time.process_time() - start
    scores = {
        "concordance": metrics.concordance(split.y_test, -d.sf(deciles).mean(axis=1)),
        "brier": metrics.integrated_brier_score(split.y_test, d, times, y_train=split.y_train),
        "d_calibration": metrics.d_calibration(split.y_test, d).p_value,
        "seconds": seconds,
    }
    if law is not None:
        scores["curve_error"] = law.curve_error(split.X_test, d)
    return {name: float(value) for name, value in scores.items()}


def mean_ranks(losses: pd.DataFrame) -> pd.DataFrame:
    """Each column's mean rank over the rows (1 for the lowest loss), and its standard error.

    Examples
    --------
    >>> mean_ranks(pd.DataFrame({"a": [0.1, 0.2], "b": [0.3, 0.2]}))
       rank  standard error
    a  1.25            0.25
    b  1.75            0.25
    """
    ranks = losses.rank(axis=1, na_option="bottom")
    return pd.DataFrame({"rank": ranks.mean(), "standard error": ranks.sem()})
