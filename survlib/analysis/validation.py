"""Cross-validation by subject: held-out curves, their scores, and which covariates matter."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count
from sklearn.inspection import permutation_importance

from survlib import crossfit, metrics
from survlib.conformal import individual
from survlib.covariates import MAX_CATEGORIES
from survlib.crossfit import fit_folds
from survlib.distribution import Distribution, StepDistribution
from survlib.distribution.hooks import Floats, Rows
from survlib.outcome import Target, check_target
from survlib.parallel import in_parallel

MAX_CELLS, MAX_SHUFFLED = 2**22, 40
#: Starting processes repays its few seconds from this many rows on.
PARALLEL_ROWS = 2_000
#: Encoded cells in all processes together, which keeps them within about 4 GB.
PARALLEL_CELLS = 50_000_000


class HeldOut(Distribution):
    """Each row's distribution from the fold model that did not see it."""

    def __init__(self, parts: Sequence[Distribution], folds: Rows, position: Rows) -> None:
        self.parts, self.folds, self.position = parts, folds, position
        super().__init__(len(folds), float(max(np.max(part.horizon) for part in parts)))

    @classmethod
    def of(cls, models: Sequence[Any], folds: Rows, X: pd.DataFrame) -> "HeldOut":
        """Predict the rows of fold k with model k."""
        parts = [model.predict_distribution(X[folds == k]) for k, model in enumerate(models)]
        return cls(parts, folds, pd.Series(folds).groupby(folds).cumcount().to_numpy())

    def __len__(self) -> int:
        return len(self.folds)

    def _take(self, rows: Rows) -> "HeldOut":
        return HeldOut(self.parts, self.folds[rows], self.position[rows])

    def _sf(self, t: Floats) -> Floats:
        return self._gather("_sf", t)

    def _isf(self, level: Floats) -> Floats:
        return self._gather("_isf", level)

    def _gather(self, hook: str, values: Floats) -> Floats:
        result = np.empty((len(self), values.shape[1]))
        for k in np.unique(self.folds):
            rows = self.folds == k
            part = self.parts[k][self.position[rows]]
            result[rows] = getattr(part, hook)(values if len(values) == 1 else values[rows])
        return result


def deal_folds(y: Target, groups: np.ndarray, random_state: int) -> Rows:
    """Five folds that share out the events and keep each subject whole."""
    outcome = check_target(y, "deal_folds", entry=True)
    return crossfit.deal_folds(
        outcome.event,
        crossfit.subject_numbers(groups, len(y)),
        5,
        np.random.default_rng(random_state),
    )


def workers(X: pd.DataFrame) -> int:
    """How many folds to fit at once: one a core, unless the table is very small or very large."""
    labels = X.select_dtypes("category").nunique().clip(upper=MAX_CATEGORIES)
    room = PARALLEL_CELLS // (X.size + len(X) * int(labels.sum()))
    return 1 if len(X) < PARALLEL_ROWS else max(1, min(room, cpu_count(), individual.FOLDS))


def cross_fit(model: Any, X: pd.DataFrame, y: Target, folds: Rows, n_jobs: int = 1) -> list[Any]:
    """One fitted copy of ``model`` per fold; number k does not see fold k."""
    return fit_folds(model, X, y, folds, np.random.default_rng(), n_jobs)


def subsample(y: Target, groups: np.ndarray, size: int, random_state: int) -> Rows:
    """About ``size`` rows, as whole random subjects; more if that leaves too few events."""
    subject = pd.factorize(groups)[0]
    order = np.random.default_rng(random_state).permutation(subject.max() + 1)
    rows = np.cumsum(np.bincount(subject)[order])
    with_event = rows[np.bincount(subject, y["event"])[order] > 0]
    size = max(size, min(with_event[:200][-1], 5 * size), with_event[:10][-1], rows[:10][-1])
    return np.flatnonzero(np.isin(subject, order[rows <= size]))


def on_event_times(d: Distribution, y: Target) -> StepDistribution:
    """Curves as steps at the event times, so that rounded times are scored fairly."""
    knots = np.unique(y["time"][y["event"]])
    knots = knots[:: 1 + len(knots) * len(y) // MAX_CELLS]
    return StepDistribution(knots, d.sf(knots), horizon=y["time"].max())


def score_table(curves: Mapping[str, Distribution], y: Target, folds: Rows) -> pd.DataFrame:
    """Each model's scores in each fold. With entry times, only Harrell's C is defined."""
    events = y["time"][y["event"]]
    deciles = np.quantile(events, np.arange(1, 10) / 10)
    rows = {k: folds == k for k in np.unique(folds)}
    # Stop while every fold still has someone under observation.
    end = min(deciles[-1], *(y["time"][fold].max() for fold in rows.values()))
    grid, scores = np.linspace(0, end, 50), {}
    for name, d in curves.items():
        risk = -d.sf(deciles).mean(axis=1)
        for k, fold in rows.items():
            scores[name, k] = {"concordance": metrics.concordance(y[fold], risk[fold])}
            if "entry" not in (y.dtype.names or ()) and end > 0:
                brier = metrics.integrated_brier_score(y[fold], d[fold], grid, y_train=y)
                scores[name, k]["integrated Brier score"] = brier
    return pd.DataFrame(scores).T.rename_axis(["model", "fold"])


def importance(
    models: Sequence[Any],
    folds: Rows,
    X: pd.DataFrame,
    y: Target,
    random_state: int,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """The fall in held-out concordance when a column is shuffled: mean over folds, and its error.

    Of more than 40 columns, only the 40 that go most closely with the predicted risk are tried.
    """
    held = {k: folds == k for k in np.unique(folds)}
    names = X.columns
    if len(names) > MAX_SHUFFLED:
        risk = pd.concat(pd.Series(models[k].predict(X[r]), X.index[r]) for k, r in held.items())
        names = X.apply(_closeness, risk=risk[X.index]).nlargest(MAX_SHUFFLED).index
    calls = ((models[k], X[rows], y[rows], names, random_state) for k, rows in held.items())
    falls = in_parallel(_falls, calls, n_jobs)
    table = pd.DataFrame(falls, columns=names).agg(["mean", "sem"]).T
    return table.set_axis(["fall", "error"], axis=1).sort_values("fall", ascending=False)


def _falls(model: Any, X: pd.DataFrame, y: Target, names: pd.Index, random_state: int) -> Floats:
    """One model's mean fall for each named column."""
    fixed, repeats = X.drop(columns=names), min(5, MAX_SHUFFLED // len(names))

    def score(model: Any, shuffled: pd.DataFrame, y: Target) -> float:
        return model.score(pd.concat([fixed, shuffled], axis=1), y)

    return permutation_importance(
        model, X[names], y, scoring=score, n_repeats=repeats, random_state=random_state
    ).importances_mean


def _closeness(column: pd.Series, risk: pd.Series) -> float:
    """The variance of the risk that the column's labels, or its fifths, account for."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        column = np.ceil(5 * column.rank(pct=True))
    groups = risk.groupby(pd.factorize(column)[0])
    return groups.transform("mean").var() - (groups.ngroups - 1) * risk.var() / len(risk)
