"""Other libraries' models behind survlib's interface, with sound settings.

Each imports its library only when fitted. ``WeibullAFT`` needs lifelines, ``SurvivalBoost``
hazardous, and the four networks pycox.
"""

import warnings
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from survlib import metrics
from survlib.baselines.adaptor import Peer, ProportionalHazards, bin_times, hold_out
from survlib.baselines.networks import CoxTime, DeepHit, DeepSurv, LogisticHazard
from survlib.distribution import Distribution, StepDistribution
from survlib.distribution.weibull import WeibullMixture
from survlib.outcome import Floats, Outcome, target

__all__ = [
    "Boosting",
    "Cox",
    "CoxTime",
    "DeepHit",
    "DeepSurv",
    "Forest",
    "LogisticHazard",
    "SurvivalBoost",
    "WeibullAFT",
]


def _ridge(alpha: float | None, columns: pd.Index) -> float:
    # As a prior, this expects the same total effect however many columns share it.
    return max(1.0, len(columns) / 4) if alpha is None else alpha


class Cox(ProportionalHazards):
    """scikit-survival's Cox model, with a ridge penalty and Efron's rule for ties.

    Parameters
    ----------
    alpha
        The penalty; by default a quarter of the number of columns, and at least 1.

    Examples
    --------
    >>> X = pd.DataFrame({"arm": ["placebo", "placebo", "drug", "drug"]})
    >>> Cox().fit(X, target([1, 2, 3, 4], [1, 1, 1, 1])).predict_distribution(X).median()
    array([2., 2., 3., 3.])
    """

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = alpha

    def _fit_log_risk(self, x: Floats, outcome: Outcome) -> None:
        from sksurv.linear_model import CoxPHSurvivalAnalysis

        model = CoxPHSurvivalAnalysis(_ridge(self.alpha, self.covariates_.columns_), ties="efron")
        self.coef_ = model.fit(x, target(outcome.time, outcome.event)).coef_

    def _log_risk(self, x: Floats) -> Floats:
        return x @ self.coef_


class WeibullAFT(Peer):
    """lifelines' Weibull accelerated failure time model, with ``Cox``'s ridge penalty.

    It takes entry times. A time of zero counts as half the smallest positive time.
    """

    supports = ("entry",)

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = alpha

    def _fit(self, x: Floats, outcome: Outcome) -> None:
        positive = outcome.time[outcome.time > 0]
        if not len(positive):
            raise ValueError("WeibullAFT needs a positive time, but every time is zero.")
        self.unit_ = float(np.median(positive))
        table = pd.DataFrame(x).add_prefix("x")
        names = table.columns
        table = table.loc[:, np.ptp(x, axis=0) > 0]
        # lifelines sets its penalty against the mean log-likelihood, not the sum.
        penalty = _ridge(self.alpha, self.covariates_.columns_) / len(x)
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
            model.fit(table, "time", "event", entry_col="entry", fit_options={"maxiter": 1000})
        log_scale = model.params_["lambda_"]
        self.coef_ = log_scale.reindex(names, fill_value=0).to_numpy()
        self.intercept_ = float(log_scale["Intercept"])
        self.shape_ = float(np.exp(model.params_["rho_"]["Intercept"]))

    def _distribution(self, x: Floats) -> Distribution:
        scale = self.unit_ * np.exp(self.intercept_ + x @ self.coef_)
        return WeibullMixture(self.shape_, scale, horizon=self.horizon_)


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

    def _fit_scaling(self, matrix: Floats) -> None:
        self.cuts_ = _cuts(matrix, self.value_bins) if self.value_bins else None

    def _scaled(self, matrix: Floats) -> Floats:
        # Trees are indifferent to scale, but they work in float32.
        return matrix.clip(-1e30, 1e30) if self.cuts_ is None else _binned(matrix, self.cuts_)

    def _fit(self, x: Floats, outcome: Outcome) -> None:
        from sksurv.ensemble import RandomSurvivalForest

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
            return StepDistribution(times, survival)
        return self._interpolated(times, survival)


class Boosting(ProportionalHazards):
    """scikit-survival's gradient-boosted Cox model: trees of depth 3, stopped early on a fifth."""

    def __init__(self, max_trees: int = 300, random_state: int | None = None) -> None:
        self.max_trees = max_trees
        self.random_state = random_state

    def _fit_log_risk(self, x: Floats, outcome: Outcome) -> None:
        from sksurv.ensemble import GradientBoostingSurvivalAnalysis

        self.booster_ = GradientBoostingSurvivalAnalysis(
            n_estimators=self.max_trees,
            learning_rate=0.2,
            subsample=0.5,
            min_samples_leaf=10,
            validation_fraction=0.2,
            n_iter_no_change=10,
            random_state=_seed(self.random_state),
        ).fit(x, target(outcome.time, outcome.event))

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

    def _fit_scaling(self, matrix: Floats) -> None:
        self.cuts_ = _cuts(matrix, 64)

    def _scaled(self, matrix: Floats) -> Floats:
        return _binned(matrix, self.cuts_)

    def _fit(self, x: Floats, outcome: Outcome) -> None:
        import hazardous

        seed = _seed(self.random_state)

        class Booster(hazardous.SurvivalBoost):
            def _build_base_estimator(self) -> object:
                trees = super()._build_base_estimator()
                return trees.set_params(max_bins=64, early_stopping=False, random_state=seed)

        train, held = hold_out(outcome, np.random.default_rng(seed), "SurvivalBoost")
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
        return (p[:, 0].reshape(len(x), -1) for p in self.booster_.staged_predict_proba(pairs))

    def _distribution(self, x: Floats) -> Distribution:
        survival = next(islice(self._rounds(x, self.edges_), self.n_trees_ - 1, None))
        # Its curves can rise. Sorting mends them without bias.
        return self._interpolated(self.edges_, -np.sort(-survival))


def _cuts(matrix: Floats, bins: int) -> Floats:
    """Quantiles of each column, from its least value on, so that a rare indicator is kept."""
    return np.quantile(matrix, np.linspace(0, 1, bins - 1), axis=0, method="lower")


def _binned(matrix: Floats, cuts: Floats) -> Floats:
    return np.column_stack(list(map(np.searchsorted, cuts.T, matrix.T))).astype(float)


def _seed(random_state: int | None) -> int:
    """Given None, scikit-learn would draw from NumPy's global generator."""
    return int(np.random.default_rng().integers(2**31)) if random_state is None else random_state
