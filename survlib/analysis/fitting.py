"""Fit the flow so that no row is predicted by a model that saw it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from survlib import crossfit
from survlib.analysis.task import Task
from survlib.conformal import IndividualCPS
from survlib.covariates import MAX_CATEGORIES
from survlib.distribution import Distribution

FOLDS = 5
#: Starting processes repays its few seconds from this many rows on.
PARALLEL_ROWS = 2_000
#: Encoded cells in all processes together, which keeps them within about 4 GB.
PARALLEL_CELLS = 50_000_000


@dataclass(frozen=True)
class CrossFit:
    """A model's copies for the rows of a task; number k did not see fold k."""

    task: Task
    folds: np.ndarray
    models: list[Any]

    def held_out(self) -> Distribution:
        """Each row's curve from the copy that did not see it."""
        return crossfit.out_of_fold(self.models, self.folds, self.task.X)


def fit_calibrated(task: Task, flow: Any, seed: int) -> Any:
    """The recalibrated flow, whose ``out_of_fold()`` predicts the task's own rows."""
    model = task.model(IndividualCPS(flow, random_state=seed, n_jobs=workers(task.X)))
    return model.fit(task.X, task.y, groups=task.groups)


def deal(task: Task, seed: int) -> np.ndarray:
    """Five folds that share out the wanted events and keep each subject whole."""
    subjects = crossfit.subject_numbers(task.groups, len(task.y))
    return crossfit.deal_folds(task.wanted.event, subjects, FOLDS, np.random.default_rng(seed))


def cross_fit(estimator: Any, task: Task, folds: np.ndarray, n_jobs: int = 1) -> CrossFit:
    """One fitted copy of ``estimator`` for each fold."""
    model, rng = task.model(estimator), np.random.default_rng(0)
    copies = crossfit.fit_folds(model, task.X, task.y, folds, rng, n_jobs, task.groups)
    return CrossFit(task, folds, copies)


def raw_flows(task: Task, model: Any, flow: Any, seed: int) -> CrossFit:
    """The uncalibrated flows: those inside ``model``, unless its causes differ in folds."""
    if isinstance(model, IndividualCPS):
        return CrossFit(task, model.folds_, model.estimators_)
    return cross_fit(flow, task, deal(task, seed), workers(task.X))


def workers(X: pd.DataFrame) -> int:
    """How many folds to fit at once: one a core, unless the table is very small or very large."""
    labels = X.select_dtypes("category").nunique().clip(upper=MAX_CATEGORIES)
    room = PARALLEL_CELLS // (X.size + len(X) * int(labels.sum()))
    return 1 if len(X) < PARALLEL_ROWS else max(1, min(room, cpu_count(), FOLDS))


def subsample(task: Task, size: int, seed: int) -> np.ndarray:
    """About ``size`` rows, as whole random subjects; more if that leaves too few events."""
    subject = pd.factorize(task.groups)[0]
    order = np.random.default_rng(seed).permutation(subject.max() + 1)
    rows = np.cumsum(np.bincount(subject)[order])
    with_event = rows[np.bincount(subject, task.wanted.event)[order] > 0]
    size = max(size, min(with_event[:200][-1], 5 * size), with_event[:10][-1], rows[:10][-1])
    return np.flatnonzero(np.isin(subject, order[rows <= size]))
