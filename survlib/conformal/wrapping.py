"""Fitting the model that a conformal system wraps, on rows kept apart from its calibration."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from survlib.covariates import Covariates
from survlib.distribution.base import Rows
from survlib.estimator import SurvivalEstimator
from survlib.outcome import Outcome, Target, target
from survlib.parallel import in_parallel


def final_step(model: Any) -> Any:
    """The model inside any pipelines, searches and freezers."""
    if isinstance(model, Pipeline):
        return final_step(model[-1])
    if isinstance(model, FrozenEstimator) or hasattr(model, "refit"):
        return final_step(model.estimator)
    return model


def require_curves(estimator: Any, who: str) -> None:
    """Refuse a model without survival curves before any time is spent on fitting it."""
    model = final_step(estimator)
    if not hasattr(model, "predict_distribution") and not hasattr(
        model, "predict_survival_function"
    ):
        raise TypeError(
            f"{who} needs a model that gives survival curves, and {type(model).__name__} does "
            "not. MondrianCPS takes regressors and risk scores."
        )


def fit_folds(
    estimator: Any,
    X: pd.DataFrame,
    y: Target,
    folds: Rows,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> list[Any]:
    """One fitted copy per fold, ``n_jobs`` at a time; number k does not see fold k."""
    others = (folds != fold for fold in range(folds.max() + 1))
    return in_parallel(_fit, ((_seeded(estimator, rng), X[o], y[o]) for o in others), n_jobs)


def fit_and_hold_out(
    estimator: Any,
    X: pd.DataFrame,
    outcome: Outcome,
    calibration_size: float,
    random_state: int | None,
) -> tuple[Any, Rows]:
    """A fitted model and the rows left to calibrate it: all of them, if it is frozen."""
    if isinstance(estimator, FrozenEstimator):
        return estimator, np.arange(len(X))
    if not 0 < calibration_size < 1:
        raise ValueError(
            f"calibration_size must be a share between 0 and 1, but is {calibration_size}. To "
            "calibrate a fitted model on every row, wrap it in sklearn.frozen.FrozenEstimator."
        )
    rng = np.random.default_rng(random_state)
    # Not stratified by event: that would make calibration and test rows differ in law.
    order = rng.permutation(len(X))
    if not outcome.event[order[int(np.ceil(calibration_size * len(X))) :]].any():
        # The model cannot be fitted without an event, so one moves over to training.
        order = np.roll(order, -1 - int(outcome.event[order].argmax()))
    calibration, train = np.split(order, [min(int(np.ceil(calibration_size * len(X))), len(X) - 1)])
    if not len(calibration):
        raise ValueError("One row cannot both train a model and calibrate it.")
    y = target(outcome.time[train], outcome.event[train])
    return _fit(_seeded(estimator, rng), X.iloc[train], y), calibration


def _seeded(estimator: Any, rng: np.random.Generator) -> Any:
    """A clone, seeded from ``rng`` wherever it has no seed of its own."""
    model = clone(estimator)
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    ]
    return model.set_params(**{name: int(rng.integers(2**31)) for name in unseeded})


def _fit(model: Any, X: pd.DataFrame, y: Target) -> Any:
    """Fit a survival model to the target, or a regressor to the observed times.

    Other libraries' models get the table as a numeric matrix, unless they come in a Pipeline,
    which is then trusted to prepare it.
    """
    final = final_step(model)
    searched = model.estimator if hasattr(model, "refit") else model
    if not isinstance(searched, Pipeline | SurvivalEstimator):
        model = make_pipeline(Covariates(), model)
    # scikit-survival's IPCRidge calls itself a regressor, but takes a censored target.
    on_times = is_regressor(final) and not hasattr(final, "_predict_risk_score")
    return model.fit(X, y["time"] if on_times else y)
