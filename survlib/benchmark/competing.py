"""How the cohorts with competing causes are split, and how a model of them is scored."""

import time

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import StratifiedKFold

from survlib import metrics
from survlib.baselines.kaplan_meier import KaplanMeier
from survlib.benchmark.protocol import scoring_times
from survlib.competing import CompetingRisks
from survlib.covariates import familiar_rows
from survlib.datasets import Split, load_competing
from survlib.distribution import Distribution


def competing_folds(name: str, folds: int = 3, max_rows: int = 3000, seed: int = 0) -> list[Split]:
    """The cohort ``name`` in ``folds`` folds of ``max_rows`` random rows, stratified by cause."""
    X, y = load_competing(name)
    rows = np.random.default_rng(seed).permutation(len(y))[:max_rows]
    X, y = X.iloc[rows], y[rows]
    return [
        Split(X.iloc[train], y[train], X.iloc[test], y[test])
        for train, test in StratifiedKFold(folds).split(X, y["cause"].astype(str))
    ]


def score_causes(model: BaseEstimator, split: Split) -> dict[str, float]:
    """Fit a copy of ``model`` to the ``split``, and score its incidences on the test rows.

    ``brier`` is the integrated Brier score, summed over the causes, and ``gain`` the per cent by
    which it falls below that of the Aalen–Johansen estimate, which ignores the covariates.
    ``seconds`` is the processor time taken to fit.
    """
    start = time.process_time()
    model = clone(model).fit(split.X_train, split.y_train)
    seconds = time.process_time() - start
    pooled = CompetingRisks(KaplanMeier()).fit(None, split.y_train)
    with familiar_rows():  # a rare label may fall in the test rows alone
        brier, reference = (
            _brier(m.predict_distribution(split.X_test), split) for m in (model, pooled)
        )
    return {"brier": brier, "gain": 100 * (1 - brier / reference), "seconds": seconds}


def _brier(d: Distribution, split: Split) -> float:
    times = scoring_times(split.y_train)
    return sum(
        metrics.integrated_brier_score(split.y_test, d, times, split.y_train, cause=cause)
        for cause in d.causes
    )
