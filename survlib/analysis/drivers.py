"""What drives the flow's risk, and which way: permutation importance and partial dependence."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.inspection import partial_dependence, permutation_importance

from survlib.analysis.fitting import CrossFit, subsample, workers
from survlib.analysis.task import Task
from survlib.analysis.validation import concordance, risk_score
from survlib.covariates import familiar_rows
from survlib.outcome import Floats
from survlib.parallel import in_parallel

MAX_SHUFFLED, MAX_DRIVERS, MAX_LABELS = 40, 6, 8
#: Each column is shuffled until about this many rows have been scored, and no more than 5 times.
SHUFFLED_ROWS = 2_000
AVERAGED_ROWS, GRID = 200, 9
#: A column must be worth this much concordance to be called a driver.
MIN_FALL = 0.002


class Driver(NamedTuple):
    """The mean risk if every subject had each value of a column, and their own other values."""

    name: str
    risk: pd.Series

    @property
    def has_curve(self) -> bool:
        """Whether the values are numbers, and enough of them to draw."""
        return self.risk.index.dtype.kind == "f" and len(self.risk) > 3


class MeanRisk(RegressorMixin, BaseEstimator):
    """The fold models' risk at the task's typical time, as a regressor for scikit-learn.

    The rows are shared out among the models, so that a mean over rows is one over models too.
    """

    def __init__(self, flows: CrossFit) -> None:
        self.flows = flows

    def fit(self, X: Any = None, y: Any = None) -> "MeanRisk":
        """Nothing is left to learn."""
        self.fitted_ = True
        return self

    def predict(self, X: pd.DataFrame) -> Floats:
        """Each row's risk."""
        task, models = self.flows.task, self.flows.models
        shares = np.array_split(np.arange(len(X)), len(models))
        curves = [m.predict_distribution(X.iloc[r]) for m, r in zip(models, shares, strict=True)]
        return np.concatenate([task.risk(task.from_start(d), task.typical_time) for d in curves])


def importance(flows: CrossFit, seed: int) -> pd.DataFrame:
    """The ``fall`` in held-out concordance when a column is shuffled, and its ``error``.

    Of more than 40 columns, only the 40 that go most closely with the predicted risk are tried.
    """
    rows = subsample(flows.task, SHUFFLED_ROWS, seed)
    part = CrossFit(flows.task[rows], flows.folds[rows], flows.models)
    names = part.task.X.columns
    if len(names) > MAX_SHUFFLED:
        risk = pd.Series(risk_score(flows.task, part.held_out()), part.task.X.index)
        names = part.task.X.apply(_closeness, risk=risk).nlargest(MAX_SHUFFLED).index
    repeats = int(np.clip(min(SHUFFLED_ROWS // len(rows), MAX_SHUFFLED // len(names)), 1, 5))
    held = {fold: part.task[np.flatnonzero(part.folds == fold)] for fold in np.unique(part.folds)}
    calls = ((flows.models[k], task, part.task, names, repeats, seed) for k, task in held.items())
    falls = pd.DataFrame(in_parallel(_falls, calls, workers(flows.task.X)), columns=names)
    table = pd.DataFrame({"fall": falls.mean(), "error": falls.sem()})
    return table.sort_values("fall", ascending=False).rename_axis("column")


def main_drivers(flows: CrossFit, falls: pd.DataFrame, seed: int) -> list[Driver]:
    """The partial dependence on each column that clearly matters, or else on the first."""
    clear = falls.index[falls["fall"] > np.fmax(2 * falls["error"], MIN_FALL)]
    X, model = flows.task.X, MeanRisk(flows).fit()
    some = X.sample(min(len(X), AVERAGED_ROWS), random_state=seed)
    drivers = []
    for name in clear[:MAX_DRIVERS] if len(clear) else falls.index[:1]:
        values = _typical_values(X[name])
        with familiar_rows():
            mean = partial_dependence(model, some, [name], custom_values={name: values})
        drivers.append(Driver(name, pd.Series(mean["average"][0], values)))
    return drivers


def _typical_values(column: pd.Series) -> np.ndarray:
    """The commonest labels, or quantiles from the 2nd to the 98th; and a blank, if common."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        counts = column.value_counts(dropna=False)
        return counts.index[counts > 0][:MAX_LABELS].to_numpy(object)
    values = np.unique(column.dropna())
    if len(values) > GRID:
        shares = np.linspace(0.02, 0.98, GRID)
        spread = np.unique(column.quantile(shares, "nearest"))
        # Where nearly all rows share one value, the quantiles would show nothing else.
        values = spread if len(spread) > 3 else np.quantile(values, shares, method="nearest")
    return np.append(values, np.nan) if column.isna().mean() >= 0.1 else values


def _falls(model: Any, held: Task, whole: Task, names: pd.Index, repeats: int, seed: int) -> Floats:
    """One model's mean fall for each named column, on its held-out rows."""
    fixed = held.X.drop(columns=names)

    def score(model: Any, shuffled: pd.DataFrame, _: Any) -> float:
        d = model.predict_distribution(pd.concat([fixed, shuffled], axis=1))
        return concordance(held, risk_score(whole, d))

    with familiar_rows():
        return permutation_importance(
            model, held.X[names], None, scoring=score, n_repeats=repeats, random_state=seed
        ).importances_mean


def _closeness(column: pd.Series, risk: pd.Series) -> float:
    """The variance of the risk that the column's labels, or its fifths, account for."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        column = np.ceil(5 * column.rank(pct=True))
    groups = risk.groupby(pd.factorize(column)[0])
    return groups.transform("mean").var() - (groups.ngroups - 1) * risk.var() / len(risk)
