"""The models to compare with: Cox's, and other libraries' behind our interface.

Each imports its library only when fitted. ``WeibullAFT`` needs lifelines, ``SurvivalBoost``
hazardous, ``LightGBM`` lightgbm, and the four networks pycox.
"""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from survlib import metrics
from survlib.baselines.adaptor import (
    Peer,
    ProportionalHazards,
    Sample,
    bin_times,
    ridge,
    stopping_rows,
)
from survlib.baselines.cox import Cox
from survlib.baselines.lightgbm import LightGBM
from survlib.baselines.networks import PATIENCE, CoxTime, DeepHit, DeepSurv, LogisticHazard
from survlib.cox import RiskSets
from survlib.distribution import Distribution, StepDistribution
from survlib.distribution.weibull import WeibullMixture
from survlib.outcome import Floats, target

__all__ = [
    "Boosting",
    "Cox",
    "CoxTime",
    "DeepHit",
    "DeepSurv",
    "Forest",
    "LightGBM",
    "LogisticHazard",
    "SurvivalBoost",
    "WeibullAFT",
]

BOOSTING_RATE = 0.2


class WeibullAFT(Peer):
    """lifelines' Weibull accelerated failure time model, with ``Cox``'s ridge penalty.

    It takes entry times. A time of zero counts as half the smallest positive time.
    """

    supports = ("entry",)

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = alpha

    def _fit(self, sample: Sample) -> None:
        x, outcome = sample.x, sample.outcome
        positive = outcome.time[outcome.time > 0]
        if not len(positive):
            raise ValueError("WeibullAFT needs a positive time, but every time is zero.")
        self.unit_ = float(np.median(positive))
        table = pd.DataFrame(x).add_prefix("x")
        names = table.columns
        table = table.loc[:, np.ptp(x, axis=0) > 0]
        # lifelines sets its penalty against the mean log-likelihood, not the sum.
        penalty = ridge(self.alpha, len(self.covariates_.columns_), sample) / len(x)
        table = table.assign(
            time=np.maximum(outcome.time, positive.min() / 2) / self.unit_,
            event=outcome.event,
            entry=0.0 if outcome.entry is None else outcome.entry / self.unit_,
        )
        with warnings.catch_warnings():
            from lifelines import WeibullAFTFitter

            # Its advice is about standard errors and rare columns, which the penalty covers.
            warnings.simplefilter("ignore")
            model = WeibullAFTFitter(penalizer=penalty)
            table = table[table["entry"] < table["time"]]  # the others were never at risk
            model.fit(table, "time", "event", entry_col="entry", fit_options={"maxiter": 1000})
        log_scale = model.params_["lambda_"]
        self.coef_ = log_scale.reindex(names, fill_value=0).to_numpy()
        self.intercept_ = float(log_scale["Intercept"])
        self.shape_ = float(np.exp(model.params_["rho_"]["Intercept"]))

    def _distribution(self, x: Floats) -> Distribution:
        scale = self.unit_ * np.exp(self.intercept_ + x @ self.coef_)
        return WeibullMixture(self.shape_, scale, horizon=self.horizon_, follow_up=self.horizon_)


class Forest(Peer):
    """scikit-survival's random survival forest.

    ``Forest(min_samples_leaf=3, time_bins=None)`` is exactly scikit-survival's default.

    Parameters
    ----------
    n_estimators
        The number of trees.
    min_samples_leaf
        By default a third of the square root of the number of rows, and at least 5.
    time_bins
        Train on this many bins of time, which is far faster and smaller, and interpolate between
        them. None keeps every time.
    value_bins
        Split a column only at this many quantiles. A split's cost grows with the values tried,
        so 64 is several times faster on measurements, and about as accurate. None tries all.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        min_samples_leaf: int | None = None,
        time_bins: int | None = 50,
        random_state: int | None = None,
        value_bins: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.time_bins = time_bins
        self.random_state = random_state
        self.value_bins = value_bins

    def _fit_scaling(self, matrix: Floats, weight: Floats) -> None:
        self.cuts_ = _cuts(matrix, self.value_bins) if self.value_bins else None

    def _scaled(self, matrix: Floats) -> Floats:
        # Trees are indifferent to scale, but they work in float32.
        return matrix.clip(-1e30, 1e30) if self.cuts_ is None else _binned(matrix, self.cuts_)

    def _fit(self, sample: Sample) -> None:
        from sksurv.ensemble import RandomSurvivalForest

        x, outcome = sample.x, sample.outcome
        time = outcome.time
        if self.time_bins is not None:
            edges, index = bin_times(outcome, self.time_bins)
            time = edges[index]
        self.forest_ = RandomSurvivalForest(
            self.n_estimators,
            min_samples_leaf=self.min_samples_leaf or max(5, round(len(x) ** 0.5 / 3)),
            random_state=_seed(self.random_state),
        ).fit(x, target(time, outcome.event))

    def _distribution(self, x: Floats) -> Distribution:
        times = self.forest_.unique_times_
        survival = self.forest_.predict_survival_function(x, return_array=True)
        if self.time_bins is None:
            return StepDistribution(times, survival, tied=self._tied_at(times))
        return self._interpolated(times, survival)


class Boosting(ProportionalHazards):
    """scikit-survival's gradient-boosted Cox model: trees of depth 3, stopped early on a fifth."""

    def __init__(self, max_trees: int = 300, random_state: int | None = None) -> None:
        self.max_trees = max_trees
        self.random_state = random_state

    def _fit_log_risk(self, sample: Sample) -> None:
        from sksurv.ensemble import GradientBoostingSurvivalAnalysis

        # Its own early stopping holds out rows, and would split a subject's.
        seed = _seed(self.random_state)
        train, held = stopping_rows(sample, np.random.default_rng(seed), "Boosting")
        risk_sets, losses = RiskSets(sample.outcome[held]), []
        log_risk = np.zeros(len(held))

        def has_stalled(stage: int, booster: Any, _: Any) -> bool:
            log_risk[:] += BOOSTING_RATE * booster.estimators_[stage, 0].predict(sample.x[held])
            losses.append(-risk_sets.log_likelihood(log_risk))
            return stage - int(np.argmin(losses)) >= PATIENCE

        self.booster_ = GradientBoostingSurvivalAnalysis(
            n_estimators=self.max_trees,
            learning_rate=BOOSTING_RATE,
            subsample=0.5,
            min_samples_leaf=10,
            random_state=seed,
        ).fit(sample.x[train], sample.outcome[train].to_target(), monitor=has_stalled)

    def _log_risk(self, x: Floats) -> Floats:
        return self.booster_.predict(x)


class SurvivalBoost(Peer):
    """hazardous' SurvivalBoost, cut back to the round with the best held-out Brier score.

    Its default spends most of its time on a model of censoring, and on binning the columns anew
    in every round. Here the censoring weights are Kaplan–Meier's, and the columns are binned once.
    """

    def __init__(self, max_trees: int = 80, random_state: int | None = None) -> None:
        self.max_trees = max_trees
        self.random_state = random_state

    def _fit_scaling(self, matrix: Floats, weight: Floats) -> None:
        self.cuts_ = _cuts(matrix, 64)

    def _scaled(self, matrix: Floats) -> Floats:
        return _binned(matrix, self.cuts_)

    def _fit(self, sample: Sample) -> None:
        import hazardous

        x, outcome = sample.x, sample.outcome
        seed = _seed(self.random_state)

        class Booster(hazardous.SurvivalBoost):
            def _build_base_estimator(self) -> object:
                trees = super()._build_base_estimator()
                return trees.set_params(max_bins=64, early_stopping=False, random_state=seed)

        train, held = stopping_rows(sample, np.random.default_rng(seed), "SurvivalBoost")
        model = Booster(
            n_iter=self.max_trees,
            learning_rate=0.1,
            max_leaf_nodes=12,
            ipcw_strategy="kaplan-meier",
            show_progressbar=False,
            random_state=seed,
        )
        y = {"event": outcome.event[train].astype(int), "duration": outcome.time[train]}
        self.booster_ = model.fit(x[train], y).estimator_
        self.edges_ = bin_times(outcome, 50)[0]
        y_held, times = target(outcome.time[held], outcome.event[held]), np.unique(self.risk_times_)
        scores = [
            metrics.brier_score(y_held, StepDistribution(times, survival), times).mean()
            for survival in self._rounds(x[held], times)
        ]
        self.n_trees_ = int(np.argmin(scores)) + 1

    def _rounds(self, x: Floats, times: Floats) -> Iterator[Floats]:
        """Survival after each round. The booster classifies (time, covariates) as alive or not."""
        pairs = np.column_stack([np.tile(times, len(x)), np.repeat(x, len(times), axis=0)])
        for chances in self.booster_.staged_predict_proba(pairs):
            # Its curves can rise. Sorting mends them without bias.
            yield -np.sort(-chances[:, 0].reshape(len(x), -1))

    def _distribution(self, x: Floats) -> Distribution:
        survival = next(islice(self._rounds(x, self.edges_), self.n_trees_ - 1, None))
        return self._interpolated(self.edges_, survival)


def _cuts(matrix: Floats, bins: int) -> Floats:
    """Quantiles of each column, from its least value on, so that a rare indicator is kept."""
    return np.quantile(matrix, np.linspace(0, 1, bins - 1), axis=0, method="lower")


def _binned(matrix: Floats, cuts: Floats) -> Floats:
    return np.column_stack(list(map(np.searchsorted, cuts.T, matrix.T))).astype(float)


def _seed(random_state: int | None) -> int:
    """Given None, scikit-learn would draw from NumPy's global generator."""
    return int(np.random.default_rng().integers(2**31)) if random_state is None else random_state
